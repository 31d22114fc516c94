//! A node that dies, and sealed files that are offered to the wrong node.

use anyhow::Result;
use vsockv_tests::cluster::{Cluster, Node, key_in, share, slot_of};
use vsockv_tests::storage::{ALWAYS, Disk, Keeper, Sealed, wait_for_save};
use vsockv_tests::{ask, bulk};

use crate::{OK, check_error, check_refused, moved, place, run};

/// Fails unless a server with these flags refuses a copy of the files, and leaves them as they are.
fn check_files_refused(disk: &Disk, flags: &[&str], words: &[&str]) -> Result<()> {
    let files = disk.files()?;
    let flags = [&ALWAYS, flags].concat();
    let sealed = Sealed::launch(disk.with_files(&files)?, Keeper::Server, &flags)?;
    check_refused(&sealed.server, words)?;
    assert!(sealed.disk.files()? == files, "the files have changed");
    Ok(())
}

/// The flags of the node `name` in `map`.
fn placed(cluster: &Cluster, name: &str, map: &str) -> Result<[String; 3]> {
    Ok([
        "--cluster-enabled=yes".into(),
        format!(
            "--cluster-map={}",
            cluster.write("other.map", map)?.display()
        ),
        format!("--cluster-myself={name}"),
    ])
}

fn words(flags: &[String; 3]) -> [&str; 3] {
    flags.each_ref().map(String::as_str)
}

/// Leaves files that nobody writes any more.
fn stop(cluster: &Cluster, index: usize) -> Result<()> {
    cluster.nodes[index].server.kill()?;
    cluster.shims[index].process.kill().map(drop)
}

#[test]
fn a_dead_node_costs_only_its_slots_and_comes_back_with_its_keys() -> Result<()> {
    let mut cluster = Cluster::of(3).sealed().start()?;
    let keys = Vec::from_iter((0..60).map(|number| format!("key:{number}")));
    let mut router = cluster.router();
    (keys.iter()).try_for_each(|key| router.check(&["SET", key, key], OK))?;

    cluster.nodes[1].server.kill()?;
    let is_lost = |key: &&String| share(1, 3).contains(&slot_of(key));
    let (lost, served): (Vec<_>, Vec<_>) = keys.iter().partition(is_lost);
    assert!(!lost.is_empty() && !served.is_empty());
    for key in served {
        router.check(&["GET", key], bulk(key))?;
        router.check(&["SET", key, key], OK)?;
    }
    let mut survivor = cluster.nodes[2].client()?;
    for key in lost {
        assert!(router.call(&["GET", key]).is_err());
        survivor.check(&["SET", key, "stray"], moved(key, &cluster.nodes[1]))?;
    }

    cluster.nodes[1].restart()?;
    (keys.iter()).try_for_each(|key| cluster.router().check(&["GET", key], bulk(key)))
}

#[test]
fn files_of_another_node_or_of_other_slots_are_refused_and_kept() -> Result<()> {
    for is_saved in [false, true] {
        let cluster = Cluster::of(2).sealed().start()?;
        let mut client = cluster.nodes[0].client()?;
        client.check(&["SET", &key_in(0..=99), "v"], OK)?;
        if is_saved {
            wait_for_save(&mut client)?;
            run(&mut client, "SAVE")?;
        }
        stop(&cluster, 0)?;
        let disk = &cluster.nodes[0].disk;
        for (name, map, ours) in [
            ("b", cluster.map(&[0, 1]), "node b with slots 8192-16383"),
            ("b", cluster.map(&[1, 0]), "node b with slots 0-8191"),
            ("a", cluster.map(&[1, 0]), "node a with slots 8192-16383"),
            // Its one key would fit each of these.
            ("a", "a h:1 0-99\nb h:2 100-16383".into(), "slots 0-99"),
            ("a", cluster.map(&[0]), "node a with slots 0-16383"),
        ] {
            let flags = placed(&cluster, name, &map)?;
            check_files_refused(disk, &words(&flags), &["node a with slots 0-8191", ours])?;
        }
        check_files_refused(disk, &[], &["0-8191", "cluster-enabled yes"])?;
    }
    Ok(())
}

