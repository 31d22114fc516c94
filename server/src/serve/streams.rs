//! The sessions that one link carries. There is no I/O here.

use std::collections::VecDeque;
use std::task::Waker;

use vsockv_link::{Batch, Event, Link, LinkError, StreamId, StreamMap};
use vsockv_store::{Counter, Executor, Session, Time};

use super::{log_ending, peer};

struct Client {
    session: Session,
    /// It is in the queue of senders.
    queued: bool,
}

pub(super) struct Streams {
    pub(super) link: Link,
    clients: StreamMap<Client>,
    /// The streams that have replies to send. They take turns of at most one batch.
    senders: VecDeque<StreamId>,
    alarm: Waker,
    draining: bool,
}

impl Streams {
    /// `alarm` is woken when it is time to call `close_ended`.
    pub(super) fn new(link: Link, alarm: Waker) -> Self {
        Self {
            link,
            clients: StreamMap::default(),
            senders: VecDeque::new(),
            alarm,
            draining: false,
        }
    }

    /// Drops all sessions.
    pub(super) fn into_link(self) -> Link {
        self.link
    }

    /// Runs the requests of one batch.
    pub(super) fn receive(
        &mut self,
        batch: Batch<'_>,
        executor: &mut Executor,
        now: Time,
    ) -> Result<(), LinkError> {
        for (id, bytes) in batch
            .clone()
            .flatten()
            .filter_map(|frame| frame.peek_data())
        {
            if let Some(client) = self.clients.get(id) {
                executor.announce(&client.session, bytes);
            }
        }
        for frame in batch {
            if let Some(event) = self.link.handle(frame?)? {
                self.handle(event, executor, now);
            }
        }
        Ok(())
    }

    #[inline]
    fn handle(&mut self, event: Event<'_>, executor: &mut Executor, now: Time) {
        match event {
            Event::Opened(id, _) if self.draining => self.link.close(id),
            Event::Opened(id, endpoints) => {
                let session = executor.connect(peer(&endpoints), self.alarm.clone(), now);
                let queued = false;
                self.clients.insert(id, Client { session, queued });
                self.settle(id);
            }
            Event::Data(id, bytes) => {
                if let Some(client) = self.clients.get_mut(id) {
                    let requests = executor.execute(&mut client.session, bytes, now);
                    executor.count(Counter::LinkRequests, requests);
                }
                self.link.release(id, bytes.len());
                self.settle(id);
            }
            Event::Writable(id) => self.settle(id),
            Event::Finished(id) => self.finish(id),
            Event::Closed(id) => self.forget(id),
        }
    }

    /// Moves replies into the link until it has no room or there are no more.
    pub(super) fn send_replies(&mut self, executor: &Executor) {
        while self.link.has_room()
            && let Some(id) = self.senders.pop_front()
            && let Some(client) = self.clients.get_mut(id)
        {
            client.queued = false;
            let count = client.session.replies().len().min(self.link.sendable(id));
            // A stream without credit leaves the queue, and comes back when it gets some.
            if count > 0 {
                for chunk in client.session.replies().chunks_up_to(count) {
                    self.link.send(id, chunk);
                }
                executor.sent(&mut client.session, count);
                self.settle(id);
            }
        }
    }

    pub(super) fn can_send(&self) -> bool {
        !self.senders.is_empty() && self.link.has_room()
    }

    /// Closes the streams whose sessions another worker has ended.
    pub(super) fn close_ended(&mut self) {
        for id in self.clients.ids() {
            self.settle(id);
        }
    }

    pub(super) fn drain(&mut self) {
        self.draining = true;
        for id in self.clients.ids() {
            self.finish(id);
        }
    }

    /// Whether a drain has written every reply.
    pub(super) fn is_drained(&self) -> bool {
        self.draining && self.clients.is_empty() && self.link.next_write().is_empty()
    }

    fn finish(&mut self, id: StreamId) {
        if let Some(client) = self.clients.get_mut(id) {
            client.session.finish();
        }
        self.settle(id);
    }

    /// Closes the stream if its session is over, and queues it if it has replies.
    #[inline]
    fn settle(&mut self, id: StreamId) {
        let Some(client) = self.clients.get_mut(id) else {
            return;
        };
        if let Some(ending) = client.session.ended() {
            log_ending(client.session.id(), ending);
            self.link.close(id);
            self.forget(id);
        } else if !client.queued && !client.session.replies().is_empty() {
            client.queued = true;
            self.senders.push_back(id);
        }
    }

    fn forget(&mut self, id: StreamId) {
        if self.clients.remove(id).is_some_and(|client| client.queued) {
            self.senders.retain(|&sender| sender != id);
        }
    }
}
