//! Serves the blocked clients whose keys are ready. See [`crate::blocking`].

use std::sync::Arc;
use std::time::Instant;

use super::{Call, Context, Outcome, permission, table};
use crate::blocking::{Fate, Waiter};
use crate::clients::Kill;
use crate::config::Settings;
use crate::effects::draft;
use crate::gate::Pass;
use crate::keyspace::{Entry, Kind, OwnedKey};
use crate::panics;
use crate::resp::Replies;
use crate::session::ClientState;
use crate::stats::Counters;
use crate::store::Store;
use crate::time::Time;

/// It acts for no client, since a key can become ready without a request.
pub(crate) struct Usher<'a> {
    pub(crate) store: &'a Store,
    pub(crate) pass: &'a mut Pass,
    pub(crate) counters: &'a Counters,
    pub(crate) settings: &'a Settings,
    pub(crate) settings_version: u64,
    pub(crate) now: Time,
}

impl Usher<'_> {
    /// At a bar it leaves them to the script behind that.
    #[cold]
    pub(crate) fn serve_waiters(self) {
        if !self.pass.shut(&self.store.gate) {
            return;
        }
        // Rights may have changed in the caller's transaction, or while it waited for the gate.
        let is_current = self.settings_version == self.store.settings_version();
        let changed_settings = (!is_current).then(|| self.store.settings());
        let settings = changed_settings.as_ref().unwrap_or(self.settings);
        let mut usher = Usher { settings, ..self };
        // A key that is taken from the ready ones and not served would strand its waiters.
        panics::change_apart(|| usher.serve_ready_keys());
    }

    fn serve_ready_keys(&mut self) {
        // A key is ready again only after a waiter was served, so this ends.
        while let Some(key) = self.store.keyspace.take_ready_key() {
            let kind = self.kind_of(&key);
            if let Some(kind) = kind {
                self.serve_queue(&key, kind, true);
            }
            if kind != Some(Kind::Stream) {
                self.serve_queue(&key, Kind::Stream, false);
            }
        }
    }

    fn kind_of(&self, key: &OwnedKey) -> Option<Kind> {
        let view = self.store.keyspace.view(self.now.millis(), self.counters);
        let slot = view.touching(false).lock(key.0, &key.1);
        slot.entry().map(Entry::kind)
    }

    fn serve_queue(&mut self, key: &OwnedKey, kind: Kind, is_present: bool) {
        let mut ticket = 0;
        while let Some(waiter) = self.store.keyspace.waiter(key, kind, ticket)
            && (!is_present || self.kind_of(key) == Some(kind))
        {
            ticket = waiter.ticket + 1;
            // A panic in the waiter's request is not the fault of the client that serves it.
            if (is_present || waiter.minds_absence)
                && let Err(panic) = panics::contain(|| self.retry(&waiter, key.0))
            {
                self.store.recover(panic);
                waiter.client.kill(Kill::Panicked);
            }
        }
    }

    fn retry(&mut self, waiter: &Waiter, database: usize) {
        let (mut fate, mut login) = (waiter.fate.lock(), waiter.login.clone());
        let is_known = login.refresh(&self.settings.users, login.version);
        if !matches!(*fate, Fate::Waiting) || waiter.client.is_killed() || !is_known {
            return;
        }
        let earlier_mail = waiter.client.mailbox.count();
        let mut client = ClientState::new(Arc::clone(&waiter.client), login);
        (client.database, client.tracking) = (database, waiter.tracking.clone());
        let mut reply = Replies::speaking(waiter.protocol).billed_to(&waiter.client);
        reply.set_limit(self.settings.output_limit_bytes());
        let request = waiter.rewritten.as_ref().unwrap_or(&waiter.request);
        let mut call = Call {
            arguments: request.arguments(),
            reply: &mut reply,
            client: &mut client,
            pass: self.pass,
            store: self.store,
            settings: self.settings,
            counters: self.counters,
            now: self.now,
            context: Context::Retry,
        };
        if let Err(error) = call.run_again(waiter) {
            call.refuse(&error);
        }
        if client.pause.is_none() {
            reply.charge();
            let record = self.store.keyspace.journal.sequence() + u64::from(draft::len() > 0);
            *fate = Fate::Served(reply, earlier_mail, record);
            self.store.keyspace.dequeue(waiter);
            waiter.client.wake();
        }
    }
}

impl Call<'_> {
    #[cold]
    pub(super) fn serve_waiters(&mut self) {
        let usher = Usher {
            store: self.store,
            pass: self.pass,
            counters: self.counters,
            settings: self.settings,
            settings_version: self.client.login.version,
            now: self.now,
        };
        usher.serve_waiters();
    }

    /// The user may have lost its rights while it waited.
    fn run_again(&mut self, waiter: &Waiter) -> Outcome {
        let found = table::resolve(self.arguments)?;
        permission::check_rules(self, found)?;
        let started = Instant::now();
        self.perform(found, found.1.handler_for(self.arguments)?);
        *waiter.spent.lock() += started.elapsed();
        if self.client.pause.is_none() {
            self.close_account_of(waiter, false);
        }
        Ok(())
    }
}
