//! Seven entries of a table, with what a lookup needs to skip them, in one cache line.

use crate::keyspace::entry::Entry;
use crate::keyspace::hash::KeyHash;

pub(super) const SLOTS: usize = 7;

#[derive(Default)]
#[repr(C, align(64))]
pub(super) struct Line {
    /// Each slot's [tag](KeyHash::tag), or zero if it is free.
    tags: [u8; SLOTS],
    /// The [marks](KeyHash::mark) of the keys that found this line full, and went on to the next.
    passed: u8,
    entries: [Option<Entry>; SLOTS],
}

const _: () = assert!(size_of::<Line>() == 64);

impl Line {
    /// The slots that may hold the key of `hash`.
    #[inline]
    pub(super) fn candidates(&self, hash: KeyHash) -> impl Iterator<Item = usize> + use<> {
        self.slots_tagged(hash.tag())
    }

    /// Whether the key of `hash` may lie in a later line.
    #[inline]
    pub(super) fn was_passed_by(&self, hash: KeyHash) -> bool {
        self.passed & hash.mark() != 0
    }

    pub(super) fn was_passed(&self) -> bool {
        self.passed != 0
    }

    /// Returns the entry's slot. A full line gives it back, and remembers that it has passed.
    #[inline]
    pub(super) fn put(&mut self, hash: KeyHash, entry: Entry) -> Result<usize, Entry> {
        let Some(slot) = self.slots_tagged(0).next() else {
            self.passed |= hash.mark();
            return Err(entry);
        };
        (self.tags[slot], self.entries[slot]) = (hash.tag(), Some(entry));
        Ok(slot)
    }

    pub(super) fn take(&mut self, slot: usize) -> Option<Entry> {
        *self.tags.get_mut(slot)? = 0;
        self.entries[slot].take()
    }

    #[inline]
    pub(super) fn get(&self, slot: usize) -> Option<&Entry> {
        self.entries.get(slot)?.as_ref()
    }

    #[inline]
    pub(super) fn get_mut(&mut self, slot: usize) -> Option<&mut Entry> {
        self.entries.get_mut(slot)?.as_mut()
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().flatten()
    }

    pub(super) fn into_entries(self) -> impl Iterator<Item = Entry> {
        self.entries.into_iter().flatten()
    }

    /// Compares all tags at once, as the bytes of one word.
    #[inline]
    fn slots_tagged(&self, tag: u8) -> impl Iterator<Item = usize> + use<> {
        const ONES: u64 = u64::MAX / 0xff;
        const LOW_BITS: u64 = 0x7f * ONES;
        let [a, b, c, d, e, f, g] = self.tags;
        let differences =
            u64::from_le_bytes([a, b, c, d, e, f, g, self.passed]) ^ (u64::from(tag) * ONES);
        // The sum carries into the top bit of each byte that has a low bit set.
        let zero_bytes = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS);
        let mut matches = zero_bytes & (u64::MAX >> u8::BITS);
        std::iter::from_fn(move || {
            let slot = (matches != 0).then(|| (matches.trailing_zeros() / u8::BITS) as usize)?;
            matches &= matches - 1;
            Some(slot)
        })
    }
}
