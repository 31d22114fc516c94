//! The slot of a key, and sets of slots.

use std::fmt;
use std::ops::RangeInclusive;

use crc::{CRC_16_XMODEM, Crc};

/// Slots are numbered from zero to one less than this.
pub const SLOT_COUNT: u16 = 16_384;
const WORD_BITS: usize = u64::BITS as usize;
const SUMMARY_RANGES_MAX: usize = 8;

static CRC: Crc<u16> = Crc::<u16>::new(&CRC_16_XMODEM);

/// The slot of a key or a shard channel, as Redis Cluster has it.
#[inline]
pub fn slot_of(key: &[u8]) -> u16 {
    CRC.checksum(hash_tag(key).unwrap_or(key)) % SLOT_COUNT
}

/// What stands between the first `{` and the next `}`, unless that is nothing.
#[inline]
pub(crate) fn hash_tag(key: &[u8]) -> Option<&[u8]> {
    let rest = &key[key.iter().position(|&byte| byte == b'{')? + 1..];
    let length = rest.iter().position(|&byte| byte == b'}')?;
    (length > 0).then(|| &rest[..length])
}

/// A set of slots. It prints as `0-5460 7000`, or as `none`.
#[derive(Clone, PartialEq, Eq)]
pub struct Slots(Box<[u64; SLOT_COUNT as usize / WORD_BITS]>);

impl Slots {
    pub(crate) fn all() -> Self {
        Self(Box::new([u64::MAX; _]))
    }

    /// Whether `slot` is one of them.
    pub fn contains(&self, slot: u16) -> bool {
        let index = usize::from(slot);
        (self.0.get(index / WORD_BITS)).is_some_and(|word| word >> (index % WORD_BITS) & 1 == 1)
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// In ascending order.
    pub fn iter(&self) -> impl Iterator<Item = u16> {
        let starts = (0..SLOT_COUNT).step_by(WORD_BITS).zip(self.0.iter());
        let used = starts.filter(|(_, word)| **word != 0);
        let slots = used.flat_map(|(start, _)| (start..).take(WORD_BITS));
        slots.filter(|&slot| self.contains(slot))
    }

    /// Those that `other` lacks.
    pub fn without(&self, other: &Self) -> Self {
        self.combined(other, |ours, theirs| ours & !theirs)
    }

    /// Those that `other` has too.
    pub fn shared_with(&self, other: &Self) -> Self {
        self.combined(other, |ours, theirs| ours & theirs)
    }

    /// These and those of `other`.
    pub fn with(&self, other: &Self) -> Self {
        self.combined(other, |ours, theirs| ours | theirs)
    }

    /// For a message: the first few ranges, and how many slots follow.
    pub fn summary(&self) -> String {
        let first = Self::from_iter(self.ranges().into_iter().take(SUMMARY_RANGES_MAX).flatten());
        match self.len() - first.len() {
            0 => first.to_string(),
            rest => format!("{first} and {rest} more"),
        }
    }

    pub(crate) fn ranges(&self) -> Vec<RangeInclusive<u16>> {
        let mut ranges = Vec::<RangeInclusive<u16>>::new();
        for slot in self.iter() {
            match ranges.last_mut() {
                Some(last) if last.end() + 1 == slot => *last = *last.start()..=slot,
                _ => ranges.push(slot..=slot),
            }
        }
        ranges
    }

    fn combined(&self, other: &Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(Box::new(std::array::from_fn(|at| {
            combine(self.0[at], other.0[at])
        })))
    }
}

impl Default for Slots {
    fn default() -> Self {
        Self(Box::new([0; _]))
    }
}

/// Numbers that are no slots are left out.
impl Extend<u16> for Slots {
    fn extend<I: IntoIterator<Item = u16>>(&mut self, slots: I) {
        for index in slots.into_iter().map(usize::from) {
            if let Some(word) = self.0.get_mut(index / WORD_BITS) {
                *word |= 1 << (index % WORD_BITS);
            }
        }
    }
}

impl FromIterator<u16> for Slots {
    fn from_iter<I: IntoIterator<Item = u16>>(slots: I) -> Self {
        let mut all = Self::default();
        all.extend(slots);
        all
    }
}

impl fmt::Display for Slots {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |range: RangeInclusive<u16>| match range.into_inner() {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        let words = Vec::from_iter(self.ranges().into_iter().map(show)).join(" ");
        formatter.pad(if words.is_empty() { "none" } else { &words })
    }
}

impl fmt::Debug for Slots {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_agree_with_another_implementation() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let length = random.usize(..8);
            let key = Vec::from_iter((0..length).map(|_| b"{}ab"[random.usize(..4)]));
            assert_eq!(slot_of(&key), redis_protocol::redis_keyslot(&key));
        }
    }

    #[test]
    fn a_summary_stays_short() {
        assert_eq!(Slots::from_iter([3, 1, 2, 9]).summary(), "1-3 9");
        let even = Slots::from_iter((0..SLOT_COUNT).step_by(2));
        assert_eq!(even.summary(), "0 2 4 6 8 10 12 14 and 8184 more");
    }
}
