//! What a cluster does not do, and the settings that cannot make a node.

use std::fs;

use anyhow::{Context, Result};
use tempfile::TempDir;
use vsockv_tests::cluster::Cluster;
use vsockv_tests::{Direction, Process, Program, Relay, Server, Tunnel, ask, wait_until};

use crate::{check_error, check_refused, moved, run};

const PLACED: &str = "--cluster-enabled yes --cluster-map slots.map --cluster-myself a";
const WHOLE: &str = "a kv.example:1 0-16383";

/// Fails unless a server with this `slots.map` refuses to start, before it listens.
fn check_start(map: &str, flags: &str, words: &[&str]) -> Result<()> {
    let folder = TempDir::new()?;
    fs::write(folder.path().join("slots.map"), map)?;
    let mut command = Program::Server.command()?;
    command.current_dir(&folder).args(["--listen", "unix:sock"]);
    let server = Process::spawn(command.args(flags.split(' ')))?;
    check_refused(&server, words).with_context(|| format!("{flags}, and {map:?}"))?;
    assert!(!server.log()?.contains("listening on"));
    Ok(())
}

#[test]
fn what_needs_gossip_or_replicas_is_refused_by_name_and_changes_nothing() -> Result<()> {
    let cluster = Cluster::of(2).start()?;
    let mut client = cluster.nodes[0].client()?;
    let before = ask(&mut client, "CLUSTER NODES")?;
    let other = ask(&mut cluster.nodes[1].client()?, "CLUSTER MYID")?;
    let (other, by_map) = (other.text()?, "vsockv cluster apply");
    for (name, rest, reason) in [
        ("PUBLISH", "news text", "SPUBLISH"),
        ("CLUSTER FAILOVER", "", "no failover"),
        ("CLUSTER FAILOVER", "TAKEOVER", "no failover"),
        ("CLUSTER REPLICATE", other, "no replicas"),
        ("CLUSTER MEET", "127.0.0.1 1", by_map),
        ("CLUSTER FORGET", other, by_map),
        ("CLUSTER ADDSLOTS", "16383", by_map),
        ("CLUSTER ADDSLOTSRANGE", "16000 16383", by_map),
        ("CLUSTER DELSLOTS", "0", by_map),
        ("CLUSTER DELSLOTSRANGE", "0 9", by_map),
        ("CLUSTER FLUSHSLOTS", "", by_map),
        ("CLUSTER SETSLOT", &format!("0 NODE {other}"), by_map),
        ("CLUSTER RESET", "HARD", by_map),
        ("CLUSTER BUMPEPOCH", "", by_map),
        ("CLUSTER SET-CONFIG-EPOCH", "9", by_map),
        ("CLUSTER SAVECONFIG", "", by_map),
    ] {
        let refused = format!("-ERR {name} is refused: ");
        check_error(&mut client, &format!("{name} {rest}"), &[&refused, reason])?;
    }
    let in_a_script = "EVAL \"return redis.call('PUBLISH', 'news', 'text')\" 0";
    check_error(&mut client, in_a_script, &["PUBLISH is refused"])?;
    check_error(&mut client, "REPLICAOF NO ONE", &["REPLICAOF", "cluster"])?;
    for directive in [
        "cluster-enabled no",
        "cluster-map other",
        "cluster-myself b",
    ] {
        let request = format!("CONFIG SET {directive}");
        check_error(&mut client, &request, &["immutable"])?;
    }
    assert_eq!(ask(&mut client, "CLUSTER NODES")?, before);
    Ok(())
}

#[test]
fn a_full_node_still_sends_a_client_to_the_right_one() -> Result<()> {
    let cluster = Cluster::of(2).start()?;
    let mut client = cluster.nodes[0].client()?;
    run(&mut client, "SET {this} v; CONFIG SET maxmemory 1")?;
    check_error(&mut client, "SET {this} w", &["-OOM"])?;
    client.check(&["SET", "{that}", "w"], moved("{that}", &cluster.nodes[1]))
}

