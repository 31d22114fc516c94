//! One key under its shard's lock: the only way to change a key.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::database::{ShardGuard, Tally, Weight};
use super::entry::Entry;
use super::table::{Place, Table};
use super::{EventClass, Kind, Location, View};
use crate::clients::ClientRecord;
use crate::effects::Effect;
use crate::panics;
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

/// A key that may or may not exist. It never shows an expired entry or field.
pub(crate) struct Slot<'a> {
    pub(super) view: View<'a>,
    pub(super) location: Location<'a>,
    table: Held<'a>,
    tally: &'a Tally,
    place: Option<Place>,
}

impl<'a> Slot<'a> {
    #[inline]
    pub(super) fn open(
        view: View<'a>,
        table: Held<'a>,
        tally: &'a Tally,
        location: Location<'a>,
    ) -> Self {
        let place = table.find(location.hash, location.key);
        let mut slot = Self {
            view,
            location,
            table,
            tally,
            place,
        };
        if let Some(entry) = place.and_then(|place| slot.table.get_mut(place)) {
            if view.touches {
                view.note_use(entry);
            }
            if entry.has_expired(view.now) && !view.is_replay {
                slot.expire();
            } else if entry.field_deadline().is_some_and(|at| view.now > at) && !view.is_replay {
                slot.expire_fields();
            }
        }
        slot
    }

