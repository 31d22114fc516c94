//! What a link's task and its clients' tasks share. There is no I/O here.
//!
//! Requests are not buffered: a client is read only when the link takes the bytes at once.
//! Replies wait in their client's mailbox, and the server gets credit for them only once they
//! have been written, so a mailbox never holds more than the stream's window. A [`Filter`]
//! buffers a little of both.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;

use tracing::warn;
use vsockv_link::{Endpoints, Event, Link, MESSAGE_MAX_BYTES, StreamId, StreamMap};

use crate::gathering::{Gathering, Verdict};
use crate::mailbox::{Fate, Mailbox};
use crate::server_log::ServerLog;
use crate::spares::Spares;
use crate::stalls::{Allowance, Stalls};
use crate::{Filter, Tap};

pub(crate) type Shared<T> = Rc<RefCell<T>>;

pub(crate) struct Exchange<T: Tap> {
    pub(crate) link: Link,
    pub(crate) tap: Option<T>,
    /// One buffer serves the reads of all clients.
    pub(crate) scratch: Box<[u8]>,
    pub(crate) gathering: Gathering,
    pub(crate) spares: Spares,
    pub(crate) draining: bool,
    /// Set while the link's task is not already due to run.
    pub(crate) link_task: Option<Waker>,
    pub(crate) stalls: Stalls<Shared<Mailbox<T>>>,
    shed_clients: u64,
    mailboxes: StreamMap<Shared<Mailbox<T>>>,
    waiting_for_room: VecDeque<Shared<Mailbox<T>>>,
    server_log: Option<ServerLog>,
}

impl<T: Tap> Exchange<T> {
    pub(crate) fn new(
        link: Link,
        tap: Option<T>,
        allowance: Arc<Allowance>,
        gathering: Gathering,
    ) -> Self {
        Self {
            link,
            tap,
            scratch: vec![0; MESSAGE_MAX_BYTES].into(),
            gathering,
            spares: Spares::default(),
            draining: false,
            link_task: None,
            stalls: Stalls::new(allowance),
            shed_clients: 0,
            mailboxes: StreamMap::default(),
            waiting_for_room: VecDeque::new(),
            server_log: None,
        }
    }

    pub(crate) fn ask_for_log(&mut self) {
        self.server_log = self.link.open_log().map(ServerLog::new);
    }

    pub(crate) fn open(&mut self, endpoints: &Endpoints) -> Option<Shared<Mailbox<T>>> {
        let id = self.link.open(endpoints)?;
        let filter = self.tap.as_mut().map(Tap::filter);
        let mailbox = Rc::new(RefCell::new(Mailbox::new(id, filter)));
        self.mailboxes.insert(id, Rc::clone(&mailbox));
        Some(mailbox)
    }

    /// Ends the stream of a client that has gone.
    pub(crate) fn close(&mut self, id: StreamId) {
        self.link.close(id);
        self.end(id, Fate::Closed);
        self.wake_link();
    }

    /// Closes stalled clients, without their replies, while all together hold too much.
    pub(crate) fn shed_stalled(&mut self) {
        while let Some(mailbox) = self.stalls.take_surplus() {
            let fate = {
                let mut mailbox = mailbox.borrow_mut();
                mailbox.replies = VecDeque::new();
                mailbox.client_task.wake_by_ref();
                mailbox.fate
            };
            if let Fate::Open(id) = fate {
                self.close(id);
            }
            self.shed_clients += 1;
            // Ever more rarely, so that a crowd cannot fill the log.
            if self.shed_clients.is_power_of_two() {
                let count = self.shed_clients;
                warn!(
                    "closed {count} client(s) of one link so far that did not read, as unread replies passed --max-reply-memory"
                );
            }
        }
    }

    #[inline]
    pub(crate) fn handle(&mut self, event: Event<'_>) {
        if (self.tap.as_mut()).is_some_and(|tap| tap.claim(&event, &mut self.link)) {
            return;
        }
        match (event, &mut self.server_log) {
            (Event::Data(id, bytes), Some(log)) if id == log.stream => {
                log.take(bytes);
                self.link.release(id, bytes.len());
            }
            (Event::Closed(id), Some(log)) if id == log.stream => self.server_log = None,
            (Event::Data(id, bytes), _) => {
                let is_understood = self.post(id, bytes);
                if !is_understood {
                    self.close(id);
                }
            }
            (Event::Writable(id), _) => self.tell(id, |_| {}),
            (Event::Closed(id), _) => self.end(id, Fate::Closed),
            // The link reports the others only to a server.
            _ => {}
        }
    }

