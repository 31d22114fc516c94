//! Loads the memory of many keys at once, ahead of the commands that use them.
//!
//! A lookup misses the cache twice in a row, at the table and then at the entry. Taking each
//! step for a whole batch of keys lets the processor wait for all those misses together.

use super::Keyspace;
use super::hash::KeyHash;
use super::table::Table;

/// The keys that are about to be used.
#[derive(Default)]
pub(crate) struct Prefetcher {
    expected: Vec<(usize, KeyHash)>,
}

impl Prefetcher {
    /// Enough to overlap the misses, and few enough to be still cached when they are used.
    pub(crate) const KEYS_MAX: usize = 256;

    #[inline]
    pub(crate) fn expect(&mut self, keyspace: &Keyspace, database: usize, key: &[u8]) {
        if let Some(allocated) = keyspace.allocated(database)
            && self.expected.len() < Self::KEYS_MAX
        {
            let hash = keyspace.hasher.hash(key);
            allocated.prefetch(hash.shard());
            self.expected.push((database, hash));
        }
    }

    /// Starts loading the expected keys, and forgets them.
    #[inline]
    pub(crate) fn fetch(&mut self, keyspace: &Keyspace) {
        // A lone key has nothing to overlap with.
        if self.expected.len() > 1 {
            self.for_each(keyspace, Table::prefetch_home);
            self.for_each(keyspace, Table::prefetch_candidate);
        }
        self.expected.clear();
    }

    #[inline]
    fn for_each(&self, keyspace: &Keyspace, step: impl Fn(&Table, KeyHash)) {
        for &(database, hash) in &self.expected {
            let database = keyspace.allocated(database);
            if let Some(table) = database.and_then(|database| database.try_lock(hash.shard())) {
                step(&table, hash);
            }
        }
    }
}
