//! All the data at one instant, as records, and the log that goes on from there.

use std::{io, mem};

use super::history::History;
use super::{Desk, users};
use crate::access::Users;
use crate::effects::{Effect, Field, write_entry};
use crate::keyspace::Capture;
use crate::stats::Counter;
use crate::store::Store;
use crate::time::Time;

const RECORD_BYTES: usize = 32 * 1024;

/// A snapshot that has begun. Pass it to [`Store::end_snapshot`] or [`Store::cancel_snapshot`].
pub struct Snapshot {
    capture: Capture,
    /// The effects that concern no key.
    opening: Vec<u8>,
    first_log: u64,
    pub(super) sequence: u64,
    pub(super) changes: u64,
}

impl Snapshot {
    /// The number of the log that goes on from it.
    pub fn first_log(&self) -> u64 {
        self.first_log
    }

    /// Passes its bytes to `sink`, a part at a time, while the keys go on changing.
    pub fn write(
        &mut self,
        store: &Store,
        mut sink: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let (mut effects, mut length, mut outcome) =
            (mem::take(&mut self.opening), Vec::new(), Ok(()));
        let mut end_record = |effects: &mut Vec<u8>, outcome: &mut io::Result<()>| {
            length.clear();
            effects.len().put(&mut length);
            if outcome.is_ok() && !effects.is_empty() {
                *outcome = sink(&length).and_then(|()| sink(effects));
            }
            effects.clear();
        };
        while outcome.is_ok()
            && let Some(batch) = self.capture.next_batch(&store.keyspace)
        {
            for (database, entry) in batch {
                write_entry(database, &entry, &mut effects, &mut |it| {
                    end_record(it, &mut outcome)
                });
                if effects.len() >= RECORD_BYTES {
                    end_record(&mut effects, &mut outcome);
                }
            }
        }
        end_record(&mut effects, &mut outcome);
        if outcome.is_ok() && self.capture.is_lost() {
            return Err(io::Error::other(
                "it held writes back for longer than storage-timeout",
            ));
        }
        outcome
    }
}

impl Store {
    /// Begins a snapshot, for all who have asked for one. The gate must be shut.
    pub(super) fn cut(&self, desk: &mut Desk, users: &Users, now: Time) -> Option<Snapshot> {
        if desk.saves.running.is_some() || self.has_halted() {
            return None;
        }
        let (journal, capture) = (&self.keyspace.journal, self.keyspace.begin_capture()?);
        let sequence = desk.covering_sequence(journal);
        match desk.options.keeps_log {
            true => _ = desk.logged_since.get_or_insert(sequence),
            false => self.end_journal(desk),
        }
        journal.switch(desk.options.keeps_log);
        let preamble = preamble(&desk.history, sequence, !desk.has_whole_log());
        let mut opening = Vec::new();
        desk.history.write(&mut opening);
        Effect::Sequence { number: sequence }.put(&mut opening);
        self.write_placement(&mut opening);
        let configured = &self.persistence.configured_users;
        users::write_changes(configured, users, configured, &mut opening);
        #[cfg(feature = "scripting")]
        super::libraries::write_all(&self.scripts.catalog.lock(), &mut opening);
        desk.saves.due_since = None;
        desk.saves.running = Some((mem::take(&mut desk.saves.scheduled), now.moment()));
        Some(Snapshot {
            capture,
            opening,
            first_log: journal.begin_log(desk.first_log, sequence, preamble),
            sequence,
            changes: self.stats.since_start().get(Counter::Changes),
        })
    }

    /// The gate must be shut.
    pub(super) fn end_journal(&self, desk: &mut Desk) {
        if !desk.options.keeps_log {
            self.keyspace.journal.switch(false);
            self.keyspace.journal.hurry();
            (desk.saved_sequence, desk.logged_since) = (desk.durable_sequence(), None);
            self.announce(desk);
        }
    }
}

/// For a log that goes on after the record `sequence`. One that `is_provisional` was begun with a
/// snapshot, and follows nothing until that is stored.
pub(super) fn preamble(history: &History, sequence: u64, is_provisional: bool) -> Vec<u8> {
    let mut bytes = Vec::new();
    is_provisional.put(&mut bytes);
    sequence.put(&mut bytes);
    history.position(sequence).hash.as_slice().put(&mut bytes);
    history.hash().as_slice().put(&mut bytes);
    bytes
}
