//! A safe face for the raw hash table inside one of dashmap's shards.
//!
//! The raw table lets a command hash and look up its key once, however many steps it takes, and
//! lets SCAN, RANDOMKEY and prefetching reach single buckets; hashbrown marks that access unsafe.
//!
//! Invariant: a bucket is touched only while the table is borrowed, and only if hashbrown has
//! just produced it or `bucket` has checked that it is in range and full.

#![allow(unsafe_code)]

use dashmap::SharedValue;
use hashbrown::raw::{Bucket, RawTable};

use super::entry::Entry;
use super::hash::{GROUP_BUCKETS, KeyHash, KeyHasher};
use crate::memory::block_bytes;

type Pair = (Entry, SharedValue<()>);

/// The table of one shard.
pub(super) type Table = RawTable<Pair>;

/// Where an entry lies in its table, until the next insertion or removal.
#[derive(Clone, Copy)]
pub(super) struct Place(pub(super) usize);

/// What a key takes in its table: a pointer and a tag.
pub(crate) const BUCKET_BYTES: usize = size_of::<Pair>() + 1;
/// A table shrinks once fewer than one bucket in this many is full.
const SPARSE_RATIO: usize = 8;

#[inline]
pub(super) fn find(table: &Table, hash: KeyHash, key: &[u8]) -> Option<Place> {
    let bucket = table.find(hash.bits(), |(entry, _)| entry.key() == key)?;
    Some(place_of(table, &bucket))
}

/// Adds an entry whose key is not in the table.
#[inline]
pub(super) fn insert(table: &mut Table, hash: KeyHash, entry: Entry, hasher: &KeyHasher) -> Place {
    if table.len() == table.capacity() {
        rebuild(table, hasher);
    }
    let bucket = table.insert(hash.bits(), (entry, SharedValue::new(())), rehash(hasher));
    place_of(table, &bucket)
}

/// Removals leave marks that use up a table's room. hashbrown would double a table that is half
/// full of keys to get rid of them, and so make a full cache evict for nothing.
#[cold]
fn rebuild(table: &mut Table, hasher: &KeyHasher) {
    const SPARE_DIVISOR: usize = 16;
    let roomy = Table::with_capacity(table.len() + table.len() / SPARE_DIVISOR + 1);
    let (old, rehash) = (std::mem::replace(table, roomy), rehash(hasher));
    entries(&old).for_each(|entry| prefetch(entry.address()));
    for pair in old {
        table.insert(rehash(&pair), pair, &rehash);
    }
}

#[inline]
pub(super) fn get(table: &Table, place: Place) -> Option<&Entry> {
    // SAFETY: the bucket is full, and the reference borrows the table.
    bucket(table, place).map(|bucket| unsafe { &bucket.as_ref().0 })
}

#[inline]
pub(super) fn get_mut(table: &mut Table, place: Place) -> Option<&mut Entry> {
    // SAFETY: the bucket is full, and the reference borrows the table exclusively.
    bucket(table, place).map(|bucket| unsafe { &mut bucket.as_mut().0 })
}

/// Takes an entry out. No other entry moves.
pub(super) fn remove(table: &mut Table, place: Place) -> Option<Entry> {
    // SAFETY: the bucket is full and belongs to this table.
    bucket(table, place).map(|bucket| unsafe { table.remove(bucket).0.0 })
}

pub(super) fn shrink_if_sparse(table: &mut Table, hasher: &KeyHasher) {
    if table.buckets() > GROUP_BUCKETS && table.len() < table.buckets() / SPARSE_RATIO {
        table.shrink_to(table.len() * 2, rehash(hasher));
    }
}

pub(super) fn entries(table: &Table) -> impl Iterator<Item = &Entry> {
    // SAFETY: the iterator and its references borrow the table.
    unsafe { table.iter().map(|bucket| &bucket.as_ref().0) }
}

pub(super) fn into_entries(table: Table) -> impl Iterator<Item = Entry> + Send {
    table.into_iter().map(|(entry, _)| entry)
}

/// The entries that a lookup of `hash` would compare its key with.
#[inline]
pub(super) fn candidates(table: &Table, hash: KeyHash) -> impl Iterator<Item = &Entry> {
    // SAFETY: the iterator and its references borrow the table.
    unsafe {
        table
            .iter_hash(hash.bits())
            .map(|bucket| &bucket.as_ref().0)
    }
}

/// An entry chosen uniformly.
pub(super) fn sample<'a>(table: &'a Table, random: &mut fastrand::Rng) -> Option<&'a Entry> {
    const ATTEMPTS: usize = 16 * SPARSE_RATIO;
    (0..ATTEMPTS)
        .find_map(|_| get(table, Place(random.usize(..table.buckets()))))
        .or_else(|| entries(table).next())
}

/// The memory that the table itself takes.
#[inline]
pub(super) fn allocated_bytes(table: &Table) -> usize {
    block_bytes(table.allocation_info().1.size())
}

