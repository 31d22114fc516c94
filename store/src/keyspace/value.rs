//! The values that keys hold, and the choice between their inline and boxed forms.

use std::sync::Arc;

use super::entry::{Entry, INLINE_MAX_BYTES};
use crate::resp::Replies;
use crate::time::UnixMillis;

/// A value too large to lie inside its entry. A clone shares it until either side changes.
#[derive(Clone)]
pub(super) enum Value {
    String(Arc<Vec<u8>>),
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
    pub(super) fn string(key: &[u8], deadline: Option<UnixMillis>, value: &[u8]) -> Self {
        if fits_inline(key, value.len()) {
            Self::inline(key, deadline, value)
        } else {
            Self::boxed(key, deadline, Value::String(Arc::new(value.to_vec())))
        }
    }

    pub(super) fn owned_string(key: &[u8], deadline: Option<UnixMillis>, value: Vec<u8>) -> Self {
        if fits_inline(key, value.len()) {
            Self::inline(key, deadline, &value)
        } else {
            Self::boxed(key, deadline, Value::String(Arc::new(value)))
        }
    }

    /// The same value under another key or deadline.
    pub(super) fn relabelled(&self, key: &[u8], deadline: Option<UnixMillis>) -> Self {
        match self.content() {
            Content::Inline(bytes) => Self::string(key, deadline, bytes),
            Content::Boxed(value) => Self::boxed(key, deadline, value.clone()),
        }
    }

    /// The name that TYPE gives.
    pub(crate) fn type_name(&self) -> &'static str {
        match self.content() {
            Content::Inline(_) | Content::Boxed(Value::String(_)) => "string",
        }
    }

    #[inline]
    pub(crate) fn text(&self) -> Text<'_> {
        match self.content() {
            Content::Inline(bytes) => Text::Inline(bytes),
            Content::Boxed(Value::String(bytes)) => Text::Shared(bytes),
        }
    }

    #[inline]
    pub(super) fn has_expired(&self, now: UnixMillis) -> bool {
        self.deadline().is_some_and(|deadline| now > deadline)
    }

    /// The memory that the entry and its value have asked the allocator for.
    #[inline]
    pub(super) fn footprint_bytes(&self) -> usize {
        let boxed_bytes = match self.content() {
            Content::Inline(_) => 0,
            Content::Boxed(Value::String(bytes)) => bytes.capacity(),
        };
        self.allocated_bytes() + boxed_bytes
    }

    /// The string's bytes, if they can be overwritten without copying them first.
    #[inline]
    pub(super) fn unshared_bytes(&mut self) -> Option<&mut [u8]> {
        match self.content_mut() {
            ContentMut::Inline(bytes) => Some(bytes),
            ContentMut::Boxed(Value::String(bytes)) => Arc::get_mut(bytes).map(Vec::as_mut_slice),
        }
    }
}

fn fits_inline(key: &[u8], value_length: usize) -> bool {
    key.len() + value_length <= INLINE_MAX_BYTES
}
