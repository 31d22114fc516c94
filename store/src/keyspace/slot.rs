//! One key under its shard's lock: the only way to change a key.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::View;
use super::database::{ShardGuard, Tally, Weight};
use super::entry::Entry;
use super::hash::KeyHash;
use super::table::{self, Place, Table};
use super::value::{ContentMut, Value};
use crate::stats::Counter;
use crate::time::UnixMillis;

/// A locked shard, whose lock is either the slot's own or one of a command's several.
pub(super) enum Held<'a> {
    Owned(ShardGuard<'a>),
    Borrowed(&'a mut Table),
}

impl Deref for Held<'_> {
    type Target = Table;

    fn deref(&self) -> &Table {
        match self {
            Self::Owned(guard) => guard,
            Self::Borrowed(table) => table,
        }
    }
}

impl DerefMut for Held<'_> {
    fn deref_mut(&mut self) -> &mut Table {
        match self {
            Self::Owned(guard) => guard,
            Self::Borrowed(table) => table,
        }
    }
}

/// A key that may or may not exist. It never shows an expired entry.
pub(crate) struct Slot<'a> {
    view: View<'a>,
    table: Held<'a>,
    tally: &'a Tally,
    key: &'a [u8],
    hash: KeyHash,
    place: Option<Place>,
}

impl<'a> Slot<'a> {
    #[inline]
    pub(super) fn open(
        view: View<'a>,
        table: Held<'a>,
        tally: &'a Tally,
        key: &'a [u8],
        hash: KeyHash,
    ) -> Self {
        let place = table::find(&table, hash, key);
        let mut slot = Self {
            view,
            table,
            tally,
            key,
            hash,
            place,
        };
        if slot.entry().is_some_and(|e| e.has_expired(view.now)) {
            slot.remove();
            view.counters.add(Counter::ExpiredKeys, 1);
        }
        slot
    }

    #[inline]
    pub(crate) fn entry(&self) -> Option<&Entry> {
        table::get(&self.table, self.place?)
    }

    /// The expiry of the key, if it exists and has one.
    pub(crate) fn deadline(&self) -> Option<UnixMillis> {
        self.entry()?.deadline()
    }

    /// The entry, for a command that reads it: INFO counts this as a hit or a miss.
    #[inline]
    pub(crate) fn read(&self) -> Option<&Entry> {
        let entry = self.entry();
        let outcome = entry.map_or(Counter::KeyspaceMisses, |_| Counter::KeyspaceHits);
        self.view.counters.add(outcome, 1);
        entry
    }

    /// Makes the key a string, whatever it was.
    #[inline]
    pub(crate) fn set_string(&mut self, value: &[u8], deadline: Option<UnixMillis>) {
        self.change(|key, entry| {
            if let Some(entry) = entry
                && retime_in_place(entry, deadline)
                && let Some(bytes) = entry.unshared_bytes()
                && bytes.len() == value.len()
            {
                bytes.copy_from_slice(value);
                return Change::InPlace;
            }
            Change::Replace(Entry::string(key, deadline, value))
        });
    }

    /// Writes `bytes` into the string at `offset`, creating the key or padding it with zeros as
    /// needed. The key keeps its expiry.
    pub(crate) fn write_string_at(&mut self, offset: usize, bytes: &[u8]) {
        self.change(|key, entry| {
            let deadline = entry.as_ref().and_then(|entry| entry.deadline());
            let mut text = match entry.map(Entry::content_mut) {
                Some(ContentMut::Boxed(Value::String(text))) => {
                    write_at(Arc::make_mut(text), offset, bytes);
                    return Change::InPlace;
                }
                Some(ContentMut::Inline(text)) => text.to_vec(),
                None => Vec::new(),
            };
            write_at(&mut text, offset, bytes);
            Change::Replace(Entry::owned_string(key, deadline, text))
        });
    }

    /// Sets or clears the expiry of the key, if it exists.
    pub(crate) fn set_deadline(&mut self, deadline: Option<UnixMillis>) {
        self.change(|key, entry| {
            let Some(entry) = entry else {
                return Change::InPlace;
            };
            if retime_in_place(entry, deadline) {
                return Change::InPlace;
            }
            Change::Replace(entry.relabelled(key, deadline))
        });
    }

    /// Sets the expiry of the key, or deletes the key if that moment has come.
    pub(crate) fn expire_at(&mut self, deadline: UnixMillis) {
        if deadline > self.view.now {
            self.set_deadline(Some(deadline));
        } else {
            self.remove();
        }
    }

    /// Gives the key the value and the expiry of `source`.
    pub(crate) fn set_from(&mut self, source: &Entry) {
        self.change(|key, _| Change::Replace(source.relabelled(key, source.deadline())));
    }

    /// Like `read`, but the copy outlives the slot. A large value is shared until it changes.
    pub(crate) fn read_copy(&self) -> Option<Entry> {
        let entry = self.read()?;
        Some(entry.relabelled(entry.key(), entry.deadline()))
    }

    /// Deletes the key, and returns what it held.
    pub(crate) fn remove(&mut self) -> Option<Entry> {
        self.change(|_, _| Change::Remove)
    }

    /// Every change that a command makes to a key passes here. Returns the entry it displaced.
    #[inline]
    fn change(
        &mut self,
        decide: impl FnOnce(&[u8], Option<&mut Entry>) -> Change,
    ) -> Option<Entry> {
        let hasher = &self.view.keyspace.hasher;
        let table = &mut *self.table;
        let mut entry = self.place.and_then(|place| table::get_mut(table, place));
        let before = Weight::of(entry.as_deref());
        let displaced = match (decide(self.key, entry.as_deref_mut()), entry) {
            (Change::InPlace, _) => None,
            (Change::Replace(new), Some(entry)) => Some(std::mem::replace(entry, new)),
            (Change::Replace(new), None) => {
                self.place = Some(table::insert(table, self.hash, new, hasher));
                None
            }
            (Change::Remove, _) => {
                let removed = table::remove(table, self.place.take()?);
                table::shrink_if_sparse(table, hasher);
                removed
            }
        };
        self.tally.replace(before, Weight::of(self.entry()));
        displaced
    }
}

enum Change {
    InPlace,
    Replace(Entry),
    Remove,
}

/// Fails if the entry would have to gain or lose the room for a deadline.
#[inline]
fn retime_in_place(entry: &mut Entry, deadline: Option<UnixMillis>) -> bool {
    match (entry.deadline_mut(), deadline) {
        (Some(current), Some(deadline)) => *current = deadline,
        (None, None) => {}
        _ => return false,
    }
    true
}

fn write_at(text: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    let end = offset + bytes.len();
    if end > text.capacity() {
        // Growing by an eighth keeps repeated appends linear without doubling a large value.
        let capacity = end.max(text.len() + text.len() / 8);
        text.reserve_exact(capacity - text.len());
    }
    text.resize(end.max(text.len()), 0);
    text[offset..end].copy_from_slice(bytes);
}
