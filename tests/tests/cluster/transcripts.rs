//! Exact replies, played to a node of vsockv and to the Redis Cluster that they were recorded from.
//!
//! With `VSOCKV_RECORD=1`, the run on Redis writes its replies into the file.

use std::{env, fs};

use anyhow::{Result, ensure};
use vsockv_tests::cluster::{Cluster, Node, start_peers};
use vsockv_tests::transcript::{play, record};
use vsockv_tests::{Peer, PeerKind};

use crate::Ports;

/// Cargo runs a test in the folder of its package.
const FILE: &str = "tests/cluster/transcript.txt";
const DIFFERENCES: &str = r##"
# Redis gives a null.
WATCH {this} => +OK
b: SET {this} theirs => +OK
MULTI => +OK
GET {this} => +QUEUED
GET {also} => +QUEUED
EXEC => -CROSSSLOT Keys in request don't hash to the same slot
# Redis holds the script to the transaction's slot.
MULTI => +OK
EXISTS {this} => +QUEUED
EVAL "#!lua\nreturn redis.call('EXISTS', ARGV[1])" 0 {also} => +QUEUED
EXEC => *2\r\n:1\r\n:0
"##;

#[test]
fn a_node_gives_the_recorded_replies() -> Result<()> {
    let cluster = Cluster::of(3).start()?;
    let ports = Ports::of(cluster.nodes.iter().map(Node::address))?;
    let transcript = ports.real(&fs::read_to_string(FILE)?);
    let own = record(&transcript, cluster.nodes[0].address())?;
    let pairs = transcript.lines().zip(own.lines());
    let differences = pairs.filter(|(theirs, ours)| theirs != ours);
    let shown = differences.map(|(theirs, ours)| format!("\nRedis  {theirs}\nvsockv {ours}"));
    let shown = String::from_iter(shown);
    ensure!(shown.is_empty(), "{shown}");
    Ok(())
}

#[test]
fn the_known_differences_are_as_the_docs_say() -> Result<()> {
    play(DIFFERENCES, Cluster::of(3).start()?.nodes[0].address())
}

#[test]
#[ignore = "needs Redis 7.4"]
fn redis_gives_the_same_bytes() -> Result<()> {
    let peers = start_peers(PeerKind::Redis74, 3)?;
    let ports = Ports::of(peers.iter().map(Peer::address))?;
    let mut transcript = ports.real(&fs::read_to_string(FILE)?);
    if env::var("VSOCKV_RECORD").is_ok_and(|value| value == "1") {
        transcript = record(&transcript, peers[0].address())?;
        fs::write(FILE, ports.fixed(&transcript))?;
    }
    play(&transcript, peers[0].address())
}
