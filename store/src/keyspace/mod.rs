//! The keys of all databases, shared by all workers.
//!
//! A command reaches keys through a [`View`]. One key takes one shard's lock, as a [`Slot`];
//! several keys take all their locks first, in ascending order, as [`LockedKeys`]. Locks are not
//! re-entrant, so a command holds one of the two at a time.

mod capture;
mod collection;
mod compaction;
mod database;
mod disposal;
mod entry;
mod eviction;
mod fields;
mod guard;
mod hash;
mod hint;
mod interests;
mod kind;
mod loans;
mod locked_keys;
mod nameless;
mod observers;
mod prefetch;
mod reclaim;
mod scan;
mod slot;
mod slot_counts;
mod strings;
mod table;
mod usage;
mod value;
mod walk;
mod whole;

use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

pub(crate) use self::capture::Capture;
use self::capture::Captures;
pub(crate) use self::collection::{Collection, Editor, Form, Reading};
use self::database::{Database, Tally, Weight};
use self::disposal::Disposal;
pub(crate) use self::entry::Entry;
use self::hash::{KeyHash, KeyHasher};
pub(crate) use self::interests::OwnedKey;
pub(crate) use self::kind::{Kind, WrongType};
pub(crate) use self::locked_keys::LockedKeys;
use self::observers::Observers;
pub(crate) use self::prefetch::Prefetcher;
pub use self::reclaim::Backlog;
use self::slot::Held;
pub(crate) use self::slot::Slot;
pub(crate) use self::slot_counts::SlotCounts;
pub(crate) use self::table::SLOT_BYTES;
use self::usage::Policy;
pub(crate) use self::usage::Usage;
pub(crate) use self::value::Text;
pub(crate) use self::walk::Position;
pub(crate) use crate::config::EventClass;
use crate::effects::{Effect, draft};
use crate::memory::Ledger;
use crate::persistence::Journal;
use crate::stats::{Counter, Counters};
use crate::time::UnixMillis;

pub(crate) struct Keyspace {
    /// Each is allocated when it is first written to or read by key.
    databases: Box<[OnceLock<Database>]>,
    hasher: KeyHasher,
    pub(crate) journal: Arc<Journal>,
    captures: Arc<Captures>,
    pub(crate) observers: Observers,
    pub(crate) usage: Policy,
    /// The next shard for the expiry sweep, counted across databases.
    sweep_cursor: Mutex<usize>,
    /// By DEBUG SET-ACTIVE-EXPIRE.
    pub(crate) is_sweep_off: AtomicBool,
    /// The [`Position`] at which eviction goes on.
    eviction_hand: AtomicU64,
    pub(crate) slot_counts: SlotCounts,
    pub(crate) ledger: Ledger,
    pub(crate) disposal: Disposal,
}

impl Keyspace {
    pub(crate) fn new(database_count: usize) -> Self {
        let journal = Arc::<Journal>::default();
        Self {
            databases: (0..database_count).map(|_| OnceLock::new()).collect(),
            hasher: KeyHasher::default(),
            captures: Captures::new(&journal.brakes),
            journal,
            observers: Observers::default(),
            usage: Policy::default(),
            sweep_cursor: Mutex::new(0),
            is_sweep_off: AtomicBool::new(false),
            eviction_hand: AtomicU64::new(0),
            slot_counts: SlotCounts::default(),
            ledger: Ledger::default(),
            disposal: Disposal::default(),
        }
    }

    pub(crate) fn view<'a>(&'a self, now: UnixMillis, counters: &'a Counters) -> View<'a> {
        View {
            keyspace: self,
            now,
            counters,
            origin: 0,
            keeps_expired: false,
            touches: false,
            is_replay: false,
        }
    }

    /// Frees an entry that no table holds, on another thread if that is slow.
    #[inline]
    pub(crate) fn discard(&self, entry: Entry) {
        if entry.is_slow_to_free() {
            let (disposal, bytes) = (&self.disposal, entry.footprint_bytes());
            disposal.dispose(vec![disposal.wrap(entry, 1, bytes)]);
        }
    }

    pub(crate) fn database_count(&self) -> usize {
        self.databases.len()
    }

    #[inline]
    fn database(&self, index: usize) -> &Database {
        self.databases[index].get_or_init(|| Database::new(&self.journal))
    }

    #[inline]
    fn locate<'k>(&self, database: usize, key: &'k [u8]) -> Location<'k> {
        let hash = self.hasher.hash(key);
        Location {
            database,
            key,
            hash,
        }
    }

    fn allocated(&self, index: usize) -> Option<&Database> {
        self.databases[index].get()
    }
}

/// A key in a database.
#[derive(Clone, Copy)]
struct Location<'a> {
    database: usize,
    key: &'a [u8],
    hash: KeyHash,
}

/// The keyspace as one worker sees it at one moment.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    keyspace: &'a Keyspace,
    now: UnixMillis,
    counters: &'a Counters,
    /// The id of the client whose command this serves, or zero.
    origin: u64,
    /// It passes over an expired key and leaves it in place, so it must not be used to write.
    keeps_expired: bool,
    /// Opening a key counts as a use of it.
    touches: bool,
    /// It loads stored data: nothing expires, since the effects say what did, and no event is sent.
    is_replay: bool,
}

impl<'a> View<'a> {
    #[inline]
    pub(crate) fn acting_for(self, origin: u64) -> Self {
        Self { origin, ..self }
    }

    #[inline]
    pub(crate) fn keeping_expired(self, keeps_expired: bool) -> Self {
        Self {
            keeps_expired,
            ..self
        }
    }

    #[inline]
    pub(crate) fn touching(self, touches: bool) -> Self {
        Self { touches, ..self }
    }

    pub(crate) fn replaying(self) -> Self {
        Self {
            is_replay: true,
            ..self
        }
    }

    #[inline]
    fn is_logged(self) -> bool {
        self.keyspace.journal.is_on()
    }

    /// Call this with the locks that hide the change.
    #[inline]
    fn record(self, effect: Effect<'_>) {
        if self.is_logged() {
            draft::put(&effect);
        }
    }

    /// `save` rules count only what clients have done.
    #[inline]
    fn count_changes(self, count: usize) {
        (self.counters).add(Counter::Changes, if self.origin == 0 { 0 } else { count });
    }

    /// What all keys and their tables take.
    #[inline]
    pub(crate) fn stored_bytes(self) -> usize {
        self.keyspace.ledger.balance(&self.counters.unposted)
    }

    /// See [`Ledger::reserve`].
    pub(crate) fn reserve(self, bytes: usize, free_bytes: usize) -> bool {
        (self.keyspace.ledger).reserve(&self.counters.unposted, bytes, free_bytes)
    }

    #[inline]
    fn resize(self, before: usize, after: usize) {
        (self.keyspace.ledger).resize(&self.counters.unposted, before, after);
    }

    #[inline]
    fn reweigh(self, tally: &Tally, before: Weight, after: Weight) {
        if before != after {
            tally.replace(before, after);
            self.resize(before.bytes, after.bytes);
        }
    }

    /// Locks one key.
    #[inline]
    pub(crate) fn lock(self, database: usize, key: &'a [u8]) -> Slot<'a> {
        let location = self.keyspace.locate(database, key);
        let (database, shard) = (self.keyspace.database(database), location.hash.shard());
        let table = Held::Owned(database.lock(shard));
        Slot::open(self, table, &database.tallies[shard], location)
    }
}
