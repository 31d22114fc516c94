//! The keys of all databases, shared by all workers.
//!
//! A command reaches keys through a [`View`]. One key takes one shard's lock, as a [`Slot`];
//! several keys take all their locks first, in ascending order, as [`LockedKeys`]. Locks are not
//! re-entrant, so a command holds one of the two at a time.

mod database;
mod entry;
mod hash;
mod locked_keys;
mod prefetch;
mod reclaim;
mod scan;
mod slot;
mod table;
mod value;
mod whole;

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use parking_lot::Mutex;

use self::database::Database;
pub(crate) use self::entry::Entry;
use self::hash::KeyHasher;
pub(crate) use self::locked_keys::LockedKeys;
pub(crate) use self::prefetch::Prefetcher;
pub use self::reclaim::Backlog;
use self::slot::Held;
pub(crate) use self::slot::Slot;
use self::table::Table;
pub(crate) use self::whole::Freeing;
use crate::stats::Counters;
use crate::time::UnixMillis;

pub(crate) struct Keyspace {
    /// Each is allocated when it is first written to or read by key.
    databases: Box<[OnceLock<Database>]>,
    hasher: KeyHasher,
    /// The next shard for the expiry sweep, counted across databases.
    sweep_cursor: AtomicUsize,
    /// The tables of the latest asynchronous flush, which are freed in the background.
    discarded: Mutex<Vec<Table>>,
}

impl Keyspace {
    pub(crate) fn new(database_count: usize) -> Self {
        Self {
            databases: (0..database_count).map(|_| OnceLock::new()).collect(),
            hasher: KeyHasher::default(),
            sweep_cursor: AtomicUsize::new(0),
            discarded: Mutex::default(),
        }
    }

    pub(crate) fn view<'a>(&'a self, now: UnixMillis, counters: &'a Counters) -> View<'a> {
        View {
            keyspace: self,
            now,
            counters,
        }
    }

    pub(crate) fn database_count(&self) -> usize {
        self.databases.len()
    }

    #[inline]
    fn database(&self, index: usize) -> &Database {
        self.databases[index].get_or_init(|| Database::new(&self.hasher))
    }

    fn allocated(&self, index: usize) -> Option<&Database> {
        self.databases[index].get()
    }
}

/// The keyspace as one worker sees it at one moment.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    keyspace: &'a Keyspace,
    now: UnixMillis,
    counters: &'a Counters,
}

impl<'a> View<'a> {
    /// Locks one key.
    #[inline]
    pub(crate) fn lock(self, database: usize, key: &'a [u8]) -> Slot<'a> {
        let hash = self.keyspace.hasher.hash(key);
        let database = self.keyspace.database(database);
        let table = Held::Owned(database.lock(hash.shard()));
        Slot::open(self, table, &database.tallies[hash.shard()], key, hash)
    }
}
