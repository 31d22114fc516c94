//! Sets. A small one is a pack in the order of insertion, or sorted integers if it has only those.
//!
//! The integers are little-endian and all of one width. They follow the header of a pack without
//! elements, which no other set has, and a byte with that width.

use super::pack::{self, Element};
use super::{Bytes, Members};
use crate::effects::Step;
use crate::keyspace::{Collection, Editor, Form, Kind, Reading};

const INTEGERS_MAX: usize = 512;
const PACKED_MEMBERS_MAX: usize = 128;
const PACKED_MEMBER_MAX_BYTES: usize = 64;

#[derive(Clone, Default)]
pub(crate) struct Set {
    members: Members<Bytes>,
    member_bytes: usize,
}

impl Collection for Set {
    const KIND: Kind = Kind::Set;

    fn unpack(packed: &[u8]) -> Self {
        let mut set = Self::default();
        for member in Reading::<Self>::Packed(packed).iter() {
            set.insert(&member.text());
        }
        set
    }

    fn is_spent(&self) -> bool {
        self.members.len() == 0
    }

    fn heap_bytes(&self) -> usize {
        self.members.heap_bytes() + self.member_bytes
    }
}

impl Set {
    fn insert(&mut self, member: &[u8]) -> bool {
        let (index, is_new) = self.members.find_or_insert(member, || member.into());
        if is_new {
            self.member_bytes += self.members[index].heap_bytes();
        }
        is_new
    }
}

#[derive(Clone, Copy)]
struct Integers<'a> {
    width: usize,
    bytes: &'a [u8],
}

impl<'a> Integers<'a> {
    const HEADER_BYTES: usize = 3;

    fn of(packed: &'a [u8]) -> Option<Self> {
        let (width, bytes) = match packed {
            [] => (1, packed),
            [0, 0, width, bytes @ ..] => (usize::from(*width), bytes),
            _ => return None,
        };
        Some(Self { width, bytes })
    }

    fn len(self) -> usize {
        self.bytes.len() / self.width
    }

    fn get(self, index: usize) -> i64 {
        pack::widen(&self.bytes[index * self.width..][..self.width])
    }

    /// Where `value` is, or where it would go.
    fn search(self, value: i64) -> Result<usize, usize> {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            match self.get(middle) {
                found if found == value => return Ok(middle),
                found if found < value => low = middle + 1,
                _ => high = middle,
            }
        }
        Err(low)
    }

    /// The packed form of these with `value` at `index`.
    fn with(self, index: usize, value: i64) -> Vec<u8> {
        let width = self.width.max(pack::width(value).into());
        let mut packed = Vec::with_capacity(Self::HEADER_BYTES + (self.len() + 1) * width);
        packed.extend([0, 0, width.to_le_bytes()[0]]);
        if width == self.width {
            packed.extend_from_slice(self.bytes);
        } else {
            (0..self.len()).for_each(|at| packed.extend(&self.get(at).to_le_bytes()[..width]));
        }
        let offset = Self::HEADER_BYTES + index * width;
        packed.splice(offset..offset, value.to_le_bytes().into_iter().take(width));
        packed
    }
}

impl<'a> Reading<'a, Set> {
    pub(crate) fn len(self) -> usize {
        match self {
            Form::Packed(packed) => Integers::of(packed).map_or(pack::len(packed), Integers::len),
            Form::Large(set) => set.members.len(),
        }
    }

    pub(crate) fn is_sorted_integers(self) -> bool {
        matches!(self, Form::Packed(packed) if Integers::of(packed).is_some())
    }

    pub(crate) fn contains(self, member: &[u8]) -> bool {
        self.find(member).is_some()
    }

