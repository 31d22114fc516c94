//! The hash table of one shard: a row of [`Line`]s, in the order of the keys' positions.
//!
//! A key's home is the line that covers its position. If that is full, it takes the next free slot,
//! so most lookups read one cache line. Any number of lines will do, which lets a table grow by
//! less than doubling.
//!
//! SCAN, expiry and eviction all go in that order, so keys can come and go in it too. Two rules keep
//! them from piling up in one run of full lines: each table has an order of its own, and none shrinks
//! while its keys are bunched.

mod line;
mod row;
#[cfg(test)]
mod tests;

use self::line::{Line, SLOTS};
use self::row::Row;
use super::entry::Entry;
use super::hash::{KeyHash, KeyHasher};
use super::hint::prefetch;

/// In each table.
pub(super) const POSITIONS: u64 = 1 << u32::BITS;
/// What a key takes in its table: a pointer and a tag.
pub(crate) const SLOT_BYTES: usize = size_of::<Line>() / SLOTS;
/// On average. With more, too many keys would lie beyond their homes.
const KEYS_PER_LINE_MAX: usize = 6;
/// A rebuilt table has room for at least this part more keys.
const SPARE_DIVISOR: usize = 4;
/// A table shrinks once fewer than one slot in this many is full.
const SPARSE_RATIO: usize = 8;
/// How many keys a shrinking table may push past one line.
const OVERFLOW_MAX: usize = 64;
/// A power of two, so that a place splits without a division. The last of each line stays empty.
const PLACES_PER_LINE: usize = SLOTS.next_power_of_two();
/// How far ahead of itself a walk has the entries loaded.
const LOOKAHEAD_LINES: usize = 4;

#[derive(Default)]
pub(super) struct Table {
    lines: Row,
    len: usize,
    /// The insertions that are left until it is rebuilt.
    room: usize,
    /// With fewer keys, it tries to shrink.
    sparse_len: usize,
    /// An odd factor, which orders the keys. It changes only while there are none.
    order: u32,
}

/// Where an entry lies in its table, until that is rebuilt by an insertion or a removal.
#[derive(Clone, Copy)]
pub(super) struct Place(pub(super) usize);

impl Place {
    fn new(line: usize, slot: usize) -> Self {
        Self(line * PLACES_PER_LINE + slot)
    }

    fn line(self) -> usize {
        self.0 / PLACES_PER_LINE
    }

    fn slot(self) -> usize {
        self.0 % PLACES_PER_LINE
    }
}

/// Single keys.
impl Table {
    /// Where the key of `hash` comes in this table, whatever its size.
    #[inline]
    pub(super) fn position(&self, hash: KeyHash) -> u32 {
        hash.low_half().wrapping_mul(self.order)
    }

    #[inline]
    pub(super) fn find(&self, hash: KeyHash, key: &[u8]) -> Option<Place> {
        for index in self.probe(self.position(hash)) {
            let line = self.lines.get(index)?;
            let holds_key = |&slot: &usize| line.get(slot).is_some_and(|it| it.key() == key);
            if let Some(slot) = line.candidates(hash).find(holds_key) {
                return Some(Place::new(index, slot));
            }
            if !line.was_passed_by(hash) {
                break;
            }
        }
        None
    }

    #[inline]
    pub(super) fn get(&self, place: Place) -> Option<&Entry> {
        self.lines.get(place.line())?.get(place.slot())
    }

    #[inline]
    pub(super) fn get_mut(&mut self, place: Place) -> Option<&mut Entry> {
        self.lines.get_mut(place.line())?.get_mut(place.slot())
    }

    /// Adds an entry whose key is not in the table.
    #[inline]
    pub(super) fn insert(&mut self, hash: KeyHash, entry: Entry, hasher: &KeyHasher) -> Place {
        if self.room == 0 {
            self.rebuild(self.len + self.len / SPARE_DIVISOR + 1, hasher);
        }
        self.put(hash, entry)
    }

    /// Takes out the entry at `place`, whose key has `hash`.
    pub(super) fn remove(
        &mut self,
        place: Place,
        hash: KeyHash,
        hasher: &KeyHasher,
    ) -> Option<Entry> {
        let entry = self.lines.get_mut(place.line())?.take(place.slot())?;
        self.len -= 1;
        // A key that passed other lines leaves its mark on them, which only a rebuild clears.
        self.room += usize::from(place.line() == self.home(self.position(hash)));
        if self.len < self.sparse_len {
            self.try_to_shrink(hasher);
        }
        Some(entry)
    }

    #[inline]
    fn put(&mut self, hash: KeyHash, mut entry: Entry) -> Place {
        (self.len, self.room) = (self.len + 1, self.room - 1);
        for index in self.probe(self.position(hash)) {
            let line = self.lines.get_mut(index).expect("a probe stays in its row");
            match line.put(hash, entry) {
                Ok(slot) => return Place::new(index, slot),
                Err(refused) => entry = refused,
            }
        }
        unreachable!("a table has more slots than room")
    }

