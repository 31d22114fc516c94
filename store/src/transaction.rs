//! What a client has built up towards an EXEC.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;

use crate::clients::ClientRecord;
use crate::commands::Found;
use crate::keyspace::{Keyspace, OwnedKey, Slot, View};
use crate::resp::{Arguments, Words};

/// About what watching one key takes beside its name, which is kept twice: here, and in the key's
/// interest. Both tables may be half empty.
const WATCHED_KEY_BYTES: usize = 256;

#[derive(Default)]
pub(crate) struct Transaction {
    /// From MULTI until EXEC or DISCARD.
    pub(crate) queue: Option<Box<Queue>>,
    /// Each key's version when WATCH named it.
    watched: HashMap<OwnedKey, u64, ahash::RandomState>,
    /// What both hold, which counts against `client-query-buffer-limit`.
    queued_bytes: usize,
    watched_bytes: usize,
}

#[derive(Default)]
pub(crate) struct Queue {
    pub(crate) requests: Vec<(Found, Words)>,
    /// A request was refused, so EXEC will be.
    pub(crate) is_spoiled: bool,
}

/// The requests of a transaction that have yet to run.
pub(crate) type Queued = std::vec::IntoIter<(Found, Words)>;

impl Transaction {
    pub(crate) fn push(&mut self, found: Found, request: Arguments<'_>) {
        if let Some(queue) = self.queue.as_mut().filter(|queue| !queue.is_spoiled) {
            let words = Words::from_iter(request.iter());
            self.queued_bytes += size_of::<(Found, Words)>() + words.capacity_bytes();
            queue.requests.push((found, words));
        }
    }

    pub(crate) fn watch(&mut self, database: usize, slot: &Slot<'_>) {
        let key = (database, slot.key().into());
        self.watched.entry(key).or_insert_with(|| {
            self.watched_bytes += WATCHED_KEY_BYTES + 2 * slot.key().len();
            slot.watch()
        });
    }

    pub(crate) fn is_watching(&self) -> bool {
        !self.watched.is_empty()
    }

    /// Whether a watched key has changed. Locking it also expires it, if its time has come.
    pub(crate) fn is_overtaken(&self, view: View<'_>) -> bool {
        (self.watched.iter()).any(|(key, &seen)| view.lock(key.0, &key.1).version() != Some(seen))
    }

    pub(crate) fn unwatch(&mut self, keyspace: &Keyspace) {
        if !self.watched.is_empty() {
            self.watched
                .drain()
                .for_each(|(key, _)| keyspace.unwatch(&key));
            self.watched.shrink_to_fit();
            self.watched_bytes = 0;
        }
    }

    /// Ends the transaction and all watching, and returns the queue if there was one.
    pub(crate) fn close(&mut self, keyspace: &Keyspace) -> Option<Box<Queue>> {
        self.unwatch(keyspace);
        self.queued_bytes = 0;
        self.queue.take()
    }

    pub(crate) fn held_bytes(&self) -> usize {
        self.queued_bytes + self.watched_bytes
    }

    /// Shows other workers how far it has come.
    pub(crate) fn publish(&self, record: &ClientRecord) {
        let queued = self.queue.as_ref().map(|queue| queue.requests.len());
        let queued = queued.and_then(|count| isize::try_from(count).ok());
        record.queued_requests.store(queued.unwrap_or(-1), Relaxed);
        record.queued_bytes.store(self.queued_bytes, Relaxed);
        record.watched_keys.store(self.watched.len(), Relaxed);
    }
}
