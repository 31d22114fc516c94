//! Operations on whole databases.

use std::mem;

use super::database::{Database, ShardGuard, Tally};
use super::entry::Entry;
use super::hash::SHARD_COUNT;
use super::table::Table;
use super::{Keyspace, View};
use crate::effects::Effect;
use crate::panics;

/// A flush of less frees its keys at once.
const SLOW_FLUSH_BYTES: usize = 64 * 1024;

/// The totals of one database, gathered while other workers go on changing it.
#[derive(Default)]
pub(crate) struct Census {
    pub(crate) keys: usize,
    pub(crate) expiring_keys: usize,
    /// The hashes with a field that expires.
    pub(crate) expiring_hashes: usize,
    pub(crate) entry_bytes: usize,
    pub(crate) table_bytes: usize,
}

impl Keyspace {
    /// Whether any hash has a field with a deadline.
    pub(crate) fn has_expiring_fields(&self) -> bool {
        let databases = (0..self.database_count()).filter_map(|index| self.allocated(index));
        (databases.flat_map(|it| &it.tallies)).any(|tally| tally.expiring_hashes() > 0)
    }

    pub(crate) fn census(&self, database: usize) -> Census {
        let mut census = Census::default();
        let Some(database) = self.allocated(database) else {
            return census;
        };
        for (shard, tally) in database.tallies.iter().enumerate() {
            census.keys += tally.keys();
            census.expiring_keys += tally.expiring_keys();
            census.expiring_hashes += tally.expiring_hashes();
            census.entry_bytes += tally.entry_bytes();
            census.table_bytes += database.lock(shard).allocated_bytes();
        }
        census
    }
}

impl<'a> View<'a> {
    /// The number of keys at one instant. As in Redis, it includes expired keys not yet freed.
    pub(crate) fn key_count(self, database: usize) -> usize {
        self.lock_database(database).iter().map(|t| t.len()).sum()
    }

    /// Passes every key that exists at one instant to `visit`.
    pub(crate) fn for_each(self, database: usize, visit: impl FnMut(&Entry)) {
        let tables = self.lock_database(database);
        let entries = tables.iter().flat_map(|table| table.entries());
        entries.filter(|e| !e.is_dead(self.now)).for_each(visit);
    }

    /// A key chosen uniformly.
    pub(crate) fn random_key(self, index: usize) -> Option<Vec<u8>> {
        const KEPT_DRAWS_MAX: usize = 100;
        let database = self.keyspace.allocated(index)?;
        let mut random = fastrand::Rng::new();
        let mut kept_draws = 0;
        // A round fails only by deleting a key, or by finding that another worker has done so.
        // Where expired keys are kept, there may be no other, so one of them will do in the end.
        loop {
            let Some(shard) = weighted_shard(database, &mut random) else {
                // The tallies are read one by one, and can all miss a key that is being renamed.
                if self.key_count(index) == 0 {
                    return None;
                }
                continue;
            };
            let key = database
                .lock(shard)
                .sample(&mut random)
                .map(|e| e.key().to_vec());
            kept_draws += usize::from(self.keeps_expired);
            let will_do = |key: &Vec<u8>| {
                kept_draws > KEPT_DRAWS_MAX
                    || self.touching(false).lock(index, key).entry().is_some()
            };
            if let Some(key) = key.filter(will_do) {
                return Some(key);
            }
        }
    }

    /// The mean time to live in milliseconds among a sample of the expiring keys, or zero.
    pub(crate) fn sampled_mean_ttl(self, database: usize) -> i64 {
        const SAMPLE_KEYS: usize = 256;
        const SAMPLE_SHARDS: usize = 16;
        let Some(database) = self.keyspace.allocated(database) else {
            return 0;
        };
        let (mut sum, mut count) = (0i128, 0);
        let shards = (0..SHARD_COUNT).filter(|&s| database.tallies[s].expiring_keys() > 0);
        for shard in shards.take(SAMPLE_SHARDS) {
            let table = database.lock(shard);
            let sample = table.entries().take(SAMPLE_KEYS);
            for deadline in sample.filter_map(Entry::deadline).filter(|&d| d > self.now) {
                (sum, count) = (sum + i128::from(deadline - self.now), count + 1);
            }
        }
        i64::try_from(sum / count.max(1)).unwrap_or(i64::MAX)
    }

