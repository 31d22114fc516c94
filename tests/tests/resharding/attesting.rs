//! `vsockv attest` and `vsockv verify` on a cluster.

use anyhow::{Result, anyhow, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use vsockv_tests::cluster::{Cluster, Router, key_in, share};
use vsockv_tests::impostor::impostor;
use vsockv_tests::{Program, Reply};

use crate::*;

fn certificates(cluster: &Cluster) -> Result<usize> {
    Ok(pem::parse_many(read(cluster, "ca")?)?.len())
}

#[test]
fn any_node_gives_one_bundle_with_which_a_stock_client_reaches_all() -> Result<()> {
    let cluster = Cluster::of(3).attested().start()?;
    let map = cluster.map(&[0, 1, 2]);
    cluster.write("map", &map)?;
    let hash = format!("SHA-256 {}", hex::encode(digest(&SHA256, map.as_bytes())));
    let flags = "--map map --write-ca ca --write-document document";
    let output = check_done(attest(&cluster, 1, flags)?, &["3 of 3 nodes", &hash])?;
    let nodes = printed(&output, "node");
    let last = format!(
        "c at {}, with slots 10922-16383",
        cluster.nodes[2].host_and_port()
    );
    ensure!(nodes.len() == 3 && nodes[2].starts_with(&last), "{output}");
    ensure!(certificates(&cluster)? == 3 && !output.contains("tls-name"));

    let pinned = cluster
        .simulation
        .attested_ca(cluster.nodes[2].address(), &[])?;
    let mut router = Router::new(cluster.nodes[0].address(), Some(pinned.config(None)?));
    (0..3).try_for_each(|place| router.check(&["SET", &key_in(share(place, 3)), "1"], OK))?;

    let mut verify = Program::Cli.command()?;
    verify
        .arg("verify")
        .arg(cluster.owner_file().with_file_name("document"));
    verify
        .arg("--root")
        .arg(cluster.simulation.path("root.pem"));
    verify.arg("--policy").arg(cluster.simulation.path("pcr0"));
    check_done(
        Process::spawn(&mut verify)?,
        &["node b of a cluster", &hash],
    )?;

    cluster.write("other", cluster.map(&[1, 0, 2]))?;
    let refused = attest(&cluster, 0, "--map other --write-ca unwritten")?;
    check_refused(refused, &["not that of --map", "slots 0-10921"])?;
    ensure!(read(&cluster, "unwritten").is_err());
    Ok(())
}

#[test]
fn a_dead_node_is_refused_unless_it_is_named() -> Result<()> {
    let cluster = Cluster::of(3).attested().start()?;
    cluster.shims[1].process.kill()?;
    let fault = ["node b at", "slots 5461-10921", "--allow-down"];
    check_refused(attest(&cluster, 0, "--write-ca ca")?, &fault)?;
    check_refused(attest(&cluster, 0, "--write-ca ca --allow-down c")?, &fault)?;
    check_refused(attest(&cluster, 0, "--allow-down x")?, &["node x"])?;
    ensure!(read(&cluster, "ca").is_err());
    let done = attest(&cluster, 0, "--write-ca ca --allow-down b --allow-down c")?;
    check_done(done, &["2 of 3 nodes", "left out: node b at"])?;
    ensure!(certificates(&cluster)? == 2);
    Ok(())
}

#[test]
fn each_address_must_lead_to_the_node_that_the_map_puts_there() -> Result<()> {
    let cluster = unplaced(5).start()?;
    let (nodes, relays) = (&cluster.nodes, Relays::start(&cluster)?);
    let map = relays.map(&cluster, &[0, 1, 2]);
    (nodes[..3].iter()).try_for_each(|node| drive(node, ["", &map], &STAGES))?;
    check_done(attest(&cluster, 0, "--write-ca bundle")?, &["3 of 3 nodes"])?;
    check_refused(attest(&cluster, 4, "--write-ca bundle")?, &["has no place"])?;
    let refuses = |words: &[&str]| check_refused(attest(&cluster, 0, "--write-ca ca")?, words);
    let (b, c) = (&relays.0[1], &relays.0[2]);

    b.redirect(nodes[2].address());
    refuses(&["node b at", "same enclave as that of node c"])?;
    c.redirect(nodes[1].address());
    refuses(&["leads to node c, with slots 10922-16383", "leads to node b"])?;
    c.redirect(nodes[2].address());
    b.redirect(nodes[3].address());
    refuses(&["node b at", "has no place"])?;

    // It is called b too, but was placed by another map.
    let other = relays.map(&cluster, &[1, 0, 2]);
    let place_as = |node: &Node, name: &str, map: &str| {
        let mut owner = node.claim()?;
        owner.check(&["CLUSTER", "PREPARE", name, "", map], OK)?;
        (STAGES.iter()).try_for_each(|step| owner.check(&["CLUSTER", "STEP", step], OK))
    };
    place_as(&nodes[3], "b", &other)?;
    refuses(&["node b at", "another map", "slots 0-10921"])?;
    check_refused(attest(&cluster, 0, "--allow-down b")?, &["another map"])?;

    // It passes a real node's document on, and so cannot bind it to its own session.
    let mut real = nodes[1].tls_client()?;
    let (posing, heard) = impostor(None, move |nonce| {
        Ok(real.query(&[b"ATTEST", nonce])?.bytes()?.to_vec())
    })?;
    b.redirect(&posing);
    refuses(&["node b at", "refused"])?;
    ensure!(heard.join().map_err(|_| anyhow!("a panic"))??.is_empty());

    b.redirect(nodes[1].address());
    place_as(&nodes[4], "a", &map)?;
    check_refused(attest(&cluster, 4, "")?, &["node a at", "runs twice"])?;
    drive(&nodes[2], [&map, &other], &[])?;
    refuses(&["node c at", "move is unfinished", "copying"])?;
    check_refused(attest(&cluster, 2, "")?, &["node c", "move is unfinished"])?;
    ensure!(read(&cluster, "ca").is_err());
    Ok(())
}

#[test]
fn each_node_is_held_to_its_own_position() -> Result<()> {
    let mut cluster = Cluster::of(2).attested().sealed().start()?;
    let (key, older) = (key_in(share(1, 2)), files_of(&mut cluster.nodes[1])?);
    cluster.router().check(&["SET", &key, "1"], OK)?;
    let output = check_done(attest(&cluster, 0, "")?, &[])?;
    let [a, b] = printed(&output, "position")[..] else {
        return Err(anyhow!("expected two positions in {output}"));
    };
    let flags = format!("--min-position {a} --min-position {b}");
    check_done(attest(&cluster, 0, &flags)?, &["2 of 2 nodes"])?;
    restart_on(&mut cluster.nodes[1], &older)?;
    ensure!(cluster.router().query(&["EXISTS", &key])? == Reply::Integer(0));
    check_refused(
        attest(&cluster, 0, &flags)?,
        &["node b at", "minimum position"],
    )?;
    let bare = format!("--min-position {} --min-position {}", &a[2..], &b[2..]);
    check_refused(attest(&cluster, 0, &bare)?, &["NAME=POSITION"])
}

#[test]
fn a_certificate_that_lacks_the_host_of_the_map_is_pointed_out() -> Result<()> {
    let flags = ["--tls-name", "kv.example"];
    let cluster = Cluster::of(1).attested().flags(&flags).start()?;
    check_done(
        attest(&cluster, 0, "")?,
        &["node a", "`tls-name 127.0.0.1`"],
    )?;
    Ok(())
}

#[test]
fn a_server_without_a_map_is_proved_alone_unless_a_map_is_asked_for() -> Result<()> {
    let mut cluster = unplaced(1).sealed().start()?;
    cluster.write("map", cluster.map(&[0]))?;
    check_done(
        attest(&cluster, 0, "")?,
        &["not placed", "vsockv cluster apply"],
    )?;
    check_refused(attest(&cluster, 0, "--map map")?, &["has no place"])?;

    cluster.nodes[0].flags.push("--cluster-enabled=no".into());
    restart_on(&mut cluster.nodes[0], &Default::default())?;
    let output = check_done(attest(&cluster, 0, "")?, &["position"])?;
    ensure!(!output.contains("cluster"), "{output}");
    check_refused(attest(&cluster, 0, "--map map")?, &["standalone"])
}

#[test]
fn locked_nodes_are_unlocked_and_rotated_one_by_one() -> Result<()> {
    let layout = Cluster::of(2).attested().sealed();
    let cluster = layout.flags(&["--seal-key=owner"]).launch()?;
    cluster.write("key", [1; 32])?;
    cluster.write("next", [2; 32])?;
    let as_owner = |node: usize, words: &str| {
        cluster.shims[node].wait_for_links(2)?;
        let upstream = cluster.nodes[node].address();
        let words = format!("{words} --upstream {upstream} --owner-file owner");
        check_done(run(&cluster, &words)?, &["position"])
    };
    as_owner(0, "unlock --key-file key")?;
    cluster.shims[1].wait_for_links(2)?;
    check_done(
        attest(&cluster, 1, "")?,
        &["not loaded yet", "no other node"],
    )?;
    check_refused(attest(&cluster, 1, "--write-ca ca")?, &["vsockv unlock"])?;
    check_refused(attest(&cluster, 0, "")?, &["node b at", "vsockv unlock"])?;
    as_owner(1, "unlock --key-file key")?;
    as_owner(1, "rotate --new-key-file next")?;
    check_done(attest(&cluster, 1, "")?, &["2 of 2 nodes"])?;
    Ok(())
}
