//! Nodes that are dead, or come back on older files or on none.

use anyhow::{Result, ensure};
use vsockv_tests::cluster::{Cluster, key_in, share};
use vsockv_tests::storage::State;

use crate::content::{check_empty, check_holds, check_map, fill, state};
use crate::interruptions::{ByHand, LEFT, RELEASED, SWITCHED};
use crate::*;

/// Nodes a and b have keys, and are on their way to b and c.
fn stopped_after(steps: usize) -> Result<(Cluster, State)> {
    let cluster = unplaced(3).sealed().start()?;
    place(&cluster, &[0, 1])?;
    let before = fill(&cluster, &[0, 1], 0)?;
    ByHand([0, 1, 2]).take(&cluster, steps)?;
    Ok((cluster, before))
}

#[test]
fn a_target_that_loses_its_files_after_the_switch_is_filled_from_its_source() -> Result<()> {
    let (mut cluster, before) = stopped_after(SWITCHED)?;
    let new = cluster.map(&[1, 2]);
    restart_on(&mut cluster.nodes[2], &Files::new())?;
    let told = [
        "node c, for slots 8192-16383, has no place",
        "--empty c",
        "changed nothing",
    ];
    check_refused(apply(&cluster, &new, "")?, &told)?;
    // A node that is in order loses nothing by being named.
    check_done(
        apply(&cluster, &new, "--empty c --empty b")?,
        &["node c had lost"],
    )?;
    check_done(
        apply(&cluster, &new, "--empty c --empty b")?,
        &["has this map"],
    )?;
    check_holds(&cluster, &[1, 2], &before)
}

#[test]
fn whole_copies_are_kept_if_their_source_dies() -> Result<()> {
    let (cluster, before) = stopped_after(RELEASED)?;
    let new = cluster.map(&[1, 2]);
    cluster.nodes[0].server.kill()?;
    check_refused(
        apply(&cluster, &new, "")?,
        &["node a, for slots 0-8191", "--empty a"],
    )?;
    check_done(apply(&cluster, &new, "--empty a")?, &["node a was left"])?;
    check_holds(&cluster, &[1, 2], &before)
}

#[test]
fn a_leaver_that_has_settled_is_not_needed() -> Result<()> {
    let (cluster, before) = stopped_after(LEFT + 1)?;
    cluster.nodes[0].server.kill()?;
    ensure!(place(&cluster, &[1, 2])?.contains("node a was left"));
    check_holds(&cluster, &[1, 2], &before)
}

#[test]
fn a_target_on_the_files_of_a_cancelled_move_is_filled_anew() -> Result<()> {
    let (mut cluster, _) = stopped_after(RELEASED)?;
    let older = files_of(&mut cluster.nodes[2])?;
    place(&cluster, &[0, 1])?;
    cluster
        .router()
        .check(&["SET", &key_in(share(1, 2)), "later"], OK)?;
    let before = state(&cluster, &[0, 1])?;
    ByHand([0, 1, 2]).take(&cluster, RELEASED)?;
    restart_on(&mut cluster.nodes[2], &older)?;
    place(&cluster, &[1, 2])?;
    check_holds(&cluster, &[1, 2], &before)
}

#[test]
fn older_files_are_noticed_by_their_map_or_their_position() -> Result<()> {
    let (mut cluster, before) = stopped_after(0)?;
    let (older, new) = (files_of(&mut cluster.nodes[1])?, cluster.map(&[1, 2]));
    let output = place(&cluster, &[1, 2])?;
    let newest = files_of(&mut cluster.nodes[1])?;
    restart_on(&mut cluster.nodes[1], &older)?;
    check_refused(
        apply(&cluster, &new, "")?,
        &["node b", "whereas", "--empty b"],
    )?;
    // Its keys are of slots that it no longer has, so not even this drops them.
    check_refused(
        apply(&cluster, &new, "--empty b")?,
        &["node b", "keys in slots"],
    )?;
    let flags = format!("--min-position {}", printed(&output, "position")[0]);
    check_refused(
        apply(&cluster, &new, &flags)?,
        &["node b", "minimum position"],
    )?;
    restart_on(&mut cluster.nodes[1], &newest)?;
    check_done(apply(&cluster, &new, &flags)?, &["has this map"])?;
    let misspelt = flags.replace("b=", "x=");
    check_refused(apply(&cluster, &cluster.map(&[1]), &misspelt)?, &["node x"])?;
    check_holds(&cluster, &[1, 2], &before)
}

#[test]
fn a_node_without_its_files_takes_its_place_again_or_is_replaced_at_its_address() -> Result<()> {
    let (mut cluster, _) = stopped_after(0)?;
    let (map, kept) = (cluster.map(&[0, 1]), state(&cluster, &[0])?);
    restart_on(&mut cluster.nodes[1], &Files::new())?;
    check_refused(
        apply(&cluster, &map, "")?,
        &["node b", "slots 8192-16383", "--empty b"],
    )?;
    check_done(apply(&cluster, &map, "--empty b")?, &["node b had lost"])?;
    check_holds(&cluster, &[0, 1], &kept)?;

    restart_on(&mut cluster.nodes[1], &Files::new())?;
    let renamed = map.replace("b ", "z ");
    check_refused(
        apply(&cluster, &renamed, "")?,
        &["node b", "same enclave", "--empty b"],
    )?;
    check_done(
        apply(&cluster, &renamed, "--empty b")?,
        &["8192 slots have moved"],
    )?;
    check_map(&cluster.nodes[0], &renamed)?;
    check_empty(&cluster.nodes[1])?;
    check_holds(&cluster, &[0, 1], &kept)
}
