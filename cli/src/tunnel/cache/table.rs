//! The entries, the keys that they depend on, and which entry gives way.
//!
//! An invalidation only marks its key. The entries stay, stale, and so a hot one keeps its standing
//! through a write. They wait in a ring, where each recent use spares an entry one turn.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashTable;
use vsockv_store::caching::Scope;

use super::flight::{Flight, Reply};

const USES_MAX: u8 = 3;
/// The door remembers about as many requests as there is room for small entries.
const BYTES_PER_DOOR_SLOT: usize = 512;
const DOOR_SLOTS_MAX: usize = 1 << 24;
/// A pointer and a control byte, in a table that is seven eighths full at most.
const SLOT_BYTES: usize = 11;
/// While a table doubles, its old and its new form both exist.
const GROWTH_FACTOR: usize = 3;
const SPARSE_FACTOR: usize = 4;
const ARC_BYTES: usize = 2 * size_of::<usize>();

/// One client's request, with the hashes of the whole and of each key.
#[derive(Clone, Copy)]
pub(super) struct Read<'a> {
    pub(super) scope: Scope,
    pub(super) request: &'a [u8],
    pub(super) hash: u64,
    pub(super) keys: &'a [u64],
}

/// Two keys with one hash only spoil each other's entries.
struct Key {
    hash: u64,
    is_stale: AtomicBool,
}

pub(super) enum Content {
    Nothing,
    Awaited(Arc<Flight>),
    Reply(Reply),
    /// Nobody need wait for its reply until one of its keys changes.
    TooLarge,
}

pub(super) struct Entry {
    hash: u64,
    scope: Scope,
    request: Box<[u8]>,
    keys: Box<[Arc<Key>]>,
    uses: u8,
    content: Content,
}

pub(super) struct Table {
    entries: HashTable<Box<Entry>>,
    /// Those that some entry depends on, and that are not stale.
    keys: HashTable<Arc<Key>>,
    ring: VecDeque<u64>,
    /// Traces of requests that were turned away. It is empty until the first eviction.
    door: Vec<u16>,
    entry_bytes: usize,
    index_bytes: usize,
    limit_bytes: usize,
}

impl Entry {
    pub(super) fn content(&self) -> &Content {
        match self.is_stale() {
            true => &Content::Nothing,
            false => &self.content,
        }
    }

    fn is_stale(&self) -> bool {
        self.keys.iter().any(|key| key.is_stale.load(Relaxed))
    }

    fn bytes(&self) -> usize {
        let reply_bytes = match &self.content {
            Content::Reply(reply) => allocated(ARC_BYTES + reply.bytes.len()),
            Content::Awaited(_) => allocated(ARC_BYTES + size_of::<Flight>()),
            Content::Nothing | Content::TooLarge => 0,
        };
        let key_bytes = self.keys.len() * allocated(ARC_BYTES + size_of::<Key>());
        let parts = [
            size_of::<Self>(),
            self.request.len(),
            size_of_val(&*self.keys),
        ];
        reply_bytes + key_bytes + parts.map(allocated).iter().sum::<usize>()
    }
}

/// The allocator has four sizes for each doubling.
fn allocated(bytes: usize) -> usize {
    bytes.next_multiple_of((bytes.next_power_of_two() / 8).max(16))
}

