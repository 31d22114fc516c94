//! Judges a request by how storage stands. See [`crate::persistence`].

use super::spec::Flag;
use super::{Call, Command, CommandError, Outcome};
use crate::clients::Rank;
use crate::persistence::Brake;
use crate::resp::Arguments;

pub(crate) const LOADING: &str = "LOADING Redis is loading the dataset in memory";

impl Call<'_> {
    /// Whether the command may run now. If not, the client will be woken.
    #[inline]
    pub(super) fn pass_brakes(&mut self, command: &Command) -> Outcome<bool> {
        match self.store.keyspace.journal.brakes.now().is_none() {
            true => Ok(true),
            false => self.consult_brakes(command),
        }
    }

    #[inline(never)]
    fn consult_brakes(&mut self, command: &Command) -> Outcome<bool> {
        let brakes = &self.store.keyspace.journal.brakes;
        let applied = brakes.now();
        let writes = self.any_request(command, Self::is_stored);
        let must_wait = if applied.has(Brake::Loading) {
            // What is loaded will replace the users, and a key that is looked at may expire.
            let is_early = !command.flags.has(Flag::Loading)
                || command.flags.has(Flag::Configures)
                || !command.keys.is_empty()
                || writes;
            // An application has no way to tell when to try again.
            if is_early && self.client.record.rank() != Rank::InProcess {
                return Err(CommandError::new(LOADING));
            }
            is_early
        } else {
            if writes {
                self.check_storage()?;
            }
            applied.delay_writes() && (writes || self.any_request(command, Self::may_be_stored))
        };
        if must_wait {
            brakes.hold(&self.client.record, applied);
            return Ok(false);
        }
        if applied.has(Brake::Capturing) && self.any_request(command, Self::awaits_capture) {
            return Ok(false);
        }
        if applied.has(Brake::RepliesWait) {
            self.reply.withhold();
            self.client.promise.has_written |= writes;
        }
        Ok(true)
    }

    pub(super) fn check_storage(&self) -> Outcome {
        self.store
            .storage_refusal(self.store.keyspace.journal.brakes.now())
            .map_or(Ok(()), |error| Err(error.into()))
    }

    fn awaits_capture(&self, command: &Command, request: Arguments<'_>) -> bool {
        let writes = command.flags.has(Flag::Write) || self.may_be_stored(command, request);
        let (keyspace, client) = (self.keyspace().touching(false), &*self.client);
        let awaits = |(index, _)| {
            (keyspace.lock(client.database, request.at(index))).awaits_capture(&client.record)
        };
        writes && !self.pass.is_outside() && command.keys_in(request).any(awaits)
    }

    fn is_stored(&self, command: &Command, _: Arguments<'_>) -> bool {
        command.flags.has(Flag::Write) || command.flags.has(Flag::Stored)
    }

    fn may_be_stored(&self, command: &Command, request: Arguments<'_>) -> bool {
        command.flags.has(Flag::Exclusive) && self.may_write(command, request)
    }
}