    #[cold]
    fn try_to_shrink(&mut self, hasher: &KeyHasher) {
        let keys = self.len * 2;
        match self.overflow_within(keys).checked_sub(OVERFLOW_MAX) {
            None => self.rebuild(keys, hasher),
            Some(excess) => self.sparse_len = self.len - excess / 2,
        }
    }

    /// About the most keys that would have to pass one line, if it had only so many slots.
    fn overflow_within(&self, slots: usize) -> usize {
        // Both are multiplied by the number of lines, which saves fractions.
        let (mut passing, mut most) = (0, 0);
        for line in self.lines.lines() {
            passing = (passing + line.entries().count() * self.lines.len()).saturating_sub(slots);
            most = most.max(passing);
        }
        most / self.lines.len()
    }

    #[cold]
    fn rebuild(&mut self, keys: usize, hasher: &KeyHasher) {
        if self.len == 0 {
            self.order = fastrand::u32(..) | 1;
        }
        let lines = Row::new(keys.div_ceil(KEYS_PER_LINE_MAX));
        self.sparse_len = lines.len() * SLOTS / SPARSE_RATIO;
        (self.len, self.room) = (0, lines.len() * KEYS_PER_LINE_MAX);
        for segment in std::mem::replace(&mut self.lines, lines).into_segments() {
            (segment.iter().flat_map(Line::entries)).for_each(prefetch_entry);
            for entry in segment.into_iter().flat_map(Line::into_entries) {
                self.put(hasher.hash(entry.key()), entry);
            }
        }
    }

    #[inline]
    fn home(&self, position: u32) -> usize {
        (u64::from(position) * self.lines.len() as u64 / POSITIONS) as usize
    }

    /// Every line once, from the home of `position`.
    #[inline]
    fn probe(&self, position: u32) -> impl Iterator<Item = usize> + use<> {
        let (home, count) = (self.home(position), self.lines.len());
        (home..home + count).map(move |index| index.checked_sub(count).unwrap_or(index))
    }
}

/// Many keys.
impl Table {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Every entry has a lower [`Place`].
    pub(super) fn places(&self) -> usize {
        self.lines.len() * PLACES_PER_LINE
    }

    /// The memory that the table itself takes.
    #[inline]
    pub(super) fn allocated_bytes(&self) -> usize {
        self.lines.allocated_bytes()
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.lines.lines().flat_map(Line::entries)
    }

    pub(super) fn into_entries(self) -> impl Iterator<Item = Entry> + Send {
        (self.lines.into_segments().flatten()).flat_map(Line::into_entries)
    }

    /// The position at which the home of `position` ends, and all entries whose home it is, among others.
    pub(super) fn neighbours(&self, position: u32) -> (u64, impl Iterator<Item = &Entry>) {
        let count = self.lines.len().max(1) as u64;
        let end = ((self.home(position) as u64 + 1) * POSITIONS).div_ceil(count);
        let mut goes_on = true;
        let lines = (self
            .probe(position)
            .map_while(|index| self.lines.get(index)))
        .take_while(move |line| std::mem::replace(&mut goes_on, line.was_passed()));
        (end, lines.flat_map(Line::entries))
    }

    /// An entry chosen uniformly.
    pub(super) fn sample(&self, random: &mut fastrand::Rng) -> Option<&Entry> {
        const ATTEMPTS: usize = 16 * SPARSE_RATIO;
        (0..ATTEMPTS)
            .find_map(|_| self.get(Place(random.usize(..=self.places()))))
            .or_else(|| self.entries().next())
    }
}

/// Prefetching.
impl Table {
    /// Starts loading the lines in which a lookup of `hash` nearly always ends.
    #[inline]
    pub(super) fn prefetch_home(&self, hash: KeyHash) {
        if let Some(home) = self.lines.get(self.home(self.position(hash))) {
            prefetch(home);
            prefetch(std::ptr::from_ref(home).wrapping_add(1));
        }
    }

    /// Starts loading the entry that a lookup of `hash` most likely ends at.
    #[inline]
    pub(super) fn prefetch_candidate(&self, hash: KeyHash) {
        let home = self.home(self.position(hash));
        for line in (home..home + 2).map_while(|index| self.lines.get(index)) {
            if let Some(entry) = line.candidates(hash).find_map(|slot| line.get(slot)) {
                return prefetch_entry(entry);
            }
            if !line.was_passed_by(hash) {
                return;
            }
        }
    }

    /// Starts loading the entry that a walk will reach soon after `place`.
    #[inline]
    pub(super) fn prefetch_ahead(&self, place: Place) {
        if let Some(entry) = self.get(Place(place.0 + LOOKAHEAD_LINES * PLACES_PER_LINE)) {
            prefetch(entry.address());
        }
    }
}

#[inline]
fn prefetch_entry(entry: &Entry) {
    // Even the smallest entries often straddle two cache lines.
    const SPAN_BYTES: usize = 56;
    prefetch(entry.address());
    prefetch(entry.address().wrapping_add(SPAN_BYTES));
}
