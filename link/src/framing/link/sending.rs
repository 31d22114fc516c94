//! What one side of a link sends, and when a batch leaves.

use super::{Link, Role};
use crate::MESSAGE_MAX_BYTES;
use crate::framing::frame::{
    FEED_STREAM, LOG_STREAM, METRICS_STREAM, REASON_MAX_BYTES, kind, printable,
};
use crate::framing::stream::STREAMS_MAX;
use crate::framing::{Endpoints, Service, StreamId};

/// Data is admitted only this far ahead of the socket, so a control frame never waits behind more.
const DATA_BACKLOG_MAX_BYTES: usize = 2 * MESSAGE_MAX_BYTES;
/// Streams are opened only this far ahead of the socket.
const OPEN_BACKLOG_MAX_BYTES: usize = 1024 * 1024;
/// With only one, the peer would idle for a round trip after each batch.
const UNANSWERED_BATCHES_MAX: usize = 4;

/// Sending. A stream must not be used after this side closed it or saw [`Event::Closed`](super::Event::Closed).
impl Link {
    /// Opens a stream for a client, unless the link has too many or is badly stuck.
    pub fn open(&mut self, endpoints: &Endpoints) -> Option<StreamId> {
        self.open_with(&endpoints.open_payload())
    }

    /// Opens a stream for the server's log, if both sides offer that.
    pub fn open_log(&mut self) -> Option<StreamId> {
        self.open_if_carried(&[LOG_STREAM])
    }

    /// Opens a stream for the server's figures, if both sides offer that.
    pub fn open_metrics(&mut self) -> Option<StreamId> {
        self.open_if_carried(&[METRICS_STREAM])
    }

    /// Opens a stream for the feed of the cache with this secret name, if both sides offer that.
    pub fn open_feed(&mut self, name: &[u8; 16]) -> Option<StreamId> {
        self.open_if_carried(&[&[FEED_STREAM], name.as_slice()].concat())
    }

    /// Whether both sides offer a service.
    pub fn offers(&self, service: Service) -> bool {
        self.carries(service.open_payload()[0])
    }

    /// Opens a stream for a service, if both sides offer it.
    pub fn open_service(&mut self, service: Service) -> Option<StreamId> {
        self.open_if_carried(&service.open_payload())
    }

    fn open_if_carried(&mut self, payload: &[u8]) -> Option<StreamId> {
        self.carries(payload[0]).then(|| self.open_with(payload))?
    }

    fn open_with(&mut self, payload: &[u8]) -> Option<StreamId> {
        if self.outbox.backlog_bytes() > OPEN_BACKLOG_MAX_BYTES {
            return None;
        }
        let id = self.free_ids.pop().or_else(|| {
            let id = (self.unused_id < STREAMS_MAX).then_some(StreamId(self.unused_id))?;
            self.unused_id += 1;
            Some(id)
        })?;
        self.add_stream(id);
        self.outbox.push(kind::OPEN, id, payload);
        Some(id)
    }

    /// Whether the link takes data now, from streams that have credit. If not, that changes with
    /// a write or with a received frame.
    #[inline]
    pub fn has_room(&self) -> bool {
        self.sending.available() > 0 && self.outbox.backlog_bytes() < DATA_BACKLOG_MAX_BYTES
    }

    /// How much [`Link::send`] takes on this stream now. If that is nothing although the link
    /// has room, wait for [`Event::Writable`].
    #[inline]
    pub fn sendable(&self, id: StreamId) -> usize {
        let stream = self
            .streams
            .get(id)
            .filter(|s| !s.closed && self.has_room());
        let credit = stream.map_or(0, |stream| stream.sending.available());
        credit.min(self.sending.available()).min(MESSAGE_MAX_BYTES)
    }

    /// Adds data to the batch. There must be no more of it than [`Link::sendable`] allowed.
    #[inline]
    pub fn send(&mut self, id: StreamId, bytes: &[u8]) {
        let stream = self.streams.get_mut(id).expect("the stream is open");
        assert!(bytes.len() <= stream.sending.available().min(self.sending.available()));
        stream.sending.spend(bytes.len());
        self.sending.spend(bytes.len());
        self.outbox.push_data(id, bytes);
    }

    /// Says, once, that the dialer will send no more data on the stream.
    pub fn finish(&mut self, id: StreamId) {
        self.outbox.push(kind::FINISH, id, &[]);
    }

    /// Ends the stream, after the data already sent. No more events come for it.
    pub fn close(&mut self, id: StreamId) {
        if let Some(stream) = self.streams.get_mut(id).filter(|stream| !stream.closed) {
            stream.closed = true;
            self.outbox.push(kind::CLOSE, id, &[]);
        }
    }

    /// Tells the peer why this side is about to drop the link.
    pub fn say_farewell(&mut self, reason: &str) {
        let reason = printable(reason.as_bytes(), REASON_MAX_BYTES);
        self.push_urgent(kind::FAREWELL, StreamId::NONE, reason.as_bytes());
    }

    /// Whether the open batch holds something that the peer may be waiting for.
    #[inline]
    pub fn is_urgent(&self) -> bool {
        self.urgent
    }

    /// Whether [`Link::flush`] would send a batch.
    #[inline]
    pub fn would_flush(&self) -> bool {
        let is_busy = self.unanswered_pings >= UNANSWERED_BATCHES_MAX;
        let is_held = self.role == Role::Dialer && is_busy && !self.urgent;
        self.outbox.has_open_batch() && !is_held
    }

    /// Reports that nothing more is ready, so the open batch should leave. A dialer keeps it back
    /// while the peer is busy with those before: call this again after receiving. Returns the
    /// length of the partial batch that it has sealed, or zero.
    #[inline]
    pub fn flush(&mut self) -> usize {
        let mut batch_bytes = 0;
        if self.would_flush() {
            if self.role == Role::Dialer && !self.urgent {
                self.ping();
            }
            batch_bytes = self.outbox.seal();
        }
        self.urgent = false;
        batch_bytes
    }

    /// All that waits to be written, with the open batch.
    pub fn backlog_bytes(&self) -> usize {
        self.outbox.backlog_bytes()
    }

    /// The bytes to write next: at most [`MESSAGE_MAX_BYTES`], and empty if there are none.
    #[inline]
    pub fn next_write(&self) -> &[u8] {
        self.outbox.next_write()
    }

    /// Reports that `count` of those bytes were written.
    #[inline]
    pub fn mark_written(&mut self, count: usize) {
        self.outbox.mark_written(count);
    }

    /// The number of batches sealed since the last call.
    pub(crate) fn take_batch_count(&mut self) -> usize {
        std::mem::take(&mut self.outbox.sealed_batches)
    }

    /// Asks the peer for a sign of life. The next flush is not held back.
    pub fn ping(&mut self) {
        self.pings_sent += 1;
        self.unanswered_pings += 1;
        self.push_urgent(kind::PING, StreamId::NONE, &[]);
    }

    pub(super) fn push_credit(&mut self, kind: u8, id: StreamId, credit: usize) {
        let credit = u32::try_from(credit).expect("credit is within its window");
        self.push_urgent(kind, id, &credit.to_le_bytes());
    }

    #[inline]
    pub(super) fn push_urgent(&mut self, kind: u8, id: StreamId, payload: &[u8]) {
        self.outbox.push(kind, id, payload);
        self.urgent = true;
    }
}
