//! The expiry of a hash's fields. Opening a key ends those that are due, so no command sees one.

use super::entry::Entry;
use super::{Editor, Kind, Reading, Slot};
use crate::panics::change_apart;
use crate::stats::Counter;
use crate::time::UnixMillis;
use crate::types::hash::Hash;

/// How many of the fields that it finds expired a command frees. The sweep frees the rest.
const FREED_AT_ONCE: usize = 32;

impl Entry {
    /// The earliest deadline among its fields, if it is a hash and has any.
    #[inline]
    pub(super) fn field_deadline(&self) -> Option<UnixMillis> {
        match self.kind() {
            Kind::Hash => self.hash()?.earliest_deadline(),
            _ => None,
        }
    }

    /// Whether opening the key would delete it.
    pub(crate) fn is_dead(&self, now: UnixMillis) -> bool {
        let final_deadline = self.hash().and_then(|hash| hash.final_deadline());
        self.has_expired(now) || final_deadline.is_some_and(|deadline| now > deadline)
    }

    #[inline(never)]
    fn hash(&self) -> Option<Reading<'_, Hash>> {
        self.collection().ok()
    }
}

impl Slot<'_> {
    /// The earliest deadline of the key and of its fields.
    pub(crate) fn earliest_deadline(&self) -> Option<UnixMillis> {
        let fields = self.entry()?.field_deadline();
        self.deadline().into_iter().chain(fields).min()
    }

    /// Frees up to `limit` expired fields, if the key is a hash, and returns their number.
    pub(crate) fn free_expired_fields(&mut self, limit: usize) -> usize {
        if !self.hash().is_some_and(|hash| hash.hides_fields()) {
            return 0;
        }
        let free = |hash: &mut Editor<'_, Hash>| hash.free_expired(limit);
        change_apart(|| self.edit(free)).unwrap_or(0)
    }

    #[cold]
    pub(super) fn expire_fields(&mut self) {
        let now = self.view.now;
        if !self.hash().is_some_and(|hash| hash.has_due_fields(now)) {
            return;
        }
        // This is not the doing of the client that happens to look.
        let origin = std::mem::take(&mut self.view.origin);
        let expire = |hash: &mut Editor<'_, Hash>| {
            let expired = hash.expire(now);
            hash.free_expired(FREED_AT_ONCE);
            hash.changed("hexpired");
            expired
        };
        let expired = change_apart(|| self.edit(expire));
        self.view.origin = origin;
        (self.view.counters).add(Counter::ExpiredFields, expired.unwrap_or(0));
    }

    fn hash(&self) -> Option<Reading<'_, Hash>> {
        self.entry()?.hash()
    }
}