    /// Returns false if the client's filter can make no sense of the replies.
    #[inline]
    fn post(&mut self, id: StreamId, replies: &[u8]) -> bool {
        self.mailboxes.get(id).is_none_or(|mailbox| {
            let mut mailbox = mailbox.borrow_mut();
            self.spares.lend(&mut mailbox.replies, replies.len());
            mailbox.client_task.wake_by_ref();
            mailbox.take_replies(replies)
        })
    }

    #[inline]
    pub(crate) fn wake_link(&mut self) {
        if let Some(task) = self.link_task.take() {
            task.wake();
        }
    }

    /// Whether a client may read once now. If not, it joins the queue, and is woken in its turn.
    /// Nobody passes the queue, so a client that never stops writing starves no other.
    #[inline]
    pub(crate) fn take_turn(&mut self, mailbox: &Shared<Mailbox<T>>) -> bool {
        let first = self.waiting_for_room.front();
        let is_due = self.link.has_room() && first.is_none_or(|first| Rc::ptr_eq(first, mailbox));
        let was_waiting = std::mem::replace(&mut mailbox.borrow_mut().waits_for_room, !is_due);
        match (is_due, was_waiting) {
            (true, true) => {
                self.waiting_for_room.pop_front();
                self.offer_room();
            }
            (false, false) => self.waiting_for_room.push_back(Rc::clone(mailbox)),
            _ => {}
        }
        is_due
    }

    /// Sends what a client's filter has for the server, in turn. Returns whether that was all.
    pub(crate) fn send_filtered(&mut self, id: StreamId, mailbox: &Shared<Mailbox<T>>) -> bool {
        while !mailbox.borrow().outgoing().is_empty() {
            if !self.take_turn(mailbox) || self.link.sendable(id) == 0 {
                return false;
            }
            if let Some(filter) = &mut mailbox.borrow_mut().filter {
                let count = filter.outgoing().len().min(self.link.sendable(id));
                self.link.send(id, &filter.outgoing()[..count]);
                filter.sent(count);
            }
            self.wake_link();
        }
        true
    }

    /// Wakes the client that has waited longest, if there is room. Returns whether it did.
    pub(crate) fn offer_room(&self) -> bool {
        let first = (self.waiting_for_room.front()).filter(|_| self.link.has_room());
        (first.inspect(|first| first.borrow().client_task.wake_by_ref())).is_some()
    }

    /// What becomes of the open batch, now that nothing more is ready.
    pub(crate) fn judge_batch(&mut self) -> Verdict {
        let link = &self.link;
        if !link.would_flush() {
            return Verdict::Send;
        }
        // The server may need what is urgent before it can answer.
        let is_server_busy = link.pings_answered() < link.pings_sent() && !link.is_urgent();
        self.gathering.decide(is_server_busy)
    }

    /// Has every client finish what it is sending.
    pub(crate) fn drain(&mut self) {
        self.draining = true;
        for id in self.mailboxes.ids() {
            self.tell(id, |_| {});
        }
    }

    pub(crate) fn is_drained(&self) -> bool {
        self.draining && self.mailboxes.is_empty()
    }

    pub(crate) fn lose_all(&mut self) {
        self.tap = None;
        self.waiting_for_room.clear();
        for id in self.mailboxes.ids() {
            self.end(id, Fate::Lost);
        }
    }

    fn end(&mut self, id: StreamId, fate: Fate) {
        self.tell(id, |mailbox| (mailbox.fate, mailbox.filter) = (fate, None));
        if let Some(ended) = self
            .mailboxes
            .remove(id)
            .filter(|m| m.borrow().waits_for_room)
        {
            (self.waiting_for_room).retain(|waiting| !Rc::ptr_eq(waiting, &ended));
        }
    }

    #[inline]
    fn tell(&self, id: StreamId, change: impl FnOnce(&mut Mailbox<T>)) {
        if let Some(mailbox) = self.mailboxes.get(id) {
            let mut mailbox = mailbox.borrow_mut();
            change(&mut mailbox);
            mailbox.client_task.wake_by_ref();
        }
    }
}
