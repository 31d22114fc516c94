//! The state of one side of a link, and what it makes of the frames that arrive.

mod sending;

use std::time::Duration;

use super::frame::{
    CONTROL_STREAM, EGRESS_STREAM, FEED_STREAM, LOG_STREAM, METRICS_STREAM, REASON_MAX_BYTES,
    STORAGE_STREAM, kind, printable,
};
use super::heartbeat::{Heartbeat, TICK};
use super::outbox::Outbox;
use super::stream::STREAMS_MAX;
use super::window::{ReceiveWindow, SendWindow};
use super::{Endpoints, Frame, Health, LinkError, Preface, Service, StreamId, StreamMap};

/// Beyond all that the two limits on sending and one close for each stream can add up to.
const BACKLOG_MAX_BYTES: usize = 4 * 1024 * 1024;

/// Which side of a link this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It connected, and opens the streams: the shim.
    Dialer,
    /// It listened: the server.
    Acceptor,
}

/// What a received frame means for the owner of the streams.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A client has connected.
    Opened(StreamId, Endpoints),
    /// The dialer wants the server's log on this stream.
    LogOpened(StreamId),
    /// The dialer will ask for the server's [`Figures`](super::Figures) on this stream.
    MetricsOpened(StreamId),
    /// The dialer wants, on this stream, the feed of the cache with this secret name.
    FeedOpened(StreamId, [u8; 16]),
    /// The dialer has opened a pipe for one of the parent's services.
    ServiceOpened(StreamId, Service),
    /// Bytes have arrived. Call [`Link::release`] once they have found a place.
    Data(StreamId, &'a [u8]),
    /// The stream has new credit.
    Writable(StreamId),
    /// The dialer will send no more data, but still takes it.
    Finished(StreamId),
    /// The stream is gone, after all the data that the peer sent on it. Its id may be reused.
    Closed(StreamId),
}

struct Stream {
    sending: SendWindow,
    receiving: ReceiveWindow,
    peer_finished: bool,
    /// This side has sent its close, and only waits for the peer's.
    closed: bool,
}

/// One side of a link, after the prefaces.
pub struct Link {
    role: Role,
    ours: Preface,
    theirs: Preface,
    streams: StreamMap<Stream>,
    free_ids: Vec<StreamId>,
    unused_id: u32,
    sending: SendWindow,
    receiving: ReceiveWindow,
    outbox: Outbox,
    heartbeat: Heartbeat,
    pings_sent: u64,
    unanswered_pings: usize,
    /// The open batch holds something that the peer may be waiting for.
    urgent: bool,
}

/// Receiving.
impl Link {
    /// How often to call [`Link::handle_tick`].
    pub const TICK: Duration = TICK;

    /// A link that is given up after `timeout` of silence.
    pub fn new(role: Role, ours: Preface, theirs: Preface, timeout: Duration) -> Self {
        Self {
            role,
            ours,
            theirs,
            streams: StreamMap::default(),
            free_ids: Vec::new(),
            unused_id: 0,
            sending: SendWindow::new(theirs.link_window_bytes),
            receiving: ReceiveWindow::new(ours.link_window_bytes),
            outbox: Outbox::default(),
            heartbeat: Heartbeat::new(timeout),
            pings_sent: 0,
            unanswered_pings: 0,
            urgent: false,
        }
    }

    /// What the peer said about itself.
    pub fn peer(&self) -> &Preface {
        &self.theirs
    }

