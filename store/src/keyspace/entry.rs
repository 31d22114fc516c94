//! One key with its expiry and value, in a single allocation behind a one-word pointer.
//!
//! ```text
//! | Header, 8 bytes | deadline, 8 bytes, if it expires | Value, if boxed | key | inline value |
//! ```
//!
//! Safe Rust would need a two-word pointer in every slot of a table, which for small keys is 30%
//! more memory, and could not mix a `Value` with bytes in one allocation.
//!
//! Invariant: an `Entry` solely owns an allocation of `header.layout()`, in which every part that
//! the header announces is initialised. The header's kind, form and lengths never change; its mark
//! and its access bytes, which say nothing of the layout, may.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::slice;

use super::Kind;
use super::value::{Content, ContentMut, Value};
use crate::time::UnixMillis;

/// The most that the key and the value of an inline entry may take together.
pub(super) const INLINE_MAX_BYTES: usize = 8 * 1024;

const EXPIRES: u8 = 1;
const BOXED: u8 = 2;
/// See [`super::capture`].
const MARK: u8 = 4;
const KIND_SHIFT: u32 = 5;

#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Header {
    /// The top three bits are the kind.
    flags: u8,
    /// An LRU clock or an LFU counter: see [`super::usage`].
    access: [u8; 3],
    /// If boxed, the key's length. Otherwise the key's in the low half, the value's in the high.
    lengths: u32,
}

const _: () = assert!(size_of::<Header>() == 8 && align_of::<Value>() <= align_of::<Header>());
const _: () = assert!(INLINE_MAX_BYTES <= u16::MAX as usize);

impl Header {
    const DEADLINE_OFFSET: usize = size_of::<Self>();

    fn expires(self) -> bool {
        self.flags & EXPIRES != 0
    }

    fn is_boxed(self) -> bool {
        self.flags & BOXED != 0
    }

    fn key_length(self) -> usize {
        let mask = if self.is_boxed() { u32::MAX } else { 0xffff };
        (self.lengths & mask) as usize
    }

    fn inline_length(self) -> usize {
        let length = if self.is_boxed() { 0 } else { self.lengths };
        (length >> 16) as usize
    }

    fn value_offset(self) -> usize {
        Self::DEADLINE_OFFSET + usize::from(self.expires()) * size_of::<UnixMillis>()
    }

    fn key_offset(self) -> usize {
        self.value_offset() + usize::from(self.is_boxed()) * size_of::<Value>()
    }

    fn inline_offset(self) -> usize {
        self.key_offset() + self.key_length()
    }

    fn layout(self) -> Layout {
        let size = self.inline_offset() + self.inline_length();
        Layout::from_size_align(size, align_of::<Self>()).expect("lengths fit in 32 bits")
    }
}

/// A key, its expiry and its value.
pub(crate) struct Entry(NonNull<Header>);

// SAFETY: an entry owns its bytes and its `Value` as a `Box` would, and the bound carries over.
unsafe impl Send for Entry where Value: Send {}
// SAFETY: as above; nothing is changed through a shared reference.
unsafe impl Sync for Entry where Value: Sync {}

impl Entry {
    /// An entry whose value lies in the same allocation.
    #[inline]
    pub(super) fn inline(
        kind: Kind,
        key: &[u8],
        deadline: Option<UnixMillis>,
        value: &[u8],
    ) -> Self {
        assert!(key.len() + value.len() <= INLINE_MAX_BYTES);
        Self::allocate(kind, key, deadline, None, value)
    }

    /// An entry whose value has allocations of its own.
    pub(super) fn boxed(
        kind: Kind,
        key: &[u8],
        deadline: Option<UnixMillis>,
        value: Value,
    ) -> Self {
        Self::allocate(kind, key, deadline, Some(value), &[])
    }