    pub(crate) fn key(&self) -> &'a [u8] {
        self.location.key
    }

    #[inline]
    pub(crate) fn entry(&self) -> Option<&Entry> {
        self.table.get(self.place?)
    }

    /// The expiry of the key, if it exists and has one.
    pub(crate) fn deadline(&self) -> Option<UnixMillis> {
        self.entry()?.deadline()
    }

    /// The entry, for a command that reads it: INFO counts this as a hit or a miss.
    #[inline]
    pub(crate) fn read(&self) -> Option<&Entry> {
        let entry = self.read_quietly();
        if entry.is_none() {
            self.notify(EventClass::Miss, "keymiss");
        }
        entry
    }

    /// Like `read`, but a miss sends no event.
    #[inline]
    pub(crate) fn read_quietly(&self) -> Option<&Entry> {
        let entry = self.entry();
        let outcome = entry.map_or(Counter::KeyspaceMisses, |_| Counter::KeyspaceHits);
        self.view.counters.add(outcome, 1);
        entry
    }

    /// Sets or clears the expiry of the key, if it exists.
    pub(crate) fn set_deadline(&mut self, deadline: Option<UnixMillis>) {
        if self.place.is_some() {
            let Location { database, key, .. } = self.location;
            (self.view).record(Effect::SetDeadline {
                database,
                key,
                deadline,
            });
        }
        self.change(|key, entry| {
            let Some(entry) = entry else {
                return Change::None;
            };
            if retime_in_place(entry, deadline) {
                return Change::InPlace;
            }
            Change::Replace(entry.relabelled(key, deadline))
        });
    }

    /// Sets the expiry of the key, which exists, or deletes the key if that moment has come.
    pub(crate) fn expire_at(&mut self, deadline: UnixMillis) {
        if deadline > self.view.now {
            self.set_deadline(Some(deadline));
            self.notify(EventClass::Generic, "expire");
        } else {
            self.delete();
        }
    }

    /// Clears the expiry of the key, and returns whether it had one.
    pub(crate) fn persist(&mut self) -> bool {
        let was_expiring = self.deadline().is_some();
        if was_expiring {
            self.set_deadline(None);
            self.notify(EventClass::Generic, "persist");
        }
        was_expiring
    }

    /// Gives the key the value and the expiry of `source`, as a new key. That is as it was in
    /// `from_database` at the latest effect.
    pub(crate) fn set_from(&mut self, from_database: usize, source: &Entry) {
        self.change(|_, _| Change::Remove);
        self.change(|key, _| Change::Replace(source.relabelled(key, source.deadline())));
        let Location { database, key, .. } = self.location;
        self.view.record(Effect::Copy {
            database,
            key,
            from_database,
            from_key: source.key(),
        });
    }

    /// The copy outlives the slot. A large value is shared until it changes, so drop the copy before
    /// the key's lock, or the next change pays for a full one.
    pub(crate) fn copy(&self) -> Option<Entry> {
        self.entry().map(Entry::copy)
    }

    /// Like `copy`, for a command that [reads](Self::read).
    pub(crate) fn read_copy(&self) -> Option<Entry> {
        self.read().map(Entry::copy)
    }

    /// Deletes the key with the usual event, and returns whether it existed.
    pub(crate) fn delete(&mut self) -> bool {
        let existed = self.remove();
        if existed {
            self.notify(EventClass::Generic, "del");
        }
        existed
    }

    /// Deletes the key without an event, and returns whether it existed.
    pub(crate) fn remove(&mut self) -> bool {
        let existed = self.change(|_, _| Change::Remove);
        existed.then(|| self.record_removal()).is_some()
    }

    /// Like `remove`, but returns what the key held, and leaves the effect to the caller.
    pub(super) fn take(&mut self) -> Option<Entry> {
        self.displace(|_, _| Change::Remove)
    }

    pub(super) fn record_removal(&self) {
        let Location { database, key, .. } = self.location;
        self.view.record(Effect::Remove { database, key });
    }

    /// Begins an edit in the draft.
    pub(super) fn record_edit(&self, kind: Kind) {
        let Location { database, key, .. } = self.location;
        self.view.record(Effect::Edit {
            database,
            key,
            kind,
        });
    }

    pub(super) fn evict(&mut self) {
        if self.entry().is_some() {
            panics::change_apart(|| self.remove());
            self.view.counters.add(Counter::EvictedKeys, 1);
            self.notify(EventClass::Evicted, "evicted");
        }
    }

    #[inline]
    pub(super) fn wants_events(&self, class: EventClass) -> bool {
        self.view.keyspace.observers.wants_events(class) && !self.view.is_replay
    }

    /// Sends a keyspace event about the key. Under its lock, they leave in the order of the changes.
    #[inline]
    pub(crate) fn notify(&self, class: EventClass, event: &str) {
        if self.wants_events(class) {
            (self.view.keyspace.observers).publish(self.location, event);
        }
    }

    /// Whether the client must wait for a capture before it changes the key. If so, it will be woken.
    pub(crate) fn awaits_capture(&mut self, client: &Arc<ClientRecord>) -> bool {
        let entry = (self.place).and_then(|place| self.table.get_mut(place));
        entry.is_some_and(|entry| {
            (self.view.keyspace.captures).hold(&self.tally.debt, entry, client)
        })
    }

    /// Has the client or the feed `id` told of the key's next change.
    pub(crate) fn track(&self, id: u64) {
        let Location { key, hash, .. } = self.location;
        (self.view.keyspace.observers.tracking).remember(key, hash.bits(), id);
    }

    #[cold]
    fn expire(&mut self) {
        if self.view.keeps_expired {
            return self.place = None;
        }
        // Whoever comes across the key has not changed it, and is told even with NOLOOP.
        let origin = std::mem::take(&mut self.view.origin);
        panics::change_apart(|| self.remove());
        self.view.origin = origin;
        self.view.counters.add(Counter::ExpiredKeys, 1);
        self.notify(EventClass::Expired, "expired");
    }

    /// Returns whether it displaced an entry. The caller records the effect.
    #[inline]
    pub(super) fn change(
        &mut self,
        decide: impl FnOnce(&[u8], Option<&mut Entry>) -> Change,
    ) -> bool {
        let Some(displaced) = self.displace(decide) else {
            return false;
        };
        self.view.keyspace.discard(displaced);
        true
    }

    /// Every change to a key passes here. Returns the entry that it displaced.
    #[inline]
    fn displace(
        &mut self,
        decide: impl FnOnce(&[u8], Option<&mut Entry>) -> Change,
    ) -> Option<Entry> {
        panics::begin_change();
        let (hasher, location) = (&self.view.keyspace.hasher, self.location);
        let table = &mut *self.table;
        let mut entry = self.place.and_then(|place| table.get_mut(place));
        let debt = &self.tally.debt;
        if let Some(entry) = entry.as_deref_mut().filter(|entry| debt.includes(entry)) {
            self.view.keyspace.captures.preserve(debt, entry);
        }
        let before = Weight::of(entry.as_deref());
        let change = decide(location.key, entry.as_deref_mut());
        let is_visible = !matches!(change, Change::None);
        let is_new = matches!((&change, &entry), (Change::Replace(_), None));
        let displaced = match (change, entry) {
            (Change::None | Change::InPlace, _) => None,
            (Change::Replace(mut new), Some(entry)) => {
                new.set_access(entry.access());
                new.set_mark(debt.mark());
                Some(std::mem::replace(entry, new))
            }
            (Change::Replace(mut new), None) => {
                new.set_access(self.view.first_use());
                new.set_mark(debt.mark());
                let table_bytes = table.allocated_bytes();
                self.place = Some(table.insert(location.hash, new, hasher));
                self.view.resize(table_bytes, table.allocated_bytes());
                self.view.keyspace.slot_counts.add(location.key, 1);
                None
            }
            (Change::Remove, _) => {
                let table_bytes = table.allocated_bytes();
                let removed = table.remove(self.place.take()?, location.hash, hasher);
                self.view.resize(table_bytes, table.allocated_bytes());
                self.view.keyspace.slot_counts.add(location.key, -1);
                removed
            }
        };
        let entry = self.entry();
        self.view.reweigh(self.tally, before, Weight::of(entry));
        if is_visible {
            self.view.count_changes(1);
            (self.view.keyspace.observers).changed(location, entry, self.view.origin);
        }
        // Whoever hears of the key must not find its absence in a cache.
        if is_new {
            self.notify(EventClass::New, "new");
        }
        displaced
    }
}

pub(super) enum Change {
    /// Nothing that those who watch, cache or wait for the key need to know.
    None,
    InPlace,
    Replace(Entry),
    Remove,
}

/// Fails if the entry would have to gain or lose the room for a deadline.
#[inline]
pub(super) fn retime_in_place(entry: &mut Entry, deadline: Option<UnixMillis>) -> bool {
    match (entry.deadline_mut(), deadline) {
        (Some(current), Some(deadline)) => *current = deadline,
        (None, None) => {}
        _ => return false,
    }
    true
}
