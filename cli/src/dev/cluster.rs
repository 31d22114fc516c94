//! `vsockv dev --nodes N`: a server and a shim for each node, and a slot map that joins them.

use std::fs;
use std::net::SocketAddr;
use std::num::NonZero;
use std::path::Path;
use std::pin::pin;
use std::thread::available_parallelism;

use anyhow::{Context, bail, ensure};
use tokio::net::{TcpSocket, lookup_host};
use tokio::sync::watch;
use tokio::task::{JoinSet, LocalSet};
use vsockv_link::Address;
use vsockv_server::Server;
use vsockv_shim::Shim;
use vsockv_store::cluster::SlotMap;

use super::{Flags, as_text, bind_shim, directories, greet, serve};

pub(super) const NODES_MAX: u8 = 16;

struct Node {
    name: String,
    server: Server,
    shim: Shim,
}

/// A port that nobody else is given while this lives. It does not listen, so a shim can.
struct Port {
    address: SocketAddr,
    _socket: TcpSocket,
}

pub(super) fn names(count: u8) -> impl Iterator<Item = String> {
    ('a'..='z').take(count.into()).map(String::from)
}

pub(super) async fn run(
    flags: &Flags,
    count: u8,
    folder: &Path,
    stop: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    // The map names the ports, and a server needs the map before its shim can dial it.
    let ports = reserve(first_address(&flags.listen).await?, count)?;
    let map = even_map(names(count).zip(&ports))?;
    let map_file = folder.join("slots.map");
    fs::write(&map_file, map.to_string()).context("cannot write the slot map; check TMPDIR")?;
    let workers = (available_parallelism().map_or(1, NonZero::get) / ports.len()).max(1);

    let start = |name: &str, port: &Port| {
        let upstream = Address::Unix(folder.join(format!("{name}.sock")));
        let dir = (flags.dir.as_ref()).map(|dir| directories::of_node(dir, name));
        let mut settings = flags.settings(&upstream, dir.as_deref())?;
        settings.apply("workers", &[&workers.to_string()])?;
        settings.apply("cluster-enabled", &["yes"])?;
        settings.apply("cluster-map", &[as_text(&map_file)?])?;
        settings.apply("cluster-myself", &[name])?;
        let server = Server::bind(settings)?;
        let shim = bind_shim(format!("tcp:{}", port.address).parse()?, upstream)?;
        let name = name.to_owned();
        anyhow::Ok(Node { name, server, shim })
    };
    let nodes = (names(count).zip(ports))
        .map(|(name, port)| start(&name, &port).with_context(|| format!("node {name}")))
        .collect::<anyhow::Result<_>>()?;
    greet(&welcome(&map, flags.what_is_saved()));
    LocalSet::new().run_until(serve_all(nodes, stop)).await
}

async fn first_address(listen: &Address) -> anyhow::Result<SocketAddr> {
    let Address::Tcp { host, port } = listen else {
        bail!(
            "cluster clients reach nodes only over TCP; with --nodes, give --listen tcp:HOST:PORT"
        )
    };
    let found = lookup_host((host.as_str(), *port)).await.ok();
    let first = found.and_then(|mut addresses| addresses.next());
    let first = first.with_context(|| format!("cannot find the host of --listen {listen}"))?;
    ensure!(
        !first.ip().is_unspecified(),
        "clients are redirected to each node's address, and {listen} is none that they can reach; \
         with --nodes, give --listen one address of this machine, such as 127.0.0.1"
    );
    Ok(first)
}

fn reserve(first: SocketAddr, count: u8) -> anyhow::Result<Vec<Port>> {
    let reserve_one = |offset: u8| {
        let port = match first.port() {
            0 => Some(0),
            port => port.checked_add(offset.into()),
        };
        let port = port.with_context(|| {
            format!(
                "{count} nodes from tcp:{first} would pass the last port; give --listen a lower one"
            )
        })?;
        let address = SocketAddr::new(first.ip(), port);
        bind(address).with_context(|| {
            format!(
                "cannot listen on tcp:{address}; --listen chooses the first of the nodes' ports"
            )
        })
    };
    (0..count).map(reserve_one).collect()
}

fn bind(address: SocketAddr) -> std::io::Result<Port> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(Port {
        address: socket.local_addr()?,
        _socket: socket,
    })
}

fn even_map<'a>(nodes: impl Iterator<Item = (String, &'a Port)>) -> anyhow::Result<SlotMap> {
    let nodes = Vec::from_iter(nodes.map(|(name, port)| (name, port.address.to_string())));
    let nodes = Vec::from_iter(nodes.iter().map(|(name, at)| (name.as_str(), at.as_str())));
    Ok(SlotMap::default().rebalanced(&nodes)?)
}

/// A node that gets SHUTDOWN stops alone. One that fails stops the others too.
async fn serve_all(nodes: Vec<Node>, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
    let stopping = watch::Sender::new(false);
    let mut running = JoinSet::new();
    for Node { name, server, shim } in nodes {
        let mut stopping = stopping.subscribe();
        running.spawn_local(async move {
            let stop = async { drop(stopping.wait_for(|&is_told| is_told).await) };
            (serve(server, shim, stop).await).with_context(|| format!("node {name}"))
        });
    }
    let (mut stop, mut outcome) = (pin!(stop), Ok(()));
    loop {
        let is_stopping = *stopping.borrow();
        tokio::select! {
            () = &mut stop, if !is_stopping => {}
            ended = running.join_next() => match ended {
                None => return outcome,
                Some(Ok(Ok(()))) => continue,
                Some(Ok(failure)) => outcome = outcome.and(failure),
                Some(Err(panic)) => outcome = outcome.and(Err(panic.into())),
            },
        }
        stopping.send_replace(true);
    }
}

fn welcome(map: &SlotMap, saved: &str) -> String {
    let (Some(first), Some(last)) = (map.nodes().first(), map.nodes().last()) else {
        return String::new();
    };
    let [target, other] = [first, last].map(|node| format!("-h {} -p {}", node.host, node.port));
    let lines = map.nodes().iter().map(|node| {
        let (name, slots) = (&node.name, &node.slots);
        format!("  node {name}   {}   slots {slots}\n", node.address())
    });
    let (nodes, name) = (String::from_iter(lines), &last.name);
    format!(
        "
vsockv is ready as a cluster. Each node is a shim in front of a server, joined by a Unix socket.

{nodes}
There is no enclave here, so nothing is secret, and {saved}. Try any Redis Cluster client:

  redis-cli -c {target} set greeting hello      # -c follows the key to its node
  redis-cli -c {target} get greeting
  redis-cli {target} cluster nodes
  redis-cli {other} shutdown      # only the slots of node {name} go with it

Ctrl-C stops it.

"
    )
}
