//! The lock of one shard, as its holder sees it.

use std::ops::{Deref, DerefMut};

use dashmap::RwLockWriteGuard;

use super::table::Table;
use crate::persistence::Journal;

/// Reads lock a shard exclusively too: they may expire a key, and a shared lock would cost the
/// same atomic operation.
pub(super) struct ShardGuard<'a> {
    journal: &'a Journal,
    table: RwLockWriteGuard<'a, Table>,
}

impl<'a> ShardGuard<'a> {
    /// Unwinds if the store has halted.
    #[inline]
    pub(super) fn new(table: RwLockWriteGuard<'a, Table>, journal: &'a Journal) -> Self {
        journal.integrity.check();
        Self { journal, table }
    }
}

impl Drop for ShardGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.journal.before_unlock();
    }
}

impl Deref for ShardGuard<'_> {
    type Target = Table;

    #[inline]
    fn deref(&self) -> &Table {
        &self.table
    }
}

impl DerefMut for ShardGuard<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Table {
        &mut self.table
    }
}