    /// Takes in one frame.
    #[inline]
    pub fn handle<'a>(&mut self, frame: Frame<'a>) -> Result<Option<Event<'a>>, LinkError> {
        self.heartbeat.hear();
        if self.outbox.backlog_bytes() > BACKLOG_MAX_BYTES {
            return Err(LinkError::PeerNotReading);
        }
        match (frame.kind, frame.payload) {
            (kind::DATA, [_, ..]) => return self.handle_data(frame.stream, frame.payload),
            (kind::OPEN, _) => return self.handle_open(frame).map(Some),
            (kind::FINISH, []) if self.role == Role::Acceptor => {
                return self.handle_finish(frame.stream);
            }
            (kind::CLOSE, []) => return self.handle_close(frame.stream),
            (kind::STREAM_CREDIT, _) => return self.handle_credit(frame),
            (kind::LINK_CREDIT, _) => self.sending.renew(frame.credit_bytes()?)?,
            (kind::PING, []) => self.push_urgent(kind::PONG, StreamId::NONE, &[]),
            (kind::PONG, []) => self.unanswered_pings = self.unanswered_pings.saturating_sub(1),
            (kind::FAREWELL, reason) => {
                return Err(LinkError::Farewell(printable(reason, REASON_MAX_BYTES)));
            }
            (known @ ..=kind::FAREWELL, _) => return Err(LinkError::MalformedFrame(known)),
            (unknown, _) => return Err(LinkError::UnknownFrame(unknown)),
        }
        Ok(None)
    }

    /// Reports that `count` received bytes of a stream have found a place, so more may come.
    #[inline]
    pub fn release(&mut self, id: StreamId, count: usize) {
        if let Some(stream) = self.streams.get_mut(id).filter(|stream| !stream.closed)
            && let Some(credit) = stream.receiving.release(count)
        {
            self.push_credit(kind::STREAM_CREDIT, id, credit);
        }
    }

    /// Keeps the heartbeat going.
    pub fn handle_tick(&mut self) -> Result<(), LinkError> {
        self.outbox.trim();
        if self.heartbeat.tick()? && self.unanswered_pings == 0 {
            self.ping();
        }
        Ok(())
    }

    /// Whether the peer is answering.
    pub fn health(&self) -> Health {
        self.heartbeat.health()
    }

    /// How many pings this side has sent, for any reason.
    #[inline]
    pub fn pings_sent(&self) -> u64 {
        self.pings_sent
    }

    /// How many of those have been answered. Pongs come in the order of the pings.
    #[inline]
    pub fn pings_answered(&self) -> u64 {
        self.pings_sent - self.unanswered_pings as u64
    }

    /// One more than the highest stream id so far.
    pub fn id_span(&self) -> usize {
        self.streams.id_span()
    }

    /// The streams whose ids are not free, with those that wait for the peer's close.
    pub fn stream_count(&self) -> usize {
        self.streams.len()
    }

    /// About what it takes in memory.
    pub fn held_bytes(&self) -> usize {
        self.outbox.held_bytes() + self.streams.held_bytes()
    }

    fn handle_open(&mut self, frame: Frame<'_>) -> Result<Event<'static>, LinkError> {
        let id = frame.stream;
        let event = match frame.payload {
            [LOG_STREAM] if self.carries(LOG_STREAM) => Event::LogOpened(id),
            [METRICS_STREAM] if self.carries(METRICS_STREAM) => Event::MetricsOpened(id),
            [FEED_STREAM, name @ ..] if self.carries(FEED_STREAM) => {
                let malformed = |_| LinkError::MalformedFrame(kind::OPEN);
                Event::FeedOpened(id, name.try_into().map_err(malformed)?)
            }
            &[service, ..] if self.carries(service) => {
                let service = Service::from_open_payload(frame.payload);
                Event::ServiceOpened(id, service.ok_or(LinkError::MalformedFrame(kind::OPEN))?)
            }
            payload => Event::Opened(id, Endpoints::from_open_payload(payload)?),
        };
        if self.role == Role::Dialer || id.0 >= STREAMS_MAX || self.streams.get(id).is_some() {
            return Err(LinkError::BadOpen(id));
        }
        self.add_stream(id);
        Ok(event)
    }

    /// Whether both sides offer this type of service stream.
    fn carries(&self, service: u8) -> bool {
        match service {
            LOG_STREAM => self.ours.offers_log && self.theirs.offers_log,
            METRICS_STREAM => self.ours.offers_metrics && self.theirs.offers_metrics,
            STORAGE_STREAM => self.ours.offers_storage && self.theirs.offers_storage,
            EGRESS_STREAM => self.ours.offers_egress && self.theirs.offers_egress,
            CONTROL_STREAM => self.ours.offers_control && self.theirs.offers_control,
            FEED_STREAM => self.ours.offers_feed && self.theirs.offers_feed,
            _ => false,
        }
    }

    #[inline]
    fn handle_data<'a>(
        &mut self,
        id: StreamId,
        bytes: &'a [u8],
    ) -> Result<Option<Event<'a>>, LinkError> {
        let stream = self.unfinished_stream(id)?;
        let wanted = !stream.closed;
        if !(stream.receiving.receive(bytes.len()) && self.receiving.receive(bytes.len())) {
            return Err(LinkError::CreditExceeded(id));
        }
        if let Some(credit) = self.receiving.release(bytes.len()) {
            self.push_credit(kind::LINK_CREDIT, StreamId::NONE, credit);
        }
        Ok(wanted.then_some(Event::Data(id, bytes)))
    }

    fn handle_finish(&mut self, id: StreamId) -> Result<Option<Event<'static>>, LinkError> {
        let stream = self.unfinished_stream(id)?;
        stream.peer_finished = true;
        Ok((!stream.closed).then_some(Event::Finished(id)))
    }

    fn handle_close(&mut self, id: StreamId) -> Result<Option<Event<'static>>, LinkError> {
        let news = !self.stream(id)?.closed;
        self.close(id);
        self.streams.remove(id);
        if self.role == Role::Dialer {
            self.free_ids.push(id);
        }
        Ok(news.then_some(Event::Closed(id)))
    }

    fn handle_credit(&mut self, frame: Frame<'_>) -> Result<Option<Event<'static>>, LinkError> {
        let stream = self.stream(frame.stream)?;
        stream.sending.renew(frame.credit_bytes()?)?;
        Ok((!stream.closed).then_some(Event::Writable(frame.stream)))
    }

    #[inline]
    fn stream(&mut self, id: StreamId) -> Result<&mut Stream, LinkError> {
        self.streams.get_mut(id).ok_or(LinkError::UnknownStream(id))
    }

    #[inline]
    fn unfinished_stream(&mut self, id: StreamId) -> Result<&mut Stream, LinkError> {
        let stream = self.stream(id)?;
        if stream.peer_finished {
            return Err(LinkError::SentAfterFinish(id));
        }
        Ok(stream)
    }

    fn add_stream(&mut self, id: StreamId) {
        let stream = Stream {
            sending: SendWindow::new(self.theirs.stream_window_bytes),
            receiving: ReceiveWindow::new(self.ours.stream_window_bytes),
            peer_finished: false,
            closed: false,
        };
        self.streams.insert(id, stream);
    }
}
