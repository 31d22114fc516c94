//! `vsockv cluster apply`: claims the nodes, and takes them along the [course](super::course).
//!
//! It keeps no state of its own. Each node has one connection, and losing any ends the run.

mod checks;
mod copy;
mod leaving;
mod member;
mod roster;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::future::try_join_all;
use tracing::info;
use vsockv_link::Address;
use vsockv_store::cluster::SlotMap;

use self::member::Member;
use self::roster::Roster;
use super::course::{self, Action, Aftermath, Course, Wave};
use super::maps;
use super::minimums::Minimums;
use crate::login::User;
use crate::moving::progress::size;
use crate::report;
use crate::upstream::Terms;

pub(super) const HELP: &str = "\
Examples:
  vsockv cluster apply first.map --new --pcr0 HEX --owner-file owner.secret
  vsockv cluster apply cluster.map --pcr0 HEX --owner-file owner.secret --password-file password
  vsockv cluster apply new-nodes.map --upstream tcp:old-parent:7000 --pcr0 HEX --owner-file owner.secret

It makes a cluster, or changes its nodes, slots or addresses. Writes to the slots that move wait
meanwhile. After an interruption run it again, or apply the old map to cancel.";

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The slot map that the cluster is to have
    map: PathBuf,
    /// A file whose only line is the credential, of which `seal-owner` is the SHA-256
    #[arg(long, value_name = "FILE")]
    owner_file: PathBuf,
    /// Accept that no node has a place yet, and make an empty cluster of them
    #[arg(long)]
    new: bool,
    /// A node of the cluster as it is; needed if the map has none of those
    #[arg(long, value_name = "ADDR", value_parser = Address::to_connect_to)]
    upstream: Option<Address>,
    /// Accept that this node has lost its data, if it has: go on with what it holds of its slots, or
    /// without it if it leaves (repeatable)
    #[arg(long, value_name = "NAME")]
    empty: Vec<String>,
    /// Let nodes evict keys to make room for those that arrive
    #[arg(long)]
    allow_eviction: bool,
    /// How long to wait for a node to store its data
    #[arg(long, value_name = "SECONDS", default_value_t = 3600, value_parser = clap::value_parser!(u32).range(1..))]
    wait: u32,
    #[command(flatten)]
    user: User,
    #[command(flatten)]
    minimums: Minimums,
    #[command(flatten)]
    terms: Terms,
}

/// A course that is being taken.
struct Run<'a> {
    flags: &'a Flags,
    course: &'a Course,
    members: Vec<Member>,
    keys: u64,
    bytes: u64,
    warnings: BTreeSet<String>,
}

pub(super) async fn run(flags: &Flags, stop: impl Future<Output = ()>) -> Result<()> {
    let target = maps::read(&flags.map)?;
    let mut stop = std::pin::pin!(stop);
    let interrupted = || anyhow!("it was interrupted");
    let begun = tokio::select! {
        begun = begin(flags, &target) => begun,
        () = &mut stop => Err(interrupted()),
    };
    let (roster, course) = begun.context("this run has changed nothing")?;
    let mut members = roster.members;
    members.retain(|member| course.nodes.contains(&member.name));
    let mut run = Run {
        flags,
        course: &course,
        members,
        keys: 0,
        bytes: 0,
        warnings: roster.warnings,
    };
    for wave in &course.waves {
        let taken = tokio::select! {
            taken = run.take(wave) => taken,
            () = &mut stop => Err(interrupted()),
        };
        taken.map_err(|cause| anyhow!("{cause:#}; {}", what_now(&course, wave.aftermath)))?;
    }
    let unreached = (course.skipped.iter()).filter_map(|name| target.node(name));
    let unreached = Vec::from_iter(unreached.map(maps::describe)).join(", or on node ");
    ensure!(
        unreached.is_empty(),
        "the move is cancelled, but not on node {unreached}; run this again once that is back"
    );
    run.report(&target).await
}

async fn begin(flags: &Flags, target: &SlotMap) -> Result<(Roster, Course)> {
    let roster = Roster::call(flags, target).await?;
    let course = course::decide(target, &roster.reports, &flags.empty)?;
    // The parent can put blank enclaves at the addresses of a cluster that has data.
    ensure!(
        flags.new || !course.from.is_empty(),
        "these nodes are not a cluster yet; give --new to make an empty one; if there should be \
         one, name one of its nodes with --upstream, or find out why they have lost their places"
    );
    let is_unknown = |name: &&str| !roster.reports.contains_key(*name);
    // Once the move is over, the nodes that have left are in no map.
    if let Some(name) = flags
        .minimums
        .nodes()
        .find(is_unknown)
        .filter(|_| course.from != course.to)
    {
        bail!("--min-position names node {name}, which is in neither map");
    }
    Ok((roster, course))
}

