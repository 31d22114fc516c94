//! CLIENT TRACKING: who caches which keys, and is told when they change.
//!
//! A reader is noted under its key's lock before it reads, and a change is reported under that lock,
//! so no change after a read goes unreported. The report is mail, which joins the reader's replies
//! only after the request that is running. As in Redis, a name stands for its key in every database.
//!
//! Locks are taken in this order: a key's, a shard of the readers, the trackers, and then the
//! changes or a feed.

mod broadcasts;
mod feeds;
mod own;
mod readers;
mod trackers;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use parking_lot::RwLock;

use self::broadcasts::Changes;
pub(crate) use self::feeds::Feed;
use self::feeds::Names;
pub use self::feeds::Subscription;
pub(crate) use self::own::{OwnTracking, Terms};
use self::readers::Readers;
pub(crate) use self::trackers::{Mode, Tracker};
use self::trackers::{Notice, Trackers};
use crate::config::Settings;

/// Beside `tracking-table-max-keys`, since a key's name may be huge and have many readers.
const READERS_MAX_BYTES: usize = 256 * 1024 * 1024;
/// Nor more than one part in so many of `maxmemory`, since a user who may only read can fill it.
const MEMORY_SHARE: usize = 8;
const READERS_MIN_BYTES: usize = 1024 * 1024;
/// A read adds one key, so this also wears down a table that is far too large.
const EVICTIONS_PER_READ: usize = 8;
const EVICTIONS_PER_SLICE: usize = 1024;

#[derive(Default)]
pub(crate) struct Tracking {
    /// While no client tracks, a change costs this one load.
    is_in_use: AtomicBool,
    has_prefixes: AtomicBool,
    keys_max: AtomicUsize,
    bytes_max: AtomicUsize,
    readers: Readers,
    trackers: RwLock<Trackers>,
    changes: Changes,
    feed_names: Names,
}

/// The figures of INFO.
pub(crate) struct Census {
    pub(crate) clients: usize,
    pub(crate) keys: usize,
    /// The pairs of a key and a reader.
    pub(crate) items: usize,
    pub(crate) prefixes: usize,
}

impl Tracking {
    pub(crate) fn follow(&self, settings: &Settings) {
        let keys_max = Some(settings.tracked_keys_max).filter(|&keys| keys > 0);
        self.keys_max.store(keys_max.unwrap_or(usize::MAX), Relaxed);
        let bytes_max = match settings.memory_limit_bytes() {
            0 => READERS_MAX_BYTES,
            limit => (limit / MEMORY_SHARE).clamp(READERS_MIN_BYTES, READERS_MAX_BYTES),
        };
        self.bytes_max.store(bytes_max, Relaxed);
        self.trackers.write().users = settings.users.clone();
    }

    #[inline]
    pub(crate) fn is_in_use(&self) -> bool {
        self.is_in_use.load(Relaxed)
    }

    /// Notes that the client or the feed `id` reads a key.
    pub(crate) fn remember(&self, key: &[u8], hash: u64, id: u64) {
        let is_alive = |id| {
            let trackers = self.trackers.read();
            trackers.by_id.contains_key(&id) || trackers.feeds.contains_key(&id)
        };
        self.readers.add(key, hash, id, is_alive);
        self.evict(self.keys_max.load(Relaxed), EVICTIONS_PER_READ);
    }

    /// The client `origin`, or the server if that is zero, has changed a key.
    #[cold]
    pub(crate) fn invalidate(&self, key: &[u8], hash: u64, origin: u64) {
        (self.readers).remove(key, hash, |ids| self.tell_readers(key, ids, origin));
        if self.has_prefixes.load(Relaxed) {
            self.changes.add(&self.trackers.read(), key, origin);
        }
    }

    /// Tells every tracker to forget all that it has cached.
    pub(crate) fn invalidate_all(&self) {
        if self.is_in_use() || self.readers.key_count() > 0 {
            self.readers.clear(|| {
                self.trackers.read().by_id.values().for_each(|t| t.reset());
                self.reset_feeds();
            });
        }
    }

    /// Sends what has gathered for the trackers in BCAST mode. Every turn ends with this, so it
    /// happens before any reply that shows one of the changes can leave.
    #[inline]
    pub(crate) fn broadcast(&self) {
        if self.changes.are_waiting() {
            self.changes.send(&self.trackers.read());
        }
    }

    /// Does one slice of background work, and returns whether more is left.
    pub(crate) fn maintain(&self) -> bool {
        self.broadcast();
        let keys_max = match self.is_in_use() {
            true => self.keys_max.load(Relaxed),
            false => 0,
        };
        self.evict(keys_max, EVICTIONS_PER_SLICE)
    }

    pub(crate) fn census(&self) -> Census {
        let trackers = self.trackers.read();
        Census {
            clients: trackers.by_id.len(),
            keys: self.readers.key_count(),
            items: self.readers.item_count(),
            prefixes: trackers.by_prefix.len(),
        }
    }

    /// Invalidates up to `count` keys while there are too many, and returns whether there still are.
    fn evict(&self, keys_max: usize, count: usize) -> bool {
        let bytes_max = self.bytes_max.load(Relaxed);
        let is_crowded = || self.readers.key_count() > keys_max || self.readers.bytes() > bytes_max;
        for _ in (0..count).take_while(|_| is_crowded()) {
            (self.readers).remove_any(|key, ids| self.tell_readers(key, ids, 0));
        }
        is_crowded()
    }

    fn tell_readers(&self, key: &[u8], ids: &[u64], origin: u64) {
        let (trackers, keys) = (self.trackers.read(), [key]);
        let mut notice = None;
        for feed in ids.iter().filter_map(|id| trackers.feeds.get(id)) {
            feed.invalidate(Some(key));
        }
        for tracker in ids.iter().filter_map(|id| trackers.by_id.get(id)) {
            if tracker.mode != Mode::Broadcast && tracker.minds(origin) {
                trackers.tell(tracker, notice.get_or_insert_with(|| Notice::of(&keys)));
            }
        }
    }

    fn change_trackers(&self, change: impl FnOnce(&mut Trackers)) {
        let mut trackers = self.trackers.write();
        change(&mut trackers);
        let is_unused = trackers.by_id.is_empty() && trackers.feeds.is_empty();
        self.is_in_use.store(!is_unused, Relaxed);
        (self.has_prefixes).store(!trackers.by_prefix.is_empty(), Relaxed);
    }
}