/// Starts loading the tags and the buckets of the group in which a lookup of `hash` begins.
#[inline]
pub(super) fn prefetch_group(table: &Table, hash: KeyHash) {
    #[expect(clippy::cast_possible_truncation, reason = "only the low bits count")]
    let home = hash.bits() as usize & (table.buckets() - 1);
    // Tags run upwards from this address, and buckets downwards.
    let middle = table.data_end().as_ptr().cast_const();
    prefetch(middle.cast::<u8>().wrapping_add(home));
    prefetch(middle.wrapping_sub(home + 1).cast());
    prefetch(middle.wrapping_sub(home + 1 + GROUP_BUCKETS / 2).cast());
}

/// Starts loading the entry that a lookup of `hash` most likely ends at.
#[inline]
pub(super) fn prefetch_entry(table: &Table, hash: KeyHash) {
    // Even the smallest entries often straddle two cache lines.
    const SPAN_BYTES: usize = 56;
    if let Some(entry) = candidates(table, hash).next() {
        prefetch(entry.address());
        prefetch(entry.address().wrapping_add(SPAN_BYTES));
    }
}

/// Starts loading the entry that a walk through the buckets will reach soon after `place`.
#[inline]
pub(super) fn prefetch_ahead(table: &Table, place: Place) {
    if let Some(entry) = get(table, Place(place.0 + 2 * GROUP_BUCKETS)) {
        prefetch(entry.address());
    }
}

#[inline]
pub(super) fn prefetch(address: *const u8) {
    // SAFETY: a prefetch is a hint, which is allowed for any address and changes no memory.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

#[inline]
fn bucket(table: &Table, Place(index): Place) -> Option<Bucket<Pair>> {
    // SAFETY: the index is checked before each use. A table without an allocation has no full
    // bucket.
    unsafe { (index < table.buckets() && table.is_bucket_full(index)).then(|| table.bucket(index)) }
}

#[inline]
fn place_of(table: &Table, bucket: &Bucket<Pair>) -> Place {
    // SAFETY: both callers pass a bucket that this table has just produced.
    Place(unsafe { table.bucket_index(bucket) })
}

fn rehash(hasher: &KeyHasher) -> impl Fn(&Pair) -> u64 {
    |(entry, _)| hasher.hash(entry.key()).bits()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::keyspace::Kind;

    /// Tables smaller than one group of tags, and those with no allocation, are laid out specially.
    #[test]
    fn every_way_of_reading_agrees_with_a_model_at_every_size() {
        let (mut random, hasher) = (fastrand::Rng::with_seed(1), KeyHasher::default());
        for key_count in [1, 3, 7, 14, 30, 200] {
            let (mut table, mut model) = (Table::new(), BTreeSet::new());
            for _ in 0..1000 {
                let key = random.u8(..key_count);
                let hash = hasher.hash(&[key]);
                prefetch_group(&table, hash);
                prefetch_entry(&table, hash);
                let listed = entries(&table).map(|entry| entry.key()[0]);
                assert_eq!(listed.collect::<BTreeSet<_>>(), model);
                let full = (0..table.buckets()).filter_map(|index| get(&table, Place(index)));
                assert_eq!(full.count(), model.len());
                let sampled = sample(&table, &mut random).map(|entry| entry.key()[0]);
                assert!(sampled.map_or(model.is_empty(), |key| model.contains(&key)));
                let offered = candidates(&table, hash).filter(|entry| entry.key() == [key]);
                assert_eq!(offered.count(), usize::from(model.contains(&key)));

                if let Some(place) = find(&table, hash, &[key]) {
                    assert!(model.remove(&key) && remove(&mut table, place).is_some());
                    shrink_if_sparse(&mut table, &hasher);
                } else {
                    assert!(model.insert(key));
                    insert(
                        &mut table,
                        hash,
                        Entry::inline(Kind::String, &[key], None, b""),
                        &hasher,
                    );
                }
            }
        }
    }

    #[test]
    fn a_stale_place_yields_nothing() {
        let (mut table, hasher) = (Table::new(), KeyHasher::default());
        assert!(get(&table, Place(0)).is_none());
        let entry = Entry::inline(Kind::String, b"key", None, b"value");
        let place = insert(&mut table, hasher.hash(b"key"), entry, &hasher);
        assert_eq!(remove(&mut table, place).unwrap().key(), b"key");
        for stale in [place, Place(table.buckets()), Place(usize::MAX)] {
            assert!(get_mut(&mut table, stale).is_none() && remove(&mut table, stale).is_none());
        }
    }

    #[test]
    fn keys_survive_growing_and_shrinking() {
        let (mut table, hasher) = (Table::new(), KeyHasher::default());
        let keys: Vec<[u8; 4]> = (0..5000u32).map(u32::to_le_bytes).collect();
        for key in &keys {
            let entry = Entry::inline(Kind::String, key, None, b"");
            insert(&mut table, hasher.hash(key), entry, &hasher);
        }
        for key in &keys[10..] {
            let place = find(&table, hasher.hash(key), key).unwrap();
            assert_eq!(remove(&mut table, place).unwrap().key(), key);
            shrink_if_sparse(&mut table, &hasher);
        }
        assert!(table.buckets() <= 10 * SPARSE_RATIO);
        assert_eq!(entries(&table).count(), 10);
        let present = |key: &[u8; 4]| find(&table, hasher.hash(key), key).is_some();
        assert!(keys[..10].iter().all(present));
    }
}
