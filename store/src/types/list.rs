//! Lists. A small one is a pack, and a large one a queue of packs.

use std::collections::VecDeque;
use std::ops::Range;

use super::pack::{self, Element};
use super::size_class;
use crate::effects::Step;
use crate::keyspace::{Collection, Editor, Form, Kind, Reading};

/// Reaching the last element of a pack means reading all the others.
const PACK_ELEMENTS_MAX: usize = 128;
/// From this length on, a pack of a large list ends where it fills one of the allocator's sizes.
const PACK_ELEMENTS_ENOUGH: usize = 96;
/// Only a pack of one element is longer.
const PACK_MAX_BYTES: usize = 8000;
/// A short pack keeps its room, so that it does not shrink and grow in turn.
const SPARE_BYTES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Left,
    Right,
}

#[derive(Default)]
pub(crate) struct List {
    /// None is empty.
    packs: VecDeque<Vec<u8>>,
    length: usize,
    pack_bytes: usize,
}

impl Collection for List {
    const KIND: Kind = Kind::List;

    fn unpack(packed: &[u8]) -> Self {
        let mut list = Self::default();
        for element in pack::iter(packed) {
            list.insert(list.length, &element.text());
        }
        list
    }

    fn is_spent(&self) -> bool {
        self.length == 0
    }

    fn heap_bytes(&self) -> usize {
        self.pack_bytes + self.packs.capacity() * size_of::<Vec<u8>>()
    }
}

impl<'a> Reading<'a, List> {
    pub(crate) fn len(self) -> usize {
        match self {
            Form::Packed(packed) => pack::len(packed),
            Form::Large(list) => list.length,
        }
    }

    /// The elements at `indices`, which exist.
    pub(crate) fn range(self, indices: Range<usize>) -> impl Iterator<Item = Element<'a>> {
        let (first_pack, skipped) = match self {
            Form::Packed(_) => (0, indices.start),
            Form::Large(list) => list.locate(indices.start),
        };
        let elements = self.packs_from(first_pack).flat_map(pack::iter);
        elements.skip(skipped).take(indices.len())
    }

    pub(crate) fn iter_from(self, end: End) -> Box<dyn Iterator<Item = Element<'a>> + 'a> {
        let backwards = |pack| Vec::from_iter(pack::iter(pack)).into_iter().rev();
        match end {
            End::Left => Box::new(self.range(0..self.len())),
            End::Right => Box::new(self.packs_from(0).rev().flat_map(backwards)),
        }
    }

    /// The indices of up to `count` elements at one end.
    pub(crate) fn indices_at(self, end: End, count: usize) -> Range<usize> {
        match end {
            End::Left => 0..count.min(self.len()),
            End::Right => self.len().saturating_sub(count)..self.len(),
        }
    }

    fn packs_from(self, first: usize) -> impl DoubleEndedIterator<Item = &'a [u8]> {
        static NO_PACKS: VecDeque<Vec<u8>> = VecDeque::new();
        let (only, packs) = match self {
            Form::Packed(packed) => (Some(packed), NO_PACKS.iter()),
            Form::Large(list) => (None, list.packs.range(first..)),
        };
        only.into_iter().chain(packs.map(Vec::as_slice))
    }
}

impl Editor<'_, List> {
    pub(crate) fn push(&mut self, end: End, element: &[u8]) {
        self.insert(self.reading().indices_at(end, 0).start, element);
    }

    /// Puts `element` before the one at `index`, or at the end.
    pub(crate) fn insert(&mut self, index: usize, element: &[u8]) {
        self.record(Step::Insert { index, element });
        match self.form() {
            Form::Packed(packed) if has_room(packed, element.len()) => {
                insert_into(packed, index, element);
            }
            _ => self.enlarge().insert(index, element),
        }
    }

    /// Takes out the elements at `indices`, and shows each to `visit` first.
    pub(crate) fn remove(&mut self, indices: Range<usize>, mut visit: impl FnMut(Element<'_>)) {
        if !indices.is_empty() {
            self.record(Step::RemoveRange {
                start: indices.start,
                count: indices.len(),
            });
        }
        match self.form() {
            Form::Packed(packed) => remove_from(packed, indices, &mut visit),
            Form::Large(list) => list.remove(indices, &mut visit),
        }
        self.repack_if_small();
    }

    /// Takes out up to `limit` of the elements that equal `element`, and returns their number.
    pub(crate) fn remove_equal(&mut self, element: &[u8], end: End, limit: usize) -> usize {
        let unwanted = Element::of(element);
        let removed = match self.form() {
            Form::Packed(packed) => remove_equal_from(packed, unwanted, end, limit),
            Form::Large(list) => list.remove_equal(unwanted, end, limit),
        };
        if removed > 0 {
            self.record(Step::RemoveEqual {
                element,
                is_from_right: end == End::Right,
                count: removed,
            });
            self.repack_if_small();
        }
        removed
    }

    fn repack_if_small(&mut self) {
        if let Form::Large(list) = self.reading()
            && list.packs.len() == 1
            && is_half_empty(list.length, list.packs[0].len())
        {
            self.repack(list.packs[0].clone());
        }
    }
}

