//! The very large values that a capture shares and has yet to write.
//!
//! A change would have to copy all of one, so a request that names its key waits instead.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::entry::Entry;
use crate::clients::ClientRecord;
use crate::time::{Moment, Time};

#[derive(Default)]
pub(super) struct Loans {
    /// Each with its database.
    queue: VecDeque<(usize, Entry)>,
    /// The address of the value that is being written.
    in_hand: Option<usize>,
    waiting: BTreeMap<u64, Arc<ClientRecord>>,
    /// Since when they have been seen to wait.
    since: Option<Moment>,
    /// They have waited too long, and make their copies.
    is_overdue: bool,
}

impl Loans {
    pub(super) fn add(&mut self, copy: (usize, Entry)) {
        self.queue.push_back(copy);
    }

    pub(super) fn take_next(&mut self) -> Option<(usize, Entry)> {
        let copy = self.queue.pop_front()?;
        self.in_hand = copy.1.value_address();
        Some(copy)
    }

    /// The value that was taken has been written, and dropped.
    pub(super) fn take_back(&mut self) {
        if self.in_hand.take().is_some() {
            (self.since, self.is_overdue) = (None, false);
            self.wake_all();
        }
    }

    /// Whether the client must wait before it changes `entry`. If so, it will be woken.
    pub(super) fn hold(&mut self, entry: &Entry, client: &Arc<ClientRecord>) -> bool {
        let queued = self.queue.iter().map(|(_, copy)| copy.value_address());
        let address = entry.value_address();
        let must_wait =
            !self.is_overdue && queued.chain([self.in_hand]).any(|lent| lent == address);
        must_wait
            .then(|| self.waiting.insert(client.id, Arc::clone(client)))
            .is_some()
    }

    pub(super) fn mind(&mut self, patience: Duration, now: Time) {
        if !self.waiting.is_empty() && now.since(*self.since.get_or_insert(now.moment())) > patience
        {
            self.is_overdue = true;
            self.wake_all();
        }
    }

    pub(super) fn wake_all(&mut self) {
        std::mem::take(&mut self.waiting)
            .values()
            .for_each(|client| client.wake());
    }
}
