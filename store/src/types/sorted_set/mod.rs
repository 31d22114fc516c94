//! Sorted sets: members ranked by score, and by their bytes where scores tie. No score is NaN.

mod large;
mod packed;
mod tree;

use std::cmp::Ordering;
use std::ops::Range;

pub(crate) use large::SortedSet;

use super::pack::{self, Spelling};
use super::{Bytes, Named};
use crate::effects::Step;
use crate::keyspace::{Editor, Form, Reading};

/// A member and its score, where they are stored.
pub(crate) type Item<'a> = (Spelling<'a>, f64);

/// A member and its score, on their own.
#[derive(Clone)]
pub(crate) struct Scored {
    pub(crate) member: Bytes,
    pub(crate) score: f64,
}

impl Scored {
    pub(crate) fn new(member: &[u8], score: f64) -> Self {
        let member = member.into();
        Self { member, score }
    }

    pub(crate) fn item(&self) -> Item<'_> {
        (Spelling::Bytes(&self.member), self.score)
    }

    /// The order of ranks.
    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        let by_score = self.score.partial_cmp(&other.score);
        (by_score.unwrap_or(Ordering::Equal)).then_with(|| self.member.cmp(&other.member))
    }
}

impl From<Item<'_>> for Scored {
    fn from((member, score): Item<'_>) -> Self {
        Self::new(&member, score)
    }
}

impl Named for Scored {
    fn name(&self) -> &[u8] {
        &self.member
    }
}

#[inline]
fn precedes(score: f64, other_score: f64, is_tie_won: impl FnOnce() -> bool) -> bool {
    score < other_score || (score == other_score && is_tie_won())
}

impl<'a> Reading<'a, SortedSet> {
    pub(crate) fn len(self) -> usize {
        match self {
            Form::Packed(pack) => packed::len(pack),
            Form::Large(large) => large.len(),
        }
    }

    pub(crate) fn score(self, member: &[u8]) -> Option<f64> {
        match self {
            Form::Packed(pack) => Some(packed::find(pack, member)?.1),
            Form::Large(large) => large.score(member),
        }
    }

    /// The rank of `member`, and its score.
    pub(crate) fn rank(self, member: &[u8]) -> Option<(usize, f64)> {
        match self {
            Form::Packed(pack) => packed::find(pack, member).map(|(rank, score, _)| (rank, score)),
            Form::Large(large) => large.rank(member),
        }
    }

    /// The number of members for whose score `is_before` holds. They must precede all others.
    pub(crate) fn count_by_score(self, is_before: impl Fn(f64) -> bool) -> usize {
        match self {
            Form::Packed(pack) => packed::partition(pack, |_, score| is_before(score)).index / 2,
            Form::Large(large) => large.count_by_score(is_before),
        }
    }

    /// Like [`Self::count_by_score`]. The count means little unless all scores are equal.
    pub(crate) fn count_by_member(self, is_before: impl Fn(&[u8]) -> bool) -> usize {
        match self {
            Form::Packed(pack) => {
                packed::partition(pack, |member, _| is_before(&member.text())).index / 2
            }
            Form::Large(large) => large.count_by_member(is_before),
        }
    }

    /// All members, by rank.
    pub(crate) fn iter(self) -> impl Iterator<Item = Item<'a>> {
        self.walk(0..self.len(), false)
    }

    /// The members with these ranks, which must exist, from the last of them if `is_reversed`.
    pub(crate) fn walk(
        self,
        ranks: Range<usize>,
        is_reversed: bool,
    ) -> impl Iterator<Item = Item<'a>> {
        // A pack is read forwards only, so its reversal is a stack.
        let mut stack = Vec::new();
        let mut items = match self {
            Form::Packed(pack) => Form::Packed(packed::walk(pack, ranks.clone())),
            Form::Large(large) => Form::Large(large.walk(ranks.clone(), is_reversed)),
        };
        if let Form::Packed(items) = &mut items
            && is_reversed
            && ranks.len() > 1
        {
            stack.reserve_exact(ranks.len());
            stack.extend(items);
        }
        std::iter::from_fn(move || match &mut items {
            Form::Packed(items) => stack.pop().or_else(|| items.next()),
            Form::Large(items) => items.next(),
        })
    }

    /// About `count` members from `cursor` on, and the next cursor. A packed set has no pages.
    pub(crate) fn scan(
        self,
        cursor: u64,
        count: usize,
    ) -> Option<(impl Iterator<Item = &'a Scored>, u64)> {
        match self {
            Form::Packed(_) => None,
            Form::Large(large) => Some(large.scan(cursor, count)),
        }
    }
}

fn has_room(pack: &[u8], member: &[u8]) -> bool {
    packed::len(pack) < packed::MEMBERS_MAX && member.len() <= packed::MEMBER_MAX_BYTES
}

impl Editor<'_, SortedSet> {
    /// Prepares for this many members to be set.
    pub(crate) fn expect(&mut self, count: usize) {
        if count > packed::MEMBERS_MAX {
            self.enlarge();
        }
    }

    /// Prepares for a stored score to come back as it was. A packed set cannot hold `-0`.
    pub(crate) fn expect_score(&mut self, score: f64) {
        if score == 0.0 && score.is_sign_negative() {
            self.enlarge();
        }
    }

    /// Gives `member` a score, whether it had one or not.
    pub(crate) fn set(&mut self, member: &[u8], score: f64) {
        if let Form::Packed(pack) = self.form() {
            if let Some((.., places)) = packed::find(pack, member) {
                pack::splice(pack, places, &[]);
            }
            if has_room(pack, member) {
                packed::insert(pack, member, score);
                // A pack keeps no negative zero, and a replay may be in the other form.
                let score = score + 0.0;
                return self.record(Step::SetScore { member, score });
            }
        }
        self.record(Step::SetScore { member, score });
        self.enlarge().set(member, score);
    }

    /// Fills an empty set with distinct members that are in the order of their ranks.
    pub(crate) fn fill(&mut self, members: Vec<Scored>) {
        self.expect(members.len());
        (members.iter()).for_each(|Scored { member, score }| self.append(member, *score));
    }

    /// Adds a new member that ranks above all others.
    #[inline]
    pub(crate) fn append(&mut self, member: &[u8], score: f64) {
        self.record(Step::AppendScored { member, score });
        match self.form() {
            Form::Packed(pack) if has_room(pack, member) => {
                packed::insert_at(pack, pack::end(pack), member, score);
            }
            _ => self.enlarge().push(member, score),
        }
    }

    /// Returns whether it was there.
    pub(crate) fn remove(&mut self, member: &[u8]) -> bool {
        let found = self.reading().rank(member);
        found
            .inspect(|&(rank, _)| self.remove_ranks(rank..rank + 1))
            .is_some()
    }

    /// The ranks must exist.
    pub(crate) fn remove_ranks(&mut self, ranks: Range<usize>) {
        if !ranks.is_empty() {
            self.record(Step::RemoveRange {
                start: ranks.start,
                count: ranks.len(),
            });
        }
        if ranks.len() == self.reading().len() {
            return self.repack(Vec::new());
        }
        match self.form() {
            Form::Packed(pack) => packed::remove(pack, ranks),
            Form::Large(large) => ranks.rev().for_each(|rank| large.remove_at(rank)),
        }
    }
}
