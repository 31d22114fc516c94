//! Looks for what would make a move fail, before any write has to wait for it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::try_join_all;
use tracing::info;

use super::Run;
use super::leaving::{Entry, Leaving};
use super::member::{Member, Room};
use crate::cluster::maps;
use crate::moving::import::records::{TOO_LARGE, place_of};
use crate::moving::import::scan;
use crate::moving::progress::{Progress, size};
use crate::moving::wire::Head;

/// No pattern but `*` is likely to match it.
const ANY_KEY: &str = "\u{1}any key\u{1}";
/// Rights are checked before arguments. PURGE has none, but no node holds copies yet.
const MAP_PROBES: [&[&str]; 3] = [
    &["CLUSTER", "PREPARE", "?", "?", "?"],
    &["CLUSTER", "STEP", "?"],
    &["CLUSTER", "PURGE"],
];
const LIBRARY_PROBES: [&[&str]; 2] = [&["FUNCTION", "DUMP"], &["FUNCTION", "RESTORE", "?"]];
const KEY_PROBES: [&[&str]; 5] = [
    &["SCAN", "?"],
    &["MEMORY", "USAGE", ANY_KEY],
    &["DUMP", ANY_KEY],
    &["PEXPIRETIME", ANY_KEY],
    &["RESTORE", ANY_KEY, "-1", ""],
];
/// A value can take less memory than its payload, as numbers do. Below this share of the limit,
/// it is not measured.
const PAYLOAD_GROWTH_MAX: usize = 4;
/// A node needs one part in so many beyond the keys, for its tables and buffers.
const HEADROOM_PARTS: u64 = 8;

impl Run<'_> {
    pub(super) async fn check(&mut self) -> Result<()> {
        let course = self.course;
        let mut probes = MAP_PROBES.to_vec();
        if !course.from.is_empty() {
            probes.extend(LIBRARY_PROBES);
        }
        if !maps::moving_slots(&course.from, &course.to).is_empty() {
            probes.extend(KEY_PROBES);
        }
        let probe = async |it: &mut Member| {
            check_rights(it, &probes)
                .await
                .with_context(|| it.to_string())
        };
        try_join_all(self.members.iter_mut().map(probe)).await?;

        let mut arriving = BTreeMap::<String, u64>::new();
        for name in &course.nodes {
            let Some(mut leaving) = Leaving::of(course, &mut self.members, name, &course.nodes)
            else {
                continue;
            };
            info!("measuring the keys that leave {name}");
            let mut progress = Progress::start("measuring", None);
            leaving
                .takers
                .iter()
                .for_each(|it| _ = arriving.entry(it.name.clone()).or_default());
            while let Some(page) = leaving.next_page().await? {
                for entry in page {
                    check_size(&mut leaving, &entry).await?;
                    let total = arriving.get_mut(&leaving.takers[entry.taker].name);
                    total
                        .into_iter()
                        .for_each(|total| *total += entry.bytes as u64);
                    progress.add_bytes(entry.bytes);
                }
            }
        }
        for member in &mut self.members {
            if let Some(&bytes) = arriving.get(&member.name) {
                let room = member.room().await;
                let fit = room.and_then(|room| check_room(&room, bytes, self.flags.allow_eviction));
                fit.with_context(|| member.to_string())?;
            }
        }
        Ok(())
    }
}

/// Fails if keys of that many `bytes` would fill the node.
pub(super) fn check_room(room: &Room, bytes: u64, allows_eviction: bool) -> Result<()> {
    let needed = bytes.saturating_add(bytes / HEADROOM_PARTS);
    match room.free_bytes.filter(|&free| free < needed) {
        Some(_) if room.evicts && allows_eviction => Ok(()),
        Some(free) => bail!(
            "keys that arrive need about {}, and it has {} free; raise its maxmemory{}",
            size(needed),
            size(free),
            if room.evicts {
                ", or give --allow-eviction"
            } else {
                ""
            }
        ),
        None => Ok(()),
    }
}

async fn check_rights(member: &mut Member, probes: &[&[&str]]) -> Result<()> {
    let wire = member.wire();
    for probe in probes {
        match wire.ask(probe).await? {
            Head::Error(error) if error.starts_with("NOPERM") => {
                bail!(
                    "{error}; give a --user who may run {}, on all keys",
                    probe[0]
                )
            }
            Head::Bulk(length) => drop(wire.body(length).await?),
            list @ Head::List(_) => return Err(wire.unexpected(list)),
            _ => {}
        }
    }
    Ok(())
}

async fn check_size(leaving: &mut Leaving<'_>, entry: &Entry) -> Result<()> {
    let (taker, name) = (&leaving.takers[entry.taker], &entry.name);
    let largest = entry.bytes.saturating_mul(PAYLOAD_GROWTH_MAX);
    if taker.target.takes(name.len(), largest) {
        return Ok(());
    }
    let wire = leaving.source.wire();
    let measure = async {
        wire.send(&[b"DUMP", &name[..]]).await?;
        wire.send(&[b"PEXPIRETIME", &name[..]]).await?;
        wire.flush().await?;
        let value = scan::read_value(wire, &taker.target).await?;
        let fits = value.is_none_or(|(payload, _)| taker.target.takes(name.len(), payload.len()));
        ensure!(fits, TOO_LARGE);
        Ok(())
    };
    let outcome: Result<()> = measure.await;
    outcome.with_context(|| format!("{}, from {} to {taker}", place_of(0, name), leaving.source))
}
