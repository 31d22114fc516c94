//! The keys of each of a cluster's slots. There is a count of them, but no index, which would cost
//! memory for every key.

use std::ops::ControlFlow;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::entry::Entry;
use super::{Position, View};
use crate::cluster::{SLOT_COUNT, Slots, slot_of};
use crate::resp::Words;

/// How many keys one slice of a purge looks at.
const SLICE_KEYS: usize = 4096;

/// The default counts nothing. A count changes under its key's lock.
#[derive(Default)]
pub(crate) struct SlotCounts(Box<[AtomicUsize]>);

impl SlotCounts {
    pub(crate) fn counting() -> Self {
        Self((0..SLOT_COUNT).map(|_| AtomicUsize::default()).collect())
    }

    /// It includes expired keys that are not yet freed.
    pub(crate) fn of(&self, slot: u16) -> usize {
        (self.0.get(usize::from(slot))).map_or(0, |count| count.load(Relaxed))
    }

    pub(crate) fn within(&self, slots: &Slots) -> usize {
        slots.iter().map(|slot| self.of(slot)).sum()
    }

    pub(crate) fn occupied(&self) -> Slots {
        (0..SLOT_COUNT).filter(|&slot| self.of(slot) > 0).collect()
    }

    #[inline]
    pub(super) fn add(&self, key: &[u8], change: isize) {
        if !self.0.is_empty() {
            self.0[usize::from(slot_of(key))].fetch_add(change.cast_unsigned(), Relaxed);
        }
    }

    /// Needs the locks of all shards.
    pub(super) fn clear(&self) {
        self.0.iter().for_each(|count| count.store(0, Relaxed));
    }
}

impl View<'_> {
    /// Up to `count` keys of `slot`. It may have to look at every key.
    pub(crate) fn keys_in_slot(self, slot: u16, count: usize) -> Words {
        let (mut keys, mut missing) = (Words::default(), count);
        let mut unseen = self.keyspace.slot_counts.of(slot);
        if missing.min(unseen) > 0 {
            self.visit_from(Position::default(), |entry| {
                if slot_of(entry.key()) == slot {
                    unseen -= 1;
                    if !entry.is_dead(self.now) {
                        keys.push(entry.key());
                        missing -= 1;
                    }
                }
                missing.min(unseen) > 0
            });
        }
        keys
    }

    /// Deletes the keys of `slots` in one stretch, without events, and returns where the next starts.
    /// A round can miss some, since tables shrink.
    pub(crate) fn purge(self, slots: &Slots, start: Position) -> Position {
        let (mut doomed, mut seen) = (Words::default(), 0);
        let next = self.visit_from(start, |entry| {
            if slots.contains(slot_of(entry.key())) {
                doomed.push(entry.key());
            }
            seen += 1;
            seen < SLICE_KEYS
        });
        for key in doomed.arguments().iter() {
            self.lock(0, key).remove();
        }
        next.unwrap_or_default()
    }

    fn visit_from(
        self,
        start: Position,
        mut wants_more: impl FnMut(&Entry) -> bool,
    ) -> Option<Position> {
        let visit = |_, entry: &mut Entry, _: &_| match wants_more(entry) {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        };
        (self.keyspace).walk(start..Position::END, |tally| tally.keys() > 0, visit)
    }
}
