//! Queues a client's replies until they are sent.

mod encoding;
mod withholding;

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use crate::clients::{Bill, ClientRecord, share_of};

/// The open chunk is sealed at this size, so a long queue is never moved or regrown as a whole.
const CHUNK_BYTES: usize = 64 * 1024;
/// Fewer bytes are cheaper to copy than to queue by reference.
pub(crate) const SHARED_MIN_BYTES: usize = 4 * 1024;
/// What an idle client may keep allocated.
const RETAINED_BYTES: usize = 8 * 1024;

/// The version of RESP that a client has asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Protocol {
    #[default]
    Resp2 = 2,
    Resp3 = 3,
}

/// The replies that one client has not been sent yet.
#[derive(Default)]
pub struct Replies {
    /// Older bytes, each with what it is charged. A large value is a chunk of its own, shared with
    /// the keyspace.
    sealed: VecDeque<(Arc<Vec<u8>>, usize)>,
    sealed_bytes: usize,
    charged_bytes: usize,
    open: Vec<u8>,
    /// How much of the oldest chunk has been sent.
    sent_bytes: usize,
    /// How many of the oldest bytes may be sent, while the rest wait for the disk.
    free_bytes: Option<usize>,
    /// The most that may wait, if there is a limit.
    limit_bytes: Option<usize>,
    /// What they count towards `maxmemory-clients`, if they are a client's.
    bill: Option<Bill>,
    overflowed: bool,
    muted: bool,
    pub(crate) protocol: Protocol,
}

/// The sending side.
impl Replies {
    /// The number of bytes that are ready to be sent.
    #[inline]
    pub fn len(&self) -> usize {
        self.free_bytes.unwrap_or_else(|| self.waiting_bytes())
    }

    /// With those that are withheld.
    #[inline]
    pub(crate) fn waiting_bytes(&self) -> usize {
        self.sealed_bytes + self.open.len() - self.sent_bytes
    }

    /// Whether nothing is ready to be sent.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The oldest `count` of the bytes that are ready, in order.
    #[inline]
    pub fn chunks_up_to(&self, count: usize) -> impl Iterator<Item = &[u8]> {
        let mut count = count.min(self.free_bytes.unwrap_or(count));
        let mut skipped = self.sent_bytes;
        let sealed = self.sealed.iter().map(|(chunk, _)| chunk.as_slice());
        let chunks = sealed.chain([self.open.as_slice()]);
        chunks.map_while(move |chunk| {
            let chunk = &chunk[mem::take(&mut skipped)..];
            let (wanted, taken) = (count > 0, chunk.len().min(count));
            count -= taken;
            wanted.then_some(&chunk[..taken])
        })
    }

    /// Forgets the oldest `count` bytes, which have been sent.
    pub fn consume(&mut self, count: usize) {
        assert!(count <= self.len(), "more was sent than was waiting");
        self.sent_bytes += count;
        self.free_bytes = self.free_bytes.map(|free| free - count);
        while let Some((chunk, charged)) =
            self.sealed.pop_front_if(|c| c.0.len() <= self.sent_bytes)
        {
            self.charged_bytes -= charged;
            self.sent_bytes -= chunk.len();
            self.sealed_bytes -= chunk.len();
        }
        if self.waiting_bytes() == 0 {
            self.clear();
        }
    }

    /// If nothing waits, gives back a buffer that is larger than this.
    #[inline]
    pub(crate) fn retain_at_most(&mut self, bytes: usize) {
        if self.open.is_empty() && self.open.capacity() > bytes {
            self.open = Vec::new();
        }
    }

    pub(crate) fn clear(&mut self) {
        self.sealed.clear();
        self.sealed.shrink_to(RETAINED_BYTES / 64);
        self.open.clear();
        self.retain_at_most(RETAINED_BYTES);
        (self.sealed_bytes, self.charged_bytes, self.sent_bytes) = (0, 0, 0);
        self.free_bytes = self.free_bytes.and(Some(0));
    }
}

/// The filling side.
impl Replies {
    pub(crate) fn speaking(protocol: Protocol) -> Self {
        Self {
            protocol,
            ..Self::default()
        }
    }

    /// A place for part of a reply, to [append](Self::append) later. It has the same limit.
    pub(crate) fn draft(&self) -> Self {
        Self {
            limit_bytes: self.limit_bytes,
            muted: !self.is_recording(),
            ..Self::speaking(self.protocol)
        }
    }

    pub(crate) fn billed_to(mut self, client: &Arc<ClientRecord>) -> Self {
        self.bill = Some(Bill::new(client));
        self
    }

