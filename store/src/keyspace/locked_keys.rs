//! Several keys locked together, which makes a command on them atomic.

use std::collections::BTreeSet;

use super::database::ShardGuard;
use super::slot::{Held, Slot};
use super::{Collection, Entry, Location, Reading, View, WrongType};

/// A database's number and a shard's, which is also the order of locking.
type ShardId = (usize, usize);

/// The locks of all the keys that one command names.
pub(crate) struct LockedKeys<'a> {
    view: View<'a>,
    shards: Vec<(ShardId, ShardGuard<'a>)>,
    /// Under an LFU policy, the hashes of the keys that were opened: a command is one use of each.
    counted: BTreeSet<(usize, u64)>,
}

impl<'a> View<'a> {
    /// Locks keys, each given with its database. They may repeat.
    pub(crate) fn lock_all<'k>(
        self,
        keys: impl IntoIterator<Item = (usize, &'k [u8])>,
    ) -> LockedKeys<'a> {
        let hash = |(database, key)| (database, self.keyspace.hasher.hash(key));
        let mut hashes: Vec<_> = keys.into_iter().map(hash).collect();
        hashes.sort_unstable_by_key(|&(database, hash)| (database, hash.shard()));
        hashes.dedup_by_key(|&mut (database, hash)| (database, hash.shard()));
        let shards = hashes.into_iter().map(|(database, hash)| {
            let guard = self.keyspace.database(database).lock(hash.shard());
            guard.prefetch_home(hash);
            ((database, hash.shard()), guard)
        });
        LockedKeys {
            view: self,
            shards: shards.collect(),
            counted: BTreeSet::new(),
        }
    }
}

impl LockedKeys<'_> {
    /// One of the keys that were locked.
    pub(crate) fn slot<'s>(&'s mut self, database: usize, key: &'s [u8]) -> Slot<'s> {
        let location = self.view.keyspace.locate(database, key);
        let tally = &self.view.keyspace.database(database).tallies[location.hash.shard()];
        let index = self.index_of(location);
        let table = Held::Borrowed(&mut self.shards[index].1);
        let mut view = self.view;
        if view.keyspace.usage.is_counting() {
            view.touches &= self.counted.insert((database, location.hash.bits()));
        }
        Slot::open(view, table, tally, location)
    }

    /// Gives `target` the value and the expiry of another key, which is deleted without an event.
    pub(crate) fn move_key(
        &mut self,
        source: (usize, &[u8]),
        target: (usize, &[u8]),
    ) -> Option<()> {
        let entry = self.slot(source.0, source.1).take()?;
        self.slot(target.0, target.1).set_from(source.0, &entry);
        self.slot(source.0, source.1).record_removal();
        Some(())
    }

    /// [Reads](Slot::read) several keys, to be looked at together. It stops at the first entry
    /// that `check` refuses.
    pub(crate) fn read_all<'k, E>(
        &mut self,
        database: usize,
        keys: impl Iterator<Item = &'k [u8]> + Clone,
        check: impl Fn(&Entry) -> Result<(), E>,
    ) -> Result<Vec<Option<&Entry>>, E> {
        for key in keys.clone() {
            self.slot(database, key).read().map_or(Ok(()), &check)?;
        }
        let entries = keys.map(|key| {
            let location = self.view.keyspace.locate(database, key);
            let table = &self.shards[self.index_of(location)].1;
            table.get(table.find(location.hash, key)?)
        });
        Ok(entries.collect())
    }

    /// Reads several collections of one kind. A missing key is an empty one.
    pub(crate) fn read_all_as<'k, T: Collection>(
        &mut self,
        database: usize,
        keys: impl Iterator<Item = &'k [u8]> + Clone,
    ) -> Result<Vec<Reading<'_, T>>, WrongType> {
        let entries = self.read_all(database, keys, |entry| entry.collection::<T>().map(drop))?;
        let reading = |entry: Option<_>| entry.map_or(Ok(Reading::default()), Entry::collection);
        entries.into_iter().map(reading).collect()
    }

    fn index_of(&self, location: Location<'_>) -> usize {
        (self.shards)
            .binary_search_by_key(&(location.database, location.hash.shard()), |(id, _)| *id)
            .expect("a command uses only the keys that it has locked")
    }
}