impl Table {
    pub(super) fn new(limit_bytes: usize) -> Self {
        Self {
            entries: HashTable::new(),
            keys: HashTable::new(),
            ring: VecDeque::new(),
            door: Vec::new(),
            entry_bytes: 0,
            index_bytes: 0,
            limit_bytes,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.entry_bytes + self.index_bytes + size_of_val(&*self.door)
    }

    pub(super) fn clear(&mut self) {
        *self = Self::new(self.limit_bytes);
    }

    pub(super) fn invalidate(&mut self, key_hash: u64) {
        if let Ok(found) = self.keys.find_entry(key_hash, |key| key.hash == key_hash) {
            found.remove().0.is_stale.store(true, Relaxed);
        }
    }

    /// This counts as a use.
    pub(super) fn find(&mut self, read: Read<'_>) -> Option<&Entry> {
        let entry = self
            .entries
            .find_mut(read.hash, |it| it.hash == read.hash)?;
        entry.uses = (entry.uses + 1).min(USES_MAX);
        (entry.scope == read.scope && *entry.request == *read.request).then_some(entry)
    }

    /// A full table takes a request only if it has lately been turned away. That spares the hot
    /// entries, and spares the server the tracking of keys that are read once.
    pub(super) fn admits(&mut self, hash: u64) -> bool {
        let [low, high, ..] = hash.to_be_bytes();
        let trace = u16::from_le_bytes([low, high]);
        let slot = hash.checked_rem(self.door.len() as u64);
        let slot = slot.and_then(|slot| self.door.get_mut(usize::try_from(slot).ok()?));
        slot.is_none_or(|slot| std::mem::replace(slot, trace) == trace)
    }

    /// Makes or renews the entry of a read that is about to be sent.
    pub(super) fn expect(&mut self, read: Read<'_>, flight: &Arc<Flight>) {
        let uses = self.remove(read.hash);
        if uses.is_none() {
            self.ring.push_back(read.hash);
        }
        let entry = Box::new(Entry {
            hash: read.hash,
            scope: read.scope,
            request: read.request.into(),
            keys: read.keys.iter().map(|&hash| self.key(hash)).collect(),
            uses: uses.unwrap_or(0),
            content: Content::Awaited(Arc::clone(flight)),
        });
        self.entry_bytes += entry.bytes();
        self.entries.insert_unique(read.hash, entry, |it| it.hash);
        self.make_room();
    }

    /// Fills the entry that awaits this flight. Returns false if it is stale or gone.
    pub(super) fn fill(&mut self, flight: &Arc<Flight>, content: Content) -> bool {
        let awaits = |entry: &Entry| matches!(&entry.content, Content::Awaited(it) if Arc::ptr_eq(it, flight));
        let Some(entry) = self.entries.find_mut(flight.hash, |entry| awaits(entry)) else {
            return false;
        };
        // A stale one lets go of the flight too, which is about to hold the reply.
        let is_current = !entry.is_stale();
        self.entry_bytes -= entry.bytes();
        let (content, keys) = match content {
            Content::Reply(_) | Content::TooLarge if is_current => (content, Box::default()),
            _ => (Content::Nothing, std::mem::take(&mut entry.keys)),
        };
        entry.content = content;
        self.entry_bytes += entry.bytes();
        self.release(keys);
        self.make_room();
        is_current
    }

    fn key(&mut self, hash: u64) -> Arc<Key> {
        let slot = self
            .keys
            .entry(hash, |key| key.hash == hash, |key| key.hash);
        let is_stale = AtomicBool::new(false);
        Arc::clone(
            slot.or_insert_with(|| Arc::new(Key { hash, is_stale }))
                .get(),
        )
    }

    /// Each step evicts an entry or spends one of its uses, so this ends.
    fn make_room(&mut self) {
        self.weigh_index();
        let room_bytes = self.limit_bytes - self.door_slots() * size_of::<u16>();
        while self.entry_bytes + self.index_bytes > room_bytes
            && let Some(hash) = self.ring.pop_front()
        {
            self.door.resize(self.door_slots(), 0);
            match self.entries.find_mut(hash, |entry| entry.hash == hash) {
                Some(entry) if entry.uses > 0 => {
                    entry.uses -= 1;
                    self.ring.push_back(hash);
                }
                _ => _ = self.remove(hash),
            }
        }
    }

    /// Leaves its place in the ring to the caller, and gives its uses.
    fn remove(&mut self, hash: u64) -> Option<u8> {
        let found = self.entries.find_entry(hash, |entry| entry.hash == hash);
        let (entry, _) = found.ok()?.remove();
        self.entry_bytes -= entry.bytes();
        self.release(entry.keys);
        Some(entry.uses)
    }

    fn release(&mut self, keys: Box<[Arc<Key>]>) {
        for key in keys {
            if Arc::strong_count(&key) == 2
                && let Ok(unused) = self.keys.find_entry(key.hash, |it| Arc::ptr_eq(it, &key))
            {
                unused.remove();
            }
        }
    }

    /// Removals lower a table's capacity but not its size, so the figure falls only by shrinking.
    fn weigh_index(&mut self) {
        let bytes = |slots: usize| slots * SLOT_BYTES * GROWTH_FACTOR;
        let used_slots = self.entries.len() + self.keys.len() + self.ring.len();
        if bytes(used_slots) * SPARSE_FACTOR < self.index_bytes {
            self.entries.shrink_to_fit(|entry| entry.hash);
            self.keys.shrink_to_fit(|key| key.hash);
            self.ring.shrink_to_fit();
            self.index_bytes = 0;
        }
        let slots = self.entries.capacity() + self.keys.capacity() + self.ring.capacity();
        self.index_bytes = self.index_bytes.max(bytes(slots));
    }

    fn door_slots(&self) -> usize {
        (self.limit_bytes / BYTES_PER_DOOR_SLOT).min(DOOR_SLOTS_MAX)
    }
}
