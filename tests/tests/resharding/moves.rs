//! Moves that nothing disturbs.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::thread;

use anyhow::{Result, anyhow, ensure};
use vsockv_tests::cluster::{Cluster, key_in, share};
use vsockv_tests::programs::output_of;
use vsockv_tests::{Reply, ask, bulk, wait_until};

use crate::content::{LIBRARY, check_empty, check_holds, check_map, fill, state};
use crate::*;

#[test]
fn one_configuration_is_placed_grown_shrunk_and_replaced() -> Result<()> {
    let mut cluster = unplaced(4).sealed().start()?;
    ensure!(place(&cluster, &[0])?.contains("the cluster is made"));
    // More keys than a page has, and a value larger than a batch.
    fill(&cluster, &[0], 2500)?;
    let large = [
        b"SETRANGE",
        key_in(share(3, 4)).as_bytes(),
        b"5000000",
        b"end",
    ]
    .map(<[u8]>::to_vec);
    cluster.router().check(&large, ":5000003\r\n")?;
    let before = state(&cluster, &[0])?;
    for indices in [&[0, 1, 2][..], &[0, 1, 2, 3], &[3, 1]] {
        let output = place(&cluster, indices)?;
        ensure!(
            printed(&output, "position").len() == indices.len(),
            "{output}"
        );
        check_holds(&cluster, indices, &before)?;
    }
    [0, 2]
        .iter()
        .try_for_each(|&index| check_empty(&cluster.nodes[index]))?;

    let (map, old) = (
        cluster.map(&[2, 0]),
        format!("--upstream {}", cluster.nodes[1].address()),
    );
    check_done(
        apply(&cluster, &map, &old)?,
        &["16384 slots have moved", "d has no slots"],
    )?;
    check_done(apply(&cluster, &map, &old)?, &["the cluster has this map"])?;
    cluster.nodes.iter_mut().try_for_each(Node::restart)?;
    check_holds(&cluster, &[2, 0], &before)?;
    [1, 3]
        .iter()
        .try_for_each(|&index| check_empty(&cluster.nodes[index]))?;
    check_done(attest(&cluster, 1, "")?, &["2 of 2 nodes"]).map(drop)
}

#[test]
fn a_configured_cluster_grows_with_snapshots_alone_and_keeps_the_new_map() -> Result<()> {
    let layout = Cluster::of(4).placed(2).attested().sealed();
    let mut cluster = layout.flags(&["--appendonly=no"]).start()?;
    let before = fill(&cluster, &[0, 1], 100)?;
    // One joiner has no place, and the other has the next map in its configuration.
    let next = cluster.write("next", cluster.map(&[0, 1, 2, 3]))?;
    let flags = [
        format!("--cluster-map={}", next.display()),
        "--cluster-myself=d".into(),
    ];
    cluster.nodes[3].flags.extend(flags);
    restart_on(&mut cluster.nodes[3], &Files::new())?;
    place(&cluster, &[0, 1, 2, 3])?;
    cluster.nodes.iter_mut().try_for_each(Node::restart)?;
    check_holds(&cluster, &[0, 1, 2, 3], &before)
}

#[test]
fn a_map_that_is_shown_and_planned_anew_changes_addresses_and_moves_few_slots() -> Result<()> {
    let cluster = Cluster::of(3).placed(2).attested().start()?;
    let (before, relays) = (fill(&cluster, &[0, 1], 0)?, Relays::start(&cluster)?);
    let relayed = relays.map(&cluster, &[0, 1]);
    check_done(apply(&cluster, &relayed, "")?, &["0 slots have moved"])?;
    check_map(&cluster.nodes[0], &relayed)?;
    check_holds(&cluster, &[0, 1], &before)?;

    let mut show = Program::Cli.command()?;
    cluster
        .simulation
        .aim(show.args(["cluster", "show"]), cluster.nodes[1].address())?;
    let shown = output_of(&mut show)?;
    ensure!(shown == relayed, "{shown}");
    let mut plan = Program::Cli.command()?;
    plan.args(["cluster", "plan", "--from"])
        .arg(cluster.write("shown", shown)?);
    plan.args(
        cluster
            .nodes
            .iter()
            .map(|it| format!("{}={}", it.name, it.host_and_port())),
    );
    let planned = output_of(&mut plan)?;
    check_done(apply(&cluster, &planned, "")?, &["5461 slots have moved"])?;
    check_map(&cluster.nodes[2], &planned)?;
    state(&cluster, &[0, 1, 2])?.check_equals(&before)
}

