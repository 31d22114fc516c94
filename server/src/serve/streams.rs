//! The streams that one link carries. There is no I/O here.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::task::Waker;

use vsockv_link::{Batch, Endpoints, Event, Link, LinkError, StreamId, StreamMap};
use vsockv_store::{Executor, Time};

use super::alarm::Alarm;
use super::conversation::{Conversation, Origin};
use super::feed::Feed;
use super::refusal::Refusals;
use crate::journal;
use crate::metrics::Reporter;
use crate::worker::Common;

/// Streams that are closed or refused here, and whose dialer has yet to close them. A shim has no
/// more clients than this by default, on all its links together.
const UNANSWERED_CLOSES_MAX: usize = 16_384;
const UNANSWERED: &str = "the peer keeps opening streams but does not answer their closes";
/// Data stays far below this, which leaves room for a close of every stream that a shim may have.
const BACKLOG_MAX_BYTES: usize = 512 * 1024;

/// Why a link ends.
pub(super) enum Fault {
    Link(LinkError),
    Other(&'static str),
}

impl From<LinkError> for Fault {
    fn from(cause: LinkError) -> Self {
        Self::Link(cause)
    }
}

struct Client {
    conversation: Conversation,
    /// Received bytes for which no credit has gone back yet.
    unreleased_bytes: usize,
    /// It is in the queue of senders.
    queued: bool,
}

struct Log {
    stream: StreamId,
    reader: journal::Reader,
    may_have_lines: bool,
}

pub(super) struct Streams {
    pub(super) link: Link,
    common: Common,
    origin: Origin,
    clients: StreamMap<Client>,
    /// The streams that have replies to send. They take turns of at most one batch.
    senders: VecDeque<StreamId>,
    refusals: Refusals,
    log: Option<Log>,
    reporter: Option<Reporter>,
    feed: Option<Feed>,
    alarm: Arc<Alarm>,
    has_only_local_clients: bool,
    draining: bool,
}

impl Streams {
    /// `task` is woken when it is time to call `resume`.
    pub(super) fn new(
        link: Link,
        origin: Origin,
        is_local: bool,
        common: &Common,
        task: Waker,
    ) -> Self {
        Self {
            has_only_local_clients: is_local && link.peer().has_only_local_clients,
            link,
            common: common.clone(),
            origin,
            clients: StreamMap::default(),
            senders: VecDeque::new(),
            refusals: Refusals::new(task.clone()),
            log: None,
            reporter: None,
            feed: None,
            alarm: Alarm::new(task),
            draining: false,
        }
    }

    /// Drops all sessions.
    pub(super) fn into_link(self) -> Link {
        self.link
    }

    /// What it takes beside its clients.
    pub(super) fn held_bytes(&self) -> usize {
        self.link.held_bytes() + self.feed.as_ref().map_or(0, Feed::held_bytes)
    }

    /// Runs the requests of one batch, and returns their number.
    pub(super) fn receive(
        &mut self,
        batch: Batch<'_>,
        executor: &mut Executor,
        now: Time,
    ) -> Result<usize, Fault> {
        let data = batch.clone().flatten().filter_map(|f| f.peek_data());
        for (id, bytes) in data {
            if let Some(client) = self.clients.get_mut(id) {
                (client.conversation).guarded(|it| it.announce(bytes, executor));
            }
        }
        let (mut requests, earlier_streams) = (0, self.link.stream_count());
        for frame in batch {
            if let Some(event) = self.link.handle(frame?)? {
                requests += self.handle(event, executor, now);
            }
        }
        self.check_peer(earlier_streams)?;
        Ok(requests)
    }

    /// Bounds what a peer can make the link hold by asking and not listening.
    fn check_peer(&self, earlier_streams: usize) -> Result<(), Fault> {
        let streams = self.link.stream_count();
        if self.link.backlog_bytes() > BACKLOG_MAX_BYTES {
            Err(LinkError::PeerNotReading.into())
        } else if streams > earlier_streams.max(self.clients.len() + UNANSWERED_CLOSES_MAX) {
            Err(Fault::Other(UNANSWERED))
        } else {
            Ok(())
        }
    }

    /// Whether a client that sent something in this batch is logged in, or has no need to be.
    pub(super) fn has_login_in(&self, batch: Batch<'_>) -> bool {
        let senders = batch.flatten().filter_map(|f| f.peek_data());
        let mut clients = senders.filter_map(|(id, _)| self.clients.get(id));
        clients.any(|client| !client.conversation.session().is_anonymous())
    }

    #[inline]
    fn handle(&mut self, event: Event<'_>, executor: &mut Executor, now: Time) -> usize {
        match event {
            Event::Opened(id, _) if self.draining => self.link.close(id),
            Event::Opened(id, endpoints) => self.open(id, &endpoints, executor, now),
            Event::LogOpened(id) if self.log.is_some() => self.link.close(id),
            Event::LogOpened(stream) => {
                self.log = Some(Log {
                    stream,
                    reader: journal::Reader::new(self.alarm.waker(stream)),
                    may_have_lines: true,
                });
            }
            Event::MetricsOpened(id) if self.reporter.is_some() => self.link.close(id),
            Event::MetricsOpened(id) => self.reporter = Some(Reporter::new(id)),
            Event::FeedOpened(id, _) if self.feed.is_some() => self.link.close(id),
            Event::FeedOpened(id, name) => {
                let subscription = executor.subscribe(name, self.alarm.waker(id));
                self.feed = Some(Feed::new(id, subscription));
            }
            Event::Data(id, bytes) => {
                if let Some(client) = self.clients.get_mut(id) {
                    let requests = (client.conversation)
                        .guarded(|it| it.receive(bytes, &self.common, executor, now));
                    client.unreleased_bytes += bytes.len();
                    self.settle(id);
                    return requests;
                }
                self.refusals.settle(id, bytes);
                if let Some(feed) = self.feed_on(id) {
                    feed.receive(bytes);
                    self.link.release(id, bytes.len());
                }
                if let Some(reporter) = self.reporter.as_mut().filter(|r| r.stream == id) {
                    reporter.ask(&self.common.reports, executor, now);
                    self.link.release(id, bytes.len());
                }
            }
            Event::Writable(id) => self.settle(id),
            Event::Finished(id) => self.end(id, Conversation::finish),
            Event::Closed(id) => self.forget(id),
            // A link that could bring other events is a service link, and never comes here.
            _ => {}
        }
        0
    }

