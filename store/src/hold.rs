//! CLIENT PAUSE: requests are held back until a moment, and keys are not expired meanwhile.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use crate::clients::ClientRecord;
use crate::store::Store;
use crate::time::{Moment, Time};

/// Which requests are held.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    Writes,
    All,
}

/// What a hold means for one request.
#[derive(PartialEq, Eq)]
pub(crate) enum Ruling {
    /// There is none.
    Free,
    /// It may run, but must change nothing.
    ReadOnly,
    /// It must wait, and its client will be woken.
    Held,
}

#[derive(Default)]
pub(crate) struct Hold {
    /// Raised only with the gate shut, so whoever has a pass sees it.
    is_set: AtomicBool,
    terms: Mutex<Option<(Moment, Reach)>>,
}

impl Hold {
    /// False if there is certainly no hold.
    #[inline]
    pub(crate) fn is_set(&self) -> bool {
        self.is_set.load(Relaxed)
    }

    /// A hold in force is never shortened or narrowed.
    pub(crate) fn impose(&self, until: Moment, reach: Reach, now: Time) {
        let mut terms = self.terms.lock();
        let (end, held) = (terms.filter(|&(end, _)| end > now.moment())).unwrap_or((until, reach));
        *terms = Some((end.max(until), held.max(reach)));
        self.is_set.store(true, Relaxed);
    }

    pub(crate) fn is_in_force(&self, now: Time) -> bool {
        self.terms
            .lock()
            .is_some_and(|(until, _)| until > now.moment())
    }
}

impl Store {
    pub(crate) fn rule_on(&self, client: &Arc<ClientRecord>, writes: bool, now: Time) -> Ruling {
        // A client is marked under this lock, so that a release cannot miss it.
        let mut terms = self.hold.terms.lock();
        match *terms {
            Some((until, reach)) if until > now.moment() && (writes || reach == Reach::All) => {
                client.labels.lock().held_until = Some(until);
                self.timers.set(until, client);
                Ruling::Held
            }
            Some((until, _)) if until > now.moment() => Ruling::ReadOnly,
            _ => {
                *terms = None;
                self.hold.is_set.store(false, Relaxed);
                Ruling::Free
            }
        }
    }

    pub(crate) fn release_hold(&self) {
        self.hold.terms.lock().take();
        let clients = self.clients.list();
        (clients.iter().filter(|client| client.is_held())).for_each(|client| client.wake());
    }

    /// The client's request waits no longer, if it was held.
    pub(crate) fn forget_held(&self, client: &ClientRecord) {
        let mut labels = client.labels.lock();
        labels.awaits_move = false;
        let until = labels.held_until.take();
        drop(labels);
        until.inspect(|&until| self.timers.cancel(until, client));
    }
}