#[test]
fn the_files_of_a_standalone_server_grow_into_a_cluster() -> Result<()> {
    let mut cluster = unplaced(2).sealed().start()?;
    cluster.nodes[0].flags.push("--cluster-enabled=no".into());
    restart_on(&mut cluster.nodes[0], &Files::new())?;
    let before = fill(&cluster, &[0], 100)?;
    check_refused(
        apply(&cluster, &cluster.map(&[0]), "")?,
        &["node a", "standalone"],
    )?;
    cluster.nodes[0].flags.pop();
    cluster.nodes[0].restart()?;
    let at_once = apply(&cluster, &cluster.map(&[0, 1]), "--new")?;
    check_refused(at_once, &["node a", "keys in slots", "that node alone"])?;
    place(&cluster, &[0])?;
    place(&cluster, &[0, 1])?;
    check_holds(&cluster, &[0, 1], &before)
}

#[test]
fn the_libraries_of_a_node_that_leaves_are_kept_and_a_clash_is_told() -> Result<()> {
    let cluster = Cluster::of(2).attested().start()?;
    let (mut a, mut b) = (cluster.nodes[0].client()?, cluster.nodes[1].client()?);
    let only_there = LIBRARY.replace("kept", "other").replace("answer", "second");
    a.check(&["FUNCTION", "LOAD", LIBRARY], bulk("kept"))?;
    b.check(
        &["FUNCTION", "LOAD", &LIBRARY.replace("42", "7")],
        bulk("kept"),
    )?;
    b.check(&["FUNCTION", "LOAD", &only_there], bulk("other"))?;
    let output = place(&cluster, &[0])?;
    ensure!(output.contains("Library kept already exists"), "{output}");
    for function in ["answer", "second"] {
        ensure!(ask(&mut a, &format!("FCALL {function} 0"))? == Reply::Integer(42));
    }
    Ok(())
}

#[test]
fn writers_that_follow_redirections_get_no_error_and_lose_no_write() -> Result<()> {
    const WRITERS: usize = 4;
    let cluster = Cluster::of(3).placed(1).attested().start()?;
    fill(&cluster, &[0], 2000)?;
    let (counts, is_over) = (
        [const { AtomicI64::new(0) }; WRITERS],
        AtomicBool::new(false),
    );
    let write = |writer: usize| -> Result<()> {
        let (mut router, key) = (cluster.router(), key_in(share(writer, WRITERS)));
        while !is_over.load(Relaxed) {
            let next = counts[writer].load(Relaxed) + 1;
            router.check(&["INCR", &key], format!(":{next}\r\n"))?;
            counts[writer].store(next, Relaxed);
            // The machine's cores are for the move.
            thread::sleep(std::time::Duration::from_millis(1));
        }
        Ok(())
    };
    let all_go_on = || {
        counts.iter().try_for_each(|count| {
            let before = count.load(Relaxed);
            wait_until("another write", || Ok(count.load(Relaxed) > before + 1))
        })
    };
    thread::scope(|scope| {
        let writers = Vec::from_iter((0..WRITERS).map(|it| scope.spawn(move || write(it))));
        let maps = [&[0, 1, 2][..], &[2, 0], &[1, 2, 0], &[0]];
        let moved = (maps.iter())
            .try_for_each(|it| all_go_on().and_then(|()| place(&cluster, it).map(drop)));
        let moved = moved.and_then(|()| all_go_on());
        is_over.store(true, Relaxed);
        let joined = writers
            .into_iter()
            .map(|it| it.join().map_err(|_| anyhow!("a panic"))?);
        joined.fold(Ok(()), Result::and).and(moved)
    })
}
