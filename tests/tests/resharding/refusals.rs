//! What `vsockv cluster apply` refuses before any client has to wait.

use anyhow::{Result, anyhow, ensure};
use vsockv_tests::cluster::{Cluster, key_in, share};
use vsockv_tests::impostor::impostor;
use vsockv_tests::{Damage, Direction, ask};

use crate::content::{check_empty, check_holds, check_map, fill, state};
use crate::*;

#[test]
fn each_address_must_lead_to_its_own_node() -> Result<()> {
    let cluster = unplaced(4).start()?;
    let (nodes, relays) = (&cluster.nodes, Relays::start(&cluster)?);
    let (old, new) = (
        relays.map(&cluster, &[0, 1]),
        relays.map(&cluster, &[0, 1, 2, 3]),
    );
    check_done(apply(&cluster, &old, "--new")?, &[])?;
    let refuses = |relay: usize, to: &Address, words: &[&str]| {
        relays.0[relay].redirect(to);
        check_refused(
            apply(&cluster, &new, "")?,
            &[words, &["changed nothing"]].concat(),
        )?;
        relays.0[relay].redirect(nodes[relay].address());
        anyhow::Ok(())
    };
    refuses(3, nodes[2].address(), &["same enclave"])?;
    refuses(
        2,
        nodes[0].address(),
        &["node c", "leads to node a, with slots 0-8191"],
    )?;
    let mut real = nodes[2].tls_client()?;
    let (posing, heard) = impostor(None, move |nonce| {
        Ok(real.query(&[b"ATTEST", nonce])?.bytes()?.to_vec())
    })?;
    refuses(2, &posing, &["node c", "refused"])?;
    ensure!(heard.join().map_err(|_| anyhow!("a panic"))??.is_empty());

    // A new enclave under an old name would start with none of that node's keys.
    let elsewhere = format!("a {} 0-16383", nodes[2].host_and_port());
    let flags = format!("--upstream {}", nodes[0].address());
    check_refused(
        apply(&cluster, &elsewhere, &flags)?,
        &["node a", "new name"],
    )?;

    relays.0[0].damage_next_connection(Direction::Down, 0, Damage::Cut);
    let blank = relays.map(&cluster, &[0, 2]);
    check_refused(
        apply(&cluster, &blank, &flags)?,
        &["--upstream leads to node a", "out of reach"],
    )?;

    nodes[3].server.kill()?;
    check_refused(
        apply(&cluster, &new, "--empty d")?,
        &["node d, for slots 12288-16383"],
    )?;
    nodes[..2].iter().try_for_each(|node| check_map(node, &old))
}

#[test]
fn a_node_of_another_cluster_is_not_taken() -> Result<()> {
    let cluster = unplaced(2).start()?;
    let unasked = apply(&cluster, &cluster.map(&[0]), "")?;
    check_refused(unasked, &["give --new", "changed nothing"])?;
    place(&cluster, &[0])?;
    place(&cluster, &[1])?;
    let both = apply(&cluster, &cluster.map(&[0, 1]), "")?;
    check_refused(both, &["has slots 0-16383", "whereas", "changed nothing"])?;
    (0..2).try_for_each(|index| check_map(&cluster.nodes[index], &cluster.map(&[index])))
}

