//! One session's feed: invalidations, and the echoes that say how fresh the cache is.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use vsockv_store::caching::Record;

use super::{Cache, Conversation, Moment};

/// What a session's clients know of it.
pub(super) struct Session {
    pub(super) cache: Arc<Cache>,
    /// From then on, they must not be answered from the cache. Each session has its own, since only
    /// its own echo shows that none of its clients has been closed.
    pub(super) fresh_until: Cell<Moment>,
    /// Since the latest nonce.
    pub(super) hits: Cell<u64>,
    pub(super) misses: Cell<u64>,
}

pub(crate) struct Feed {
    session: Rc<Session>,
    bound: Duration,
    /// What the cache has for it among its sources, once it has begun or is lost.
    source: Option<Option<u64>>,
    latest_nonce: u64,
    /// The start of a record.
    unfinished: Vec<u8>,
}

impl Feed {
    pub(crate) fn new(cache: Arc<Cache>, bound: Duration) -> Self {
        Self {
            session: Rc::new(Session {
                cache,
                fresh_until: Cell::default(),
                hits: Cell::default(),
                misses: Cell::default(),
            }),
            bound,
            source: None,
            latest_nonce: 0,
            unfinished: Vec::new(),
        }
    }

    /// For a new client of the session.
    pub(crate) fn converse(&self) -> Conversation {
        Conversation::new(Rc::clone(&self.session))
    }

    /// A nonce is the moment of its sending. TLS keeps anyone but the server from echoing it.
    pub(crate) fn nonce(&mut self, now: Moment) -> [u8; 8] {
        self.count();
        self.latest_nonce = now.as_micros().try_into().unwrap_or(0);
        self.latest_nonce.to_le_bytes()
    }

    pub(crate) fn take(&mut self, bytes: &[u8]) {
        let mut input = std::mem::take(&mut self.unfinished);
        input.extend(bytes);
        let mut rest = input.as_slice();
        while let Some((record, after)) = Record::read(rest) {
            self.follow(record);
            rest = after;
        }
        input.drain(..input.len() - rest.len());
        self.unfinished = input;
    }

    /// No more will come, although the session's clients go on.
    pub(crate) fn lose(&mut self) {
        self.set_source(Some(None));
    }

    fn count(&self) {
        let session = &self.session;
        (session.cache).count(session.hits.take(), session.misses.take());
    }

    fn follow(&mut self, record: Record<'_>) {
        match (self.source, record) {
            (Some(None), _) => {}
            (None, Record::Source(source)) => self.set_source(Some(Some(source))),
            (Some(_), Record::Stale(number, key)) => self.session.cache.invalidate(number, key),
            (Some(_), Record::Echo(nonce)) if nonce <= self.latest_nonce => {
                (self.session.fresh_until).set(Duration::from_micros(nonce) + self.bound);
            }
            _ => self.lose(),
        }
    }

    fn set_source(&mut self, source: Option<Option<u64>>) {
        self.session.fresh_until.set(Moment::ZERO);
        let earlier = std::mem::replace(&mut self.source, source);
        self.session.cache.change_sources(|sources| {
            if let Some(index) = sources.iter().position(|&it| Some(it) == earlier) {
                sources.swap_remove(index);
            }
            sources.extend(source);
        });
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.count();
        self.set_source(None);
    }
}
