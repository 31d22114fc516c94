//! How lately or how often each key is used, in the 24 spare bits of its entry.
//!
//! | Under | The bits hold |
//! |---|---|
//! | an LFU policy | the minute of the last use in the high 16, and a counter in the low 8 |
//! | any other | the second of the last use, which wraps around after 194 days |
//!
//! The counter rises ever less readily, so that a byte spans millions of uses, and sinks with idle
//! time. After a change of policy, a key's bits mean nothing until it has been used again.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::entry::Entry;
use super::{Slot, View};
use crate::config::{Settings, Victim};
use crate::time::UnixMillis;

const SECOND_BITS: u32 = 24;
const MINUTE_BITS: u32 = 16;
/// A new key starts above zero, or it would be the first to be evicted.
const FIRST_COUNT: u8 = 5;
/// Each worker reads the clock for itself, so a use may seem to lie a little ahead. Up to this
/// many ticks, that is not taken for a whole turn of the clock.
const AHEAD_MAX_TICKS: u32 = 60;

/// What is known of a key's use.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Usage {
    IdleSeconds(u32),
    Frequency(u8),
}

/// Zero, or the two settings of an LFU policy beneath a set bit. One load tells all.
#[derive(Default)]
pub(crate) struct Policy(AtomicU64);

#[derive(Clone, Copy)]
struct Counting {
    log_factor: u32,
    decay_minutes: u32,
}

impl Policy {
    pub(crate) fn follow(&self, settings: &Settings) {
        let options = &settings.memory;
        let (factor, decay) = (options.lfu_log_factor, options.lfu_decay_minutes);
        let bits = 1 << 63 | u64::from(factor) << 32 | u64::from(decay);
        let is_counting = options.policy.victim() == Some(Victim::LeastFrequent);
        self.0.store(if is_counting { bits } else { 0 }, Relaxed);
    }

    #[inline]
    pub(super) fn is_counting(&self) -> bool {
        self.counting().is_some()
    }

    #[inline]
    #[expect(clippy::cast_possible_truncation, reason = "it takes the two halves")]
    fn counting(&self) -> Option<Counting> {
        let bits = self.0.load(Relaxed);
        (bits != 0).then_some(Counting {
            log_factor: (bits << 1 >> 33) as u32,
            decay_minutes: bits as u32,
        })
    }
}

impl Counting {
    fn count(self, bits: u32, now: UnixMillis) -> u8 {
        let idle_minutes = ticks_between(bits >> u8::BITS, minute(now), MINUTE_BITS);
        let decay = idle_minutes.checked_div(self.decay_minutes).unwrap_or(0);
        bits.to_le_bytes()[0].saturating_sub(decay.try_into().unwrap_or(u8::MAX))
    }

    #[inline(never)]
    fn after_use(self, bits: u32, now: UnixMillis) -> u32 {
        let count = self.count(bits, now);
        let odds = u64::from(count.saturating_sub(FIRST_COUNT)) * u64::from(self.log_factor);
        let rises = fastrand::u64(..=odds) == 0;
        counted(count.saturating_add(rises.into()), now)
    }
}

impl View<'_> {
    /// The bits of a key that is made now.
    #[inline]
    pub(super) fn first_use(self) -> u32 {
        match self.keyspace.usage.counting() {
            None => second(self.now),
            Some(_) => counted(FIRST_COUNT, self.now),
        }
    }

    #[inline]
    pub(super) fn note_use(self, entry: &mut Entry) {
        let bits = match self.keyspace.usage.counting() {
            None => second(self.now),
            Some(counting) => counting.after_use(entry.access(), self.now),
        };
        // A store would take the entry's cache line away from every other core.
        if bits != entry.access() {
            entry.set_access(bits);
        }
    }

    /// The bits that stand for `usage`, if the policy keeps that kind.
    pub(super) fn bits_of(self, usage: Usage) -> Option<u32> {
        // The clock of a key that is older would soon come round.
        const IDLE_MAX_SECONDS: u32 = 180 * 24 * 60 * 60;
        match (usage, self.keyspace.usage.is_counting()) {
            (Usage::IdleSeconds(seconds), false) => {
                let then = second(self.now).wrapping_sub(seconds.min(IDLE_MAX_SECONDS));
                Some(then & ((1 << SECOND_BITS) - 1))
            }
            (Usage::Frequency(count), true) => Some(counted(count, self.now)),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn usage_of(self, entry: &Entry) -> Usage {
        let (bits, now) = (entry.access(), self.now);
        match self.keyspace.usage.counting() {
            None => Usage::IdleSeconds(ticks_between(bits, second(now), SECOND_BITS)),
            Some(counting) => Usage::Frequency(counting.count(bits, now)),
        }
    }
}

impl Slot<'_> {
    /// How the key has been used, if it exists.
    pub(crate) fn usage(&self) -> Option<Usage> {
        Some(self.view.usage_of(self.entry()?))
    }
}