#[test]
fn a_bad_map_a_wrong_secret_and_missing_rights_are_named() -> Result<()> {
    const RIGHTS: &str = "cluster|claim cluster|prepare cluster|step cluster|purge scan \
        memory|usage dump pexpiretime restore function|dump function|restore info";
    let cluster = Cluster::of(2).placed(1).attested().start()?;
    let (old, new) = (cluster.map(&[0]), cluster.map(&[0, 1]));
    let refuses = |flags: &str, words: &[&str]| {
        check_refused(apply(&cluster, &new, flags)?, words)?;
        check_map(&cluster.nodes[0], &old)
    };
    check_refused(
        apply(&cluster, &new.replace("8192-", "9000-"), "")?,
        &["slots 8192-8999"],
    )?;
    check_refused(
        apply(&cluster, &new.replace("8192-", "8000-"), "")?,
        &["slots 8000-8191"],
    )?;
    cluster.write("password", "the-movers-password")?;
    cluster.write("new", &new)?;
    let wrong = run(&cluster, "cluster apply new --owner-file password")?;
    check_refused(wrong, &["WRONGPASS", "--owner-file"])?;
    let login = "--user mover --password-file password";
    refuses(login, &["cannot log in"])?;

    let all = String::from_iter(RIGHTS.split(' ').map(|right| format!(" +{right}")));
    let grant = |rules: &str| {
        let request = format!("ACL SETUSER mover reset on >the-movers-password {all} {rules}");
        let granted = |node: &Node| anyhow::Ok(ask(&mut node.client()?, &request)?.text()? == "OK");
        ensure!(granted(&cluster.nodes[0])? && granted(&cluster.nodes[1])?);
        Ok(())
    };
    for right in RIGHTS.split(' ') {
        grant(&format!("~* -{right}"))?;
        refuses(login, &[if right == "info" { "INFO" } else { right }])?;
    }
    for pattern in ["~key:*", "%R~*", "%W~*"] {
        grant(pattern)?;
        refuses(login, &["on all keys", "serve as before"])?;
    }
    grant("~*")?;
    let before = fill(&cluster, &[0], 10)?;
    check_done(apply(&cluster, &new, login)?, &["slots have moved"])?;
    check_holds(&cluster, &[0, 1], &before)
}

#[test]
fn keys_that_their_target_cannot_take_stay() -> Result<()> {
    const VALUE_BYTES: u64 = 3_000_000;
    let cluster = Cluster::of(2).attested().start()?;
    let (old, new) = (cluster.map(&[0, 1]), cluster.map(&[0]));
    fill(&cluster, &[0, 1], 100)?;
    let (key, value) = (key_in(share(1, 2)), "v".repeat(VALUE_BYTES.try_into()?));
    cluster.router().check(&["SET", &key, &value], OK)?;
    let (before, mut target) = (state(&cluster, &[0, 1])?, cluster.nodes[0].client()?);
    let tight = (target.info::<u64>("memory", "used_memory")? + VALUE_BYTES / 2).to_string();
    let mut set = |name, value: &str| target.check(&["CONFIG", "SET", name, value], OK);
    // The second run resumes a move, and so meets the obstacle only while it copies.
    let refuses = |early: &[&str], late: &[&str]| {
        check_refused(
            apply(&cluster, &new, "")?,
            &[early, &["node a", "serve as before"]].concat(),
        )?;
        check_holds(&cluster, &[0, 1], &before)?;
        drive(&cluster.nodes[1], [&old, &new], &[])?;
        check_refused(
            apply(&cluster, &new, "")?,
            &[late, &["node a", "where they were"]].concat(),
        )?;
        check_done(apply(&cluster, &old, "")?, &["cancelled"])?;
        check_holds(&cluster, &[0, 1], &before)
    };
    set("proto-max-bulk-len", "2mb")?;
    refuses(&[&key, "proto-max-bulk-len"], &[&key, "proto-max-bulk-len"])?;
    set("proto-max-bulk-len", "512mb")?;
    set("maxmemory", "1")?;
    refuses(&["raise its maxmemory"], &["OOM"])?;
    set("maxmemory", &tight)?;
    set("maxmemory-policy", "allkeys-lru")?;
    refuses(&["--allow-eviction"], &["--allow-eviction"])?;

    set("maxmemory", "0")?;
    let (own, last) = (key_in(share(0, 2)), (3 * VALUE_BYTES).to_string());
    ask(&mut target, &format!("SETRANGE {own} {last} v"))?.integer()?;
    let full = target.info::<u64>("memory", "used_memory")? + VALUE_BYTES / 2;
    target.check(&["CONFIG", "SET", "maxmemory", &full.to_string()], OK)?;
    check_done(
        apply(&cluster, &new, "--allow-eviction")?,
        &["slots have moved"],
    )?;
    ensure!(target.info::<u64>("stats", "evicted_keys")? > 0);
    check_empty(&cluster.nodes[1])
}