    #[inline]
    fn allocate(
        kind: Kind,
        key: &[u8],
        deadline: Option<UnixMillis>,
        boxed: Option<Value>,
        inline: &[u8],
    ) -> Self {
        let header = Header {
            flags: (kind as u8) << KIND_SHIFT
                | deadline.map_or(0, |_| EXPIRES)
                | boxed.as_ref().map_or(0, |_| BOXED),
            access: [0; 3],
            lengths: u32::try_from(key.len() | inline.len() << 16)
                .expect("proto-max-bulk-len keeps a key under 4 GiB"),
        };
        let layout = header.layout();
        // SAFETY: the layout includes the header, so its size is not zero.
        let Some(start) = NonNull::new(unsafe { alloc::alloc(layout) }) else {
            alloc::handle_alloc_error(layout)
        };
        // SAFETY: both callers pass lengths that the header can hold, so each part lies within
        // the layout. The typed parts start at multiples of 8, which is the alignment.
        unsafe {
            start.cast().write(header);
            if let Some(deadline) = deadline {
                start.add(Header::DEADLINE_OFFSET).cast().write(deadline);
            }
            if let Some(value) = boxed {
                start.add(header.value_offset()).cast().write(value);
            }
            for (offset, bytes) in [(header.key_offset(), key), (header.inline_offset(), inline)] {
                let target = start.add(offset).as_ptr();
                target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            }
        }
        Self(start.cast())
    }

    #[inline]
    pub(crate) fn key(&self) -> &[u8] {
        let header = self.header();
        // SAFETY: every entry has a key, and it is borrowed along with the entry.
        unsafe { slice::from_raw_parts(self.part(header.key_offset()), header.key_length()) }
    }

    #[inline]
    pub(crate) fn kind(&self) -> Kind {
        Kind::ALL[usize::from(self.header().flags >> KIND_SHIFT)]
    }

    /// The last millisecond in which the key exists, if it expires.
    #[inline]
    pub(crate) fn deadline(&self) -> Option<UnixMillis> {
        let deadline = self.part::<UnixMillis>(Header::DEADLINE_OFFSET);
        // SAFETY: it is read only when the header announces it.
        self.header().expires().then(|| unsafe { *deadline })
    }

    #[inline]
    pub(super) fn deadline_mut(&mut self) -> Option<&mut UnixMillis> {
        let deadline = self.part::<UnixMillis>(Header::DEADLINE_OFFSET);
        // SAFETY: as in `deadline`, and the entry is borrowed exclusively.
        self.header().expires().then(|| unsafe { &mut *deadline })
    }

