//! Who may change a node's map, and what a node does before it has one.

use std::io::ErrorKind::{ConnectionReset, UnexpectedEof};
use std::io::Read;

use anyhow::Result;
use vsockv_tests::cluster::{CREDENTIAL, Cluster};
use vsockv_tests::{Client, ask, bulk, show};

use crate::{NOT_SERVED, OK, check_error, cluster_info, expect_error, moved, place, run};

fn check_unclaimed(client: &mut Client, map: &str, words: &[&str]) -> Result<()> {
    client.send(&["CLUSTER", "PREPARE", "a", map, map])?;
    expect_error(client, words)?;
    check_error(client, "CLUSTER PURGE", words)?;
    check_error(client, "CLUSTER STEP settled", words)
}

#[test]
fn an_unplaced_node_serves_no_key_until_the_owner_places_it() -> Result<()> {
    let cluster = Cluster::of(2).placed(0).attested().start()?;
    let mut client = cluster.nodes[0].client()?;
    for request in [
        &["GET", "k"][..],
        &["SET", "k", "v"],
        &["SPUBLISH", "k", "m"],
    ] {
        client.check(request, NOT_SERVED)?;
    }
    let script = "EVAL \"return redis.call('SET', 'k', 'v')\" 0";
    check_error(&mut client, script, &["a slot not served"])?;
    client.check(&["CLUSTER", "SLOTS"], "*0\r\n")?;
    client.check(&["CLUSTER", "MAP"], bulk("\n"))?;
    client.check(&["DBSIZE"], ":0\r\n")?;
    assert_eq!(cluster_info(&mut client, "cluster_state")?, "fail");

    let map = cluster.map(&[0, 1]);
    place(&mut cluster.nodes[0].claim()?, "a", ["", &map])?;
    assert_eq!(cluster_info(&mut client, "cluster_state")?, "ok");
    client.check(&["SET", "{this}", "v"], OK)?;
    client.check(&["GET", "{that}"], moved("{that}", &cluster.nodes[1]))?;
    cluster.router().check(&["GET", "{that}"], NOT_SERVED)
}

#[test]
fn a_claim_needs_tls_a_login_and_the_credential() -> Result<()> {
    let layout = Cluster::of(1).attested();
    let cluster = layout.flags(&["--requirepass=password"]).start()?;
    let (node, map) = (&cluster.nodes[0], cluster.map(&[0]));
    let (claim, membership) = (format!("CLUSTER CLAIM {CREDENTIAL}"), format!("a\n{map}"));

    let mut plain = node.client()?;
    plain.check(&["CLUSTER", "MAP"], bulk(&membership))?;
    check_error(&mut plain, "CLUSTER SLOTS", &["-NOAUTH"])?;
    run(&mut plain, "AUTH password")?;
    check_error(&mut plain, &claim, &["TLS"])?;
    check_unclaimed(&mut plain, &map, &["not claimed"])?;

    let mut secured = node.tls_client()?;
    check_error(&mut secured, &claim, &["-NOAUTH"])?;
    check_unclaimed(&mut secured, &map, &["-NOAUTH"])?;
    run(&mut secured, "AUTH password")?;
    for wrong in ["password", "\"\"", &CREDENTIAL[1..]] {
        check_error(
            &mut secured,
            &format!("CLUSTER CLAIM {wrong}"),
            &["credential"],
        )?;
    }
    let script = format!("EVAL \"return redis.call('CLUSTER', 'CLAIM', '{CREDENTIAL}')\" 0");
    check_error(&mut secured, &script, &["not allowed from script"])?;
    run(&mut secured, "MULTI")?;
    check_error(&mut secured, &claim, &["not allowed inside a transaction"])?;
    run(
        &mut secured,
        "DISCARD; ACL SETUSER app on nopass +@all -@admin; AUTH app any",
    )?;
    check_error(&mut secured, &claim, &["-NOPERM"])?;
    run(&mut secured, "AUTH password")?;
    check_unclaimed(&mut secured, &map, &["not claimed"])?;

    secured.check(&["CLUSTER", "CLAIM", CREDENTIAL], bulk(&membership))?;
    place(&mut secured, "a", [&map, &map])?;
    check_unclaimed(&mut plain, &map, &["not claimed"])
}

