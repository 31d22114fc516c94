//! Where one client's replies wait, and its filter if it has one. There is no I/O here.

use std::collections::VecDeque;
use std::task::{Context, Poll, Waker};

use vsockv_link::StreamId;

use crate::gathering::Stamp;
use crate::{Filter, Tap};

/// What has become of a client's stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Open(StreamId),
    /// It is closed, and what is in the mailbox is the end of its replies.
    Closed,
    /// It went down with its link.
    Lost,
}

pub(crate) struct Mailbox<T: Tap> {
    pub(crate) fate: Fate,
    pub(crate) replies: VecDeque<u8>,
    pub(crate) filter: Option<T::Filter>,
    /// What the filter has taken from the server, and no credit has gone back for.
    filtered_bytes: usize,
    pub(crate) stamp: Stamp,
    pub(crate) client_task: Waker,
    pub(crate) waits_for_room: bool,
}

impl<T: Tap> Mailbox<T> {
    pub(crate) fn new(id: StreamId, filter: Option<T::Filter>) -> Self {
        Self {
            fate: Fate::Open(id),
            replies: VecDeque::new(),
            filter,
            filtered_bytes: 0,
            stamp: Stamp::default(),
            client_task: Waker::noop().clone(),
            waits_for_room: false,
        }
    }

    pub(crate) fn held_bytes(&self) -> usize {
        self.replies.capacity() + self.filter.as_ref().map_or(0, Filter::held_bytes)
    }

    pub(crate) fn take_requests(&mut self, bytes: &[u8]) {
        if let Some(filter) = &mut self.filter {
            filter.take_requests(bytes, &mut self.replies);
        }
    }

    pub(crate) fn poll_filter(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        (self.filter.as_mut()).map_or(Poll::Pending, |it| it.poll_ready(cx, &mut self.replies))
    }

    pub(crate) fn outgoing(&self) -> &[u8] {
        self.filter.as_ref().map_or(&[], Filter::outgoing)
    }

    /// Returns false if its filter can make no sense of them.
    #[inline]
    pub(crate) fn take_replies(&mut self, bytes: &[u8]) -> bool {
        let Some(filter) = &mut self.filter else {
            self.replies.extend(bytes);
            return true;
        };
        self.filtered_bytes += bytes.len();
        filter.take_replies(bytes, &mut self.replies)
    }

    /// How much credit is due, now that `count` more bytes are written.
    #[inline]
    pub(crate) fn credit_for(&mut self, count: usize) -> usize {
        if self.filter.is_none() {
            return count;
        }
        let due = match self.replies.is_empty() {
            true => self.filtered_bytes,
            false => self.filtered_bytes.min(count),
        };
        self.filtered_bytes -= due;
        due
    }
}
