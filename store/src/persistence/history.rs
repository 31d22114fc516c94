//! Which runs of a server have written a store, and how far each got.
//!
//! One run writes one line of records, so a history can fork only where a run begins. Each run is an
//! epoch, whose hash covers the one before it and a random number. That hash and a record's number
//! thus name all that came before, and can still be checked once the records are gone.

use std::fmt;

use aws_lc_rs::digest::{SHA256, digest};

use crate::access::{hex, parse_hex};
use crate::effects::{Effect, Field};

/// The oldest are forgotten, and positions in them refused.
const EPOCHS_MAX: usize = 65_536;

/// Made at random with a store.
pub type StoreId = [u8; 16];
pub(super) type ChainHash = [u8; 32];

/// A point in the history of a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    store: StoreId,
    pub(super) sequence: u64,
    pub(super) hash: ChainHash,
}

#[derive(Clone, Copy)]
struct Epoch {
    /// The number of the last record before it.
    start: u64,
    hash: ChainHash,
}

#[derive(Default)]
pub(super) struct History {
    store: StoreId,
    epochs: Vec<Epoch>,
}

impl Position {
    /// Reads the text that it prints as.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut parts = str::from_utf8(text).ok()?.splitn(3, ':');
        Some(Self {
            store: parse_hex(parts.next()?.as_bytes())?,
            sequence: parts.next()?.parse().ok()?,
            hash: parse_hex(parts.next()?.as_bytes())?,
        })
    }
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (store, hash) = (hex(&self.store), hex(&self.hash));
        write!(formatter, "{store}:{}:{hash}", self.sequence)
    }
}

impl History {
    pub(super) fn new(store: StoreId) -> Self {
        let epochs = Vec::new();
        Self { store, epochs }
    }

    /// That of the latest epoch, or zeros.
    pub(super) fn hash(&self) -> ChainHash {
        self.epochs
            .last()
            .map(|epoch| epoch.hash)
            .unwrap_or_default()
    }

    /// Begins this run's epoch.
    pub(super) fn begin(&mut self, start: u64, random: &[u8]) {
        let link = [&self.hash()[..], &self.store, &start.to_le_bytes(), random].concat();
        let mut hash = ChainHash::default();
        hash.copy_from_slice(digest(&SHA256, &link).as_ref());
        self.add(start, hash);
    }

    /// Notes that the records after `start` are of the epoch `hash`.
    pub(super) fn add(&mut self, start: u64, hash: ChainHash) {
        if hash != self.hash() {
            // No position names one that wrote nothing.
            self.epochs.pop_if(|latest| latest.start >= start);
            self.epochs
                .drain(..self.epochs.len().saturating_sub(EPOCHS_MAX - 1));
            self.epochs.push(Epoch { start, hash });
        }
    }

    pub(super) fn position(&self, sequence: u64) -> Position {
        let writer = self.epochs.iter().rfind(|epoch| epoch.start < sequence);
        Position {
            store: self.store,
            sequence,
            hash: writer.map(|epoch| epoch.hash).unwrap_or_default(),
        }
    }

    /// Whether the records up to `reached` include `minimum`. The error is a reply.
    pub(super) fn check(&self, minimum: Position, reached: u64) -> Result<(), String> {
        let (ours, wanted) = (self.position(minimum.sequence), minimum.sequence);
        let is_forgotten = self
            .epochs
            .first()
            .is_none_or(|first| wanted <= first.start);
        let cause = if minimum.store != self.store {
            "the data is that of another store, or of a new one".into()
        } else if wanted > reached {
            format!("the data is older: it ends at record {reached}, before record {wanted}")
        } else if is_forgotten {
            format!("record {wanted} is too old to be checked; give a later position")
        } else if ours != minimum {
            format!("the data has been rolled back and written again before record {wanted}")
        } else {
            return Ok(());
        };
        Err(format!("ROLLBACK {cause}"))
    }

    pub(super) fn write(&self, effects: &mut Vec<u8>) {
        for Epoch { start, hash } in &self.epochs {
            Effect::Epoch {
                start: *start,
                hash,
            }
            .put(effects);
        }
    }
}