fn counted(count: u8, now: UnixMillis) -> u32 {
    minute(now) << u8::BITS | u32::from(count)
}

#[inline]
fn second(now: UnixMillis) -> u32 {
    tick::<1000>(now, SECOND_BITS)
}

fn minute(now: UnixMillis) -> u32 {
    tick::<60_000>(now, MINUTE_BITS)
}

/// The divisor is a constant, so this compiles to a multiplication.
#[inline]
#[expect(clippy::cast_possible_truncation, reason = "the clock wraps around")]
fn tick<const MILLIS: u64>(now: UnixMillis, width: u32) -> u32 {
    (now.cast_unsigned() / MILLIS) as u32 & ((1 << width) - 1)
}

fn ticks_between(earlier: u32, later: u32, width: u32) -> u32 {
    let ahead = later.wrapping_sub(earlier).wrapping_add(AHEAD_MAX_TICKS);
    (ahead & ((1 << width) - 1)).saturating_sub(AHEAD_MAX_TICKS)
}

#[cfg(test)]
mod tests {
    use super::Usage::{Frequency, IdleSeconds};
    use super::*;
    use crate::keyspace::Keyspace;
    use crate::stats::Counters;

    const MINUTE: UnixMillis = 60_000;

    #[test]
    fn idle_time_survives_a_rewrite_a_turn_of_the_clock_and_a_lagging_worker() {
        let (keyspace, counters) = (Keyspace::new(1), Counters::default());
        let start: UnixMillis = ((1 << SECOND_BITS) - 2) * 1000;
        let at = |millis: i64| keyspace.view(start + millis, &counters);
        at(0).lock(0, b"k").set_string(b"v", None);
        at(3000).lock(0, b"k").set_string(b"longer", Some(i64::MAX));
        assert_eq!(at(7999).lock(0, b"k").usage(), Some(IdleSeconds(7)));
        at(8000).touching(true).lock(0, b"k");
        assert_eq!(at(7999).lock(0, b"k").usage(), Some(IdleSeconds(0)));
        assert_eq!(at(9000).lock(0, b"k").usage(), Some(IdleSeconds(1)));
    }

    #[test]
    fn a_count_rises_ever_more_slowly_and_sinks_with_idle_time() {
        let (keyspace, counters) = (Keyspace::new(1), Counters::default());
        let at = |minutes: i64| keyspace.view((100 + minutes) * MINUTE, &counters);
        let mut settings = Settings::default();
        settings.memory.policy = crate::config::Policy::Volatile(Victim::LeastFrequent);
        settings.memory.lfu_decay_minutes = 2;
        keyspace.usage.follow(&settings);
        at(0).lock(0, b"k").set_string(b"v", None);
        assert_eq!(at(0).lock(0, b"k").usage(), Some(Frequency(FIRST_COUNT)));
        fastrand::seed(1);
        // Rising by n takes about 5n² uses.
        (0..12_500).for_each(|_| drop(at(0).touching(true).lock(0, b"k")));
        assert!(matches!(
            at(0).lock(0, b"k").usage(),
            Some(Frequency(42..68))
        ));

        settings.memory.lfu_log_factor = 0;
        keyspace.usage.follow(&settings);
        (0..300).for_each(|_| drop(at(0).touching(true).lock(0, b"k")));
        for (minutes, count) in [(-1, 255), (1, 255), (7, 252), (5000, 0)] {
            assert_eq!(at(minutes).lock(0, b"k").usage(), Some(Frequency(count)));
        }
        settings.memory.lfu_decay_minutes = 0;
        keyspace.usage.follow(&settings);
        assert_eq!(at(5000).lock(0, b"k").usage(), Some(Frequency(255)));
    }
}
