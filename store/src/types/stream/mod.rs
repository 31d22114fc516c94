//! A stream: a log of entries, and the groups that read it. It has no packed form.

mod editing;
mod group;
mod id;
mod log;
mod progress;
mod segment;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub(crate) use self::group::{Consumer, Delivery, Group, Name};
pub(crate) use self::id::{Id, NewId};
pub(crate) use self::log::{Keep, Log, SegmentLimits, Trim};
pub(crate) use self::progress::Progress;
pub(crate) use self::segment::Record;
use crate::keyspace::{Collection, Entry, Form, Kind, WrongType};

/// The most that the names and values of one entry may take.
pub(crate) const ENTRY_MAX_BYTES: usize = 1 << 30;
/// The items that one node of a `BTreeMap` has room for, and holds when they arrive in order.
const NODE_ROOM: usize = 11;
const NODE_FILL: usize = 6;

#[derive(Clone, Default)]
pub(crate) struct Stream {
    pub(crate) log: Log,
    groups: BTreeMap<Box<[u8]>, Group>,
    group_bytes: usize,
}

impl Stream {
    /// The stream that a key holds, if the key exists.
    pub(crate) fn of(entry: Option<&Entry>) -> Result<Option<&Self>, WrongType> {
        match entry.map(Entry::collection).transpose()? {
            Some(Form::Large(stream)) => Ok(Some(stream)),
            Some(Form::Packed(_)) | None => Ok(None),
        }
    }

    pub(crate) fn groups(&self) -> &BTreeMap<Box<[u8]>, Group> {
        &self.groups
    }

    /// Returns whether the name was free.
    pub(crate) fn add_group(&mut self, name: &[u8], progress: Progress) -> bool {
        let is_free = !self.groups.contains_key(name);
        if is_free {
            self.group_bytes += name.len();
            self.groups.insert(name.into(), Group::new(progress));
        }
        is_free
    }

    /// Returns whether there was such a group.
    pub(crate) fn remove_group(&mut self, name: &[u8]) -> bool {
        let group = self.groups.remove(name);
        (group.map(|group| self.group_bytes -= name.len() + group.heap_bytes())).is_some()
    }

    pub(crate) fn edit_group<R>(
        &mut self,
        name: &[u8],
        work: impl FnOnce(&mut Group, &Log) -> R,
    ) -> Option<R> {
        let group = self.groups.get_mut(name)?;
        self.group_bytes -= group.heap_bytes();
        let outcome = work(group, &self.log);
        self.group_bytes += group.heap_bytes();
        Some(outcome)
    }
}

impl Collection for Stream {
    const KIND: Kind = Kind::Stream;

    /// Only a missing key is ever unpacked.
    fn unpack(_: &[u8]) -> Self {
        Self::default()
    }

    fn is_spent(&self) -> bool {
        false
    }

    fn heap_bytes(&self) -> usize {
        let index_bytes = tree_bytes::<(Box<[u8]>, Group)>(self.groups.len());
        self.log.heap_bytes() + self.group_bytes + index_bytes
    }
}

/// An estimate for a B-tree of `count` items, which does not tell its size.
fn tree_bytes<T>(count: usize) -> usize {
    count.div_ceil(NODE_FILL) * NODE_ROOM * size_of::<T>()
}
