//! When a snapshot is due, and how the latest have gone. Only one is under way at a time.

use std::mem;
use std::time::Duration;

use super::{Answer, Desk, Errand, Phase, Snapshot};
use crate::gate::Pass;
use crate::stats::Counter;
use crate::store::Store;
use crate::time::{Moment, Time};

/// After each failure in a row, the next try waits so much longer, up to so many times that.
const RETRY_STEP: Duration = Duration::from_secs(1);
const RETRY_STEPS_MAX: u32 = 60;
/// An export that keeps a snapshot waiting for this long is given up.
const EXPORT_PATIENCE: Duration = Duration::from_secs(300);
/// Each start begins a log, however little the one before it holds.
const LOGS_MAX: u64 = 64;

/// Who has asked for a snapshot. One serves them all.
#[derive(Default)]
pub(crate) struct Reasons {
    /// BGSAVE, or a `save` rule.
    pub(crate) is_background: bool,
    /// BGREWRITEAOF, or the size of the log.
    pub(crate) is_rewrite: bool,
    /// Those in SAVE.
    pub(crate) clients: Vec<Answer>,
}

/// How the latest snapshot for one reason went.
#[derive(Clone, Copy, Default)]
pub(crate) struct Outcomes {
    pub(crate) count: u64,
    pub(crate) duration: Option<Duration>,
}

pub(crate) struct Saves {
    /// With the time of its start.
    pub(crate) running: Option<(Reasons, Moment)>,
    pub(crate) scheduled: Reasons,
    /// The thread that keeps the data is about to begin one.
    pub(super) is_reserved: bool,
    pub(super) needs_rewrite: bool,
    /// Since when one has been due, and has not begun.
    pub(super) due_since: Option<Moment>,
    pub(crate) saved_at: Time,
    /// How many changes the latest had seen.
    pub(super) saved_changes: u64,
    /// How many have failed in a row, and when the latest did.
    failures: Option<(u32, Moment)>,
    pub(crate) has_save_failed: bool,
    pub(crate) has_rewrite_failed: bool,
    pub(crate) saves: Outcomes,
    pub(crate) rewrites: Outcomes,
}

impl Reasons {
    fn is_any(&self) -> bool {
        self.is_background || self.is_rewrite || !self.clients.is_empty()
    }

    fn add(&mut self, other: Self) {
        self.is_background |= other.is_background;
        self.is_rewrite |= other.is_rewrite;
        self.clients.retain(|client| client.0.is_waiting());
        self.clients.extend(other.clients);
    }
}

impl Saves {
    pub(super) fn new(now: Time) -> Self {
        Self {
            running: None,
            scheduled: Reasons::default(),
            is_reserved: false,
            needs_rewrite: false,
            due_since: None,
            saved_at: now,
            saved_changes: 0,
            failures: None,
            has_save_failed: false,
            has_rewrite_failed: false,
            saves: Outcomes::default(),
            rewrites: Outcomes::default(),
        }
    }
}

impl Desk {
    /// Whether `appendonly yes` still waits for the snapshot that its log goes on from.
    pub(crate) fn lacks_log_base(&self) -> bool {
        self.options.keeps_log && !self.has_whole_log()
    }

    fn due_reasons(&self, changes: u64, latest_log: u64, now: Time) -> Reasons {
        let (saves, options) = (&self.saves, &self.options);
        let is_resting =
            |(count, at): (u32, _)| now.since(at) < RETRY_STEP * count.min(RETRY_STEPS_MAX);
        if saves.failures.is_some_and(is_resting) {
            return Reasons::default();
        }
        let age = now.since(saves.saved_at.moment()).as_secs();
        let mut rules = options.save_rules().iter();
        let percentage = u64::from(options.rewrite_percentage);
        let is_log_long = percentage > 0
            && self.snapshot_bytes + self.log_bytes > options.rewrite_min_bytes as u64
            && self.log_bytes
                >= (self.snapshot_bytes / 100)
                    .saturating_mul(percentage)
                    .max(1);
        let has_many_logs = percentage > 0 && latest_log >= self.first_log + LOGS_MAX;
        Reasons {
            // Only a good save lifts the refusal of writes, so no rule must be waited for.
            is_background: rules.any(|rule| {
                saves.has_save_failed || (age >= rule.seconds && changes >= rule.changes)
            }),
            is_rewrite: self.lacks_log_base()
                || saves.needs_rewrite
                || (options.keeps_log && (is_log_long || has_many_logs)),
            clients: Vec::new(),
        }
    }
}

impl Store {
    pub(crate) fn unsaved_changes(&self, desk: &Desk) -> u64 {
        (self.stats.since_start().get(Counter::Changes)).saturating_sub(desk.saves.saved_changes)
    }

