//! Clients that wait for a key.
//!
//! A blocking command that finds nothing leaves a [`Waiter`] in the queue of each of its keys. A
//! change to such a key marks it as ready. After that command, or the transaction or script around
//! it, its worker shuts the gate and runs the waiters' requests again, oldest first. The reply goes
//! into the waiter, where the client's own worker finds it. A waiter's lock is held meanwhile, so it
//! is either served or given up, never both.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use crate::access::Login;
use crate::clients::ClientRecord;
use crate::keyspace::{Kind, OwnedKey};
use crate::resp::{Protocol, Replies, Words};
use crate::store::Store;
use crate::time::Moment;
use crate::tracking::OwnTracking;

/// A blocked request, with all that another worker needs to run it.
pub(crate) struct Waiter {
    /// Its place in the order of arrival.
    pub(crate) ticket: u64,
    pub(crate) kind: Kind,
    pub(crate) keys: Vec<OwnedKey>,
    /// It is also run again when its key is deleted or becomes another kind.
    pub(crate) minds_absence: bool,
    pub(crate) deadline: Option<Moment>,
    pub(crate) on_timeout: Mutex<fn(&mut Replies)>,
    /// It waits for the server's own work, and is answered even if it has hung up or not logged in.
    pub(crate) is_errand: bool,
    /// As the client sent it.
    pub(crate) request: Words,
    /// What is run again in its place, if that differs.
    pub(crate) rewritten: Option<Words>,
    /// The time that its attempts have taken.
    pub(crate) spent: Mutex<Duration>,
    pub(crate) client: Arc<ClientRecord>,
    pub(crate) login: Login,
    pub(crate) protocol: Protocol,
    /// Only if what it reads is tracked.
    pub(crate) tracking: Option<Box<OwnTracking>>,
    pub(crate) fate: Mutex<Fate>,
}

pub(crate) enum Fate {
    Waiting,
    /// With its reply, the number of pieces of mail that had come before it, and the number that the
    /// record of what it has seen will get once the gate opens.
    Served(Replies, usize, u64),
    /// By another thread, for a request that waits for no key.
    Answered(Replies),
    TimedOut,
    /// By CLIENT UNBLOCK with ERROR.
    Interrupted,
    /// The client has gone, or has taken its answer.
    Closed,
}

impl Waiter {
    pub(crate) fn next_ticket() -> u64 {
        static TICKETS: AtomicU64 = AtomicU64::new(0);
        TICKETS.fetch_add(1, Relaxed)
    }

    /// Ends the wait with `fate`, unless it has ended. Returns whether it did.
    pub(crate) fn decide(&self, fate: Fate) -> bool {
        let mut current = self.fate.lock();
        let is_open = matches!(*current, Fate::Waiting);
        if is_open {
            *current = fate;
        }
        is_open
    }

    /// This takes no lock that could be held by a request which lists the clients.
    pub(crate) fn is_waiting(&self) -> bool {
        (self.fate.try_lock()).is_none_or(|fate| matches!(*fate, Fate::Waiting))
    }

    /// Removes every trace of the waiter, which can then no longer be served.
    pub(crate) fn withdraw(&self, store: &Store) {
        self.decide(Fate::Closed);
        store.keyspace.dequeue(self);
        if let Some(deadline) = self.deadline {
            store.timers.cancel(deadline, &self.client);
        }
        self.client.labels.lock().waiter = Weak::new();
    }
}