    /// Empties one database, or all of them, at one instant.
    pub(crate) fn flush(self, only: Option<usize>) {
        let indices = only.map_or(0..self.keyspace.database_count(), |only| only..only + 1);
        let allocated = || {
            indices
                .clone()
                .filter_map(|i| Some((i, self.keyspace.allocated(i)?)))
        };
        // Start again if a database came into use meanwhile, which each does only once.
        let mut locked = loop {
            let locked: Vec<_> = allocated().map(|(i, db)| (i, db, db.lock_all())).collect();
            if locked.len() == allocated().count() {
                break locked;
            }
        };
        panics::begin_change();
        let (mut discarded, mut total_bytes, mut total_keys) = (Vec::new(), 0, 0);
        for (index, database, tables) in &mut locked {
            // Only for those that are locked: another may come into use before this is a record.
            self.record(Effect::Flush { database: *index });
            self.touch_all(*index, &[tables]);
            for (table, tally) in tables.iter_mut().zip(&database.tallies) {
                let bytes = tally.entry_bytes() + table.allocated_bytes();
                (total_bytes, total_keys) = (total_bytes + bytes, total_keys + table.len());
                let table = self
                    .keyspace
                    .bequeath(mem::take(&mut **table), tally, bytes);
                discarded.extend(table.filter(|_| bytes > 0).map(|table| (table, bytes)));
                tally.swap(&Tally::default());
            }
        }
        self.keyspace.observers.tracking.invalidate_all();
        // Without a database there is no lock, and a first key may be on its way.
        if !locked.is_empty() {
            self.keyspace.slot_counts.clear();
        }
        self.count_changes(total_keys);
        let disposal = &self.keyspace.disposal;
        let wrap = |(table, bytes): (Table, _)| {
            let keys = table.len();
            disposal.wrap(table, keys, bytes)
        };
        let load =
            (total_bytes > SLOW_FLUSH_BYTES).then(|| discarded.drain(..).map(wrap).collect());
        // A writer that comes next must not evict for what is gone.
        self.resize(total_bytes, 0);
        drop(locked);
        load.into_iter().for_each(|load| disposal.dispose(load));
    }

    /// Exchanges the contents of two databases at one instant.
    pub(crate) fn swap(self, first: usize, second: usize) {
        if first == second {
            return;
        }
        let low = self.keyspace.database(first.min(second));
        let high = self.keyspace.database(first.max(second));
        let (mut low_tables, mut high_tables) = (low.lock_all(), high.lock_all());
        panics::begin_change();
        self.record(Effect::Swap { first, second });
        self.count_changes(1);
        for index in [first, second] {
            self.touch_all(index, &[&low_tables, &high_tables]);
        }
        self.keyspace.observers.tracking.invalidate_all();
        for shard in 0..SHARD_COUNT {
            mem::swap(&mut *low_tables[shard], &mut *high_tables[shard]);
            low.tallies[shard].swap(&high.tallies[shard]);
        }
    }

    /// Tells those with an interest in a key of `database` if it is in any of `contents`.
    fn touch_all(self, database: usize, contents: &[&[ShardGuard<'_>]]) {
        (self.keyspace.observers.interests).touch_all(database, |key, hash| {
            (contents.iter()).any(|tables| tables[hash.shard()].find(hash, key).is_some())
        });
    }

    fn lock_database(self, index: usize) -> Vec<ShardGuard<'a>> {
        let database = self.keyspace.allocated(index);
        database.map(Database::lock_all).unwrap_or_default()
    }
}

/// A shard chosen in proportion to its keys, or `None` if there are no keys.
fn weighted_shard(database: &Database, random: &mut fastrand::Rng) -> Option<usize> {
    let mut total = 0;
    let running_totals: [usize; SHARD_COUNT] = std::array::from_fn(|shard| {
        total += database.tallies[shard].keys();
        total
    });
    let pick = (total > 0).then(|| random.usize(..total))?;
    Some(running_totals.partition_point(|&reached| reached <= pick))
}
