//! One worker's way into the store.

pub(crate) mod cycles;
mod entrance;
mod in_process;
mod mail;
mod pauses;
mod requests;
mod settling;
mod slices;
mod standing;
pub(crate) mod summary;
#[cfg(test)]
mod tests;
pub(crate) mod tunnels;
mod upkeep;

use std::sync::Arc;
use std::task::Waker;

use crate::clients::Peer;
use crate::commands::sync::REFILL_BYTES;
use crate::config::Settings;
use crate::keyspace::Prefetcher;
use crate::pace::{Home, Pace};
use crate::resp::Lookahead;
use crate::session::{Ending, Pause, Session};
use crate::stats::{Counter, Counters};
use crate::store::Store;
use crate::time::Time;

/// Runs the requests of one worker's clients.
pub struct Executor {
    store: Arc<Store>,
    counters: Arc<Counters>,
    prefetcher: Prefetcher,
    gate_lane: usize,
    settings: Settings,
    settings_version: u64,
    /// See [`Executor::reside`].
    home: Option<Arc<Home>>,
    /// See [`Executor::stop`].
    abandons_busy_work: bool,
}

impl Executor {
    /// An executor for one more worker of `store`.
    pub fn new(store: Arc<Store>) -> Self {
        Self {
            counters: store.stats.add_worker(),
            prefetcher: Prefetcher::default(),
            gate_lane: store.gate.assign_lane(),
            settings_version: store.settings_version(),
            settings: store.settings(),
            home: None,
            abandons_busy_work: false,
            store,
        }
    }

    /// Promises that this is the only executor of the calling thread, that it and the sessions that
    /// it connects from now on stay there, and that [`Executor::maintain`] is called. A long script,
    /// transaction or pipeline then runs in slices, between which the thread is free. Otherwise
    /// [`Executor::execute`] returns only after its end.
    pub fn reside(&mut self) {
        self.home.get_or_insert_default();
    }

    /// Says that the server is stopping. A script or transaction that is busy is not waited for.
    pub fn stop(&mut self) {
        self.abandons_busy_work = self.store.gate.busy_error().is_some();
    }

    /// Starts a client's session. When `waker` is woken, call [`Executor::wake`].
    pub fn connect(&mut self, peer: Peer, waker: Waker, now: Time) -> Session {
        self.refresh_settings();
        let max_clients = self.settings.max_clients;
        let (record, admitted) = self.store.clients.admit(peer, waker, now, max_clients);
        let login = self.first_login(&record.peer);
        let mut session = Session::new(Arc::clone(&self.store), record, login);
        session.client.pace = self.home.as_ref().map(Pace::at).unwrap_or_default();
        self.follow_settings(&mut session, now);
        if admitted {
            self.count(Counter::ConnectionsReceived, 1);
        } else {
            self.count(Counter::ConnectionsRejected, 1);
            session.replies.error(b"ERR max number of clients reached");
            session.end(Ending::Refused);
        }
        session
    }

    /// Says that `input` will soon be executed. Announcing the input of many clients first lets
    /// their keys be fetched from memory together. It changes no result.
    #[inline]
    pub fn announce(&mut self, session: &Session, input: &[u8]) {
        if session.unfinished.is_empty()
            && let Some(key) = Lookahead::new(input).next()
        {
            (self.prefetcher).expect(&self.store.keyspace, session.client.database, key);
        }
    }

    /// Runs every request that `input` completes, and returns their number. The replies are
    /// queued in the session, which also keeps the start of an unfinished request.
    pub fn execute(&mut self, session: &mut Session, input: &[u8], now: Time) -> usize {
        if session.is_finishing || !session.is_open() {
            return 0;
        }
        self.prefetcher.fetch(&self.store.keyspace);
        self.count(Counter::NetInputBytes, input.len());
        self.count(Counter::Reads, 1);
        session.client.record.active_at.set(now);
        if !session.is_screened && !self.screen(session) {
            return 0;
        }
        self.follow_settings(session, now);
        let requests = self.run_input(session, input, now);
        self.settle(session);
        requests
    }

    /// Reports that the first `count` bytes of the session's replies have been sent.
    #[inline]
    pub fn sent(&self, session: &mut Session, count: usize) {
        session.replies.consume(count);
        session.publish_output();
        if matches!(session.client.pause, Some(Pause::Export(_)))
            && session.replies.len() < REFILL_BYTES
        {
            session.client.record.wake();
        }
        self.count(Counter::NetOutputBytes, count);
        self.count(Counter::Writes, 1);
    }

    /// Adds to one of the figures that INFO shows.
    #[inline]
    pub fn count(&self, counter: Counter, amount: usize) {
        self.counters.add(counter, amount);
    }

    #[inline]
    fn refresh_settings(&mut self) {
        let version = self.store.settings_version();
        if version != self.settings_version {
            (self.settings, self.settings_version) = (self.store.settings(), version);
        }
    }
}
