//! Runs that stop, and the runs after them.
//!
//! [`ByHand`] sends the tool's commands one by one, and so can stop after any of them.

use anyhow::{Result, ensure};
use vsockv_tests::cluster::{Cluster, key_in, share, slot_of};
use vsockv_tests::{Client, Damage, Direction, Reply, Signal, ask, wait_until};

use crate::content::{check_empty, check_holds, check_map, fill, keys, state};
use crate::*;

const LEAVER: usize = 0;
const STAYER: usize = 1;
const JOINER: usize = 2;
/// The leaver's half goes to the stayer, and the stayer's to the joiner.
const STEPS: [(&str, usize); 16] = [
    ("prepare", JOINER),
    ("prepare", LEAVER),
    ("prepare", STAYER),
    ("copy", LEAVER),
    ("copy", STAYER),
    ("released", STAYER),
    ("released", LEAVER),
    ("released", JOINER),
    ("switched", JOINER),
    ("switched", LEAVER),
    ("switched", STAYER),
    ("purge", LEAVER),
    ("purge", STAYER),
    ("settled", LEAVER),
    ("settled", STAYER),
    ("settled", JOINER),
];
/// How many of them have been taken at these points.
pub(crate) const COPIED: usize = 5;
pub(crate) const RELEASED: usize = 8;
pub(crate) const SWITCHED: usize = 11;
pub(crate) const LEFT: usize = 14;

/// The indices of the leaver, the stayer and the joiner.
pub(crate) struct ByHand(pub(crate) [usize; 3]);

impl ByHand {
    pub(crate) fn take(&self, cluster: &Cluster, count: usize) -> Result<()> {
        let (from, to) = (cluster.map(&self.0[..2]), cluster.map(&self.0[1..]));
        let nodes = self.0.map(|index| &cluster.nodes[index]);
        let mut owners = nodes
            .iter()
            .map(|it| it.claim())
            .collect::<Result<Vec<_>>>()?;
        for (step, role) in STEPS.into_iter().take(count) {
            let [owner, later @ ..] = &mut owners[role..] else {
                unreachable!("each role has a node");
            };
            match step {
                "prepare" => {
                    owner.check(&["CLUSTER", "PREPARE", &nodes[role].name, &from, &to], OK)?
                }
                "copy" => copy(owner, &mut later[0], role)?,
                "purge" => while ask(owner, "CLUSTER PURGE")?.integer()? > 0 {},
                stage => owner.check(&["CLUSTER", "STEP", stage], OK)?,
            }
        }
        Ok(())
    }
}

fn copy(source: &mut Client, target: &mut Client, half: usize) -> Result<()> {
    let libraries = ask(source, "FUNCTION DUMP")?;
    target.check(
        &[b"FUNCTION", &b"RESTORE"[..], libraries.bytes()?, b"REPLACE"],
        OK,
    )?;
    let mut names = keys(source)?;
    names.retain(|name| share(half, 2).contains(&slot_of(name)));
    for name in &names {
        let deadline = source
            .query(&[b"PEXPIRETIME", &name[..]])?
            .integer()?
            .max(0)
            .to_string();
        let value = source.query(&[b"DUMP", &name[..]])?;
        target.send(&[
            b"RESTORE",
            &name[..],
            deadline.as_bytes(),
            value.bytes()?,
            b"ABSTTL",
        ])?;
    }
    names.iter().try_for_each(|_| target.expect(OK))
}

#[test]
fn a_move_is_finished_from_every_stage_after_the_last_node_to_act_is_killed() -> Result<()> {
    let mut cluster = Cluster::of(3).placed(2).attested().sealed().start()?;
    let (before, mut roles) = (fill(&cluster, &[0, 1], 0)?, [0, 1, 2]);
    for (count, (step, role)) in (1..).zip(STEPS) {
        ByHand(roles).take(&cluster, count)?;
        cluster.nodes[roles[role + usize::from(step == "copy")]].restart()?;
        let finish = |cluster: &Cluster| {
            place(cluster, &roles[1..])?;
            check_holds(cluster, &roles[1..], &before)?;
            check_empty(&cluster.nodes[roles[LEAVER]])
        };
        finish(&cluster).with_context(|| format!("after step {count}"))?;
        roles.rotate_left(1);
    }
    Ok(())
}

#[test]
fn the_old_map_cancels_until_a_node_has_switched_and_a_third_is_refused() -> Result<()> {
    let cluster = Cluster::of(3).placed(2).attested().start()?;
    let (before, old) = (fill(&cluster, &[0, 1], 0)?, cluster.map(&[0, 1]));
    let third = || apply(&cluster, &cluster.map(&[1, 0]), "");
    let show = |flags| {
        run(
            &cluster,
            &format!(
                "cluster show --upstream {} {flags}",
                cluster.nodes[1].address()
            ),
        )
    };
    for count in 2..=RELEASED {
        ByHand([0, 1, 2]).take(&cluster, count)?;
        if count == COPIED {
            check_refused(
                third()?,
                &["a, b, c", "another map", "cancel it", "changed nothing"],
            )?;
            check_done(show("")?, &[&old, "unfinished"])?;
            check_done(show("--next")?, &[&cluster.map(&[1, 2])])?;
        }
        check_done(apply(&cluster, &old, "")?, &["the move is cancelled"])?;
        check_holds(&cluster, &[0, 1], &before)?;
        check_empty(&cluster.nodes[2])?;
    }
    check_refused(show("--next")?, &["in no move"])?;
    ByHand([0, 1, 2]).take(&cluster, RELEASED + 1)?;
    check_refused(apply(&cluster, &old, "--empty c")?, &["too late to cancel"])?;
    place(&cluster, &[1, 2])?;
    check_holds(&cluster, &[1, 2], &before)
}

