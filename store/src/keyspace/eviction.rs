//! Chooses the keys that go when memory is full.
//!
//! One hand sweeps over all keys. Each round scores the next stretch of them, which in hash order
//! is as good as a random sample, and evicts the worst few. No key escapes by luck, and workers
//! share nothing but the hand.

use std::cmp::Reverse;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;

use super::database::Tally;
use super::entry::Entry;
use super::slot::{Held, Slot};
use super::walk::Position;
use super::{Usage, View};
use crate::config::{MemoryOptions, Policy, Victim};

const ROUND_VICTIMS_MAX: usize = 16;
/// The keys scored for each victim and each of `maxmemory-samples`. Their loads overlap here, so
/// two cost less than one random pick.
const SCORED_PER_SAMPLE: usize = 2;
/// Where few keys have an expiry, a round with a candidate ends after passing this many.
const ROUND_PASSED_MAX: usize = 4096;

/// The higher, the sooner the key goes.
type Score = u64;

impl View<'_> {
    /// Evicts a few keys, or fewer if that frees `wanted_bytes`. Returns false if no key may go.
    pub(crate) fn evict(self, options: &MemoryOptions, wanted_bytes: usize) -> bool {
        let scored_per_victim = match options.policy.victim() {
            None => return false,
            Some(Victim::Random) => 1,
            Some(_) => options.samples * SCORED_PER_SAMPLE,
        };
        let mut candidates = self.candidates(options.policy, ROUND_VICTIMS_MAX * scored_per_victim);
        let victim_count = candidates.len().div_ceil(scored_per_victim);
        if victim_count < candidates.len() {
            candidates.select_nth_unstable(victim_count);
        }
        candidates.truncate(victim_count);
        candidates.sort_unstable();
        let (mut freed_bytes, mut key) = (0, Vec::new());
        for &(Reverse(score), position) in &candidates {
            if freed_bytes < wanted_bytes {
                freed_bytes += self.evict_at(position, score, options.policy, &mut key);
            }
        }
        victim_count > 0
    }

    fn candidates(self, policy: Policy, count: usize) -> Vec<(Reverse<Score>, Position)> {
        let keyspace = self.keyspace;
        let is_wanted = |tally: &Tally| match policy {
            Policy::Volatile(_) => tally.expiring_keys() > 0,
            _ => tally.keys() > 0,
        };
        let (mut candidates, mut passed) = (Vec::with_capacity(count), 0);
        let mut visit = |position, entry: &mut Entry, _: &Tally| {
            candidates.extend((self.score(entry, policy)).map(|score| (Reverse(score), position)));
            passed += 1;
            match candidates.len() {
                found if found == count => ControlFlow::Break(()),
                1.. if passed >= ROUND_PASSED_MAX => ControlFlow::Break(()),
                _ => ControlFlow::Continue(()),
            }
        };
        let hand = Position(keyspace.eviction_hand.load(Relaxed));
        let next = (keyspace.walk(hand..Position::END, is_wanted, &mut visit))
            .or_else(|| keyspace.walk(Position::default()..hand, is_wanted, &mut visit));
        (keyspace.eviction_hand).store(next.unwrap_or(hand).0, Relaxed);
        candidates
    }

    /// `None` if the policy spares the key.
    fn score(self, entry: &Entry, policy: Policy) -> Option<Score> {
        let deadline = entry.deadline();
        if matches!(policy, Policy::Volatile(_)) && deadline.is_none() {
            return None;
        }
        Some(match policy.victim()? {
            _ if entry.has_expired(self.now) => Score::MAX,
            Victim::Random => 0,
            Victim::SoonestToExpire => i64::MAX.abs_diff(deadline?),
            Victim::LeastRecent | Victim::LeastFrequent => match self.usage_of(entry) {
                Usage::IdleSeconds(seconds) => seconds.into(),
                Usage::Frequency(count) => (u8::MAX - count).into(),
            },
        })
    }

    /// Returns the bytes that it freed. The shard was unlocked after the scoring, so whatever key
    /// lies there now must score no less.
    fn evict_at(
        self,
        position: Position,
        least: Score,
        policy: Policy,
        key: &mut Vec<u8>,
    ) -> usize {
        let database = self.keyspace.database(position.database());
        let mut table = database.lock(position.shard());
        let entry = table.get(position.place());
        let Some(entry) = entry.filter(|entry| self.score(entry, policy) >= Some(least)) else {
            return 0;
        };
        let bytes = entry.footprint_bytes();
        entry.key().clone_into(key);
        let location = self.keyspace.locate(position.database(), key);
        let tally = &database.tallies[position.shard()];
        // It is not the writer's doing, who is told even with NOLOOP.
        let view = self.acting_for(0).touching(false);
        Slot::open(view, Held::Borrowed(&mut table), tally, location).evict();
        bytes
    }
}
