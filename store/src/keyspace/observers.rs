//! Everyone who is told about changes to keys. They are told under the key's lock.

use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::Relaxed;

use super::entry::Entry;
use super::interests::Interests;
use super::{Kind, Location};
use crate::config::{EventClass, KeyspaceEvents, Settings};
use crate::pubsub::{Hub, Scope};
use crate::tracking::Tracking;
use crate::tripwire::Tripwire;

impl EventClass {
    pub(super) fn of(kind: Kind) -> Self {
        match kind {
            Kind::String => Self::String,
            Kind::List => Self::List,
            Kind::Set => Self::Set,
            Kind::SortedSet => Self::SortedSet,
            Kind::Hash => Self::Hash,
            Kind::Stream => Self::Stream,
        }
    }
}

#[derive(Default)]
pub(crate) struct Observers {
    pub(crate) interests: Interests,
    pub(crate) hub: Hub,
    pub(crate) tracking: Tracking,
    pub(crate) tripwire: Tripwire,
    /// The bits of `notify-keyspace-events`.
    wanted_events: AtomicU16,
}

impl Observers {
    pub(crate) fn follow(&self, settings: &Settings) {
        (self.wanted_events).store(settings.keyspace_events.0, Relaxed);
        self.tracking.follow(settings);
    }

    /// The client `origin` has changed a key, which now holds `entry`.
    #[inline(always)]
    pub(super) fn changed(&self, location: Location<'_>, entry: Option<&Entry>, origin: u64) {
        self.interests.touch(location, entry);
        if self.tracking.is_in_use() {
            (self.tracking).invalidate(location.key, location.hash.bits(), origin);
        }
    }

    #[inline]
    pub(super) fn wants_events(&self, class: EventClass) -> bool {
        self.wanted_events().has(class) && self.hub.is_in_use()
    }

    /// Whether somebody may be waiting to hear that a key or a field has expired.
    pub(super) fn await_expiry(&self) -> bool {
        let is_wanted = |class| self.wants_events(class);
        is_wanted(EventClass::Expired) || is_wanted(EventClass::Hash) || self.tracking.is_in_use()
    }

    #[inline]
    fn wanted_events(&self) -> KeyspaceEvents {
        KeyspaceEvents(self.wanted_events.load(Relaxed))
    }

    #[cold]
    pub(super) fn publish(&self, location: Location<'_>, event: &str) {
        self.tripwire.pass(event);
        let (wanted, key, event) = (self.wanted_events(), location.key, event.as_bytes());
        let mut digits = itoa::Buffer::new();
        let database = digits.format(location.database).as_bytes();
        let send = |start: &[u8], subject: &[u8], payload: &[u8]| {
            let channel = [start, database, b"__:", subject].concat();
            self.hub.publish(Scope::Channel, &channel, payload);
        };
        if wanted.by_key() {
            send(b"__keyspace@", key, event);
        }
        if wanted.by_event() {
            send(b"__keyevent@", event, key);
        }
    }
}
