//! The store that this run keeps: its key, and the files that it has left in the directory.
//!
//! A shim can come back with another directory, or from another server. Whatever this run has not
//! put there itself is never written over.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use vsockv_store::StoreId;

use super::Fault;
use super::header::{Header, SNAPSHOT, Salt, log_numbers};
use super::keys::Key;
use crate::parent::Volume;

const OFFERED_MAX: usize = 64;

pub(super) struct Custody {
    pub(super) id: StoreId,
    state: Mutex<State>,
}

struct State {
    /// For new files.
    key: Arc<Key>,
    /// The salts of the last two snapshots that are known to be stored, the latest last.
    stored: [Option<Salt>; 2],
    /// Those of the latest that may have been, since a failure can come after the rename.
    offered: VecDeque<Salt>,
    /// This run has not touched this log, nor any after it.
    next_log: u64,
}

/// What a directory holds of this run's.
pub(super) struct Holdings {
    /// The first log after its snapshot, if it has a snapshot.
    pub(super) first_log: Option<u64>,
    pub(super) logs: Vec<u64>,
}

impl Custody {
    pub(super) fn new(id: StoreId, key: Arc<Key>, snapshot: Option<Salt>, next_log: u64) -> Self {
        let state = State {
            key,
            stored: [None, snapshot],
            offered: VecDeque::new(),
            next_log,
        };
        let state = Mutex::new(state);
        Self { id, state }
    }

    pub(super) fn key(&self) -> Arc<Key> {
        Arc::clone(&self.state().key)
    }

    pub(super) fn set_key(&self, key: Arc<Key>) {
        self.state().key = key;
    }

    /// Call this before the log is created.
    pub(super) fn note_log(&self, number: u64) {
        self.state().next_log = number + 1;
    }

    pub(super) fn publish(&self, volume: &mut Volume, salt: Salt) -> io::Result<()> {
        let mut state = self.state();
        state.offered.push_front(salt);
        state.offered.truncate(OFFERED_MAX);
        drop(state);
        volume.publish(SNAPSHOT)?;
        let mut state = self.state();
        state.stored = [state.stored[1], Some(salt)];
        Ok(())
    }

    /// Fails if the directory holds files that are not this run's to replace. A snapshot from before
    /// `first_needed_log` is one that it may replace, and counts as none.
    pub(super) fn inspect(
        &self,
        volume: &mut Volume,
        first_needed_log: u64,
    ) -> io::Result<Holdings> {
        let refusal = |what| {
            io::Error::other(format!(
                "the directory holds {what}; give this server its own again, or an empty one"
            ))
        };
        let files = volume.list()?;
        let has_snapshot = files.iter().any(|(name, _)| name == SNAPSHOT);
        let header = match has_snapshot.then(|| Header::read(&mut volume.read(SNAPSHOT)?)) {
            Some(Ok(header)) if header.store == self.id => Some(header),
            Some(Ok(_) | Err(Fault::Version(_))) => return Err(refusal("another store's files")),
            Some(Err(Fault::Io(cause))) => return Err(cause),
            Some(Err(_)) | None => None,
        };
        let header = header.filter(|header| header.number >= first_needed_log);
        let (logs, state) = (log_numbers(&files), self.state());
        let is_ours =
            |it: &Header| state.stored.contains(&Some(it.salt)) || state.offered.contains(&it.salt);
        if !header.as_ref().is_none_or(is_ours) || logs.last() >= Some(&state.next_log) {
            return Err(refusal("files that another run has written"));
        }
        let first_log = header.map(|header| header.number);
        Ok(Holdings { first_log, logs })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
