//! How storage stands: what the workers, and the threads that store the data, tell each other.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::durability::Awaiting;
use super::history::History;
use super::schedule::Saves;
use super::{Brake, Errand, Journal};
use crate::access::Users;
use crate::config::{Fsync, Settings, StorageOptions};
use crate::store::Store;
use crate::time::Time;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    /// There is no `seal-key`.
    Absent,
    Loading,
    Open,
    /// Nothing more is to be stored.
    Ended,
}

/// The order of locks is the gate, the settings, this, and then the journal or a capture.
pub(crate) struct Persistence {
    desk: Mutex<Desk>,
    /// Rings when there is an errand.
    pub(super) bell: Condvar,
    pub(super) awaiting: Awaiting,
    /// The users as the configuration gave them.
    pub(super) configured_users: Users,
}

pub(crate) struct Desk {
    pub(crate) phase: Phase,
    pub(crate) options: StorageOptions,
    pub(super) history: History,
    pub(super) errands: VecDeque<Errand>,
    /// An unlock or a rotation has yet to be answered.
    pub(super) is_owner_waiting: bool,
    pub(crate) saves: Saves,
    /// Since which record the journal has been on, or `None` if a change may be missing from it.
    pub(super) logged_since: Option<u64>,
    /// The last record in the latest stored snapshot, or in what was loaded.
    pub(super) saved_sequence: u64,
    /// The last record that the logs have on the disk.
    pub(super) synced_sequence: u64,
    /// The first log that the latest stored snapshot needs.
    pub(super) first_log: u64,
    pub(crate) log_failure: Option<String>,
    pub(crate) snapshot_bytes: u64,
    pub(crate) log_bytes: u64,
    pub(crate) loaded_keys: usize,
    pub(crate) expired_keys: usize,
}

impl Persistence {
    pub(crate) fn new(settings: &Settings, now: Time) -> Self {
        let desk = Desk {
            phase: (settings.storage.seal_key.as_ref()).map_or(Phase::Absent, |_| Phase::Loading),
            options: settings.storage.clone(),
            history: History::default(),
            errands: VecDeque::new(),
            is_owner_waiting: false,
            saves: Saves::new(now),
            logged_since: None,
            saved_sequence: 0,
            synced_sequence: 0,
            first_log: 0,
            log_failure: None,
            snapshot_bytes: 0,
            log_bytes: 0,
            loaded_keys: 0,
            expired_keys: 0,
        };
        Self {
            desk: Mutex::new(desk),
            bell: Condvar::new(),
            awaiting: Awaiting::default(),
            configured_users: settings.users.clone(),
        }
    }

    pub(super) fn wait(&self, desk: &mut MutexGuard<'_, Desk>, patience: Duration) {
        self.bell.wait_for(desk, patience);
    }
}

impl Desk {
    /// Whether the logs go on from a stored snapshot, and have every change since.
    pub(crate) fn has_whole_log(&self) -> bool {
        (self.logged_since).is_some_and(|start| start <= self.saved_sequence)
    }

    /// The record that covers every change so far. Whatever has changed outside the journal counts as
    /// one more, which the next snapshot stores.
    pub(super) fn covering_sequence(&self, journal: &Journal) -> u64 {
        journal.sequence() + u64::from(self.logged_since.is_none())
    }

    /// The last record that a restart would find.
    pub(super) fn durable_sequence(&self) -> u64 {
        match self.has_whole_log() {
            true => self.saved_sequence.max(self.synced_sequence),
            false => self.saved_sequence,
        }
    }
}