impl List {
    /// The pack that holds the element at `index`, and its index there. The end of the list is the
    /// end of the last pack.
    fn locate(&self, index: usize) -> (usize, usize) {
        let lengths = self.packs.iter().map(|pack| pack::len(pack)).enumerate();
        let found = if index < self.length / 2 {
            let mut rest = index;
            lengths.into_iter().find_map(|(at, length)| {
                let is_here = rest < length;
                rest -= if is_here { 0 } else { length };
                is_here.then_some((at, rest))
            })
        } else {
            let mut start = self.length;
            lengths.rev().find_map(|(at, length)| {
                start -= length;
                Some((at, index.checked_sub(start)?))
            })
        };
        found.unwrap_or_default()
    }

    fn insert(&mut self, index: usize, element: &[u8]) {
        let (mut at, mut offset) = self.locate(index);
        let fits = |list: &Self, at: usize| {
            (list.packs.get(at)).is_some_and(|pack| takes_more(pack, element.len()))
        };
        if !fits(self, at) {
            if offset > 0 {
                self.split(at, offset);
                at += 1;
            }
            // The place is now between two packs, and one of them may have room.
            if at > 0 && fits(self, at - 1) {
                (at, offset) = (at - 1, pack::len(&self.packs[at - 1]));
            } else {
                offset = 0;
                self.add_pack(at, Vec::new());
            }
        }
        self.edit_pack(at, |pack| {
            let needed = pack.len() + element.len() + pack::OVERHEAD_MAX_BYTES;
            if pack.capacity() < needed {
                let capacity = size_class(needed.min(PACK_MAX_BYTES)).max(needed);
                pack.reserve_exact(capacity - pack.len());
            }
            insert_into(pack, offset, element);
        });
    }

    /// Makes a pack of the elements of another from `offset` on, if there are any.
    fn split(&mut self, at: usize, offset: usize) {
        let (mut tail, length) = (Vec::new(), pack::len(&self.packs[at]));
        self.edit_pack(at, |pack| {
            remove_from(pack, offset..length, &mut |e| pack::push(&mut tail, &[e]));
            pack.shrink_to_fit();
        });
        if !tail.is_empty() {
            tail.shrink_to_fit();
            self.add_pack(at + 1, tail);
        }
    }

