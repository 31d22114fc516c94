//! The values that keys hold, and the choice between their inline and boxed forms.
//!
//! A string, and a small collection, is a run of bytes; only its length decides where it lies.

use std::sync::Arc;

use super::collection::Large;
use super::entry::{Entry, INLINE_MAX_BYTES};
use super::{Kind, WrongType};
use crate::memory::{block_bytes, shares_its_page};
use crate::resp::Replies;
use crate::time::UnixMillis;

/// The allocation behind an `Arc<Vec<u8>>`.
const SHARING_BYTES: usize = 48;
/// Freeing more than these takes longer than handing it to another thread.
const SLOW_STRING_BYTES: usize = 1 << 20;
const SLOW_COLLECTION_BYTES: usize = 64 * 1024;
/// A larger collection would hold its shard for more than a few milliseconds.
const MOVED_COLLECTION_MAX_BYTES: usize = 1 << 20;

/// A value too large to lie inside its entry. A clone shares it until either side changes.
#[derive(Clone)]
pub(super) enum Value {
    Bytes(Arc<Vec<u8>>),
    Large(Arc<dyn Large>),
}

pub(super) enum Content<'a> {
    Inline(&'a [u8]),
    Boxed(&'a Value),
}

pub(super) enum ContentMut<'a> {
    Inline(&'a mut [u8]),
    Boxed(&'a mut Value),
}

/// A string value.
#[derive(Clone, Copy)]
pub(crate) enum Text<'a> {
    Inline(&'a [u8]),
    Shared(&'a Arc<Vec<u8>>),
}

impl<'a> Text<'a> {
    pub(crate) fn bytes(self) -> &'a [u8] {
        match self {
            Self::Inline(bytes) => bytes,
            Self::Shared(bytes) => bytes,
        }
    }

    /// How long it can get without moving.
    pub(crate) fn capacity(self) -> usize {
        match self {
            Self::Inline(bytes) => bytes.len(),
            Self::Shared(bytes) => bytes.capacity(),
        }
    }

    /// Replies with the whole string; a large one is not copied.
    #[inline]
    pub(crate) fn reply(self, replies: &mut Replies) {
        match self {
            Self::Inline(bytes) => replies.bulk(bytes),
            Self::Shared(bytes) => replies.shared_bulk(bytes),
        }
    }
}

impl Entry {
    #[inline]
    pub(super) fn of_bytes(
        kind: Kind,
        key: &[u8],
        deadline: Option<UnixMillis>,
        value: impl AsRef<[u8]> + Into<Vec<u8>>,
    ) -> Self {
        if key.len() + value.as_ref().len() <= INLINE_MAX_BYTES {
            Self::inline(kind, key, deadline, value.as_ref())
        } else {
            Self::boxed(kind, key, deadline, Value::Bytes(Arc::new(value.into())))
        }
    }

    /// A large value is shared until either side changes.
    pub(super) fn copy(&self) -> Self {
        self.relabelled(self.key(), self.deadline())
    }

    /// Is the same for the entries that share a value.
    pub(super) fn value_address(&self) -> Option<usize> {
        match self.content() {
            Content::Inline(_) => None,
            Content::Boxed(Value::Bytes(bytes)) => Some(Arc::as_ptr(bytes).addr()),
            Content::Boxed(Value::Large(large)) => Some(Arc::as_ptr(large).addr()),
        }
    }

    /// The same value under another key or deadline.
    pub(super) fn relabelled(&self, key: &[u8], deadline: Option<UnixMillis>) -> Self {
        match self.content() {
            Content::Inline(bytes) => Self::of_bytes(self.kind(), key, deadline, bytes),
            Content::Boxed(value) => Self::boxed(self.kind(), key, deadline, value.clone()),
        }
    }

    #[inline]
    pub(crate) fn text(&self) -> Result<Text<'_>, WrongType> {
        match (self.kind(), self.content()) {
            (Kind::String, Content::Inline(bytes)) => Ok(Text::Inline(bytes)),
            (Kind::String, Content::Boxed(Value::Bytes(bytes))) => Ok(Text::Shared(bytes)),
            _ => Err(WrongType),
        }
    }

    #[inline]
    pub(super) fn has_expired(&self, now: UnixMillis) -> bool {
        self.deadline().is_some_and(|deadline| now > deadline)
    }

    /// The memory that the entry and its value take.
    #[inline]
    pub(crate) fn footprint_bytes(&self) -> usize {
        let boxed_bytes = match self.content() {
            Content::Inline(_) => 0,
            Content::Boxed(Value::Bytes(bytes)) => SHARING_BYTES + block_bytes(bytes.capacity()),
            Content::Boxed(Value::Large(large)) => large.footprint_bytes(),
        };
        block_bytes(self.allocated_bytes()) + boxed_bytes
    }

    /// A value that is shared is not freed at all, and its other owner must not find it shared for
    /// longer than need be.
    #[inline]
    pub(super) fn is_slow_to_free(&self) -> bool {
        match self.content() {
            Content::Inline(_) => false,
            Content::Boxed(Value::Bytes(bytes)) => {
                Arc::strong_count(bytes) == 1 && bytes.capacity() > SLOW_STRING_BYTES
            }
            Content::Boxed(Value::Large(large)) => {
                Arc::strong_count(large) == 1 && large.footprint_bytes() > SLOW_COLLECTION_BYTES
            }
        }
    }

    /// Moves what it can to new allocations, and returns how much that was.
    pub(super) fn relocate(&mut self) -> usize {
        let value = match self.content() {
            _ if !shares_its_page(self.allocated_bytes()) => return 0,
            Content::Boxed(Value::Bytes(bytes))
                if Arc::strong_count(bytes) == 1 && shares_its_page(bytes.capacity()) =>
            {
                Some(Value::Bytes(Arc::new(bytes.to_vec())))
            }
            Content::Boxed(Value::Large(large))
                if Arc::strong_count(large) == 1
                    && large.footprint_bytes() <= MOVED_COLLECTION_MAX_BYTES =>
            {
                Some(Value::Large(large.duplicate()))
            }
            _ => None,
        };
        let moved_bytes =
            (value.as_ref()).map_or(self.allocated_bytes(), |_| self.footprint_bytes());
        let mut moved = match value {
            Some(value) => Self::boxed(self.kind(), self.key(), self.deadline(), value),
            None => self.copy(),
        };
        moved.set_access(self.access());
        moved.set_mark(self.mark());
        *self = moved;
        moved_bytes
    }

    /// Overwrites a value of the same kind and length, unless something else shares it.
    #[inline]
    pub(super) fn overwrite(&mut self, kind: Kind, value: &[u8]) -> bool {
        let is_same_kind = self.kind() == kind;
        let bytes = match self.content_mut() {
            ContentMut::Inline(bytes) => Some(bytes),
            ContentMut::Boxed(Value::Bytes(bytes)) => Arc::get_mut(bytes).map(Vec::as_mut_slice),
            ContentMut::Boxed(Value::Large(_)) => None,
        };
        let fitting = bytes.filter(|bytes| is_same_kind && bytes.len() == value.len());
        fitting.map(|bytes| bytes.copy_from_slice(value)).is_some()
    }
}
