//! One worker's way into the store.

#[cfg(test)]
mod tests;

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use crate::clients::Peer;
use crate::commands::Call;
use crate::config::Settings;
use crate::keyspace::{Backlog, Prefetcher};
use crate::resp::{Lookahead, Parsed};
use crate::session::{Ending, Session};
use crate::stats::{Counter, Counters};
use crate::store::Store;
use crate::time::Time;

/// Runs the requests of one worker's clients.
pub struct Executor {
    store: Arc<Store>,
    counters: Arc<Counters>,
    prefetcher: Prefetcher,
    settings: Settings,
    settings_version: u64,
}

impl Executor {
    /// An executor for one more worker of `store`.
    pub fn new(store: Arc<Store>) -> Self {
        Self {
            counters: store.stats.add_worker(),
            prefetcher: Prefetcher::default(),
            settings_version: store.settings_version(),
            settings: store.settings(),
            store,
        }
    }

    /// Starts a client's session. Another worker wakes `waker` when it has ended the session.
    pub fn connect(&mut self, peer: Peer, waker: Waker, now: Time) -> Session {
        self.refresh_settings();
        let max_clients = self.settings.max_clients;
        let (record, admitted) = self.store.clients.admit(peer, waker, now, max_clients);
        let mut session = Session::new(Arc::clone(&self.store), record);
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
        if session.client.ending.is_some() || session.client.record.is_killed() {
            return 0;
        }
        self.refresh_settings();
        self.prefetcher.fetch(&self.store.keyspace);
        self.count(Counter::NetInputBytes, input.len());
        session.client.record.active_at.store(now.millis(), Relaxed);
        session
            .replies
            .set_limit(self.settings.output_limit_bytes());

        let requests;
        if session.unfinished.is_empty() {
            let rest;
            (requests, rest) = self.run_requests(session, input, now);
            session.keep(rest);
        } else {
            session.keep(input);
            let joined = mem::take(&mut session.unfinished);
            let rest;
            (requests, rest) = self.run_requests(session, &joined, now);
            if rest.len() == joined.len() {
                session.unfinished = joined;
            } else {
                session.keep(rest);
            }
        }
        self.settle(session);
        requests
    }

    /// Reports that the first `count` bytes of the session's replies have been sent.
    #[inline]
    pub fn sent(&self, session: &mut Session, count: usize) {
        session.replies.consume(count);
        session.publish_sizes();
        self.count(Counter::NetOutputBytes, count);
    }

    /// Does one short slice of background work, such as deleting expired keys.
    pub fn maintain(&self, now: Time) -> Backlog {
        self.store.sample_gauges(now);
        let view = self.store.keyspace.view(now.millis(), &self.counters);
        view.reclaim()
    }

    /// Adds to one of the figures that INFO shows.
    #[inline]
    pub fn count(&self, counter: Counter, amount: usize) {
        self.counters.add(counter, amount);
    }

    /// Runs the whole requests at the start of `input`. Returns their number and what is left.
    fn run_requests<'a>(
        &mut self,
        session: &mut Session,
        mut input: &'a [u8],
        now: Time,
    ) -> (usize, &'a [u8]) {
        let mut requests = 0;
        let mut unseen_bytes = input.len();
        while !input.is_empty() && session.client.ending.is_none() {
            match session.parser.parse(input, self.settings.bulk_max_bytes) {
                Ok(Parsed::Request { arguments, length }) => {
                    input = &input[length..];
                    if !input.is_empty() && input.len() <= unseen_bytes {
                        unseen_bytes = self.look_ahead(session.client.database, input);
                    }
                    if arguments.len() == 0 {
                        session.client.end_request(&mut session.replies);
                        continue;
                    }
                    requests += 1;
                    Call {
                        arguments,
                        reply: &mut session.replies,
                        client: &mut session.client,
                        store: &self.store,
                        settings: &self.settings,
                        counters: &self.counters,
                        now,
                    }
                    .run();
                    self.refresh_settings();
                }
                Ok(Parsed::Incomplete { awaited_length }) => {
                    session.awaited_length = awaited_length;
                    break;
                }
                Err(error) => {
                    self.count(Counter::ErrorReplies, 1);
                    session.replies.error(&error.message());
                    session.client.ending = Some(Ending::Protocol(error));
                }
            }
            if session.replies.has_overflowed() {
                self.count(Counter::OutputLimitDisconnections, 1);
                session.client.ending = Some(Ending::OutputLimit);
            }
        }
        (requests, input)
    }

    /// Prefetches for the next requests of a pipeline, and returns how much lies beyond them.
    fn look_ahead(&mut self, database: usize, input: &[u8]) -> usize {
        let keyspace = &self.store.keyspace;
        let mut lookahead = Lookahead::new(input);
        for key in lookahead.by_ref().take(Prefetcher::KEYS_MAX) {
            self.prefetcher.expect(keyspace, database, key);
        }
        self.prefetcher.fetch(keyspace);
        lookahead.unseen_bytes()
    }

    /// Ends a session's turn: enforces its limit, and frees what it no longer needs.
    fn settle(&self, session: &mut Session) {
        let held_bytes = session.unfinished.len().max(session.parser.index_bytes());
        if held_bytes > self.settings.query_limit_bytes {
            self.count(Counter::QueryLimitDisconnections, 1);
            session.end(Ending::QueryLimit);
        } else if let Some(ending) = session.client.ending {
            session.end(ending);
        }
        session.parser.trim();
        session.publish_sizes();
    }

    #[inline]
    fn refresh_settings(&mut self) {
        let version = self.store.settings_version();
        if version != self.settings_version {
            (self.settings, self.settings_version) = (self.store.settings(), version);
        }
    }
}