#[test]
fn a_claim_closes_the_one_before_and_a_wrong_one_takes_nothing_away() -> Result<()> {
    let cluster = Cluster::of(1).attested().start()?;
    let (node, map) = (&cluster.nodes[0], cluster.map(&[0]));
    let (mut earlier, mut later) = (node.claim()?, node.claim()?);
    let ending = earlier.read(&mut [0]).map_err(|error| error.kind());
    assert!(matches!(
        ending,
        Ok(0) | Err(UnexpectedEof | ConnectionReset)
    ));
    check_error(
        &mut node.tls_client()?,
        "CLUSTER CLAIM wrong",
        &["credential"],
    )?;
    place(&mut later, "a", [&map, &map])
}

#[test]
fn the_credential_shows_nowhere() -> Result<()> {
    let flags = ["--slowlog-log-slower-than=0", "--loglevel=debug"];
    let cluster = Cluster::of(1).attested().flags(&flags).start()?;
    let node = &cluster.nodes[0];
    let mut monitor = node.client()?;
    monitor.check(&["MONITOR"], OK)?;
    let (mut owner, mut plain) = (node.claim()?, node.client()?);
    let mut seen = Vec::new();
    for request in [
        "CLUSTER CLAIM @",
        "cluster claim @ extra",
        "CLUSTER CLAIM @x",
    ] {
        for client in [&mut owner, &mut plain] {
            client.send_raw(request.replace('@', CREDENTIAL) + "\r\n")?;
            seen.extend(client.read_raw()?);
        }
    }
    for request in [
        &["SLOWLOG", "GET", "-1"][..],
        &["ACL", "LOG"],
        &["CLIENT", "LIST"],
    ] {
        seen.extend(plain.call(request)?);
    }
    assert!(ask(&mut plain, "SLOWLOG LEN")?.integer()? > 0);
    // Each worker's commands reach a monitor in their order.
    for (client, mark) in [(&mut owner, "owner-is-done"), (&mut plain, "plain-is-done")] {
        run(client, &format!("ECHO {mark}"))?;
        while !String::from_utf8_lossy(&seen).contains(mark) {
            seen.extend(monitor.read_raw()?);
        }
    }
    node.server.terminate()?;
    seen.extend((node.server.log()? + &cluster.shims[0].process.log()?).bytes());
    let is_shown = String::from_utf8_lossy(&seen).contains(CREDENTIAL);
    assert!(!is_shown, "{}", show(&seen));
    Ok(())
}

#[test]
fn a_move_that_would_strand_a_key_is_refused_with_the_slots() -> Result<()> {
    let cluster = Cluster::of(3).placed(2).attested().start()?;
    let mut owner = cluster.nodes[0].claim()?;
    let (map, swapped) = (cluster.map(&[0, 1]), cluster.map(&[1, 0]));
    owner.check(&["SET", "{this}", "v"], OK)?;
    for ([name, from, to], words) in [
        (["b", &map, &swapped], &["node a", "0-8191"][..]),
        (["a", &swapped, &map], &["1288"]),
        (["a", "", &swapped], &["1288"]),
        (["a", &map, "a h:1 0-99"], &["100-16383"]),
        (["a", &map, "a h:1 0-16383\nb h:2 7"], &["slots 7 "]),
        (["a", &map, ""], &["empty"]),
    ] {
        owner.send(&["CLUSTER", "PREPARE", name, from, to])?;
        expect_error(&mut owner, words)?;
    }
    owner.check(&["CLUSTER", "MAP"], bulk(format!("a\n{map}")))?;
    owner.check(&["GET", "{this}"], bulk("v"))
}
