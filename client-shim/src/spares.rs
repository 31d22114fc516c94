//! Large buffers for replies, which the clients of one link use in turn. A new one for each large
//! reply would cost a page fault for every page.

use std::collections::VecDeque;

/// What an idle client may keep allocated.
pub(crate) const RETAINED_BYTES: usize = 8 * 1024;
/// What one link keeps in all.
const SPARE_MAX_BYTES: usize = 1024 * 1024;

#[derive(Default)]
pub(crate) struct Spares {
    buffers: Vec<VecDeque<u8>>,
    bytes: usize,
}

impl Spares {
    /// The buffer must be empty.
    pub(crate) fn put(&mut self, buffer: VecDeque<u8>) {
        if self.bytes + buffer.capacity() <= SPARE_MAX_BYTES {
            self.bytes += buffer.capacity();
            self.buffers.push(buffer);
        }
    }

    /// Gives `replies` a large buffer, if `incoming_bytes` more would have it allocate one.
    #[inline]
    pub(crate) fn lend(&mut self, replies: &mut VecDeque<u8>, incoming_bytes: usize) {
        if replies.len() + incoming_bytes > RETAINED_BYTES
            && replies.capacity() <= RETAINED_BYTES
            && let Some(mut buffer) = self.buffers.pop()
        {
            self.bytes -= buffer.capacity();
            buffer.append(replies);
            *replies = buffer;
        }
    }
}