    /// The member at `index`, in the order of [`Self::iter`].
    pub(crate) fn get(self, index: usize) -> Element<'a> {
        match self {
            Form::Packed(packed) => match Integers::of(packed) {
                Some(integers) => Element::Integer(integers.get(index)),
                None => pack::iter(packed)
                    .nth(index)
                    .expect("the index is in range"),
            },
            Form::Large(set) => Element::of(&set.members[index]),
        }
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Element<'a>> + Clone {
        let (walked, indexed) = match self {
            Form::Packed(packed) if !self.is_sorted_integers() => (packed, 0),
            _ => (&[][..], self.len()),
        };
        pack::iter(walked).chain((0..indexed).map(move |index| self.get(index)))
    }

    /// Shows `visit` a page of members, and returns the next cursor. A small set is one page.
    pub(crate) fn scan(self, cursor: u64, count: usize, mut visit: impl FnMut(&[u8])) -> u64 {
        let Form::Large(set) = self else {
            self.iter().for_each(|member| visit(&member.text()));
            return 0;
        };
        let (page, next) = set.members.scan(cursor, count);
        page.for_each(|member| visit(member));
        next
    }

    fn find(self, member: &[u8]) -> Option<usize> {
        match self {
            Form::Packed(packed) => match (Integers::of(packed), Element::of(member)) {
                (Some(integers), Element::Integer(value)) => integers.search(value).ok(),
                (Some(_), _) => None,
                (None, wanted) => Iterator::position(&mut pack::iter(packed), |m| m == wanted),
            },
            Form::Large(set) => set.members.find(member),
        }
    }
}

impl Editor<'_, Set> {
    /// Returns whether the member is new.
    pub(crate) fn insert(&mut self, member: &[u8]) -> bool {
        let is_new = self.add::<false>(member);
        is_new
            .then(|| self.record(Step::AddMember { member }))
            .is_some()
    }

    /// Like `insert`, without an effect. With `IS_NEW`, a pack is not searched for the member.
    #[inline]
    pub(crate) fn add<const IS_NEW: bool>(&mut self, member: &[u8]) -> bool {
        let set @ Form::Packed(packed) = self.reading() else {
            return self.enlarge().insert(member);
        };
        let element = Element::of(member);
        match (Integers::of(packed), element) {
            (Some(integers), Element::Integer(value)) => match integers.search(value) {
                Ok(_) => return false,
                Err(_) if integers.len() >= INTEGERS_MAX => _ = self.enlarge().insert(member),
                Err(index) => self.repack(integers.with(index, value)),
            },
            _ if !IS_NEW && set.contains(member) => return false,
            _ if set.len() >= PACKED_MEMBERS_MAX || member.len() > PACKED_MEMBER_MAX_BYTES => {
                self.enlarge().insert(member);
            }
            (Some(_), _) => {
                let mut packed = Vec::new();
                pack::push(&mut packed, &Vec::from_iter(set.iter().chain([element])));
                self.repack(packed);
            }
            (None, _) => {
                if let Form::Packed(packed) = self.form() {
                    pack::push(packed, &[element]);
                }
            }
        }
        true
    }

    /// Returns whether it was a member.
    pub(crate) fn remove(&mut self, member: &[u8]) -> bool {
        let index = self.reading().find(member);
        index.map(|index| self.remove_at(index)).is_some()
    }

    pub(crate) fn remove_at(&mut self, index: usize) {
        if self.is_logged() {
            let member = &self.reading().get(index).text();
            self.record(Step::RemoveMember { member });
        }
        match self.form() {
            Form::Large(set) => set.member_bytes -= set.members.swap_remove(index).heap_bytes(),
            Form::Packed(packed) => match Integers::of(packed) {
                Some(integers) if integers.len() == 1 => packed.clear(),
                Some(Integers { width, .. }) => {
                    let offset = Integers::HEADER_BYTES + index * width;
                    packed.drain(offset..offset + width);
                }
                None => {
                    let places = pack::position(packed, index)..pack::position(packed, index + 1);
                    pack::splice(packed, places, &[]);
                }
            },
        }
    }
}