#[test]
fn a_node_takes_its_files_to_another_address() -> Result<()> {
    let cluster = Cluster::of(2).sealed().start()?;
    cluster.router().check(&["SET", "{this}", "v"], OK)?;
    stop(&cluster, 0)?;
    let map = "a kv.example:1 0-8191\nb kv.example:2 8192-16383";
    let (disk, flags) = (&cluster.nodes[0].disk, placed(&cluster, "a", map)?);
    let node = Sealed::open(
        disk.with_files(&disk.files()?)?,
        Keeper::Server,
        &words(&flags),
    )?;
    node.client()?.check(&["GET", "{this}"], bulk("v"))?;
    (node.client()?).check(&["GET", "{that}"], "-MOVED 15430 kv.example:2\r\n")
}

#[test]
fn a_lone_servers_files_fit_only_a_node_that_has_room_for_every_key() -> Result<()> {
    let cluster = Cluster::of(0).start()?;
    let lone = Sealed::start(Keeper::Server, &ALWAYS)?;
    run(&mut lone.client()?, "MSET {this} 1 {away} 2 {that} 3")?;
    let (before, disk) = (lone.state()?, lone.crash()?);

    let half = placed(&cluster, "a", "a h:1 0-8191\nb h:2 8192-16383")?;
    check_files_refused(&disk, &words(&half), &["9563 15430", "0-8191"])?;

    let whole = placed(&cluster, "a", "a h:1 0-16383")?;
    let node = Sealed::open(
        disk,
        Keeper::Server,
        &[&ALWAYS[..], &words(&whole)].concat(),
    )?;
    node.client()?.check(&["DBSIZE"], ":3\r\n")?;
    node.client()?
        .check(&["CLUSTER", "COUNTKEYSINSLOT", "9563"], ":1\r\n")?;

    // A cluster of one is no part of anything, so the way back is open.
    let lone = Sealed::open(node.crash()?, Keeper::Server, &ALWAYS)?;
    lone.state()?.check_equals(&before)?;
    run(&mut lone.client()?, "SELECT 3; SET {this} 4")?;
    check_files_refused(&lone.crash()?, &words(&whole), &["database"])
}

fn map_of(node: &Node) -> Result<String> {
    Ok(ask(&mut node.client()?, "CLUSTER MAP")?.text()?.to_owned())
}

#[test]
fn the_owners_map_outlasts_restarts_and_outranks_the_configured_one() -> Result<()> {
    let mut cluster = Cluster::of(2).placed(1).sealed().attested().start()?;
    let (from, to) = (cluster.map(&[0]), cluster.map(&[0, 1]));
    for node in &mut cluster.nodes {
        place(&mut node.claim()?, &node.name, [&from, &to])?;
        for is_saved in [false, true] {
            if is_saved {
                wait_for_save(&mut node.client()?)?;
                run(&mut node.client()?, "SAVE")?;
            }
            node.restart()?;
            assert_eq!(map_of(node)?, format!("{}\n{to}", node.name));
        }
    }
    stop(&cluster, 1)?;
    let flags = placed(&cluster, "a", &to)?;
    check_files_refused(
        &cluster.nodes[1].disk,
        &words(&flags),
        &["node b", "8192-16383"],
    )
}

#[test]
fn a_node_that_has_switched_in_its_first_move_is_no_lone_server() -> Result<()> {
    let cluster = Cluster::of(2).placed(0).sealed().attested().start()?;
    let mut owner = cluster.nodes[0].claim()?;
    owner.check(&["CLUSTER", "PREPARE", "a", "", &cluster.map(&[0, 1])], OK)?;
    run(&mut owner, "CLUSTER STEP released; CLUSTER STEP switched")?;
    cluster.router().check(&["SET", "{this}", "v"], OK)?;
    stop(&cluster, 0)?;
    check_files_refused(
        &cluster.nodes[0].disk,
        &[],
        &["0-8191", "cluster-enabled yes"],
    )
}

#[test]
fn a_locked_node_gives_out_no_map() -> Result<()> {
    let layout = Cluster::of(1).sealed().attested();
    let cluster = layout.flags(&["--seal-key=owner"]).launch()?;
    cluster.shims[0].wait_for_links(1)?;
    let mut client = cluster.nodes[0].client()?;
    for request in ["CLUSTER MAP", "CLUSTER SLOTS", "CLUSTER SHARDS", "GET key"] {
        check_error(&mut client, request, &["-LOADING"])?;
    }
    Ok(())
}
