//! One numbered database: its shards, and a tally of each that can be read without its lock.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicUsize};

use dashmap::RwLock;

use super::capture::Debt;
use super::entry::Entry;
pub(super) use super::guard::ShardGuard;
use super::hash::SHARD_COUNT;
use super::hint::prefetch;
use super::table::Table;
use crate::persistence::Journal;
use crate::time::UnixMillis;

pub(super) struct Database {
    shards: Box<[Shard]>,
    journal: Arc<Journal>,
    pub(super) tallies: Box<[Tally]>,
}

/// It has a cache line to itself.
#[derive(Default)]
#[repr(align(64))]
struct Shard(RwLock<Table>);

impl Database {
    pub(super) fn new(journal: &Arc<Journal>) -> Self {
        Self {
            shards: (0..SHARD_COUNT).map(|_| Shard::default()).collect(),
            journal: Arc::clone(journal),
            tallies: (0..SHARD_COUNT).map(|_| Tally::default()).collect(),
        }
    }

    /// Whoever needs several shards locks them in ascending order of database, then of shard.
    #[inline]
    pub(super) fn lock(&self, shard: usize) -> ShardGuard<'_> {
        ShardGuard::new(self.shards[shard].0.write(), &self.journal)
    }

    /// For work that can be skipped when another worker holds the shard.
    #[inline]
    pub(super) fn try_lock(&self, shard: usize) -> Option<ShardGuard<'_>> {
        let table = self.shards[shard].0.try_write()?;
        Some(ShardGuard::new(table, &self.journal))
    }

    /// Starts loading the shard's lock and its tally, which another worker may have used last.
    #[inline]
    pub(super) fn prefetch(&self, shard: usize) {
        prefetch(&raw const self.shards[shard]);
        prefetch(&raw const self.tallies[shard]);
    }

    pub(super) fn lock_all(&self) -> Vec<ShardGuard<'_>> {
        (0..SHARD_COUNT).map(|shard| self.lock(shard)).collect()
    }
}

/// What one entry adds to its shard's tally.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Weight {
    keys: usize,
    pub(super) bytes: usize,
    deadline: Option<UnixMillis>,
    field_deadline: Option<UnixMillis>,
}

impl Weight {
    #[inline(always)]
    pub(super) fn of(entry: Option<&Entry>) -> Self {
        let Some(entry) = entry else {
            return Self::default();
        };
        Self {
            keys: 1,
            bytes: entry.footprint_bytes(),
            deadline: entry.deadline(),
            field_deadline: entry.field_deadline(),
        }
    }
}

/// The totals of one shard. Only the holder of the shard's lock changes them, so plain loads and
/// stores suffice.
#[repr(align(64))]
pub(super) struct Tally {
    keys: AtomicUsize,
    expiring_keys: AtomicUsize,
    /// Those with a field that expires.
    expiring_hashes: AtomicUsize,
    entry_bytes: AtomicUsize,
    /// No key or field of the shard expires before this; a sweep makes it exact.
    earliest_deadline: AtomicI64,
    pub(super) debt: Debt,
}

impl Default for Tally {
    fn default() -> Self {
        Self {
            keys: AtomicUsize::new(0),
            expiring_keys: AtomicUsize::new(0),
            expiring_hashes: AtomicUsize::new(0),
            entry_bytes: AtomicUsize::new(0),
            earliest_deadline: AtomicI64::new(UnixMillis::MAX),
            debt: Debt::default(),
        }
    }
}

impl Tally {
    pub(super) fn keys(&self) -> usize {
        self.keys.load(Relaxed)
    }

    pub(super) fn expiring_keys(&self) -> usize {
        self.expiring_keys.load(Relaxed)
    }

    pub(super) fn expiring_hashes(&self) -> usize {
        self.expiring_hashes.load(Relaxed)
    }

    pub(super) fn entry_bytes(&self) -> usize {
        self.entry_bytes.load(Relaxed)
    }

    pub(super) fn may_hold_expired(&self, now: UnixMillis) -> bool {
        now > self.earliest_deadline.load(Relaxed)
            && self.expiring_keys() + self.expiring_hashes() > 0
    }

    pub(super) fn set_earliest_deadline(&self, deadline: UnixMillis) {
        self.earliest_deadline.store(deadline, Relaxed);
    }

    #[inline]
    pub(super) fn replace(&self, before: Weight, after: Weight) {
        let adjust = |total: &AtomicUsize, part: fn(Weight) -> usize| {
            total.store(total.load(Relaxed) - part(before) + part(after), Relaxed);
        };
        adjust(&self.keys, |weight| weight.keys);
        adjust(&self.expiring_keys, |w| usize::from(w.deadline.is_some()));
        adjust(&self.expiring_hashes, |w| {
            usize::from(w.field_deadline.is_some())
        });
        adjust(&self.entry_bytes, |weight| weight.bytes);
        for deadline in [after.deadline, after.field_deadline].into_iter().flatten() {
            self.set_earliest_deadline(deadline.min(self.earliest_deadline.load(Relaxed)));
        }
    }

    /// Needs the locks of both shards.
    pub(super) fn swap(&self, other: &Self) {
        for (ours, theirs) in [
            (&self.keys, &other.keys),
            (&self.expiring_keys, &other.expiring_keys),
            (&self.expiring_hashes, &other.expiring_hashes),
            (&self.entry_bytes, &other.entry_bytes),
        ] {
            ours.store(theirs.swap(ours.load(Relaxed), Relaxed), Relaxed);
        }
        self.debt.swap(&other.debt);
        let ours = self.earliest_deadline.load(Relaxed);
        self.set_earliest_deadline(other.earliest_deadline.swap(ours, Relaxed));
    }
}
