//! How a command blocks. See [`crate::blocking`].

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Call, CommandError, Context, Outcome};
use crate::blocking::{Fate, Waiter};
use crate::keyspace::{Kind, LockedKeys, Slot};
use crate::long_double::LongDouble;
use crate::persistence::Answer;
use crate::resp::{Arguments, Replies, Words, parse_integer};
use crate::session::Pause;
use crate::time::Moment;

const OUT_OF_RANGE: CommandError = CommandError::new("ERR timeout is out of range");

/// What a command waits for.
pub(super) struct Wait<'a> {
    pub(super) keys: Arguments<'a>,
    pub(super) kind: Kind,
    pub(super) deadline: Option<Moment>,
    /// The request to run again, if that is not the one that was sent.
    pub(super) request: Option<Words>,
    /// See [`Waiter::minds_absence`].
    pub(super) minds_absence: bool,
    pub(super) on_timeout: fn(&mut Replies),
    is_errand: bool,
}

impl<'a> Wait<'a> {
    pub(super) fn new(keys: Arguments<'a>, kind: Kind, deadline: Option<Moment>) -> Self {
        Self {
            keys,
            kind,
            deadline,
            request: None,
            minds_absence: false,
            on_timeout: Replies::null_array,
            is_errand: false,
        }
    }
}

impl Call<'_> {
    /// The deadline for a timeout in seconds, which may have a fraction. Zero means none.
    pub(super) fn deadline_in_seconds(&self, word: &[u8]) -> Outcome<Option<Moment>> {
        const NOT_A_FLOAT: &str = "ERR timeout is not a float or out of range";
        let seconds = LongDouble::parse(word).ok_or(CommandError::new(NOT_A_FLOAT))?;
        self.deadline_after(seconds.thousandths_rounded_up().ok_or(OUT_OF_RANGE)?)
    }

    pub(super) fn deadline_in_millis(&self, word: &[u8]) -> Outcome<Option<Moment>> {
        const NOT_AN_INTEGER: &str = "ERR timeout is not an integer or out of range";
        self.deadline_after(parse_integer(word).ok_or(CommandError::new(NOT_AN_INTEGER))?)
    }

    fn deadline_after(&self, millis: i64) -> Outcome<Option<Moment>> {
        match millis {
            ..0 => Err(CommandError::new("ERR timeout is negative")),
            0 => Ok(None),
            _ if millis.checked_add(self.now.millis()).is_none() => Err(OUT_OF_RANGE),
            _ => Ok(Some(self.now.moment().after_millis(millis))),
        }
    }

    /// Transactions and scripts cannot wait.
    pub(super) fn may_block(&self) -> bool {
        matches!(self.context, Context::Client | Context::Retry)
    }

    /// Whether a blocking command must pass over this key as if it were empty, because another
    /// worker has just filled it and is about to serve those who came earlier.
    pub(super) fn must_queue_for(&self, slot: &Slot<'_>, kind: Kind) -> bool {
        self.context == Context::Client
            && slot.is_promised()
            && slot.entry().is_some_and(|entry| entry.kind() == kind)
    }

    /// Gives `take` the first of the keys that exists, which replies or fails. If none does, it
    /// blocks. `locked` holds those keys, and any that `take` needs.
    pub(super) fn take_or_block(
        &mut self,
        mut locked: LockedKeys<'_>,
        wait: Wait<'_>,
        take: impl FnOnce(&mut Self, &mut LockedKeys<'_>, &[u8]) -> Outcome,
    ) -> Outcome {
        let offered = wait.keys.iter().find(|key| {
            let slot = locked.slot(self.client.database, key);
            slot.entry().is_some() && !self.must_queue_for(&slot, wait.kind)
        });
        match offered {
            Some(key) => take(self, &mut locked, key),
            None => {
                self.block(&mut locked, wait);
                Ok(())
            }
        }
    }

    /// Makes the client wait, or times out at once if it may not. The keys must have stayed locked
    /// since they were found wanting.
    pub(super) fn block(&mut self, locked: &mut LockedKeys<'_>, wait: Wait<'_>) {
        match self.context {
            Context::Transaction | Context::Script => return (wait.on_timeout)(self.reply),
            Context::Retry => return self.client.pause = Some(Pause::Deferred),
            Context::Client => {}
        }
        if !(self.client).may_wait(self.arguments, wait.keys, self.settings) {
            return;
        }
        let database = self.client.database;
        let waiter = Arc::new(Waiter {
            ticket: Waiter::next_ticket(),
            kind: wait.kind,
            keys: wait.keys.iter().map(|key| (database, key.into())).collect(),
            minds_absence: wait.minds_absence,
            deadline: wait.deadline,
            on_timeout: Mutex::new(wait.on_timeout),
            is_errand: wait.is_errand,
            request: self.arguments.iter().collect(),
            rewritten: wait.request,
            spent: Mutex::default(),
            client: Arc::clone(&self.client.record),
            login: self.client.login.clone(),
            protocol: self.reply.protocol,
            tracking: (self
                .client
                .tracking
                .as_ref()
                .filter(|own| own.covers_reads()))
            .cloned(),
            fate: Mutex::new(Fate::Waiting),
        });
        for key in wait.keys.iter() {
            locked.slot(database, key).enqueue(&waiter);
        }
        if let Some(deadline) = wait.deadline {
            self.store.timers.set(deadline, &waiter.client);
        }
        self.client.record.labels.lock().waiter = Arc::downgrade(&waiter);
        self.client.pause = Some(Pause::Blocked(waiter));
    }

    /// Makes the client wait for no key. If it does wait, another thread may answer it.
    pub(super) fn wait_in_vain(
        &mut self,
        deadline: Option<Moment>,
        on_timeout: fn(&mut Replies),
    ) -> Option<Answer> {
        let wait = Wait::new(self.arguments.take(0), Kind::String, deadline);
        self.wait_without_keys(Wait { on_timeout, ..wait })
    }

    /// Makes the client wait for an answer that is sure to come.
    pub(super) fn await_answer(&mut self) -> Option<Answer> {
        self.wait_without_keys(Wait {
            is_errand: true,
            on_timeout: |reply| reply.error(b"UNBLOCKED the work goes on without this client"),
            ..Wait::new(self.arguments.take(0), Kind::String, None)
        })
    }

    fn wait_without_keys(&mut self, wait: Wait<'_>) -> Option<Answer> {
        self.block(&mut self.lock_keys([]), wait);
        match &self.client.pause {
            Some(Pause::Blocked(waiter)) => Some(Answer(Arc::clone(waiter))),
            _ => None,
        }
    }
}