    /// Brings the bill up to date. Returns false if the client is evicted and that has grown.
    #[inline]
    pub(crate) fn charge(&mut self) -> bool {
        let bytes = self.charged_bytes + self.open.capacity();
        self.bill.as_mut().is_none_or(|bill| bill.set(bytes))
    }

    /// Like [`Self::append`], for replies that the same client has been charged for.
    pub(crate) fn take_over(&mut self, mut other: Self) {
        other.bill = None;
        self.append(&other);
    }

    /// Queues replies that were encoded elsewhere.
    pub(crate) fn append(&mut self, other: &Self) {
        other
            .chunks_up_to(usize::MAX)
            .for_each(|chunk| self.put(chunk));
        if other.overflowed && !self.muted {
            self.overflowed = true;
            self.clear();
        }
    }

    /// While muted, replies are dropped instead of queued.
    pub(crate) fn set_muted(&mut self, muted: bool) {
        self.muted = muted;
    }

    /// For pushes, which CLIENT REPLY does not drop.
    pub(crate) fn unmuted(&mut self, write: impl FnOnce(&mut Self)) {
        let muted = mem::take(&mut self.muted);
        write(self);
        self.muted = muted;
    }

    pub(crate) fn set_limit(&mut self, limit_bytes: Option<usize>) {
        self.limit_bytes = limit_bytes;
    }

    /// Whether a limit was passed, which drops all replies from then on.
    pub(crate) fn has_overflowed(&self) -> bool {
        self.overflowed
    }

    /// Whether it is worth encoding any more.
    pub(crate) fn is_recording(&self) -> bool {
        !(self.muted | self.overflowed)
    }

    /// Bytes that go out as they are.
    pub(crate) fn encoded(&mut self, bytes: &Arc<Vec<u8>>) {
        if bytes.len() < SHARED_MIN_BYTES {
            self.put(bytes);
        } else if self.is_recording() {
            self.seal_open_chunk();
            self.push_sealed(Arc::clone(bytes));
        }
    }

    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        if self.is_recording() {
            self.open.extend_from_slice(bytes);
            if self.open.len() >= CHUNK_BYTES {
                self.seal_open_chunk();
            }
        }
    }

    #[cold]
    fn seal_open_chunk(&mut self) {
        let mut chunk = mem::take(&mut self.open);
        chunk.shrink_to_fit();
        self.push_sealed(Arc::new(chunk));
    }

    /// The limits are checked here, and not between commands, because one reply can be far larger
    /// than its request.
    fn push_sealed(&mut self, chunk: Arc<Vec<u8>>) {
        self.sealed_bytes += chunk.len();
        let charged = share_of(&chunk);
        self.charged_bytes += charged;
        self.sealed.push_back((chunk, charged));
        if self
            .limit_bytes
            .is_some_and(|limit| self.waiting_bytes() > limit)
            || !self.charge()
        {
            self.overflowed = true;
            self.clear();
            self.charge();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_leave_in_order_however_they_are_consumed() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut replies = Replies::default();
        let (mut expected, mut sent) = (Vec::<u8>::new(), Vec::<u8>::new());
        for round in 0..=255u8 {
            let value = vec![round; random.usize(0..CHUNK_BYTES / 2)];
            expected.extend([format!("${}\r\n", value.len()).as_bytes(), &value, b"\r\n"].concat());
            if random.u8(0..4) == 0 {
                replies.shared_bulk(&Arc::new(value));
            } else {
                replies.bulk(value);
            }
            let count = random.usize(0..=replies.len());
            sent.extend(replies.chunks_up_to(count).flatten());
            replies.consume(count);
        }
        sent.extend(replies.chunks_up_to(usize::MAX).flatten());
        assert!(sent == expected);
    }

    #[test]
    fn passing_the_limit_drops_everything() {
        let mut replies = Replies::default();
        replies.set_limit(Some(CHUNK_BYTES * 2));
        replies.bulk(vec![0; CHUNK_BYTES]);
        assert!(!replies.has_overflowed());
        replies.bulk(vec![0; CHUNK_BYTES]);
        replies.ok();
        assert!(replies.has_overflowed() && replies.is_empty());
    }

    #[test]
    fn an_error_is_always_one_line() {
        let mut replies = Replies::default();
        replies.error(b"ERR a\r\n+OK");
        assert_eq!(
            replies.chunks_up_to(usize::MAX).collect::<Vec<_>>(),
            [b"-ERR a  +OK\r\n"]
        );
    }
}
