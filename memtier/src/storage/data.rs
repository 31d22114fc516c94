//! The data of the snapshots. Every value is random bytes, which a key's number decides.

use std::ops::Range;

use clap::ValueEnum;
use fastrand::Rng;

use crate::memory::ITEM_BYTES;
use crate::pipeline::{Batch, numbered};

pub(crate) const STRING_BYTES: usize = 100;
pub(crate) const ELEMENT_BYTES: usize = 64;
/// Of every [`CYCLE_KEYS`] collections, how many have each number of elements.
pub(crate) const SIZES: [(u64, u64); 4] = [(1, 20_000), (19, 1000), (180, 100), (800, 8)];
const CYCLE_KEYS: u64 = 1000;
const REQUEST_ELEMENTS_MAX: u16 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Data {
    /// Small strings
    Strings,
    /// Lists, sets, hashes, sorted sets and streams, small and large
    Collections,
}

#[derive(Clone, Copy)]
enum Kind {
    List,
    Set,
    Hash,
    SortedSet,
    Stream,
}

impl Data {
    /// How many keys it takes for their names and values to have about `bytes`.
    pub(crate) fn keys(self, bytes: u64) -> u64 {
        let elements: u64 = SIZES.iter().map(|(keys, size)| keys * size).sum();
        let values = match self {
            Self::Strings => CYCLE_KEYS * STRING_BYTES as u64,
            Self::Collections => elements * ELEMENT_BYTES as u64,
        };
        (bytes * CYCLE_KEYS).div_ceil(CYCLE_KEYS * ITEM_BYTES as u64 + values)
    }

    /// Adds the requests that make a key.
    pub(crate) fn store(self, batch: &mut Batch, key: u64) {
        if self == Self::Strings {
            return batch.push(&[
                b"SET",
                &numbered(b'k', key),
                &random::<STRING_BYTES>(key, 0),
            ]);
        }
        let (kind, size) = shape(key);
        for first in (0..size).step_by(REQUEST_ELEMENTS_MAX.into()) {
            add(
                batch,
                kind,
                key,
                first..size.min(first + u64::from(REQUEST_ELEMENTS_MAX)),
            );
        }
    }

    /// Adds one or two writes to a key, after which it holds what it held.
    pub(crate) fn rewrite(self, batch: &mut Batch, key: u64) {
        if self == Self::Strings {
            return self.store(batch, key);
        }
        let ((kind, size), name) = (shape(key), numbered(b'k', key));
        let at = fastrand::u64(..size);
        let element = random::<ELEMENT_BYTES>(key, at);
        match kind {
            Kind::List => {
                return batch.push(&[b"LSET", &name, at.to_string().as_bytes(), &element]);
            }
            Kind::Stream => {
                batch.push(&[b"XGROUP", b"CREATE", &name, b"brief", b"0"]);
                return batch.push(&[b"XGROUP", b"DESTROY", &name, b"brief"]);
            }
            Kind::Set => batch.push(&[b"SREM", &name, &element]),
            Kind::SortedSet => batch.push(&[b"ZREM", &name, &element]),
            Kind::Hash => {}
        }
        add(batch, kind, key, at..at + 1);
    }
}

/// A collection's type, and its number of elements.
fn shape(key: u64) -> (Kind, u64) {
    const KINDS: [Kind; 5] = [
        Kind::List,
        Kind::Set,
        Kind::Hash,
        Kind::SortedSet,
        Kind::Stream,
    ];
    let mut end = 0;
    let holds_key = |(keys, _): &(u64, u64)| {
        end += keys;
        key % CYCLE_KEYS < end
    };
    let (_, size) = SIZES.into_iter().find(holds_key).unwrap_or(SIZES[0]);
    (KINDS[((key + key / CYCLE_KEYS) % 5) as usize], size)
}

fn add(batch: &mut Batch, kind: Kind, key: u64, elements: Range<u64>) {
    let (name, mut digits) = (numbered(b'k', key), itoa::Buffer::new());
    let (command, width) = match kind {
        Kind::List => ("RPUSH", 1),
        Kind::Set => ("SADD", 1),
        Kind::Hash => ("HSET", 2),
        Kind::SortedSet => ("ZADD", 2),
        Kind::Stream => {
            for at in elements {
                let id = digits.format(at + 1).as_bytes();
                batch.push(&[b"XADD", &name, id, b"f", &random::<ELEMENT_BYTES>(key, at)]);
            }
            return;
        }
    };
    batch.begin(2 + width * elements.clone().count());
    batch.word(command.as_bytes());
    batch.word(&name);
    for at in elements {
        // A field's name, or a score.
        if width == 2 {
            batch.word(digits.format(at).as_bytes());
        }
        batch.word(&random::<ELEMENT_BYTES>(key, at));
    }
}

fn random<const BYTES: usize>(key: u64, element: u64) -> [u8; BYTES] {
    let mut bytes = [0; BYTES];
    Rng::with_seed(Rng::with_seed(key).u64(..) ^ element).fill(&mut bytes);
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_keys_add_up_to_the_size_that_was_asked_for() {
        let bytes = 1_000_000_000;
        let elements: u64 = (0..Data::Collections.keys(bytes))
            .map(|key| shape(key).1)
            .sum();
        let strings = Data::Strings.keys(bytes) * (ITEM_BYTES + STRING_BYTES) as u64;
        for stored in [elements * ELEMENT_BYTES as u64, strings] {
            assert!(stored.abs_diff(bytes) < bytes / 100, "{stored}");
        }
    }
}
