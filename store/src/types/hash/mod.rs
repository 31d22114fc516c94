//! Hashes, whose fields may expire one by one.

mod deadlines;
mod large;
mod packed;
#[cfg(test)]
mod tests;

pub(crate) use self::large::Hash;
use self::packed::Packed;
use super::pack::{self, Element, Spelling};
use crate::effects::Step;
use crate::keyspace::{Editor, Form, Reading};
use crate::time::UnixMillis;

/// The latest deadline that a field can have, in the year 4199. It is Redis's.
pub(crate) const DEADLINE_MAX: UnixMillis = (1 << 46) - 1;

/// A field's name and its value.
pub(crate) type Pair<'a> = (Spelling<'a>, Spelling<'a>);

/// What a new value does to the deadline of its field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Expiry {
    Cleared,
    Kept,
}

impl<'a> Reading<'a, Hash> {
    pub(crate) fn len(self) -> usize {
        match self {
            Form::Packed(packed) => pack::len(packed) / 2,
            Form::Large(hash) => hash.len(),
        }
    }

    #[inline]
    pub(crate) fn get(self, name: &[u8]) -> Option<Spelling<'a>> {
        match self {
            Form::Packed(packed) => Some(Packed::of(packed).find(name)?.value.text()),
            Form::Large(hash) => Some(hash.pair(hash.find(name)?).1),
        }
    }

    /// If the field exists, the last millisecond in which it does, if there is one.
    pub(crate) fn deadline(self, name: &[u8]) -> Option<Option<UnixMillis>> {
        match self {
            Form::Packed(packed) => {
                let packed = Packed::of(packed);
                Some(packed.deadline(packed.find(name)?.index))
            }
            Form::Large(hash) => Some(hash.deadline(hash.find(name)?)),
        }
    }

    /// Expired fields that have yet to be freed count too.
    #[inline]
    pub(crate) fn earliest_deadline(self) -> Option<UnixMillis> {
        match self {
            Form::Packed(packed) => Some(Packed::of(packed).deadlines().next()?.0),
            Form::Large(hash) => hash.deadlines()?.earliest(),
        }
    }

    /// The last millisecond in which any field exists, if all of them expire.
    pub(crate) fn final_deadline(self) -> Option<UnixMillis> {
        match self {
            Form::Packed(packed) => Some(Packed::of(packed).deadlines().nth(self.len() - 1)?.0),
            Form::Large(hash) => hash.final_deadline(),
        }
    }

    /// Whether [`Editor::expire`] would end a field.
    pub(crate) fn has_due_fields(self, now: UnixMillis) -> bool {
        let next = match self {
            Form::Packed(_) => self.earliest_deadline(),
            Form::Large(hash) => hash.deadlines().and_then(|deadlines| deadlines.next()),
        };
        next.is_some_and(|deadline| now > deadline)
    }

    /// Whether [`Editor::free_expired`] has anything to do.
    pub(crate) fn hides_fields(self) -> bool {
        matches!(self, Form::Large(hash) if hash.hidden() > 0)
    }

    pub(crate) fn for_each(self, visit: impl FnMut(Pair<'a>)) {
        self.scan(0, usize::MAX, visit);
    }

    /// Shows `visit` a page of fields, and returns the next cursor. A small hash is one page.
    pub(crate) fn scan(self, cursor: u64, count: usize, visit: impl FnMut(Pair<'a>)) -> u64 {
        match self {
            Form::Packed(packed) => {
                Packed::of(packed).pairs().map(spelt).for_each(visit);
                0
            }
            Form::Large(hash) => hash.scan(cursor, count, visit),
        }
    }

    /// Gives the field at any index below [`Self::len`]. No expired field may be left to free.
    pub(crate) fn indexed(self) -> impl Fn(usize) -> Pair<'a> {
        let listed = match self {
            Form::Packed(packed) => Packed::of(packed).pairs().collect(),
            Form::Large(_) => Vec::new(),
        };
        move |index| match self {
            Form::Packed(_) => spelt(listed[index]),
            Form::Large(hash) => hash.pair(index),
        }
    }
}

fn spelt<'a>((name, value): (Element<'a>, Element<'a>)) -> Pair<'a> {
    (name.text(), value.text())
}

impl Editor<'_, Hash> {
    /// Returns whether the field is new.
    #[inline]
    pub(crate) fn set(&mut self, name: &[u8], value: &[u8], expiry: Expiry) -> bool {
        self.record(Step::SetField {
            name,
            value,
            keeps_deadline: expiry == Expiry::Kept,
        });
        let Form::Packed(bytes) = self.reading() else {
            return self.enlarge().set(name, value, expiry);
        };
        let packed = Packed::of(bytes);
        let found = packed.find(name);
        if !packed.has_room(name, value, found.is_none()) {
            return self.enlarge().set(name, value, expiry);
        }
        let Some(found) = found else {
            if let Form::Packed(bytes) = self.form() {
                pack::push(bytes, &[Element::of(name), Element::of(value)]);
            }
            return true;
        };
        let (index, places, value) = (found.index, found.value_places(), Element::of(value));
        let loses_deadline = expiry == Expiry::Cleared && packed.deadline(index).is_some();
        let in_place = |bytes| pack::overwrite(bytes, places.clone(), value);
        if !self.packed_in_place().is_some_and(in_place)
            && let Form::Packed(bytes) = self.form()
        {
            pack::splice(bytes, places, &[value]);
        }
        if loses_deadline {
            self.set_deadline(name, None);
        }
        false
    }

    /// Adds a field that the hash lacks, without searching a pack for it.
    pub(crate) fn add(&mut self, name: &[u8], value: &[u8]) {
        self.record(Step::AddField { name, value });
        match self.form() {
            Form::Packed(bytes) if Packed::of(bytes).has_room(name, value, true) => {
                pack::push(bytes, &[Element::of(name), Element::of(value)]);
            }
            _ => _ = self.enlarge().set(name, value, Expiry::Cleared),
        }
    }

    /// Returns whether there was such a field.
    pub(crate) fn remove(&mut self, name: &[u8]) -> bool {
        if matches!(self.reading(), Form::Packed(bytes) if Packed::of(bytes).find(name).is_none()) {
            return false;
        }
        let existed = match self.form() {
            Form::Packed(bytes) => packed::remove(bytes, name),
            Form::Large(hash) => hash.remove(name),
        };
        existed
            .then(|| self.record(Step::RemoveMember { member: name }))
            .is_some()
    }

    /// Sets or clears the deadline of a field, if it exists. It lies in `0..=DEADLINE_MAX`.
    pub(crate) fn set_deadline(&mut self, name: &[u8], deadline: Option<UnixMillis>) {
        self.record(Step::SetFieldDeadline { name, deadline });
        match self.form() {
            Form::Packed(bytes) => packed::set_deadline(bytes, name, deadline),
            Form::Large(hash) => hash.set_deadline(name, deadline),
        }
    }

    /// Ends the fields whose deadline is before `now`, and returns their number. A large hash only
    /// hides them, which is far quicker than freeing them.
    pub(crate) fn expire(&mut self, now: UnixMillis) -> usize {
        self.record(Step::ExpireFields { now });
        match self.form() {
            Form::Packed(bytes) => packed::expire(bytes, now),
            Form::Large(hash) => hash.expire(now),
        }
    }

    /// Frees up to `limit` of the fields that [`Self::expire`] has hidden, and returns their number.
    pub(crate) fn free_expired(&mut self, limit: usize) -> usize {
        match self.reading() {
            Form::Packed(_) => 0,
            Form::Large(_) => self.enlarge().free_expired(limit),
        }
    }
}
