//! One real side of a link, whose peer is the test.

use std::time::Duration;

use vsockv_link::service::Service;
use vsockv_link::{Endpoints, Event, Inbox, Link, LinkError, Preface, Role, StreamId};

use crate::wire::{self, Batch, Frame, Reader, Writer};

pub(crate) const TIMEOUT_SECONDS: u64 = 5;

/// An event that owns its bytes.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Seen {
    Opened(StreamId, Endpoints),
    LogOpened(StreamId),
    MetricsOpened(StreamId),
    ServiceOpened(StreamId, Service),
    Data(StreamId, Vec<u8>),
    Writable(StreamId),
    Finished(StreamId),
    Closed(StreamId),
}

pub(crate) fn windows(stream_bytes: u32, link_bytes: u32) -> Preface {
    let mut preface = Preface::new(0);
    (preface.stream_window_bytes, preface.link_window_bytes) = (stream_bytes, link_bytes);
    preface
}

/// The id with this number. Only a link or a received frame can make one.
pub(crate) fn id(number: u32) -> StreamId {
    let bytes = Writer::default().batch(&wire::data(number, 1).encode());
    let mut inbox = Inbox::default();
    inbox.space()[..bytes.len()].copy_from_slice(&bytes);
    inbox.fill(bytes.len());
    let batch = inbox
        .next_batch()
        .expect("it is valid")
        .expect("it is whole");
    let data = batch.flatten().find_map(|frame| frame.peek_data());
    data.expect("it holds data").0
}

pub(crate) struct Subject {
    pub(crate) link: Link,
    /// Every event so far, including those that came before an error.
    pub(crate) seen: Vec<Seen>,
    inbox: Inbox,
    writer: Writer,
    reader: Reader,
}

impl Subject {
    pub(crate) fn new(role: Role) -> Self {
        Self::with(role, Preface::new(0), Preface::new(0))
    }

    pub(crate) fn with(role: Role, ours: Preface, theirs: Preface) -> Self {
        Self {
            link: Link::new(role, ours, theirs, Duration::from_secs(TIMEOUT_SECONDS)),
            seen: Vec::new(),
            inbox: Inbox::default(),
            writer: Writer::default(),
            reader: Reader::default(),
        }
    }

    /// Opens a stream with the endpoints of `wire::open`.
    pub(crate) fn open(&mut self) -> StreamId {
        let opened = self.link.open(&Endpoints::new("peer", "local"));
        opened.expect("the link takes another stream")
    }

    pub(crate) fn receive_bytes(&mut self, bytes: &[u8]) -> Result<(), LinkError> {
        for read in bytes.chunks(wire::FULL_BYTES) {
            self.inbox.space()[..read.len()].copy_from_slice(read);
            self.inbox.fill(read.len());
            while let Some(batch) = self.inbox.next_batch()? {
                for frame in batch {
                    self.seen.extend(self.link.handle(frame?)?.map(own));
                }
            }
        }
        Ok(())
    }

    /// Receives `body` under a valid batch header.
    pub(crate) fn receive_body(&mut self, body: &[u8]) -> Result<(), LinkError> {
        let batch = self.writer.batch(body);
        self.receive_bytes(&batch)
    }

    pub(crate) fn receive(&mut self, frames: &[Frame]) -> Result<(), LinkError> {
        self.receive_body(&frames.iter().flat_map(Frame::encode).collect::<Vec<_>>())
    }

    /// Receives valid frames, and returns the events that have not been taken yet.
    #[track_caller]
    pub(crate) fn accept(&mut self, frames: &[Frame]) -> Vec<Seen> {
        assert_eq!(self.receive(frames), Ok(()));
        std::mem::take(&mut self.seen)
    }

    /// Takes every write that is ready.
    pub(crate) fn writes(&mut self) -> Vec<Vec<u8>> {
        let mut writes = Vec::new();
        while let write @ [_, ..] = self.link.next_write() {
            writes.push(write.to_vec());
            self.link.mark_written(write.len());
        }
        writes
    }

    pub(crate) fn batches(&mut self) -> Vec<Batch> {
        let bytes = self.writes().concat();
        self.reader.read(&bytes)
    }

    /// Flushes, and returns the frames that leave.
    pub(crate) fn flush(&mut self) -> Vec<Frame> {
        self.link.flush();
        (self.batches().into_iter())
            .flat_map(|batch| batch.frames)
            .collect()
    }
}

fn own(event: Event<'_>) -> Seen {
    match event {
        Event::Opened(id, endpoints) => Seen::Opened(id, endpoints),
        Event::Data(id, bytes) => Seen::Data(id, bytes.to_vec()),
        Event::Writable(id) => Seen::Writable(id),
        Event::Finished(id) => Seen::Finished(id),
        Event::Closed(id) => Seen::Closed(id),
        Event::LogOpened(id) => Seen::LogOpened(id),
        Event::MetricsOpened(id) => Seen::MetricsOpened(id),
        Event::ServiceOpened(id, service) => Seen::ServiceOpened(id, service),
        other => panic!("the tests do not know {other:?}"),
    }
}