#[test]
fn a_cancel_does_without_dead_nodes_only_if_none_can_have_switched() -> Result<()> {
    let mut cluster = Cluster::of(3).placed(2).attested().sealed().start()?;
    let (old, new) = (cluster.map(&[0, 1]), cluster.map(&[1, 2]));
    fill(&cluster, &[0, 1], 0)?;
    let key = key_in(share(1, 2));
    cluster
        .router()
        .check(&["SET", &key, "deleted later"], OK)?;

    ByHand([0, 1, 2]).take(&cluster, COPIED)?;
    cluster.nodes[0].server.kill()?;
    check_refused(
        apply(&cluster, &old, "")?,
        &["cancelled, but not on node a", "slots 0-8191"],
    )?;
    check_map(&cluster.nodes[1], &old)?;
    cluster.nodes[0].restart()?;
    check_done(apply(&cluster, &old, "")?, &["the move is cancelled"])?;

    ByHand([0, 1, 2]).take(&cluster, RELEASED)?;
    cluster.nodes[2].server.kill()?;
    check_refused(
        apply(&cluster, &old, "")?,
        &["node c", "may have switched", "--empty c"],
    )?;
    check_done(
        apply(&cluster, &old, "--empty c")?,
        &["cancelled", "node c was left"],
    )?;

    // The joiner comes back with copies that are out of date.
    cluster.router().check(&["DEL", &key], ":1\r\n")?;
    let before = state(&cluster, &[0, 1])?;
    cluster.nodes[2].restart()?;
    check_refused(apply(&cluster, &new, "")?, &["node c", "--empty c"])?;
    check_done(apply(&cluster, &new, "--empty c")?, &["slots have moved"])?;
    check_holds(&cluster, &[1, 2], &before)
}

#[test]
fn a_connection_that_is_cut_while_keys_are_copied_leaves_them_where_they_were() -> Result<()> {
    const VALUE_BYTES: usize = 400_000;
    let cluster = unplaced(2).start()?;
    let relays = Relays::start(&cluster)?;
    let (old, new) = (relays.map(&cluster, &[0]), relays.map(&cluster, &[0, 1]));
    check_done(apply(&cluster, &old, "--new")?, &[])?;
    fill(&cluster, &[0], 100)?;
    let (key, mut client) = (key_in(share(1, 2)), cluster.nodes[0].client()?);
    client.check(&["SET", &key, &"v".repeat(VALUE_BYTES)], OK)?;
    let before = state(&cluster, &[0])?;
    for (node, direction) in [(0, Direction::Down), (1, Direction::Up)] {
        relays.0[node].damage_next_connection(direction, VALUE_BYTES / 2, Damage::Cut);
        let name = format!("node {} at", cluster.nodes[node].name);
        let told = [
            &name,
            "where they were",
            "slots 8192-16383",
            "run this again",
        ];
        check_refused(apply(&cluster, &new, "")?, &told)?;
        ensure!(relays.0[node].has_damaged());
        ensure!(client.call(&["DEL", &key])?.starts_with(b"-TRYAGAIN"));
        ensure!(
            ask(&mut client, &format!("STRLEN {key}"))? == Reply::Integer(VALUE_BYTES.try_into()?)
        );
    }
    check_done(apply(&cluster, &new, "")?, &["slots have moved"])?;
    check_holds(&cluster, &[0, 1], &before)
}

#[test]
fn a_waiting_run_can_be_killed_stopped_or_replaced_and_outlasts_the_idle_timeout() -> Result<()> {
    let cluster = Cluster::of(3).placed(2).attested().start()?;
    let (before, new) = (fill(&cluster, &[0, 1], 0)?, cluster.map(&[1, 2]));
    ByHand([0, 1, 2]).take(&cluster, COPIED)?;
    let joiner = &cluster.nodes[2];
    joiner
        .client()?
        .check(&["CLIENT", "PAUSE", "600000", "WRITE"], OK)?;
    let waiting = || {
        let run = apply(&cluster, &new, "")?;
        run.wait_for_log("deleting copies").map(|_| run)
    };
    waiting()?.kill()?;
    let stopped = waiting()?;
    stopped.signal(Signal::INT)?;
    check_refused(stopped, &["interrupted", "run this again"])?;
    let (first, second) = (waiting()?, waiting()?);
    check_refused(first, &["node c", "run this again"])?;

    let mut idle = cluster.nodes[0].client()?;
    idle.check(&["CONFIG", "SET", "timeout", "1"], OK)?;
    idle.expect_closed()?;
    wait_until("the timeout to be lifted", || {
        let lifted = cluster.nodes[0]
            .client()?
            .check(&["CONFIG", "SET", "timeout", "0"], OK);
        Ok(lifted.is_ok())
    })?;
    joiner.client()?.check(&["CLIENT", "UNPAUSE"], OK)?;
    check_done(second, &["slots have moved"])?;
    check_holds(&cluster, &[1, 2], &before)
}
