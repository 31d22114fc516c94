//! One client's own state, which only its worker touches.

mod ending;
mod holdings;
mod state;

use std::sync::Arc;

pub use self::ending::Ending;
pub(crate) use self::state::{ClientState, Pause, ReplyMode};
use crate::access::{Login, Ticket};
use crate::blocking::Fate;
use crate::clients::{ClientRecord, Kill};
use crate::cluster::Membership;
use crate::commands::parking::Parked;
use crate::panics::Panic;
use crate::resp::{Parser, Replies};
use crate::stats::Counter;
use crate::store::Store;
use crate::unread::Unread;

/// One client. Dropping the session disconnects it.
pub struct Session {
    store: Arc<Store>,
    pub(crate) parser: Parser,
    pub(crate) unfinished: Unread,
    /// How long that will be once its current word is whole, if that is known.
    pub(crate) awaited_length: Option<usize>,
    pub(crate) replies: Replies,
    pub(crate) client: ClientState,
    /// Its first input has passed `tls-required` and protected mode.
    pub(crate) is_screened: bool,
    /// No more input will come, but a pause keeps the session from ending.
    pub(crate) is_finishing: bool,
    /// Its deadline, while it has yet to finish TLS or to log in.
    pub(crate) ticket: Option<Ticket>,
}

impl Session {
    pub(crate) fn new(store: Arc<Store>, record: Arc<ClientRecord>, login: Login) -> Self {
        Self {
            store,
            parser: Parser::default(),
            unfinished: Unread::default(),
            awaited_length: None,
            replies: Replies::default().billed_to(&record),
            client: ClientState::new(record, login),
            is_screened: false,
            is_finishing: false,
            ticket: None,
        }
    }

    /// The number that CLIENT ID gives.
    pub fn id(&self) -> u64 {
        self.client.record.id
    }

    /// The replies that wait to be sent. Report what was sent to [`Executor::sent`].
    ///
    /// [`Executor::sent`]: crate::Executor::sent
    pub fn replies(&self) -> &Replies {
        &self.replies
    }

    /// Why the session is over, once it is and nothing more is to be sent. Close the client then.
    pub fn ended(&self) -> Option<Ending> {
        let record = &self.client.record;
        if record.is_killed() {
            return Some(if record.was_killed_for(Kill::Overdue) {
                Ending::AuthTimeout
            } else if record.was_killed_for(Kill::SlowReader) {
                Ending::OutputLimit
            } else if record.was_killed_for(Kill::Idle) {
                Ending::Idle
            } else if record.was_killed_for(Kill::Evicted) {
                Ending::Evicted
            } else if record.was_killed_for(Kill::Panicked) {
                Ending::Panicked
            } else {
                Ending::Killed
            });
        }
        (self.client.ending)
            .filter(|_| self.replies.waiting_bytes() == 0 && !self.client.is_parked())
    }

    /// Whether the client was turned away. Its only reply says so.
    pub fn is_refused(&self) -> bool {
        self.client.ending == Some(Ending::Refused)
    }

    /// Takes no more requests. The replies to earlier ones are still to be sent.
    pub fn finish(&mut self) {
        self.store.note_hang_up(self.id());
        match &self.client.pause {
            // As in Redis, a client that hangs up waits no longer, and so is given no element.
            Some(Pause::Blocked(waiter)) if !waiter.is_errand && waiter.decide(Fate::Closed) => {
                self.end(Ending::Finished)
            }
            Some(Pause::Deferred) if self.client.record.is_held() => self.end(Ending::Finished),
            Some(_) => self.is_finishing = true,
            None => self.end(Ending::Finished),
        }
    }

    /// Ends the session at once and drops its replies, which broken TLS cannot carry.
    pub fn fail(&mut self) {
        self.client.ending = Some(Ending::TlsFailed);
        self.replies.clear();
        self.end(Ending::TlsFailed);
    }

    /// Ends the session after a panic in its service, and drops its replies: the last may be cut.
    #[cold]
    pub fn abort(&mut self, panic: Panic) {
        self.store.recover(panic);
        self.client.record.kill(Kill::Panicked);
        self.replies = Replies::default().billed_to(&self.client.record);
        self.end(Ending::Panicked);
    }

    /// The nonce of an ATTEST that waits, once. Answer it with [`Executor::resume`].
    ///
    /// [`Executor::resume`]: crate::Executor::resume
    #[inline]
    pub fn take_attestation_request(&mut self) -> Option<Vec<u8>> {
        match self.client.pause.as_mut()? {
            Pause::Attestation(nonce) => nonce.take(),
            _ => None,
        }
    }

    /// See [`Store::membership`].
    pub fn membership(&self) -> Option<Arc<Membership>> {
        self.store.membership()
    }

    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        self.client.ending.is_none() && !self.client.record.is_killed()
    }

    pub(crate) fn end(&mut self, ending: Ending) {
        let ending = *self.client.ending.get_or_insert(ending);
        if matches!(
            ending,
            Ending::Http | Ending::QueryLimit | Ending::AnonymousLimit
        ) {
            self.replies.clear();
        }
        self.end_pause();
        self.store.gate.leave_line(&mut self.client.place);
        self.client.transaction.close(&self.store.keyspace);
        self.client.unsubscribe_all(self.store.hub());
        self.client.stop_tracking(self.store.tracking());
        (self.store.diagnostics.monitors).remove(&self.client.record);
        self.client.record.close_mailbox();
        self.parser = Parser::default();
        self.unfinished = Unread::default();
    }

    pub(crate) fn end_pause(&mut self) {
        self.client.holdings.blocked_bytes = 0;
        match self.client.pause.take() {
            Some(Pause::Blocked(waiter)) => waiter.withdraw(&self.store),
            Some(Pause::Deferred) => self.store.forget_held(&self.client.record),
            Some(Pause::Parked(parked)) => match self.client.pace.home() {
                Some(home) => home.take_in(self.heir(parked)),
                None => parked.abandon(&self.store, &self.client.record),
            },
            _ => {}
        }
    }

    /// A session without a client, in which a script and its transaction run to their end.
    fn heir(&self, parked: Box<Parked>) -> Self {
        let (store, record) = (Arc::clone(&self.store), Arc::clone(&self.client.record));
        let mut heir = Self::new(store, record, self.client.login.clone());
        heir.client.pause = Some(Pause::Parked(parked));
        (heir.client.database, heir.client.pace) = (self.client.database, self.client.pace.clone());
        heir.replies.set_muted(true);
        // A queued CLIENT REPLY can undo that.
        heir.replies.set_limit(Some(0));
        heir
    }

    /// Keeps `bytes` until their request is whole and may run.
    #[inline(always)]
    pub(crate) fn keep(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.unfinished.extend(bytes, self.awaited_length);
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.end(Ending::Finished);
        if let Some(ticket) = self.ticket {
            self.store.deadlines.remove(ticket, self.id());
        }
        self.release_holdings();
        let record = &self.client.record;
        // A script's heir shares the record, and must not count it again.
        if self.store.clients.forget(record.id) {
            self.store.forget_in_storage(record.id);
            self.store.note_hang_up(record.id);
            if record.was_killed_for(Kill::SlowReader) {
                (self.store.stats).count_shared(Counter::OutputLimitDisconnections);
            } else if record.was_killed_for(Kill::Evicted) {
                self.store.stats.count_shared(Counter::EvictedClients);
            }
        }
    }
}
