//! The feeds that keep tunnels' caches fresh.
//!
//! A cache is one reader of keys, whichever of its tunnel's sessions a read came on. Every session
//! subscribes by the cache's secret name, and gets every invalidation under the same number. A
//! session sends them ahead of its replies, so a reply to any client proves that the cache has heard
//! of all earlier changes.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::task::Waker;

use parking_lot::Mutex;

use super::Tracking;
use crate::caching::Record;
use crate::session::Session;
use crate::store::Store;

/// A session that is this far behind is told to forget everything instead.
const WAITING_MAX_BYTES: usize = 256 * 1024;
/// Each invalidation is copied for every session. A tunnel has half as many at most.
const SESSIONS_MAX: usize = 512;
/// What an idle session may keep allocated.
const RETAINED_BYTES: usize = 8 * 1024;
/// No client's id has this bit.
const FEED_BIT: u64 = 1 << 63;

type Name = [u8; 16];
pub(super) type Names = Mutex<HashMap<Name, Arc<Feed>>>;

pub(crate) struct Feed {
    /// Its id among the readers. It is random, so it also tells a cache one feed from another.
    pub(crate) id: u64,
    /// Until somebody has logged in, it hears of nothing, and costs writers nothing.
    is_enrolled: AtomicBool,
    /// The invalidations so far. It changes only under the lock of the sessions.
    count: AtomicU64,
    sessions: Mutex<Sessions>,
}

#[derive(Default)]
struct Sessions {
    /// The first is the one that was last known to be alive.
    boxes: Vec<Outbox>,
    last_ticket: u64,
}

struct Outbox {
    ticket: u64,
    records: Vec<u8>,
    waker: Waker,
    is_woken: bool,
}

/// One session's share of the feed of its tunnel's cache.
pub struct Subscription {
    store: Arc<Store>,
    /// One past the limit has none, and a feed of its own. Its tunnel then caches nothing.
    name: Option<Name>,
    feed: Arc<Feed>,
    ticket: u64,
    has_begun: bool,
}

impl Feed {
    fn new() -> Arc<Self> {
        Arc::new(Self {
            id: RandomState::new().hash_one(()) | FEED_BIT,
            is_enrolled: AtomicBool::new(false),
            count: AtomicU64::new(0),
            sessions: Mutex::default(),
        })
    }

    pub(crate) fn count(&self) -> u64 {
        self.count.load(Acquire)
    }

    /// Says that a key is stale, or that all are. One session is enough to hurry the news: the
    /// others send it with their next reply or echo.
    pub(super) fn invalidate(&self, key: Option<&[u8]>) {
        let mut sessions = self.sessions.lock();
        let number = self.count() + 1;
        self.count.store(number, Release);
        for (index, outbox) in sessions.boxes.iter_mut().enumerate() {
            Record::Stale(number, key).write(&mut outbox.records);
            let is_filling = outbox.records.len() > WAITING_MAX_BYTES / 2;
            if outbox.records.len() > WAITING_MAX_BYTES {
                outbox.records = Vec::new();
                Record::Stale(number, None).write(&mut outbox.records);
            }
            if (index == 0 || is_filling) && !mem::replace(&mut outbox.is_woken, true) {
                outbox.waker.wake_by_ref();
            }
        }
    }
}

impl Tracking {
    /// Call this before any key is tracked for the feed.
    pub(crate) fn enrol(&self, feed: &Arc<Feed>) {
        if !feed.is_enrolled.load(Acquire) {
            self.change_trackers(|all| _ = all.feeds.insert(feed.id, Arc::clone(feed)));
            feed.is_enrolled.store(true, Release);
        }
    }

    /// Users have changed, so no cache may keep its replies, or hear any more of their keys.
    pub(crate) fn revoke_feeds(&self) {
        let has_feeds = !self.trackers.read().feeds.is_empty();
        if has_feeds {
            self.readers.clear_from(FEED_BIT, || self.reset_feeds());
        }
    }

    /// Tells every tunnel's cache to forget all that it has.
    pub(super) fn reset_feeds(&self) {
        (self.trackers.read().feeds.values()).for_each(|feed| feed.invalidate(None));
    }
}

impl Subscription {
    pub(crate) fn new(store: Arc<Store>, name: Name, waker: Waker) -> Self {
        let mut names = store.tracking().feed_names.lock();
        let named = names.entry(name).or_insert_with(Feed::new);
        let has_room = named.sessions.lock().boxes.len() < SESSIONS_MAX;
        let (name, feed) = match has_room {
            true => (Some(name), Arc::clone(named)),
            false => (None, Feed::new()),
        };
        let mut sessions = feed.sessions.lock();
        sessions.last_ticket += 1;
        let ticket = sessions.last_ticket;
        sessions.boxes.push(Outbox {
            ticket,
            records: Vec::new(),
            waker,
            is_woken: false,
        });
        drop((sessions, names));
        Self {
            store,
            name,
            feed,
            ticket,
            has_begun: false,
        }
    }

    /// Lets the cache read through a client of this session. That must not be run after this is dropped.
    pub fn admit(&self, session: &mut Session) {
        session.client.feed = Some(Arc::clone(&self.feed));
    }

    /// What the records that wait take.
    pub fn held_bytes(&self) -> usize {
        let boxes = &self.feed.sessions.lock().boxes;
        let own = boxes.iter().find(|outbox| outbox.ticket == self.ticket);
        own.map_or(0, |outbox| outbox.records.capacity())
    }

    /// Replaces `records` with all that wait. `is_alive` says that the tunnel has just been heard.
    pub fn take(&mut self, records: &mut Vec<u8>, is_alive: bool) {
        records.clear();
        records.shrink_to(RETAINED_BYTES);
        if !mem::replace(&mut self.has_begun, true) {
            Record::Source(self.feed.id).write(records);
        }
        let boxes = &mut self.feed.sessions.lock().boxes;
        if let Some(index) = boxes.iter().position(|it| it.ticket == self.ticket) {
            records.append(&mut boxes[index].records);
            boxes[index].records.shrink_to(RETAINED_BYTES);
            boxes[index].is_woken = false;
            if is_alive {
                boxes.swap(0, index);
            }
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let tracking = self.store.tracking();
        let mut names = tracking.feed_names.lock();
        let mut sessions = self.feed.sessions.lock();
        sessions.boxes.retain(|outbox| outbox.ticket != self.ticket);
        if sessions.boxes.is_empty() {
            if let Some(name) = &self.name {
                names.remove(name);
            }
            drop((sessions, names));
            if self.feed.is_enrolled.load(Acquire) {
                tracking.change_trackers(|all| _ = all.feeds.remove(&self.feed.id));
            }
        }
    }
}
