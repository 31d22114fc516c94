//! A real Redis Cluster with the same slots as the rig's, to compare with.

use anyhow::Result;

use super::slots::share;
use crate::address::Address;
use crate::client::{ask, info_field};
use crate::peer::{Peer, PeerKind};
use crate::wait::wait_until;

/// Starts `count` masters on loopback, each with its [`share`], and waits until all serve.
pub fn start_peers(kind: PeerKind, count: usize) -> Result<Vec<Peer>> {
    let (mut peers, mut meetings) = (Vec::new(), Vec::<String>::new());
    for place in 0..count {
        // Somebody else may take a free port before the peer binds it.
        let (peer, bus_port) = start_peer(kind).or_else(|_| start_peer(kind))?;
        let (mut client, slots) = (peer.client()?, share(place, count));
        let own = [
            format!("CLUSTER SET-CONFIG-EPOCH {}", place + 1),
            format!("CLUSTER ADDSLOTSRANGE {} {}", slots.start(), slots.end()),
        ];
        for request in own.iter().chain(&meetings) {
            ask(&mut client, request)?.text()?;
        }
        let port = peer.address().port()?;
        meetings.push(format!("CLUSTER MEET 127.0.0.1 {port} {bus_port}"));
        peers.push(peer);
    }
    for peer in &peers {
        let mut client = peer.client()?;
        wait_until("the peers to agree", || {
            let info = ask(&mut client, "CLUSTER INFO")?;
            Ok(info_field::<String>(info.text()?, "cluster_state")? == "ok"
                && info_field::<usize>(info.text()?, "cluster_known_nodes")? == count)
        })?;
    }
    Ok(peers)
}

fn start_peer(kind: PeerKind) -> Result<(Peer, u16)> {
    let bus_port = Address::free_port()?.port()?;
    // On a loaded machine no node may seem to have failed, and short blocks should end soon.
    let flags = format!(
        "--cluster-enabled yes --cluster-port {bus_port} --cluster-node-timeout 600000 --hz 500"
    );
    let peer = Peer::start_with(kind, &Vec::from_iter(flags.split(' ')))?;
    Ok((peer, bus_port))
}
