//! A consumer group: its consumers, and the entries that they have yet to acknowledge.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Id, Log, Progress, tree_bytes};
use crate::time::UnixMillis;

/// A consumer's name, which its pending entries share.
pub(crate) type Name = Arc<[u8]>;

/// The two counts in front of a shared name.
const NAME_OVERHEAD_BYTES: usize = 2 * size_of::<usize>();

/// The latest delivery of an entry that is pending.
#[derive(Clone)]
pub(crate) struct Delivery {
    pub(crate) consumer: Name,
    pub(crate) at: UnixMillis,
    /// Clients can set it to anything, so it wraps around.
    pub(crate) count: i64,
}

#[derive(Clone)]
pub(crate) struct Consumer {
    /// When it last asked for entries.
    pub(crate) seen_at: UnixMillis,
    /// When it was last given one to acknowledge.
    pub(crate) active_at: Option<UnixMillis>,
    pending: BTreeSet<Id>,
}

/// A change to a group, noted for its effect.
#[derive(Clone)]
pub(super) enum Touch {
    Consumer(Name),
    /// To the consumer that was touched last, with the time and the count.
    Delivered(Id, UnixMillis, i64),
    Acknowledged(Id),
}

#[derive(Clone, Default)]
pub(super) struct Touches(pub(super) Vec<Touch>);

#[derive(Clone)]
pub(crate) struct Group {
    pub(crate) progress: Progress,
    /// Each ID here is also in the set of its consumer, and in no other.
    pending: BTreeMap<Id, Delivery>,
    consumers: BTreeMap<Name, Consumer>,
    name_bytes: usize,
    /// Only during an edit that is logged.
    pub(super) touches: Option<Box<Touches>>,
}

impl Delivery {
    /// Zero if the clock has been set back.
    pub(crate) fn idle_millis(&self, now: UnixMillis) -> i64 {
        (now - self.at).max(0)
    }
}

impl Consumer {
    pub(crate) fn pending(&self) -> &BTreeSet<Id> {
        &self.pending
    }
}

impl Group {
    pub(super) fn new(progress: Progress) -> Self {
        Self {
            progress,
            pending: BTreeMap::new(),
            consumers: BTreeMap::new(),
            name_bytes: 0,
            touches: None,
        }
    }

    pub(crate) fn pending(&self) -> &BTreeMap<Id, Delivery> {
        &self.pending
    }

    pub(crate) fn consumers(&self) -> &BTreeMap<Name, Consumer> {
        &self.consumers
    }

