//! The checks between a request and its handler, in the order in which Redis makes them.

use std::sync::atomic::Ordering::Relaxed;

use super::spec::{Flag, Handler};
use super::table::{self, CommandId};
use super::{
    Call, Command, CommandError, Context, Found, Outcome, permission, pubsub, transactions,
};
use crate::gate::Advice;
use crate::panics;
use crate::session::{Ending, Pause};

const NOT_IN_TRANSACTION: CommandError =
    CommandError::new("ERR Command not allowed inside a transaction");

impl Call<'_> {
    /// Runs a client's request and replies, or pauses the client. Only an unrestricted client may
    /// go without `CHECKED`.
    #[inline]
    pub(crate) fn run<const CHECKED: bool>(&mut self) {
        if self.client.feed.is_none() || !self.serve_cache() {
            self.dispatch::<CHECKED>(Self::perform);
        }
        self.conclude();
    }

    /// Passes the request to `perform` if it may run now.
    #[inline(always)]
    pub(super) fn dispatch<const CHECKED: bool>(
        &mut self,
        perform: impl FnOnce(&mut Self, Found, Handler),
    ) {
        match self.admit::<CHECKED>() {
            Ok(Some((found, handler))) => perform(self, found, handler),
            Ok(None) => {}
            Err(error) => {
                self.store.gate.leave_line(&mut self.client.place);
                let error = transactions::refused(self, error);
                self.refuse(&error);
            }
        }
    }

    /// What follows a client's request, or one slice of it.
    #[inline]
    pub(super) fn conclude(&mut self) {
        if self.client.pause.is_none() {
            self.client.end_request(self.reply);
        }
        if self.store.keyspace.observers.interests.has_ready_keys() {
            self.serve_waiters();
        }
        if self.pass.is_sole() {
            self.pass.leave();
        }
    }

    /// Runs a command that has passed every check, in any context.
    #[inline]
    pub(super) fn perform(&mut self, found: Found, handler: Handler) {
        let stopwatch = self.open_account(found);
        self.track_reads(found.1);
        if let Err(error) = handler(self) {
            self.fail_in(found, &error);
        }
        if self.context == Context::Client {
            panics::end_change();
        }
        self.close_account(found, stopwatch);
    }

    pub(super) fn fail(&mut self, error: &CommandError) {
        self.counters.count_error(error.message());
        self.reply.error(error.message());
    }

    /// The command to run now, or `None` if the request is queued, deferred or dropped.
    #[inline(always)]
    fn admit<const CHECKED: bool>(&mut self) -> Outcome<Option<(Found, Handler)>> {
        let found = table::resolve(self.arguments);
        let id = found.as_ref().map_or(CommandId::NONE, |(id, _)| *id);
        self.client.record.last_command.store(id.0, Relaxed);
        let found @ (_, command) = match found {
            Err(_) if starts_http(self.arguments.at(0)) => {
                self.client.ending = Some(Ending::Http);
                return Ok(None);
            }
            found => found?,
        };
        let handler = command.handler_for(self.arguments)?;
        if CHECKED {
            permission::check(self, found)?;
        }
        pubsub::check_subscriber(self, command)?;
        self.check_monitor(command)?;
        let is_queued =
            self.client.transaction.queue.is_some() && !command.flags.has(Flag::Unqueued);
        if is_queued && command.flags.has(Flag::NoMulti) {
            return Err(NOT_IN_TRANSACTION);
        }
        let may_run = self.pass_waits(command, is_queued);
        if !may_run.map_err(|error| self.or_redirection(command, error))? {
            self.client.pause = Some(Pause::Deferred);
            return Ok(None);
        }
        if is_queued {
            self.client.transaction.push(found, self.arguments);
            self.client.transaction.publish(&self.client.record);
            self.reply.status("QUEUED");
            return Ok(None);
        }
        Ok(Some((found, handler)))
    }

    /// Whether the command may run now. If not, the client will be woken.
    #[inline(always)]
    fn pass_waits(&mut self, command: &Command, is_queued: bool) -> Outcome<bool> {
        Ok(self.pass_limit(command)?
            && self.pass_gate(command, is_queued)?
            && self.pass_hold(command)
            && self.pass_brakes(command)?
            && self.pass_slots(command, is_queued)?)
    }

    #[inline(always)]
    fn pass_gate(&mut self, command: &Command, is_queued: bool) -> Outcome<bool> {
        let is_exclusive = command.flags.has(Flag::Exclusive) && !is_queued;
        if !is_exclusive && !self.pass.is_outside() {
            self.store.gate.leave_line(&mut self.client.place);
            return Ok(true);
        }
        self.get_pass(command, is_exclusive)
    }

    fn get_pass(&mut self, command: &Command, is_exclusive: bool) -> Outcome<bool> {
        let gate = &self.store.gate;
        let (client, place) = (&self.client.record, &mut self.client.place);
        if is_exclusive && gate.must_give_way(client, place) {
            return Ok(false);
        }
        loop {
            let has_pass = match is_exclusive {
                true => self.pass.shut(gate),
                false => self.pass.enter(gate),
            };
            if has_pass {
                break;
            }
            match gate.advise(client, place) {
                Advice::TryAgain => {}
                Advice::Wait => return Ok(false),
                Advice::Busy(_) if command.flags.has(Flag::AllowBusy) => break,
                Advice::Busy(error) => return Err(CommandError::new(error)),
            }
        }
        gate.leave_line(place);
        Ok(true)
    }
}

/// A web page can make a browser post commands to this port; closing at the request line or the
/// first header keeps the body from running.
fn starts_http(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b"post") || name.eq_ignore_ascii_case(b"host:")
}
