//! Applies the records of a snapshot, and of the logs after it, to an empty store.

use std::sync::Arc;

use super::history::History;
use super::snapshot::preamble;
use super::users::StoredUsers;
use super::{Brake, Phase, Position, StoreId};
use crate::cluster::Placement;
use crate::effects::{Effect, Field, Replay};
use crate::keyspace::Backlog;
use crate::stats::Counters;
use crate::store::Store;
use crate::time::Time;
use crate::types::stream::SegmentLimits;

/// Why sound bytes cannot be loaded. No message quotes them.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum LoadError {
    #[error(
        "a record does not fit the data before it, or needs a later release or the feature `scripting`"
    )]
    Misfit,
    #[error("it has keys in database {0}; raise `databases` above that")]
    Database(usize),
    #[error("it does not fit under maxmemory-ceiling; give the server more memory")]
    TooLarge,
    #[error(
        "it goes on from record {wanted}, but what comes before it ends at record {reached}; a part is missing, or is from another copy"
    )]
    Gap { wanted: u64, reached: u64 },
    #[error(
        "it goes on from another history than that of the files before it; the files of two copies are mixed"
    )]
    Spliced,
    #[error(
        "a stored user has a rule that this build does not know; change that user's line in the configuration, which then wins"
    )]
    UnknownRule,
    #[error(
        "with the stored users, {0}; change that user's line in the configuration, which then wins"
    )]
    Exposed(String),
    #[error(
        "it has used database {0}, which a cluster lacks; start without cluster mode, empty that database, and SAVE"
    )]
    ClusterDatabase(usize),
    #[error("{0}")]
    OtherSlots(String),
}

/// A load that is under way. Dropping it before [`Loader::finish`] empties the store again.
pub struct Loader<'a> {
    store: &'a Store,
    counters: Arc<Counters>,
    now: Time,
    segment_limits: SegmentLimits,
    history: History,
    sequence: u64,
    is_in_log: bool,
    /// The start of a record.
    unfinished: Vec<u8>,
    users: StoredUsers,
    placement: Option<Placement>,
    #[cfg(feature = "scripting")]
    catalog: crate::scripting::Catalog,
    is_finished: bool,
}

impl<'a> Loader<'a> {
    /// Expects a snapshot first, unless the store is new.
    pub fn new(store: &'a Store, id: StoreId, now: Time) -> Self {
        Self {
            store,
            counters: store.stats.add_worker(),
            now,
            segment_limits: store.settings().stream_segment_limits,
            history: History::new(id),
            sequence: 0,
            is_in_log: false,
            unfinished: Vec::new(),
            users: StoredUsers::new(),
            placement: None,
            #[cfg(feature = "scripting")]
            catalog: Default::default(),
            is_finished: false,
        }
    }

