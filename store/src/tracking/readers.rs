//! Which clients have read which keys since those last changed.
//!
//! A key's readers are told under its shard's lock. So whoever finds a key gone from here knows that
//! they have their mail.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashTable;
use parking_lot::Mutex;

/// Many, since growing one or picking a key from it visits all its keys.
const SHARD_COUNT: usize = 1024;
/// Bits that hashbrown does not use at these sizes.
const SHARD_SHIFT: u32 = 40;

struct Read {
    key: Box<[u8]>,
    hash: u64,
    /// In ascending order.
    ids: Vec<u64>,
}

pub(super) struct Readers {
    shards: Box<[Mutex<HashTable<Read>>]>,
    keys: AtomicUsize,
    key_bytes: AtomicUsize,
    items: AtomicUsize,
}

impl Default for Readers {
    fn default() -> Self {
        Self {
            shards: (0..SHARD_COUNT).map(|_| Mutex::default()).collect(),
            keys: AtomicUsize::new(0),
            key_bytes: AtomicUsize::new(0),
            items: AtomicUsize::new(0),
        }
    }
}

impl Readers {
    pub(super) fn key_count(&self) -> usize {
        self.keys.load(Relaxed)
    }

    pub(super) fn item_count(&self) -> usize {
        self.items.load(Relaxed)
    }

    /// The names and the ids, with their places in the table.
    pub(super) fn bytes(&self) -> usize {
        let place_bytes = self.key_count() * size_of::<Read>();
        place_bytes + self.key_bytes.load(Relaxed) + self.item_count() * size_of::<u64>()
    }

    pub(super) fn add(&self, key: &[u8], hash: u64, id: u64, is_alive: impl Fn(u64) -> bool) {
        let mut shard = self.shard(hash).lock();
        let entry = shard.entry(hash, |read| *read.key == *key, |read| read.hash);
        let entry = entry.or_insert_with(|| {
            self.keys.fetch_add(1, Relaxed);
            self.key_bytes.fetch_add(key.len(), Relaxed);
            let (key, ids) = (key.into(), Vec::with_capacity(1));
            Read { key, hash, ids }
        });
        let ids = &mut entry.into_mut().ids;
        if ids.binary_search(&id).is_ok() {
            return;
        }
        // A key that never changes would otherwise collect every client that has ever come.
        if ids.len() == ids.capacity() {
            let before = ids.len();
            ids.retain(|&id| is_alive(id));
            ids.reserve(ids.len());
            self.items.fetch_sub(before - ids.len(), Relaxed);
        }
        ids.insert(ids.partition_point(|&other| other < id), id);
        self.items.fetch_add(1, Relaxed);
    }

    /// Forgets a key, and passes its readers to `tell` if it had any.
    pub(super) fn remove(&self, key: &[u8], hash: u64, tell: impl FnOnce(&[u64])) {
        let mut shard = self.shard(hash).lock();
        if let Some(read) = self.take(&mut shard, hash, |read| *read.key == *key) {
            tell(&read.ids);
        }
    }

    /// Like `remove`, for a key chosen at random.
    pub(super) fn remove_any(&self, tell: impl FnOnce(&[u8], &[u64])) {
        let (before, after) = self.shards.split_at(fastrand::usize(..SHARD_COUNT));
        let mut shards = after.iter().chain(before).map(Mutex::lock);
        if let Some(mut shard) = shards.find(|shard| !shard.is_empty())
            && let Some(hash) = (shard.iter().nth(fastrand::usize(..shard.len()))).map(|r| r.hash)
            && let Some(read) = self.take(&mut shard, hash, |read| read.hash == hash)
        {
            tell(&read.key, &read.ids);
        }
    }

    /// Forgets every key, and calls `tell` before any can be added again.
    pub(super) fn clear(&self, tell: impl FnOnce()) {
        let mut shards: Vec<_> = self.shards.iter().map(Mutex::lock).collect();
        tell();
        for total in [&self.keys, &self.key_bytes, &self.items] {
            total.store(0, Relaxed);
        }
        (shards.iter_mut()).for_each(|shard| **shard = HashTable::new());
    }

    /// Like `clear`, for the readers from the id `first` on.
    pub(super) fn clear_from(&self, first: u64, tell: impl FnOnce()) {
        let mut shards: Vec<_> = self.shards.iter().map(Mutex::lock).collect();
        tell();
        for shard in &mut shards {
            shard.retain(|read| {
                let kept = read.ids.partition_point(|&id| id < first);
                self.items.fetch_sub(read.ids.len() - kept, Relaxed);
                read.ids.truncate(kept);
                if kept == 0 {
                    self.keys.fetch_sub(1, Relaxed);
                    self.key_bytes.fetch_sub(read.key.len(), Relaxed);
                }
                kept > 0
            });
            shard.shrink_to_fit(|read| read.hash);
        }
    }

    fn take(
        &self,
        shard: &mut HashTable<Read>,
        hash: u64,
        is_wanted: impl Fn(&Read) -> bool,
    ) -> Option<Read> {
        let (read, _) = shard.find_entry(hash, is_wanted).ok()?.remove();
        if shard.len() < shard.capacity() / 16 {
            shard.shrink_to_fit(|read| read.hash);
        }
        self.keys.fetch_sub(1, Relaxed);
        self.key_bytes.fetch_sub(read.key.len(), Relaxed);
        self.items.fetch_sub(read.ids.len(), Relaxed);
        Some(read)
    }

    fn shard(&self, hash: u64) -> &Mutex<HashTable<Read>> {
        &self.shards[(hash >> SHARD_SHIFT) as usize % SHARD_COUNT]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_never_changes_sheds_the_readers_that_have_gone() {
        let readers = Readers::default();
        for id in 1..=10_000 {
            readers.add(b"key", 0, id, |other| other == 1 || other + 3 > id);
        }
        assert!(readers.item_count() <= 16);
        let mut told = Vec::new();
        readers.remove(b"key", 0, |ids| told = ids.to_vec());
        assert!(told.starts_with(&[1]) && told.ends_with(&[9_998, 9_999, 10_000]));
        assert_eq!((readers.key_count(), readers.bytes()), (0, 0));
    }
}