impl Run<'_> {
    async fn take(&mut self, wave: &Wave) -> Result<()> {
        let (course, wait) = (self.course, Duration::from_secs(self.flags.wait.into()));
        let doing = match wave.action {
            Action::Check => return self.check().await,
            Action::CopyLibraries => return self.copy_libraries(&wave.nodes).await,
            Action::CopyKeys => return self.copy_keys(&wave.nodes).await,
            Action::Discard | Action::Purge => "deleting copies on",
            Action::Prepare => "preparing",
            Action::Release => "releasing",
            Action::Switch => "switching",
            Action::Settle => "settling",
            Action::Cancel => "cancelling on",
        };
        info!("{doing} {}", wave.nodes.join(", "));
        let act = async |member: &mut Member| {
            let outcome = match wave.action {
                Action::Discard => member.discard(wait).await,
                Action::Prepare => member.prepare(&course.from, &course.to, wait).await,
                Action::Release => member.step("released", wait).await,
                Action::Switch => member.step("switched", wait).await,
                Action::Settle => member.step("settled", wait).await,
                Action::Cancel => member.step("cancelled", wait).await,
                _ => member.purge().await,
            };
            outcome.with_context(|| member.to_string())
        };
        let members = (self.members.iter_mut()).filter(|it| wave.nodes.contains(&it.name));
        try_join_all(members.map(act)).await.map(drop)
    }

    async fn report(mut self, target: &SlotMap) -> Result<()> {
        let course = self.course;
        let outcome = match maps::moving_slots(&course.from, &course.to).len() {
            _ if course.cancels => "the move is cancelled".into(),
            _ if course.from.is_empty() => "the cluster is made".into(),
            _ if course.from == course.to => "the cluster has this map".into(),
            slots => format!(
                "{slots} slots have moved; this run copied {} keys, {}",
                self.keys,
                size(self.bytes)
            ),
        };
        report::line("applied", &outcome)?;
        report::map_hash("map", target.sha256())?;
        for member in &mut self.members {
            let name = member.name.clone();
            let Some(node) = target.node(&name) else {
                report::line(
                    "free",
                    &format!("{name} has no slots and no keys, and can be stopped"),
                )?;
                continue;
            };
            report::line("node", &maps::describe(node))?;
            match member.position().await {
                Ok(Some(position)) => report::line("position", &format!("{name}={position}"))?,
                Ok(None) => {}
                Err(cause) => {
                    _ = self
                        .warnings
                        .insert(format!("{member}: no position: {cause:#}"))
                }
            }
        }
        let lost = |name| format!("node {name} had lost its place, and may lack keys");
        let skipped = |name| format!("node {name} was left as it is; stop it if it still runs");
        let (behind, others) = (
            course.behind.iter().map(lost),
            course.skipped.iter().map(skipped),
        );
        let mut warnings = behind.chain(others).chain(self.warnings);
        Ok(warnings.try_for_each(|warning| report::line("warning", &warning))?)
    }
}

fn what_now(course: &Course, aftermath: Aftermath) -> String {
    let slots = maps::moving_slots(&course.from, &course.to);
    let held = match slots.is_empty() {
        true => "writes without keys are refused".into(),
        false => format!("requests for slots {} may get TRYAGAIN", slots.summary()),
    };
    match aftermath {
        Aftermath::Untouched => "the nodes serve as before; mend that, and run this again".into(),
        Aftermath::Paused | Aftermath::Committed if course.from.is_empty() => {
            "the cluster is not whole yet; run this again".into()
        }
        Aftermath::Paused => format!(
            "the move is unfinished, and all keys are where they were; {held} \
             until you run this again, or cancel by applying the old map, which `vsockv cluster \
             show` prints"
        ),
        Aftermath::Committed => format!(
            "the move is unfinished, and can only go on; {held} until you run \
             this again"
        ),
        Aftermath::Cancelling => {
            format!("the move is not cancelled yet; {held} until you run this again")
        }
    }
}
