//! Judges a request during a CLIENT PAUSE. See [`crate::hold`].

use super::spec::Flag;
use super::{Call, Command};
use crate::hold::Ruling;
use crate::resp::Arguments;

impl Call<'_> {
    /// Whether the command may run now. If not, the client will be woken.
    #[inline]
    pub(super) fn pass_hold(&mut self, command: &Command) -> bool {
        self.client.keeps_expired_keys = false;
        !self.store.hold.is_set() || self.consult_hold(command)
    }

    #[cold]
    fn consult_hold(&mut self, command: &Command) -> bool {
        let ruling = (self.store).rule_on(
            &self.client.record,
            self.any_request(command, Self::may_write),
            self.now,
        );
        self.client.keeps_expired_keys = ruling == Ruling::ReadOnly;
        ruling != Ruling::Held
    }

    /// Whether `holds` for the request or, if that is an EXEC, for one that it will run.
    pub(super) fn any_request(
        &self,
        command: &Command,
        holds: fn(&Self, &Command, Arguments<'_>) -> bool,
    ) -> bool {
        match &self.client.transaction.queue {
            Some(queue) if command.name == "exec" => (queue.requests.iter())
                .any(|((_, queued), words)| holds(self, queued, words.arguments())),
            _ => holds(self, command, self.arguments),
        }
    }

    #[cfg_attr(not(feature = "scripting"), expect(unused_variables))]
    pub(super) fn may_write(&self, command: &Command, request: Arguments<'_>) -> bool {
        #[cfg(feature = "scripting")]
        if super::scripting::declared_flags(self, command, request)
            .is_some_and(|f| f.forbids_writes())
        {
            return false;
        }
        command.flags.has(Flag::Write) || command.flags.has(Flag::MayWrite)
    }
}
