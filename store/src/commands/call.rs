//! One request on its way through its handler.

use std::sync::atomic::Ordering::Relaxed;

use super::table::{self, CommandId};
use super::{CommandError, Outcome, numbers, permission};
use crate::config::Settings;
use crate::keyspace::{LockedKeys, Slot, View};
use crate::resp::{Arguments, Replies};
use crate::session::{ClientState, Ending};
use crate::stats::{Counter, Counters};
use crate::store::Store;
use crate::time::Time;

/// Everything that a handler may use.
pub(crate) struct Call<'a> {
    pub(crate) arguments: Arguments<'a>,
    pub(crate) reply: &'a mut Replies,
    pub(crate) client: &'a mut ClientState,
    pub(crate) store: &'a Store,
    pub(crate) settings: &'a Settings,
    pub(crate) counters: &'a Counters,
    pub(crate) now: Time,
}

impl<'a> Call<'a> {
    /// Finds the command, runs it, and replies. Only an unrestricted client may go without
    /// `CHECKED`.
    #[inline]
    pub(crate) fn run<const CHECKED: bool>(&mut self) {
        if let Err(error) = self.dispatch::<CHECKED>() {
            self.counters.add(Counter::ErrorReplies, 1);
            self.reply.error(error.message());
        }
        if self.client.pause.is_none() {
            self.client.end_request(self.reply);
        }
    }

    #[inline]
    fn dispatch<const CHECKED: bool>(&mut self) -> Outcome {
        let found = table::resolve(self.arguments);
        let id = found.as_ref().map_or(CommandId::NONE, |(id, _)| *id);
        self.client.record.last_command.store(id.0, Relaxed);
        let command = match found {
            Ok((_, command)) => command,
            Err(_) if starts_http(self.arguments.at(0)) => {
                self.client.ending = Some(Ending::Http);
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        let Some(handler) = command
            .handler
            .filter(|_| command.takes(self.arguments.len()))
        else {
            return Err(CommandError::wrong_arity(command.name));
        };
        if CHECKED {
            permission::check(self, (id, command))?;
        }
        self.counters.add(Counter::CommandsProcessed, 1);
        handler(self)
    }

    #[inline]
    pub(super) fn keyspace(&self) -> View<'a> {
        self.store.keyspace.view(self.now.millis(), self.counters)
    }

    /// Locks the key that the argument at `index` names, in the client's database.
    #[inline]
    pub(super) fn lock_key(&self, index: usize) -> Slot<'a> {
        let key = self.arguments.at(index);
        self.keyspace().lock(self.client.database, key)
    }

    /// Locks several keys of the client's database.
    pub(super) fn lock_keys<'k>(&self, keys: impl IntoIterator<Item = &'k [u8]>) -> LockedKeys<'a> {
        let keys = keys.into_iter().map(|key| (self.client.database, key));
        self.keyspace().lock_all(keys)
    }

    pub(super) fn integer(&self, index: usize) -> Outcome<i64> {
        numbers::integer(self.arguments.at(index))
    }
}

/// A web page can make a browser post commands to this port; closing at the request line or the
/// first header keeps the body from running.
fn starts_http(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b"post") || name.eq_ignore_ascii_case(b"host:")
}