    /// Begins a snapshot for a client that has shut the gate, or else schedules one. Returns whether
    /// it has begun.
    pub(crate) fn ask_for_snapshot(&self, reasons: Reasons, may_begin: bool, now: Time) -> bool {
        let (users, mut desk) = (self.settings().users, self.desk());
        desk.saves.scheduled.add(reasons);
        self.persistence.bell.notify_all();
        let is_free = may_begin && !desk.saves.is_reserved && desk.errands.is_empty();
        let snapshot = is_free.then(|| self.cut(&mut desk, &users, now)).flatten();
        snapshot
            .map(|it| desk.errands.push_back(Errand::Save(it)))
            .is_some()
    }

    /// Begins a snapshot if one is due and can begin. Also ends the journal after `appendonly no`.
    pub fn due_snapshot(&self, now: Time) -> Option<Snapshot> {
        let journal = &self.keyspace.journal;
        let mut desk = self.desk();
        if desk.phase != Phase::Open || desk.saves.running.is_some() {
            return None;
        }
        let due = desk.due_reasons(self.unsaved_changes(&desk), journal.log_number(), now);
        desk.saves.scheduled.add(due);
        let is_due = desk.saves.scheduled.is_any();
        if is_due && now.since(*desk.saves.due_since.get_or_insert(now.moment())) > EXPORT_PATIENCE
        {
            self.keyspace.give_up_capture();
        }
        let must_end_journal = journal.is_on() && !desk.options.keeps_log;
        drop(desk);
        if must_end_journal {
            let mut pass = Pass::outside(0);
            pass.shut(&self.gate)
                .then(|| self.end_journal(&mut self.desk()));
        }
        is_due.then(|| self.begin_snapshot(now)).flatten()
    }

    /// Begins a snapshot even if that ends an export. It fails while a script runs long.
    pub fn begin_urgent_snapshot(&self, now: Time) -> Option<Snapshot> {
        self.keyspace.give_up_capture();
        self.begin_snapshot(now)
    }

    fn begin_snapshot(&self, now: Time) -> Option<Snapshot> {
        while self.keyspace.mind_capture(Duration::MAX, now) {}
        let mut pass = Pass::outside(0);
        pass.shut(&self.gate).then_some(())?;
        let users = self.settings().users;
        self.cut(&mut self.desk(), &users, now)
    }

    /// Says that the snapshot has been stored in a file of so many bytes, or why it has not.
    pub fn end_snapshot(&self, snapshot: Snapshot, outcome: Result<u64, &str>, now: Time) {
        let desk = &mut *self.desk();
        let saves = &mut desk.saves;
        let (reasons, started) = saves.running.take().expect("it has begun");
        let is_save = reasons.is_background || !reasons.clients.is_empty();
        match outcome {
            Ok(bytes) => {
                (desk.saved_sequence, desk.first_log) = (snapshot.sequence, snapshot.first_log());
                (desk.snapshot_bytes, desk.log_bytes) = (bytes, 0);
                (saves.saved_at, saves.saved_changes) = (now, snapshot.changes);
                (saves.has_save_failed, saves.has_rewrite_failed) = (false, false);
                (saves.failures, saves.needs_rewrite) = (None, false);
            }
            Err(_) => {
                let count = saves
                    .failures
                    .map_or(1, |(count, _)| count.saturating_add(1));
                saves.failures = Some((count, now.moment()));
                saves.has_save_failed |= is_save;
                saves.has_rewrite_failed |= reasons.is_rewrite;
            }
        }
        for (counts, outcomes) in [
            (is_save, &mut saves.saves),
            (reasons.is_rewrite, &mut saves.rewrites),
        ] {
            if counts {
                (outcomes.count, outcomes.duration) =
                    (outcomes.count + 1, Some(now.since(started)));
            }
        }
        // The next may begin as soon as the desk is free.
        drop(snapshot);
        self.announce(desk);
        for client in reasons.clients {
            match outcome {
                Ok(_) => client.give(|reply| reply.ok()),
                Err(cause) => client.fail(&format!("ERR the snapshot has failed: {cause}")),
            }
        }
    }

    /// Gives up a snapshot without counting a failure. The next one serves those who asked for it.
    pub fn cancel_snapshot(&self, snapshot: Snapshot) {
        let saves = &mut self.desk().saves;
        drop(snapshot);
        (saves.running.take().into_iter()).for_each(|(reasons, _)| saves.scheduled.add(reasons));
    }

    /// Tells those who wait for a snapshot that none will come.
    pub fn dismiss_savers(&self) {
        let clients = mem::take(&mut self.desk().saves.scheduled.clients);
        (clients.iter())
            .for_each(|client| client.fail("ERR the server is stopping without a snapshot"));
    }
}