    fn open(&mut self, id: StreamId, endpoints: &Endpoints, executor: &mut Executor, now: Time) {
        let (is_local, waker) = (self.has_only_local_clients, self.alarm.waker(id));
        match Conversation::new(endpoints, &self.origin, is_local, waker, executor, now) {
            Ok(mut conversation) => {
                if let Some(feed) = &self.feed {
                    conversation.share(&feed.subscription);
                }
                let client = Client {
                    conversation,
                    unreleased_bytes: 0,
                    queued: false,
                };
                self.clients.insert(id, client);
            }
            Err(refusal) => self.refusals.add(id, refusal, &mut self.link),
        }
    }

    /// Looks at the streams that other threads have woken, and returns how many requests ran.
    pub(super) fn resume(&mut self, executor: &mut Executor) -> usize {
        let mut requests = 0;
        for id in self.alarm.take() {
            if let Some(client) = self.clients.get_mut(id) {
                requests += (client.conversation).guarded(|it| it.resume(&self.common, executor));
            }
            self.settle(id);
        }
        requests
    }

    /// Moves the log and the replies into the link until it has no room or there are no more.
    pub(super) fn send(&mut self, executor: &Executor) {
        self.refusals.send(&mut self.link);
        self.send_log();
        if let Some(reporter) = &mut self.reporter {
            reporter.send(&mut self.link);
        }
        // No reply passes an invalidation: that is how a tunnel's clients read their own writes.
        if (self.feed.as_mut()).is_some_and(|feed| !feed.send(&mut self.link)) {
            return;
        }
        while self.link.has_room()
            && let Some(id) = self.senders.pop_front()
            && let Some(client) = self.clients.get_mut(id)
        {
            client.queued = false;
            let room = self.link.sendable(id);
            // A stream without credit leaves the queue, and comes back when it gets some.
            if room > 0 {
                let sink = |bytes: &[u8]| self.link.send(id, bytes);
                client.conversation.guarded(|it| {
                    let count = it.output(room, executor, sink);
                    it.sent(count, executor);
                });
                self.settle(id);
            }
        }
    }

    pub(super) fn can_send(&self) -> bool {
        let has_lines = self.log.as_ref().is_some_and(|log| log.may_have_lines);
        let has_report = (self.reporter.as_ref()).is_some_and(|r| r.can_send(&self.link));
        let has_replies = !self.senders.is_empty();
        let is_due =
            (self.feed.as_ref()).map_or(has_replies, |feed| feed.is_due(&self.link, has_replies));
        let has_data = has_lines || has_report || is_due;
        (has_data && self.link.has_room()) || self.refusals.can_send(&self.link)
    }

    pub(super) fn drain(&mut self) {
        self.draining = true;
        for id in self.clients.ids() {
            self.end(id, Conversation::drain);
        }
    }

    /// Whether a drain has written every reply.
    pub(super) fn is_drained(&self) -> bool {
        self.draining && self.clients.is_empty() && self.link.next_write().is_empty()
    }

    fn send_log(&mut self) {
        while self.link.has_room()
            && let Some(log) = self.log.as_mut().filter(|log| log.may_have_lines)
        {
            let bytes = log.reader.take(self.link.sendable(log.stream));
            self.link.send(log.stream, &bytes);
            log.may_have_lines = !bytes.is_empty();
        }
    }

    fn end(&mut self, id: StreamId, how: fn(&mut Conversation)) {
        if let Some(client) = self.clients.get_mut(id) {
            client.conversation.guarded(how);
        }
        self.settle(id);
    }

    /// Closes the stream if it is over. If not, returns its credit and queues its output.
    #[inline]
    fn settle(&mut self, id: StreamId) {
        let Some(client) = self.clients.get_mut(id) else {
            if let Some(log) = self.log.as_mut().filter(|log| log.stream == id) {
                log.may_have_lines = true;
            }
            if let Some(feed) = self.feed_on(id) {
                feed.may_have_news = true;
            }
            return;
        };
        if client.conversation.conclude(&self.common) {
            self.link.close(id);
            return self.forget(id);
        }
        if client.unreleased_bytes > 0 && !client.conversation.is_busy() {
            (self.link).release(id, mem::take(&mut client.unreleased_bytes));
        }
        if !client.queued && client.conversation.has_output() {
            client.queued = true;
            self.senders.push_back(id);
        }
    }

    fn feed_on(&mut self, id: StreamId) -> Option<&mut Feed> {
        self.feed.as_mut().filter(|feed| feed.stream == Some(id))
    }

    fn forget(&mut self, id: StreamId) {
        if let Some(feed) = self.feed_on(id) {
            feed.stream = None;
        }
        self.refusals.forget(id);
        self.log.take_if(|log| log.stream == id);
        self.reporter.take_if(|reporter| reporter.stream == id);
        if self.clients.remove(id).is_some_and(|client| client.queued) {
            self.senders.retain(|&sender| sender != id);
        }
    }
}
