//! The standing of a TLS session that has stopped being a client, to carry a tunnel's clients.
//!
//! Like a link it is in no list of clients, so that no CLIENT KILL takes bystanders with it. Unlike
//! a link it can be opened through a shim, by anyone, and so it keeps its place under `maxclients`.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use super::Executor;
use crate::clients::Rank;
use crate::commands::CommandId;
use crate::session::Session;
use crate::store::Store;
use crate::tracking::Subscription;

/// For each so many of `maxclients`, one carrier may wait without a limit for its first login.
/// Without that, a tunnel that has no clients yet would attest again at every `auth-timeout`.
const CLIENTS_PER_WAITING_SEAT: usize = 16;

/// How many carriers have a link that is up.
#[derive(Default)]
pub(crate) struct Carriers {
    open: AtomicUsize,
    waiting: AtomicUsize,
}

impl Carriers {
    pub(crate) fn count(&self) -> usize {
        self.open.load(Relaxed)
    }
}

#[derive(PartialEq, Eq)]
enum Standing {
    /// Nobody has logged in through it, and `auth-timeout` is running.
    Hurried,
    /// Nobody has logged in through it, and it has one of the seats for that.
    Waiting,
    Vouched,
}

/// The standing of one session of a tunnel, while its link is up.
pub struct Carrier {
    store: Arc<Store>,
    standing: Standing,
}

impl Executor {
    /// Turns a session that [is at rest](Session::is_at_rest) into a carrier. It must not be run
    /// again: all that it still does is to end when its time is up.
    pub fn carry(&self, session: &mut Session) -> Carrier {
        let Carriers { open, waiting } = &self.store.carriers;
        open.fetch_add(1, Relaxed);
        self.store.clients.unlist(session.id());
        let seats = (self.settings.max_clients).div_ceil(CLIENTS_PER_WAITING_SEAT);
        let take_seat = |taken| (taken < seats).then_some(taken + 1);
        let standing = if !session.is_anonymous() {
            Standing::Vouched
        } else if waiting.try_update(Relaxed, Relaxed, take_seat).is_ok() {
            Standing::Waiting
        } else {
            Standing::Hurried
        };
        let store = Arc::clone(&self.store);
        let carrier = Carrier { store, standing };
        if carrier.is_vouched_for() {
            session.client.record.set_rank(Rank::Tunnel);
        }
        if carrier.standing != Standing::Hurried {
            carrier.lift_deadline(session);
        }
        carrier
    }

    /// Like [`Executor::secure`], for an admitted client that has the TLS of its carrier.
    pub fn secure_carried(&mut self, session: &mut Session, certificate_name: Option<&str>) {
        session.client.record.labels.lock().is_carried = true;
        self.secure(session, certificate_name);
    }

    /// Gives one session of a tunnel the feed of the cache with this secret name. When `waker` is
    /// woken, it has something to [take](Subscription::take).
    pub fn subscribe(&self, name: [u8; 16], waker: Waker) -> Subscription {
        Subscription::new(Arc::clone(&self.store), name, waker)
    }
}

impl Carrier {
    /// Whether it, or a client that it carried, has logged in or had no need to.
    pub fn is_vouched_for(&self) -> bool {
        self.standing == Standing::Vouched
    }

    /// Says that one of its clients has logged in. `session` is the carrier's own.
    pub fn vouch(&mut self, session: &mut Session) {
        session.client.record.set_rank(Rank::Tunnel);
        self.leave_seat();
        self.lift_deadline(session);
    }

    fn leave_seat(&mut self) {
        if std::mem::replace(&mut self.standing, Standing::Vouched) == Standing::Waiting {
            self.store.carriers.waiting.fetch_sub(1, Relaxed);
        }
    }

    fn lift_deadline(&self, session: &mut Session) {
        if let Some(ticket) = session.ticket.take() {
            self.store.deadlines.remove(ticket, session.id());
        }
    }
}

impl Drop for Carrier {
    fn drop(&mut self) {
        self.leave_seat();
        self.store.carriers.open.fetch_sub(1, Relaxed);
    }
}

impl Session {
    /// Whether it has yet to log in, or to be let in without a password.
    pub fn is_anonymous(&self) -> bool {
        self.client.login.is_anonymous || !self.client.login.is_authenticated
    }

    /// Whether its last request was SEAL POSITION, which a tunnel may send before its link.
    pub fn has_asked_for_position(&self) -> bool {
        let command = CommandId(self.client.record.last_command.load(Relaxed)).command();
        command.is_some_and(|command| command.name == "seal|position")
    }

    /// Whether it is open, and all that it has sent has been answered.
    pub fn is_at_rest(&self) -> bool {
        let is_answered = self.unfinished.is_empty() && self.replies.waiting_bytes() == 0;
        self.is_open() && self.client.is_ready() && is_answered
    }
}