impl Store {
    pub(crate) fn desk(&self) -> MutexGuard<'_, Desk> {
        self.persistence.desk.lock()
    }

    /// Whether the data has yet to be loaded.
    pub fn is_loading(&self) -> bool {
        self.keyspace.journal.brakes.now().has(Brake::Loading)
    }

    /// Whether writes are refused because they cannot be stored.
    pub fn is_storage_failing(&self) -> bool {
        let brakes = self.keyspace.journal.brakes.now();
        brakes.has(Brake::LogFailing) || brakes.has(Brake::SaveFailing)
    }

    /// Whether [`Store::end_storage`] has been called, or a stop has come before the data.
    pub fn has_storage_ended(&self) -> bool {
        self.desk().phase == Phase::Ended
    }

    /// Tells the threads that store the data to end. Writes are refused from now on.
    pub fn end_storage(&self) {
        let mut desk = self.desk();
        if desk.phase != Phase::Absent {
            desk.phase = Phase::Ended;
            self.keyspace.journal.brakes.set(Brake::Closed, true);
            self.keyspace.journal.hurry();
            self.announce(&desk);
            self.persistence.bell.notify_all();
        }
    }

    pub(crate) fn follow_storage_options(&self, options: &StorageOptions) {
        let mut desk = self.desk();
        desk.options = options.clone();
        self.announce(&desk);
        self.persistence.bell.notify_all();
    }

    /// Lets the workers know what follows from a change to the desk.
    pub(super) fn announce(&self, desk: &Desk) {
        let (brakes, options) = (&self.keyspace.journal.brakes, &desk.options);
        let has_rules = !options.save_rules().is_empty();
        let is_strict = options.keeps_log && options.fsync == Fsync::Always;
        brakes.set(
            Brake::LogFailing,
            options.keeps_log && desk.log_failure.is_some(),
        );
        brakes.set(
            Brake::SaveFailing,
            has_rules && options.stops_writes && desk.saves.has_save_failed,
        );
        brakes.set(Brake::RepliesWait, is_strict && desk.has_whole_log());
        self.persistence
            .awaiting
            .advance(desk.durable_sequence(), brakes);
    }
}

/// What the writer of the log asks and reports.
impl Store {
    /// Waits for records, for `patience` at most.
    pub fn take_log_work(&self, patience: Duration) -> super::Work {
        self.keyspace.journal.take_work(patience)
    }

    /// `appendfsync`, or `None` if no log is wanted any more.
    pub fn log_policy(&self) -> Option<Fsync> {
        let desk = self.desk();
        (desk.logged_since).map(|_| desk.options.fsync)
    }

    /// The logs before this one are covered by a stored snapshot.
    pub fn first_needed_log(&self) -> u64 {
        self.desk().first_log
    }

    /// Log `number` has grown by `bytes`, and every record up to `sequence` is on the disk.
    pub fn note_log_synced(&self, number: u64, bytes: u64, sequence: u64) {
        let mut desk = self.desk();
        desk.synced_sequence = sequence;
        desk.log_bytes += if number >= desk.first_log { bytes } else { 0 };
        self.announce(&desk);
    }

    /// Why the log cannot be written, or that it can again.
    pub fn note_log_failure(&self, cause: Option<String>) {
        let mut desk = self.desk();
        desk.log_failure = cause;
        self.announce(&desk);
    }

    /// Something up to log `number` is missing from the files, so only a later snapshot helps.
    pub fn ask_for_rewrite(&self, number: u64) {
        let mut desk = self.desk();
        desk.saves.needs_rewrite |= number >= desk.first_log;
        self.persistence.bell.notify_all();
    }

    /// Waits until every record so far is on the disk. Fails with the cause if the log does.
    pub fn flush_log(&self) -> Result<(), String> {
        const POLL: Duration = Duration::from_millis(1);
        let journal = &self.keyspace.journal;
        let (wanted, mut desk) = (journal.sequence(), self.desk());
        // The writer fails within `storage-timeout` if it gets nowhere.
        while desk.has_whole_log() && desk.durable_sequence() < wanted {
            if let Some(cause) = &desk.log_failure {
                return Err(cause.clone());
            }
            journal.hurry();
            self.persistence.wait(&mut desk, POLL);
        }
        Ok(())
    }
}
