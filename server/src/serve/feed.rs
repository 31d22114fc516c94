//! The stream on which one session of a tunnel hears what its cache must forget. There is no I/O here.

use vsockv_link::{Link, StreamId};
use vsockv_store::caching::{Record, Subscription};

/// A link has one at most, and keeps it after its stream's end, since its clients refer to it.
pub(super) struct Feed {
    pub(super) stream: Option<StreamId>,
    pub(super) subscription: Subscription,
    pub(super) may_have_news: bool,
    /// Records that are taken, of which so many bytes have been sent.
    records: Vec<u8>,
    sent_bytes: usize,
    /// The last eight bytes that have arrived, and how many of them begin the next nonce.
    arriving: u64,
    arriving_bytes: usize,
    /// Only the latest is echoed, so that none piles up.
    nonce: Option<u64>,
}

impl Feed {
    pub(super) fn new(stream: StreamId, subscription: Subscription) -> Self {
        Self {
            stream: Some(stream),
            subscription,
            may_have_news: true,
            records: Vec::new(),
            sent_bytes: 0,
            arriving: 0,
            arriving_bytes: 0,
            nonce: None,
        }
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.records.capacity() + self.subscription.held_bytes()
    }

    pub(super) fn receive(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.arriving = self.arriving >> 8 | u64::from(byte) << 56;
            self.arriving_bytes = (self.arriving_bytes + 1) % size_of::<u64>();
            if self.arriving_bytes == 0 {
                (self.nonce, self.may_have_news) = (Some(self.arriving), true);
            }
        }
    }

    /// Whether it, or the replies that must follow it, can move if the link has room.
    pub(super) fn is_due(&self, link: &Link, has_replies: bool) -> bool {
        match self.stream {
            None => has_replies,
            Some(stream) if self.sent_bytes < self.records.len() => link.sendable(stream) > 0,
            Some(_) => has_replies || self.may_have_news,
        }
    }

    /// Returns whether every invalidation up to now is in the link.
    pub(super) fn send(&mut self, link: &mut Link) -> bool {
        let Some(stream) = self.stream else {
            return true;
        };
        if !self.send_taken(stream, link) {
            return false;
        }
        (self.sent_bytes, self.may_have_news) = (0, false);
        (self.subscription).take(&mut self.records, self.nonce.is_some());
        if let Some(nonce) = self.nonce.take() {
            Record::Echo(nonce).write(&mut self.records);
        }
        self.send_taken(stream, link)
    }

    fn send_taken(&mut self, stream: StreamId, link: &mut Link) -> bool {
        while let rest @ [_, ..] = &self.records[self.sent_bytes..] {
            let count = rest.len().min(link.sendable(stream));
            if count == 0 {
                return false;
            }
            link.send(stream, &rest[..count]);
            self.sent_bytes += count;
        }
        true
    }
}
