//! What any worker can see of any client, for CLIENT LIST, CLIENT KILL, INFO and the limits.

mod ledger;
mod registry;
mod rounds;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU8, AtomicUsize};
use std::sync::{Arc, Weak};
use std::task::Waker;

use parking_lot::Mutex;

use self::ledger::Account;
pub(crate) use self::ledger::{Bill, Charge, Rank, share_of};
pub(crate) use self::registry::Clients;
use self::rounds::Marks;
use crate::access::DEFAULT_USER;
use crate::blocking::Waiter;
use crate::commands::CommandId;
use crate::mailbox::Mailbox;
use crate::pubsub::Scope;
use crate::resp::Protocol;
use crate::time::{Moment, SharedMoment, Time};
use crate::tracking::Tracker;

/// The two ends of a client's connection. For a client of a shim this is only the shim's word,
/// and grants nothing.
#[derive(Clone, Debug, Default)]
pub struct Peer {
    /// The client's address.
    pub address: String,
    /// The address that it connected to.
    pub local_address: String,
    /// Whether protected mode lets it in. An enclave ignores this.
    pub is_local: bool,
}

/// What a client has said about itself, and who it is.
#[derive(Default)]
pub(crate) struct Labels {
    pub(crate) name: Vec<u8>,
    pub(crate) user_id: u64,
    pub(crate) user_name: Vec<u8>,
    pub(crate) library_name: Vec<u8>,
    pub(crate) library_version: Vec<u8>,
    pub(crate) no_touch: bool,
    /// It came through a tunnel.
    pub(crate) is_carried: bool,
    pub(crate) waiter: Weak<Waiter>,
    pub(crate) tracker: Weak<Tracker>,
    /// The end of the CLIENT PAUSE that its request waits for.
    pub(crate) held_until: Option<Moment>,
    /// Its request waits for a slot to move.
    pub(crate) awaits_move: bool,
}

/// Why a client is closed from outside its session.
#[derive(Clone, Copy)]
pub(crate) enum Kill {
    /// By CLIENT KILL, or by a change to its user.
    Ordered = 1,
    /// By a panic in its request.
    Panicked,
    /// By `auth-timeout`.
    Overdue,
    /// By `client-output-buffer-limit`, for its mail or by the soft limit.
    SlowReader,
    /// By `timeout`.
    Idle,
    /// By `maxmemory-clients`.
    Evicted,
}

/// One client as others see it. Its own worker keeps the atomics up to date.
pub(crate) struct ClientRecord {
    pub(crate) id: u64,
    pub(crate) peer: Peer,
    pub(crate) connected_at: Moment,
    pub(crate) labels: Mutex<Labels>,
    pub(crate) active_at: SharedMoment,
    pub(crate) database: AtomicUsize,
    pub(crate) protocol: AtomicU8,
    pub(crate) last_command: AtomicUsize,
    /// The bytes of an unfinished request.
    pub(crate) query_bytes: AtomicUsize,
    /// The bytes of replies not yet sent.
    pub(crate) output_bytes: AtomicUsize,
    /// The requests since MULTI, or -1.
    pub(crate) queued_requests: AtomicIsize,
    pub(crate) queued_bytes: AtomicUsize,
    pub(crate) watched_keys: AtomicUsize,
    /// How many it has in each [`Scope`].
    pub(crate) subscriptions: [AtomicUsize; Scope::ALL.len()],
    pub(crate) is_monitor: AtomicBool,
    pub(crate) mailbox: Mailbox,
    /// Those among whom it is, and with whom it shares `maxmemory-clients`.
    pub(crate) clients: Arc<Clients>,
    account: Account,
    marks: Marks,
    /// A [`Kill`], or zero.
    killed: AtomicU8,
    /// Makes the client's worker look at the session.
    waker: Waker,
}

impl ClientRecord {
    fn new(id: u64, peer: Peer, waker: Waker, clients: Arc<Clients>, now: Time) -> Self {
        Self {
            id,
            peer,
            connected_at: now.moment(),
            labels: Mutex::new(Labels {
                user_name: DEFAULT_USER.to_vec(),
                ..Labels::default()
            }),
            active_at: SharedMoment::new(now.moment()),
            database: AtomicUsize::new(0),
            protocol: AtomicU8::new(Protocol::default() as u8),
            last_command: AtomicUsize::new(CommandId::NONE.0),
            query_bytes: AtomicUsize::new(0),
            output_bytes: AtomicUsize::new(0),
            queued_requests: AtomicIsize::new(-1),
            queued_bytes: AtomicUsize::new(0),
            watched_keys: AtomicUsize::new(0),
            subscriptions: Default::default(),
            is_monitor: AtomicBool::new(false),
            mailbox: Mailbox::default(),
            clients,
            account: Account::default(),
            marks: Marks::new(now.moment()),
            killed: AtomicU8::new(0),
            waker,
        }
    }

    /// Has the client's own worker close it. Returns false if it was killed already.
    pub(crate) fn kill(&self, reason: Kill) -> bool {
        let first = self
            .killed
            .compare_exchange(0, reason as u8, Relaxed, Relaxed)
            .is_ok();
        if first {
            self.wake();
        }
        first
    }

    /// Has the client's own worker call [`Executor::wake`](crate::Executor::wake).
    pub(crate) fn wake(&self) {
        self.waker.wake_by_ref();
    }

    /// The request that it is blocked in.
    pub(crate) fn waiter(&self) -> Option<Arc<Waiter>> {
        let waiter = self.labels.lock().waiter.upgrade();
        waiter.filter(|waiter| waiter.is_waiting())
    }

    pub(crate) fn is_held(&self) -> bool {
        let labels = self.labels.lock();
        labels.held_until.is_some() || labels.awaits_move
    }

    pub(crate) fn is_blocked(&self) -> bool {
        self.waiter().is_some() || self.is_held()
    }

    #[inline]
    pub(crate) fn is_monitor(&self) -> bool {
        self.is_monitor.load(Relaxed)
    }

    pub(crate) fn subscription_count(&self, scope: Scope) -> usize {
        self.subscriptions[scope as usize].load(Relaxed)
    }

    pub(crate) fn is_subscriber(&self) -> bool {
        (Scope::ALL.into_iter()).any(|scope| self.subscription_count(scope) > 0)
    }

    /// The bytes of replies and of mail that it has not been sent.
    pub(crate) fn unsent_bytes(&self) -> usize {
        self.output_bytes.load(Relaxed) + self.mailbox.bytes()
    }

    pub(crate) fn is_killed(&self) -> bool {
        self.killed.load(Relaxed) != 0
    }

    pub(crate) fn was_killed_for(&self, reason: Kill) -> bool {
        self.killed.load(Relaxed) == reason as u8
    }
}
