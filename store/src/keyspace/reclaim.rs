//! Frees, in short slices, the keys and fields that have expired unread.
//!
//! There is no index of deadlines, which would cost memory for every expiring key. Each shard
//! knows a lower bound on its deadlines instead, and is swept whole once that has passed.

use std::sync::atomic::Ordering::Relaxed;

use super::View;
use super::database::Database;
use super::entry::Entry;
use super::hash::SHARD_COUNT;
use super::slot::{Held, Slot};
use crate::resp::Words;
use crate::time::UnixMillis;

/// A slice ends with the shard in which it passes this many keys. A freed field counts as one.
const SLICE_KEYS: usize = 4096;
/// So does this much of what it frees.
const KEY_EQUIVALENT_BYTES: usize = 1024;
/// A sweep pays when at least one key in this many has expired.
const PAYING_RATIO: usize = 10;

/// How much background work seems to be left, and so how soon to do the next slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Backlog {
    /// Nothing, or too little to hurry for.
    None,
    /// Dead keys are a small part of all, but many of the expiring ones, or awaited by listeners.
    Some,
    /// Much memory is waiting to be freed.
    Large,
}

#[derive(Default)]
struct Swept {
    keys: usize,
    expiring: usize,
    expired: usize,
}

impl View<'_> {
    /// Does one slice of background work.
    pub(crate) fn reclaim(self) -> Backlog {
        if self.keyspace.is_sweep_off.load(Relaxed) {
            return Backlog::None;
        }
        // Workers that swept together would take the same shards, and all their processors.
        let Some(mut cursor) = self.keyspace.sweep_cursor.try_lock() else {
            return Backlog::None;
        };
        let (mut swept, start) = (Swept::default(), *cursor);
        let database_count = self.keyspace.database_count();
        // The first database comes up twice, for the shards before the cursor.
        let mut first_shard = start % SHARD_COUNT;
        for index in (0..=database_count).map(|n| (start / SHARD_COUNT + n) % database_count) {
            let shards = std::mem::take(&mut first_shard)..SHARD_COUNT;
            let Some(database) = self.keyspace.allocated(index) else {
                continue;
            };
            for shard in shards.filter(|&s| database.tallies[s].may_hold_expired(self.now)) {
                self.sweep(index, database, shard, &mut swept);
                if swept.keys >= SLICE_KEYS {
                    *cursor = index * SHARD_COUNT + shard + 1;
                    return swept.backlog(self.keyspace.observers.await_expiry());
                }
            }
        }
        Backlog::None
    }

    fn sweep(self, index: usize, database: &Database, shard: usize, swept: &mut Swept) {
        let (mut table, tally) = (database.lock(shard), &database.tallies[shard]);
        swept.keys += table.len();
        swept.expiring += tally.expiring_keys() + tally.expiring_hashes();
        let (mut earliest, mut expired) = (UnixMillis::MAX, Words::default());
        for entry in table.entries() {
            match earliest_deadline(entry) {
                deadline if self.now > deadline => expired.push(entry.key()),
                deadline => earliest = earliest.min(deadline),
            }
        }
        let (mut freed_fields, bytes_before) = (0, tally.entry_bytes());
        for key in expired.arguments().iter() {
            // Opening a key expires it.
            let location = self.keyspace.locate(index, key);
            let mut slot = Slot::open(self, Held::Borrowed(&mut table), tally, location);
            freed_fields += slot.free_expired_fields(SLICE_KEYS - freed_fields);
            earliest =
                (slot.entry()).map_or(earliest, |left| earliest.min(earliest_deadline(left)));
            swept.expired += 1;
        }
        tally.set_earliest_deadline(earliest);
        let freed_bytes = bytes_before.saturating_sub(tally.entry_bytes());
        let further_work = freed_fields + freed_bytes / KEY_EQUIVALENT_BYTES;
        swept.keys += further_work;
        swept.expired += further_work;
    }
}

/// Of the key and of its fields, or the end of time.
fn earliest_deadline(entry: &Entry) -> UnixMillis {
    let deadlines = [entry.deadline(), entry.field_deadline()];
    (deadlines.into_iter().flatten().min()).unwrap_or(UnixMillis::MAX)
}

impl Swept {
    fn backlog(&self, is_awaited: bool) -> Backlog {
        match self.expired * PAYING_RATIO {
            gain if gain >= self.keys => Backlog::Large,
            gain if gain >= self.expiring => Backlog::Some,
            1.. if is_awaited => Backlog::Some,
            _ => Backlog::None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keyspace::Keyspace;
    use crate::stats::Counters;

    #[test]
    fn sweeps_remove_exactly_the_expired_keys_of_every_database() {
        let (keyspace, counters) = (Keyspace::new(4), Counters::default());
        for key in 0..60_000u32 {
            let deadline = [None, Some(10), Some(20)][key as usize % 3];
            let (view, database) = (keyspace.view(0, &counters), 1 + key as usize % 2 * 2);
            view.lock(database, &key.to_le_bytes())
                .set_string(b"", deadline);
        }
        for (now, left) in [(10, 30_000), (11, 20_000), (21, 10_000)] {
            let view = keyspace.view(now, &counters);
            assert!((0..100).any(|_| view.reclaim() == Backlog::None));
            assert_eq!([view.key_count(1), view.key_count(3)], [left; 2]);
        }
        assert_eq!(keyspace.census(1).expiring_keys, 0);
    }
}