    /// Applies the records that `bytes` complete.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<(), LoadError> {
        let mut joined = std::mem::take(&mut self.unfinished);
        joined.extend_from_slice(bytes);
        let mut rest = &joined[..];
        while let mut after = rest
            && let Some(effects) = Field::take(&mut after)
        {
            self.sequence += u64::from(self.is_in_log);
            self.apply(effects)?;
            rest = after;
        }
        joined.drain(..joined.len() - rest.len());
        self.unfinished = joined;
        let view = self.store.keyspace.view(self.now.millis(), &self.counters);
        self.store
            .reserve(view, 0)
            .then_some(())
            .ok_or(LoadError::TooLarge)
    }

    /// Ends a file, and returns whether it stopped within a record, which is left out.
    pub fn end_file(&mut self) -> bool {
        !std::mem::take(&mut self.unfinished).is_empty()
    }

    /// Begins the next log. Returns false if it was begun with a snapshot that was never stored: it
    /// and those after it are then of no use.
    pub fn begin_log(&mut self, mut preamble: &[u8]) -> Result<bool, LoadError> {
        let input = &mut preamble;
        let is_provisional = bool::take(input).ok_or(LoadError::Misfit)?;
        let wanted = u64::take(input).ok_or(LoadError::Misfit)?;
        let mut hash = || <&[u8]>::take(input)?.try_into().ok();
        let (before, own) = hash().zip(hash()).ok_or(LoadError::Misfit)?;
        let reached = self.sequence;
        match self.history.position(reached).hash == before {
            _ if is_provisional && wanted > reached => return Ok(false),
            _ if wanted != reached => return Err(LoadError::Gap { wanted, reached }),
            false => return Err(LoadError::Spliced),
            true => self.history.add(reached, own),
        }
        self.is_in_log = true;
        Ok(true)
    }

    /// Whether what has been loaded includes `minimum`. The error starts with its code.
    pub fn check(&self, minimum: Position) -> Result<(), String> {
        self.history.check(minimum, self.sequence)
    }

    /// Takes over the data, and begins this run's part of the history, which `random` makes unique.
    /// `logs` are the numbers of those that were loaded. Requests get LOADING until [`Store::open`].
    pub fn finish(
        mut self,
        random: &[u8],
        logs: std::ops::Range<u64>,
        [snapshot_bytes, log_bytes]: [u64; 2],
    ) -> Result<(), LoadError> {
        let (store, sequence) = (self.store, self.sequence);
        let placement = (store.place_for(self.placement.take())).map_err(LoadError::OtherSlots)?;
        store.restore_users(&self.users)?;
        if let Some((cluster, placement)) = store.cluster.as_ref().zip(placement) {
            cluster.adopt(placement);
        }
        #[cfg(feature = "scripting")]
        std::mem::swap(&mut *store.scripts.catalog.lock(), &mut self.catalog);
        self.history.begin(sequence, random);
        let (journal, desk) = (&store.keyspace.journal, &mut *store.desk());
        journal.begin_log(logs.end, sequence, preamble(&self.history, sequence, false));
        // A new store has no snapshot yet for its log to go on from.
        desk.logged_since = (desk.options.keeps_log && sequence > 0).then_some(sequence);
        journal.switch(desk.logged_since.is_some());
        desk.history = std::mem::take(&mut self.history);
        (desk.saved_sequence, desk.first_log) = (sequence, logs.start);
        (desk.snapshot_bytes, desk.log_bytes) = (snapshot_bytes, log_bytes);
        self.is_finished = true;
        Ok(())
    }

    fn apply(&mut self, mut input: &[u8]) -> Result<(), LoadError> {
        let keyspace = &self.store.keyspace;
        let replay = Replay {
            view: keyspace.view(self.now.millis(), &self.counters).replaying(),
            segment_limits: self.segment_limits,
        };
        while !input.is_empty() {
            let effect = Effect::take(&mut input).ok_or(LoadError::Misfit)?;
            let outcome = match effect {
                _ if effect.database() >= Some(keyspace.database_count()) => {
                    let database = effect.database().unwrap_or(0);
                    return Err(match self.store.cluster {
                        Some(_) => LoadError::ClusterDatabase(database),
                        None => LoadError::Database(database),
                    });
                }
                Effect::Epoch { start, hash } => hash
                    .try_into()
                    .ok()
                    .map(|hash| self.history.add(start, hash)),
                Effect::Sequence { number } => (!self.is_in_log).then(|| self.sequence = number),
                Effect::Membership {
                    text,
                    is_from_owner,
                } => Placement::read(text, is_from_owner).map(|read| self.placement = Some(read)),
                Effect::User {
                    name,
                    rules,
                    configured,
                } => {
                    self.users
                        .insert(name.into(), [rules, configured].map(|it| it.map(Vec::from)));
                    Some(())
                }
                #[cfg(feature = "scripting")]
                Effect::Library { .. } | Effect::RemoveLibrary { .. } => {
                    super::libraries::apply(&mut self.catalog, effect, &mut input)
                }
                _ => replay.apply(effect, &mut input),
            };
            outcome.ok_or(LoadError::Misfit)?;
        }
        Ok(())
    }
}

impl Drop for Loader<'_> {
    fn drop(&mut self) {
        let keyspace = &self.store.keyspace;
        if !self.is_finished && !self.store.has_halted() {
            keyspace.view(self.now.millis(), &self.counters).flush(None);
        }
        keyspace.ledger.post(&self.counters.unposted);
    }
}

impl Store {
    /// Deletes the keys that have expired while stored, and lets the clients in.
    pub fn open(&self, now: Time) {
        let (keyspace, counters) = (&self.keyspace, self.stats.add_worker());
        let count = || {
            (0..keyspace.database_count())
                .map(|it| keyspace.census(it).keys)
                .sum::<usize>()
        };
        let stored_keys = count();
        while keyspace.view(now.millis(), &counters).reclaim() != Backlog::None {}
        keyspace.ledger.post(&counters.unposted);
        let (loaded_keys, mut desk) = (count(), self.desk());
        (desk.loaded_keys, desk.expired_keys) = (loaded_keys, stored_keys - loaded_keys);
        desk.saves.saved_at = now;
        if desk.phase == Phase::Loading {
            desk.phase = Phase::Open;
            self.announce(&desk);
            keyspace.journal.brakes.set(Brake::Loading, false);
        }
    }
}