    #[inline]
    pub(super) fn content(&self) -> Content<'_> {
        let header = self.header();
        // SAFETY: the header says which of the two parts is there.
        unsafe {
            if header.is_boxed() {
                Content::Boxed(&*self.part(header.value_offset()))
            } else {
                let start = self.part(header.inline_offset());
                Content::Inline(slice::from_raw_parts(start, header.inline_length()))
            }
        }
    }

    #[inline]
    pub(super) fn content_mut(&mut self) -> ContentMut<'_> {
        let header = self.header();
        // SAFETY: as in `content`, and the entry is borrowed exclusively.
        unsafe {
            if header.is_boxed() {
                ContentMut::Boxed(&mut *self.part(header.value_offset()))
            } else {
                let start = self.part(header.inline_offset());
                ContentMut::Inline(slice::from_raw_parts_mut(start, header.inline_length()))
            }
        }
    }

    /// The 24 bits that record the key's use.
    #[inline]
    pub(super) fn access(&self) -> u32 {
        let [low, middle, high] = self.header().access;
        u32::from_le_bytes([low, middle, high, 0])
    }

    #[inline]
    pub(super) fn set_access(&mut self, bits: u32) {
        let [access @ .., _] = bits.to_le_bytes();
        // SAFETY: every entry starts with its header, and this one is borrowed exclusively.
        unsafe { self.0.as_mut() }.access = access;
    }

    #[inline]
    pub(super) fn mark(&self) -> bool {
        self.header().flags & MARK != 0
    }

    #[inline]
    pub(super) fn set_mark(&mut self, mark: bool) {
        let flags = self.header().flags & !MARK | if mark { MARK } else { 0 };
        // SAFETY: as in `set_access`.
        unsafe { self.0.as_mut() }.flags = flags;
    }

    /// The size of the entry's own allocation.
    pub(super) fn allocated_bytes(&self) -> usize {
        self.header().layout().size()
    }

    /// Where the allocation starts, for prefetching.
    pub(super) fn address(&self) -> *const u8 {
        self.part(0)
    }

    #[inline]
    fn header(&self) -> Header {
        // SAFETY: every entry starts with its header.
        unsafe { self.0.read() }
    }

    #[inline]
    fn part<T>(&self, offset: usize) -> *mut T {
        self.0.as_ptr().wrapping_byte_add(offset).cast()
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let header = self.header();
        // SAFETY: the entry owns both the value and the allocation, and is not used again.
        unsafe {
            if header.is_boxed() {
                self.part::<Value>(header.value_offset()).drop_in_place();
            }
            alloc::dealloc(self.part(0), header.layout());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn every_form_returns_its_parts() {
        let half = INLINE_MAX_BYTES / 2;
        for deadline in [None, Some(-1), Some(i64::MAX)] {
            for key_length in [0, 1, 9, half, half + 1, 70_000] {
                for value_length in [0, 1, 9, half, 70_000] {
                    let (key, value) = (vec![b'k'; key_length], vec![b'v'; value_length]);
                    let entry = Entry::of_bytes(Kind::String, &key, deadline, &value[..]);
                    assert_eq!(entry.deadline(), deadline);
                    assert!(entry.key() == key && entry.text().unwrap().bytes() == value);
                }
            }
        }
    }

    #[test]
    fn writing_one_part_leaves_its_neighbours_alone() {
        for value_length in [0, 5, INLINE_MAX_BYTES] {
            let mut entry =
                Entry::of_bytes(Kind::String, b"key", Some(1), vec![b'v'; value_length]);
            let size = entry.allocated_bytes();
            entry.set_access(u32::MAX - 1);
            entry.set_mark(true);
            *entry.deadline_mut().unwrap() = -1;
            assert!(entry.overwrite(Kind::String, &vec![b'w'; value_length]));
            assert_eq!((entry.key(), entry.deadline()), (&b"key"[..], Some(-1)));
            assert!(entry.text().unwrap().bytes() == vec![b'w'; value_length]);
            assert!(entry.mark());
            assert_eq!((entry.access(), entry.allocated_bytes()), (0xff_fffe, size));
        }
        assert!(
            Entry::inline(Kind::String, b"key", None, b"")
                .deadline_mut()
                .is_none()
        );
    }

    /// The header could not hold such lengths, and the parts would overrun the allocation.
    #[test]
    #[should_panic = "INLINE_MAX_BYTES"]
    fn too_much_for_an_inline_entry_is_refused() {
        Entry::inline(Kind::String, b"k", None, &[0; INLINE_MAX_BYTES]);
    }

    #[test]
    fn a_small_entry_costs_one_word_beyond_its_bytes() {
        let bytes = [0; 16];
        assert_eq!(
            Entry::inline(Kind::String, &bytes, None, &bytes).allocated_bytes(),
            40
        );
        assert_eq!(
            Entry::inline(Kind::String, &bytes, Some(1), &bytes).allocated_bytes(),
            48
        );
    }

    #[test]
    fn a_boxed_value_is_dropped_exactly_once() {
        let shared = Arc::new(vec![1]);
        let entry = Entry::boxed(
            Kind::String,
            b"key",
            Some(5),
            Value::Bytes(Arc::clone(&shared)),
        );
        assert_eq!(Arc::strong_count(&shared), 2);
        drop(entry);
        assert_eq!(Arc::strong_count(&shared), 1);
    }
}
