//! Copies keys and function libraries to the nodes that get slots.
//!
//! The tool holds one value at a time, and a source about [`BATCH_BYTES`] of replies.

use anyhow::{Context, Result, bail};
use tracing::info;

use super::Run;
use super::checks::check_room;
use super::leaving::{Entry, Leaving};
use super::member::Member;
use crate::moving::import::records::{Key, place_of};
use crate::moving::import::scan;
use crate::moving::progress::Progress;
use crate::moving::wire::Head;

const BATCH_BYTES: usize = 4 << 20;

impl Run<'_> {
    pub(super) async fn copy_keys(&mut self, takers: &[String]) -> Result<()> {
        let mut watched = Vec::new();
        for name in &self.course.nodes {
            let Some(mut leaving) = Leaving::of(self.course, &mut self.members, name, takers)
            else {
                continue;
            };
            info!("copying the keys that leave {name}");
            let mut progress = Progress::start("copying", None);
            let mut evicting = Vec::new();
            for (index, taker) in leaving.takers.iter_mut().enumerate() {
                if !self.flags.allow_eviction {
                    let room = taker.room().await.with_context(|| taker.to_string())?;
                    evicting.extend(room.evicts.then_some(index));
                    watched.push(taker.name.clone());
                }
            }
            while let Some(page) = leaving.next_page().await? {
                check_page(&mut leaving, &page, &evicting).await?;
                let mut rest = &page[..];
                while !rest.is_empty() {
                    let batch;
                    (batch, rest) = rest.split_at(batch_length(rest));
                    self.keys += copy_batch(&mut leaving, batch, &mut progress).await?;
                }
            }
            // A taker may be the next source.
            for taker in &mut leaving.takers {
                taker
                    .target
                    .settle()
                    .await
                    .with_context(|| taker.to_string())?;
            }
            self.bytes += progress.bytes();
        }
        for member in self
            .members
            .iter_mut()
            .filter(|it| watched.contains(&it.name))
        {
            let checked = member.target.check_evictions().await;
            checked.or_else(|cause| bail!("{member}: {cause:#}, or give --allow-eviction"))?;
        }
        Ok(())
    }

    /// A node gets the libraries of those that give it slots, or of all if it is new.
    pub(super) async fn copy_libraries(&mut self, takers: &[String]) -> Result<()> {
        let course = self.course;
        let mut has_had_one = Vec::new();
        for index in 0..self.members.len() {
            let source = self.members[index].name.clone();
            let slots = course.from.slots_of(&source);
            if slots.is_empty() {
                continue;
            }
            let records = libraries(&mut self.members[index]).await?;
            for taker in self.members.iter_mut().filter(|it| it.name != source) {
                let name = taker.name.clone();
                let is_new = course.from.node(&name).is_none() || course.behind.contains(&name);
                let gains = !slots.shared_with(&course.to.slots_of(&name)).is_empty();
                if records.is_empty() || !takers.contains(&name) || !(is_new || gains) {
                    continue;
                }
                // What a new node has may be left from an earlier move.
                let replaces = is_new && !has_had_one.contains(&name);
                for clash in offer(taker, &records, replaces).await? {
                    let warning =
                        format!("node {name} lacks a library as node {source} has it: {clash}");
                    self.warnings.insert(warning);
                }
                has_had_one.push(name);
            }
        }
        Ok(())
    }
}

/// A node that evicts takes every key, so it has to be asked first.
async fn check_page(leaving: &mut Leaving<'_>, page: &[Entry], evicting: &[usize]) -> Result<()> {
    for &index in evicting {
        let arriving = page.iter().filter(|entry| entry.taker == index);
        let (bytes, taker) = (
            arriving.map(|it| it.bytes as u64).sum(),
            &mut leaving.takers[index],
        );
        let fit = taker
            .room()
            .await
            .and_then(|room| check_room(&room, bytes, false));
        fit.with_context(|| taker.to_string())?;
    }
    Ok(())
}

/// At least one.
fn batch_length(entries: &[Entry]) -> usize {
    let mut bytes = 0_usize;
    let fitting = entries.iter().take_while(|entry| {
        bytes = bytes.saturating_add(entry.bytes);
        bytes <= BATCH_BYTES
    });
    fitting.count().max(1)
}

/// Gives how many keys were there. A taker's failure may show only later.
async fn copy_batch(
    leaving: &mut Leaving<'_>,
    batch: &[Entry],
    progress: &mut Progress,
) -> Result<u64> {
    let (source, wire) = (leaving.source.to_string(), leaving.source.wire());
    let ask = async {
        for entry in batch {
            wire.send(&[b"DUMP", &entry.name[..]]).await?;
            wire.send(&[b"PEXPIRETIME", &entry.name[..]]).await?;
        }
        wire.flush().await
    };
    ask.await.with_context(|| source.clone())?;
    let mut count = 0;
    for entry in batch {
        let (taker, name) = (&mut leaving.takers[entry.taker], entry.name.clone());
        let value = scan::read_value(wire, &taker.target).await;
        let place = || format!("{}, from {source} to {taker}", place_of(0, &name));
        let Some((payload, deadline)) = value.with_context(place)? else {
            continue;
        };
        progress.add_bytes(payload.len());
        let key = Key {
            name,
            deadline,
            payload,
            ..Key::default()
        };
        taker
            .target
            .restore(&key)
            .await
            .with_context(|| taker.to_string())?;
        count += 1;
    }
    Ok(count)
}

async fn libraries(member: &mut Member) -> Result<Vec<Vec<u8>>> {
    let max_bytes = member.target.request_max_bytes();
    let dumped = scan::libraries(member.wire(), max_bytes).await;
    match dumped.with_context(|| member.to_string())? {
        Ok(records) => Ok(records),
        // It was built without scripting.
        Err(error) if error.starts_with("ERR unknown command") => Ok(Vec::new()),
        Err(error) => bail!("{member}: its functions cannot be read: {error}"),
    }
}

/// Gives the node those that it lacks. Returns its refusals of names that it has already.
async fn offer(taker: &mut Member, records: &[Vec<u8>], replaces: bool) -> Result<Vec<String>> {
    let (own, mut clashes) = (libraries(taker).await?, Vec::new());
    for record in records.iter().filter(|record| !own.contains(record)) {
        let answer = taker.target.offer_libraries(record.clone(), replaces).await;
        match answer.with_context(|| taker.to_string())? {
            Head::Status => {}
            Head::Error(error) if error.ends_with("already exists") => clashes.push(error),
            other => bail!(
                "{taker}: the functions: {}",
                taker.target.wire().unexpected(other)
            ),
        }
    }
    Ok(clashes)
}