    fn remove(&mut self, indices: Range<usize>, visit: &mut impl FnMut(Element<'_>)) {
        let (first, mut offset) = self.locate(indices.start);
        let (mut at, mut left) = (first, indices.len());
        while left > 0 {
            let count = left.min(pack::len(&self.packs[at]) - offset);
            self.edit_pack(at, |pack| remove_from(pack, offset..offset + count, visit));
            (at, offset, left) = (at + 1, 0, left - count);
        }
        self.tidy(first..at);
    }

    fn remove_equal(&mut self, unwanted: Element<'_>, end: End, limit: usize) -> usize {
        let (count, mut seen, mut removed) = (self.packs.len(), 0, 0);
        while seen < count && removed < limit {
            let at = if end == End::Left {
                seen
            } else {
                count - 1 - seen
            };
            let remove = |pack: &mut _| remove_equal_from(pack, unwanted, end, limit - removed);
            removed += self.edit_pack(at, remove);
            seen += 1;
        }
        self.tidy(if end == End::Left {
            0..seen
        } else {
            count - seen..count
        });
        removed
    }

    /// Drops the empty ones among some packs, and joins those that have become short.
    fn tidy(&mut self, changed: Range<usize>) {
        let mut kept = changed.start;
        for at in changed.clone() {
            let (pack, previous) = (&self.packs[at], kept.checked_sub(1));
            let is_short = |other: &Vec<u8>| {
                is_half_empty(pack::len(pack) + pack::len(other), pack.len() + other.len())
            };
            let joined = previous.filter(|&previous| is_short(&self.packs[previous]));
            if pack.is_empty() || joined.is_some() {
                let pack = self.edit_pack(at, std::mem::take);
                if let Some(joined) = joined {
                    let elements = Vec::from_iter(pack::iter(&pack));
                    self.edit_pack(joined, |other| pack::push(other, &elements));
                }
            } else {
                self.packs.swap(kept, at);
                kept += 1;
            }
        }
        self.packs.drain(kept..changed.end);
        if self.packs.len() < self.packs.capacity() / 4 {
            self.packs.shrink_to(self.packs.len() * 2);
        }
    }

    fn add_pack(&mut self, at: usize, pack: Vec<u8>) {
        self.packs.insert(at, Vec::new());
        self.edit_pack(at, |place| *place = pack);
    }

    /// Every change to a pack passes here, which keeps the totals.
    fn edit_pack<R>(&mut self, at: usize, edit: impl FnOnce(&mut Vec<u8>) -> R) -> R {
        let pack = &mut self.packs[at];
        let (length, capacity) = (pack::len(pack), pack.capacity());
        let outcome = edit(pack);
        if pack.capacity() > 4 * (pack.len() + SPARE_BYTES) {
            pack.shrink_to_fit();
        }
        self.length = self.length - length + pack::len(pack);
        self.pack_bytes = self.pack_bytes - capacity + pack.capacity();
        outcome
    }
}

/// A clone's packs have no spare room, so its totals are other ones.
impl Clone for List {
    fn clone(&self) -> Self {
        let packs = self.packs.clone();
        Self {
            pack_bytes: packs.iter().map(Vec::capacity).sum(),
            length: self.length,
            packs,
        }
    }
}

fn has_room(pack: &[u8], element_bytes: usize) -> bool {
    pack::len(pack) < PACK_ELEMENTS_MAX && pack.len() + element_bytes <= PACK_MAX_BYTES
}

fn takes_more(pack: &[u8], element_bytes: usize) -> bool {
    let needed = pack.len() + element_bytes + pack::OVERHEAD_MAX_BYTES;
    has_room(pack, element_bytes)
        && (pack::len(pack) < PACK_ELEMENTS_ENOUGH || needed <= size_class(pack.len()))
}

fn is_half_empty(elements: usize, bytes: usize) -> bool {
    elements <= PACK_ELEMENTS_MAX / 2 && bytes <= PACK_MAX_BYTES / 2
}

fn insert_into(pack: &mut Vec<u8>, index: usize, element: &[u8]) {
    let place = pack::position(pack, index);
    pack::splice(pack, place..place, &[Element::of(element)]);
}

fn remove_from(pack: &mut Vec<u8>, indices: Range<usize>, visit: &mut impl FnMut(Element<'_>)) {
    let mut cursor = pack::iter(pack);
    cursor.by_ref().take(indices.start).for_each(drop);
    let start = cursor.position();
    cursor.by_ref().take(indices.len()).for_each(visit);
    let end = cursor.position();
    pack::splice(pack, start..end, &[]);
}

fn remove_equal_from(pack: &mut Vec<u8>, unwanted: Element<'_>, end: End, limit: usize) -> usize {
    let found = pack::iter(pack).filter(|&e| e == unwanted).count();
    let removed = found.min(limit);
    if removed > 0 {
        let doomed = if end == End::Left {
            0..removed
        } else {
            found - removed..found
        };
        let mut ranks = 0..;
        let is_kept =
            |e: &Element<'_>| *e != unwanted || !ranks.next().is_some_and(|r| doomed.contains(&r));
        let mut kept = Vec::with_capacity(pack.len());
        pack::push(&mut kept, &Vec::from_iter(pack::iter(pack).filter(is_kept)));
        *pack = kept;
    }
    removed
}
