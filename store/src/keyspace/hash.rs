//! How the bits of a key's hash are spent.
//!
//! ```text
//! | 63..56 tag | 55..40 shard | 34..32 mark | 31..0 low half |
//! ```

/// Many small shards keep contention low, and make each resize short.
pub(super) const SHARD_COUNT: usize = 1024;

const MARK_SHIFT: u32 = 32;
const SHARD_SHIFT: u32 = 40;
const TAG_SHIFT: u32 = 56;

/// A key's hash.
#[derive(Clone, Copy)]
pub(super) struct KeyHash(u64);

impl KeyHash {
    pub(super) fn bits(self) -> u64 {
        self.0
    }

    /// The last shard gets twice the keys of the first. With equal shares all tables would grow
    /// together, which stalls the server and makes memory jump.
    #[inline]
    pub(super) fn shard(self) -> usize {
        const SPAN: usize = 1 << 16;
        let even = (self.0 >> SHARD_SHIFT) as usize % SPAN;
        // A parabola through (0, 0) and (1, 1) whose slope falls from 4/3 to 2/3.
        even * (4 * SPAN - even) / (3 * SPAN * SPAN / SHARD_COUNT)
    }

    /// A table makes the key's position of this.
    #[inline]
    #[expect(clippy::cast_possible_truncation, reason = "as its name says")]
    pub(super) fn low_half(self) -> u32 {
        self.0 as u32
    }

    /// Tells most keys of a line apart. It is never zero.
    #[inline]
    pub(super) fn tag(self) -> u8 {
        ((self.0 >> TAG_SHIFT) as u8).max(1)
    }

    /// The bit that the key sets in each full line that it passes.
    #[inline]
    pub(super) fn mark(self) -> u8 {
        1 << ((self.0 >> MARK_SHIFT) % u64::from(u8::BITS))
    }
}

/// Hashes keys under a secret drawn at start, so that no client can aim keys at one line.
#[derive(Clone, Default)]
pub(super) struct KeyHasher(ahash::RandomState);

impl KeyHasher {
    #[inline]
    pub(super) fn hash(&self, key: &[u8]) -> KeyHash {
        KeyHash(self.0.hash_one(key))
    }
}