    /// The entries that are pending for one consumer, from `start` on.
    pub(crate) fn pending_for<'a>(
        &'a self,
        consumer: &'a Consumer,
        start: Id,
    ) -> impl Iterator<Item = (&'a Id, &'a Delivery)> + Clone {
        (consumer.pending.range(start..)).filter_map(|id| self.pending.get_key_value(id))
    }

    pub(super) fn heap_bytes(&self) -> usize {
        tree_bytes::<(Id, Delivery)>(self.pending.len())
            + tree_bytes::<Id>(self.pending.len())
            + tree_bytes::<(Name, Consumer)>(self.consumers.len())
            + self.name_bytes
    }

    /// Notes that a consumer has called, and returns its name and whether it is new.
    pub(crate) fn attend(&mut self, name: &[u8], now: UnixMillis) -> (Name, bool) {
        let known = self.consumers.get_key_value(name);
        let is_new = known.is_none();
        let name = known.map_or_else(|| name.into(), |(name, _)| Arc::clone(name));
        let consumer = self.consumers.entry(Arc::clone(&name)).or_insert(Consumer {
            seen_at: now,
            active_at: None,
            pending: BTreeSet::new(),
        });
        consumer.seen_at = now;
        if is_new {
            self.name_bytes += NAME_OVERHEAD_BYTES + name.len();
        }
        self.touch(|| Touch::Consumer(Arc::clone(&name)));
        (name, is_new)
    }

    /// Makes a consumer if need be, with these times.
    pub(crate) fn put_consumer(
        &mut self,
        name: &[u8],
        seen_at: UnixMillis,
        active_at: Option<UnixMillis>,
    ) -> Name {
        let (name, _) = self.attend(name, seen_at);
        self.consumer_mut(&name).active_at = active_at;
        name
    }

    /// Forgets a consumer and its pending entries, and returns their number if it was known.
    pub(crate) fn dismiss(&mut self, name: &[u8]) -> Option<usize> {
        let consumer = self.consumers.remove(name)?;
        self.name_bytes -= NAME_OVERHEAD_BYTES + name.len();
        for id in &consumer.pending {
            self.pending.remove(id);
        }
        self.touch(|| Touch::Consumer(name.into()));
        Some(consumer.pending.len())
    }

    /// Moves on by at most `count` entries, and returns how many there were. They become pending for
    /// `consumer`, if there is one.
    pub(crate) fn deliver(
        &mut self,
        log: &Log,
        count: usize,
        consumer: Option<&Name>,
        now: UnixMillis,
    ) -> usize {
        let Some(start) = self.progress.last_delivered.next() else {
            return 0;
        };
        let (first, mut delivered) = (log.first_id(), 0);
        for record in log.ascending(start).take(count) {
            self.progress.advance(log, first, record.id);
            if let Some(consumer) = consumer.cloned() {
                let (at, count) = (now, 1);
                self.assign(
                    record.id,
                    Delivery {
                        consumer,
                        at,
                        count,
                    },
                    now,
                );
            }
            delivered += 1;
        }
        delivered
    }

    /// Returns at most `count` of a consumer's pending IDs from `start` on. Those whose entries
    /// still exist count as delivered again.
    pub(crate) fn redeliver(
        &mut self,
        log: &Log,
        consumer: &[u8],
        start: Id,
        count: usize,
        now: UnixMillis,
    ) -> Vec<Id> {
        let own = self.consumers.get(consumer).into_iter();
        let ids = own.flat_map(|consumer| consumer.pending.range(start..));
        let ids: Vec<Id> = ids.take(count).copied().collect();
        for id in ids.iter().filter(|&&id| log.get(id).is_some()) {
            if let Some(delivery) = self.pending.get_mut(id) {
                (delivery.at, delivery.count) = (now, delivery.count.wrapping_add(1));
                let count = delivery.count;
                self.touch(|| Touch::Delivered(*id, now, count));
            }
        }
        ids
    }

    /// Makes an entry pending for a consumer that has attended, whoever had it before.
    pub(crate) fn assign(&mut self, id: Id, delivery: Delivery, now: UnixMillis) {
        self.put_pending(id, delivery).active_at = Some(now);
    }

    /// Like `assign`, but it does not count as activity of the consumer, whom it returns.
    pub(crate) fn put_pending(&mut self, id: Id, delivery: Delivery) -> &mut Consumer {
        self.touch(|| Touch::Delivered(id, delivery.at, delivery.count));
        let name = Arc::clone(&delivery.consumer);
        if let Some(earlier) = self.pending.insert(id, delivery) {
            self.release(id, &earlier);
        }
        let consumer = self.consumer_mut(&name);
        consumer.pending.insert(id);
        consumer
    }

    /// Returns whether the entry was pending.
    pub(crate) fn acknowledge(&mut self, id: Id) -> bool {
        let Some(delivery) = self.pending.remove(&id) else {
            return false;
        };
        self.release(id, &delivery);
        self.touch(|| Touch::Acknowledged(id));
        true
    }

    fn consumer_mut(&mut self, name: &Name) -> &mut Consumer {
        self.consumers.get_mut(name).expect("it has attended")
    }

    fn touch(&mut self, touch: impl FnOnce() -> Touch) {
        if let Some(touches) = &mut self.touches {
            touches.0.push(touch());
        }
    }

    fn release(&mut self, id: Id, delivery: &Delivery) {
        if let Some(consumer) = self.consumers.get_mut(&delivery.consumer) {
            consumer.pending.remove(&id);
        }
    }
}