#[test]
fn a_tunnel_carries_nothing_to_a_node_placed_or_not() -> Result<()> {
    let cluster = Cluster::of(2).placed(1).attested().start()?;
    for node in &cluster.nodes {
        let tunnel = Tunnel::start(node.address(), &cluster.simulation, &[])?;
        let words = ["in front of a cluster", "vsockv attest"];
        tunnel.process.wait_for_log(words[0])?;
        // The log may be a moment ahead of what clients are told.
        wait_until("a client to be told why", || {
            Ok(check_error(&mut tunnel.client()?, "SET key value", &words).is_ok())
        })?;
        node.client()?.check(&["DBSIZE"], ":0\r\n")?;
    }
    Ok(())
}

#[test]
fn a_node_that_a_tunnel_refuses_does_not_retire_its_server() -> Result<()> {
    let cluster = Cluster::of(1).attested().start()?;
    let server = Server::start_with(&[cluster.simulation.flag(), "--workers", "1"])?;
    let relay = Relay::start(server.address())?;
    let tunnel = Tunnel::start(relay.address(), &cluster.simulation, &[])?;
    tunnel.wait_for_sessions(1)?;
    relay.redirect(cluster.nodes[0].address());
    relay.change_next(Direction::Down, |bytes| bytes[10] ^= 1);
    tunnel.process.wait_for_log("in front of a cluster")?;
    relay.redirect(server.address());
    wait_until("the first server to serve again", || {
        Ok(tunnel.client()?.check(&["PING"], "+PONG\r\n").is_ok())
    })
}

#[test]
fn a_bad_map_is_refused_with_its_slots_or_its_line() -> Result<()> {
    let many = (0..257).map(|number| format!("n{number} h:{} {number}\n", number + 1));
    let many = String::from_iter(many);
    for (map, words) in [
        ("a h:1 0-99\nb h:2 200-16382", &["100-199 16383"][..]),
        ("a h:1 1-16383", &["slots 0 "]),
        ("a h:1 0-9000\nb h:2 8000-16383", &["8000-9000", "a and b"]),
        ("a h:1 0-16383 5-6", &["line 1", "5-6"]),
        ("a h:1 0-9\na h:2 10-16383", &["node a", "twice"]),
        ("a h:1 0-9\nb h:1 10-16383", &["a and b", "h:1"]),
        ("b h:1 0-9\nc h:2 10-16383", &["\"a\"", "0-9", "10-16383"]),
        ("a h:1 0-16383\n\nb h:2", &["line 3", "no slots"]),
        ("a h:1 0-16384", &["line 1", "0-16384"]),
        ("a h:1 16383-0", &["line 1", "16383-0"]),
        ("a h 0-16383", &["line 1", "HOST:PORT"]),
        ("a ::1:7000 0-16383", &["line 1", "brackets"]),
        ("a h:65536 0-16383", &["line 1", "h:65536"]),
        ("a\0 \0h\0:\x001\0", &["UTF-16"]),
        ("# Nothing yet\n", &["slots.map"]),
        (&many, &["256"]),
    ] {
        check_start(map, PLACED, &[words, &["slots.map"]].concat())?;
    }
    Ok(())
}

#[test]
fn half_a_place_is_refused_with_what_is_missing() -> Result<()> {
    let missing_file = PLACED.replace("slots.map", "absent.map");
    let announced = format!("{PLACED} --cluster-announce-port 9");
    for (flags, words) in [
        ("--cluster-enabled yes", &["cluster-map", "seal-owner"][..]),
        (
            "--cluster-map slots.map --cluster-myself a",
            &["cluster-enabled yes"],
        ),
        (
            "--cluster-enabled yes --cluster-map slots.map",
            &["cluster-myself"],
        ),
        ("--cluster-enabled yes --cluster-myself a", &["cluster-map"]),
        (&missing_file, &["absent.map", "No such file"]),
        (&announced, &["cluster-announce", "slot map"]),
    ] {
        check_start(WHOLE, flags, words)?;
    }
    Ok(())
}
