//! The one cache that all sessions share.

use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::flight::{Flight, Reply};
use super::table::{Content, Read, Table};
use super::{Moment, PATIENCE};

const REPLY_MAX_BYTES: usize = 1024 * 1024;
/// One part in so many of the size is for replies that have partly arrived.
const ARRIVING_SHARE: usize = 8;
/// A growing buffer takes up to twice its length.
const BUFFER_FACTOR: usize = 2;

/// What a client is to do with its read.
pub(super) enum Advice {
    Hit(Reply),
    /// Wait for this one, which sees every write that the cache has heard of.
    Join(Arc<Flight>),
    /// Send it so that its reply can be kept, and then land this.
    Lead(Arc<Flight>),
    /// Send it as it is.
    Pass,
}

pub(crate) struct Cache {
    hasher: ahash::RandomState,
    state: Mutex<State>,
    arriving_bytes: AtomicUsize,
    arriving_max_bytes: usize,
    /// The hits and the misses that have yet to be logged.
    outcomes: Mutex<[u64; 2]>,
}

struct State {
    table: Table,
    /// Each session's, or `None` for one whose feed is lost.
    sources: Vec<Option<u64>>,
    /// They are all the same. Otherwise a write on one session may be acknowledged unheard.
    is_usable: bool,
    /// The number of the latest invalidation. Every session brings each, and the first counts.
    applied: u64,
}

impl Cache {
    pub(crate) fn new(size_bytes: usize) -> Self {
        let arriving_max_bytes = size_bytes / ARRIVING_SHARE;
        Self {
            hasher: ahash::RandomState::new(),
            state: Mutex::new(State {
                table: Table::new(size_bytes - arriving_max_bytes),
                sources: Vec::new(),
                is_usable: false,
                applied: 0,
            }),
            arriving_bytes: AtomicUsize::new(0),
            arriving_max_bytes,
            outcomes: Mutex::default(),
        }
    }

    /// The hits and the misses since the last call, and the bytes in use.
    pub(crate) fn take_figures(&self) -> (u64, u64, usize) {
        let [hits, misses] = std::mem::take(&mut *self.outcomes.lock());
        let table_bytes = self.state.lock().table.bytes();
        (
            hits,
            misses,
            table_bytes + self.arriving_bytes.load(Relaxed),
        )
    }

    pub(super) fn count(&self, hits: u64, misses: u64) {
        let mut outcomes = self.outcomes.lock();
        *outcomes = [outcomes[0] + hits, outcomes[1] + misses];
    }

    pub(super) fn hash(&self, value: impl Hash) -> u64 {
        self.hasher.hash_one(value)
    }

    /// A client with a flight of its `own` for one of these keys must see nothing older than that.
    pub(super) fn advise(&self, read: Read<'_>, own: Option<&Arc<Flight>>, now: Moment) -> Advice {
        self.state.lock().advise(read, own, now)
    }

    /// Ends a flight. If it `is_contested`, its reply is good only if its entry still is.
    pub(super) fn land(&self, flight: &Arc<Flight>, content: Content, is_contested: bool) {
        let reply = match &content {
            Content::Reply(reply) => Some(reply.clone()),
            _ => None,
        };
        let is_current = self.state.lock().table.fill(flight, content);
        flight.land(reply.filter(|_| is_current || !is_contested));
    }

    pub(super) fn invalidate(&self, number: u64, key: Option<&[u8]>) {
        let key_hash = key.map(|key| self.hash(key));
        let state = &mut *self.state.lock();
        if number > state.applied {
            state.applied = number;
            match key_hash {
                Some(hash) => state.table.invalidate(hash),
                None => state.table.clear(),
            }
        }
    }

    /// A session's feed begins or ends, and the cache starts afresh.
    pub(super) fn change_sources(&self, change: impl FnOnce(&mut Vec<Option<u64>>)) {
        let state = &mut *self.state.lock();
        change(&mut state.sources);
        let first = state.sources.first().copied().flatten();
        state.is_usable = first.is_some() && state.sources.iter().all(|&source| source == first);
        state.applied = 0;
        state.table.clear();
    }

    pub(super) fn reply_max_bytes(&self) -> usize {
        REPLY_MAX_BYTES.min(self.arriving_max_bytes / BUFFER_FACTOR)
    }

    /// Makes room for more of a reply that arrives in pieces, if there is any.
    pub(super) fn reserve(&self, count: usize) -> bool {
        let grow =
            |held| Some(held + count * BUFFER_FACTOR).filter(|&it| it <= self.arriving_max_bytes);
        self.arriving_bytes
            .try_update(Relaxed, Relaxed, grow)
            .is_ok()
    }

    pub(super) fn release(&self, count: usize) {
        self.arriving_bytes
            .fetch_sub(count * BUFFER_FACTOR, Relaxed);
    }
}

impl State {
    fn advise(&mut self, read: Read<'_>, own: Option<&Arc<Flight>>, now: Moment) -> Advice {
        if !self.is_usable {
            return Advice::Pass;
        }
        let is_admitted = match (self.table.find(read).map(|entry| entry.content()), own) {
            (Some(Content::Awaited(flight)), _)
                if now.saturating_sub(flight.sent) < PATIENCE
                    && own.is_none_or(|own| Arc::ptr_eq(own, flight)) =>
            {
                return Advice::Join(Arc::clone(flight));
            }
            (Some(Content::Reply(reply)), None) if now < reply.expires => {
                return Advice::Hit(reply.clone());
            }
            (Some(Content::TooLarge), _)
            | (Some(Content::Reply(_) | Content::Awaited(_)), Some(_)) => false,
            (Some(_), _) => true,
            (None, _) => self.table.admits(read.hash),
        };
        if !is_admitted {
            return Advice::Pass;
        }
        let flight = Flight::new(read.hash, now);
        self.table.expect(read, &flight);
        Advice::Lead(flight)
    }
}
