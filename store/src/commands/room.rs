//! Judges a request against `maxmemory` and its ceiling. See [`crate::memory`].

use super::spec::Flag;
use super::{Call, Command, CommandError, Context, Outcome};
use crate::effects::draft;
use crate::keyspace::{Entry, Slot, Text};
use crate::memory::Room;
use crate::resp::Arguments;

impl Call<'_> {
    /// Whether the command may go on to the gate. If not, the client will be woken. Room is made
    /// under a shared pass, so that other workers go on meanwhile.
    #[inline(always)]
    pub(super) fn pass_limit(&mut self, command: &Command) -> Outcome<bool> {
        self.client.is_out_of_memory = false;
        // Scripts and transactions may hold any command.
        let may_grow = command.flags.has(Flag::DenyOom) || command.flags.has(Flag::Exclusive);
        match may_grow && self.store.budget.is_bounded() {
            true => self.await_room(command),
            false => Ok(true),
        }
    }

    fn await_room(&mut self, command: &Command) -> Outcome<bool> {
        let store = self.store;
        // A bar, a pause or a load holds up a write anyway, and it is judged when it comes back.
        if store.is_loading() || !self.pass.enter(&store.gate) || self.is_paused() {
            return Ok(true);
        }
        match store.make_room(self.keyspace(), &self.settings.memory, self.now) {
            Room::Later if self.any_request(command, Self::may_take_memory) => {
                self.client.record.wake();
                return Ok(false);
            }
            Room::None if self.any_request(command, Self::needs_room) => {
                return Err(CommandError::OUT_OF_MEMORY);
            }
            room => self.client.is_out_of_memory = room == Room::None,
        }
        if !store.budget.has_limit() {
            self.check_ceiling(command)?;
        }
        Ok(true)
    }

    #[inline]
    fn is_paused(&self) -> bool {
        self.store.hold.is_set() && self.store.hold.is_in_force(self.now)
    }

    /// Starts on what a lower limit evicts, which is soon done if that is little. Redis evicts
    /// nothing within a transaction.
    pub(super) fn follow_memory_limit(&self) {
        let may_evict = self.context == Context::Client && !self.is_paused();
        if may_evict && self.store.budget.is_bounded() {
            (self.store).make_room(self.keyspace(), &self.store.settings().memory, self.now);
        }
    }

    /// For a command of any origin: a script or a transaction that has begun passes `maxmemory`.
    #[inline]
    pub(super) fn check_ceiling(&self, command: &Command) -> Outcome {
        const DRAFT_FREE_BYTES: usize = 1 << 20;
        let is_logged = self.store.keyspace.journal.is_on() && command.flags.has(Flag::Write);
        match if is_logged { draft::len() } else { 0 } {
            // The effects of a script pile up even while its keys do not, and are copied at its end.
            bytes @ DRAFT_FREE_BYTES.. => self.reserve(2 * bytes),
            _ if command.flags.has(Flag::DenyOom) => self.reserve(0),
            _ => Ok(()),
        }
    }

    /// Call this before allocating `bytes` that are out of proportion to the request.
    pub(super) fn reserve(&self, bytes: usize) -> Outcome {
        const PAST_CEILING: &str = "OOM command not allowed when it would take used memory past \
            'maxmemory-ceiling'; delete keys, or work in smaller steps";
        match self.store.reserve(self.keyspace(), bytes) {
            true => Ok(()),
            false => Err(CommandError::new(PAST_CEILING)),
        }
    }

    /// For a collection that is to be built of members with these lengths.
    pub(super) fn reserve_members(&self, lengths: impl Iterator<Item = usize>) -> Outcome {
        // A large collection has a node for each, and so has the list that it is built from.
        const MEMBER_OVERHEAD_BYTES: usize = 96;
        match self.store.budget.is_bounded() {
            true => self.reserve(lengths.map(|length| length + MEMBER_OVERHEAD_BYTES).sum()),
            false => Ok(()),
        }
    }

    /// For a string that is to be at least `length` long. Growing may move all of it.
    pub(super) fn reserve_string(&self, slot: &Slot<'_>, length: usize) -> Outcome {
        let text = slot.entry().map(Entry::text).transpose()?;
        match text.map_or(0, Text::capacity) < length {
            true => self.reserve(length),
            false => Ok(()),
        }
    }

    fn may_take_memory(&self, command: &Command, _: Arguments<'_>) -> bool {
        let is_writing_script =
            command.flags.has(Flag::Exclusive) && command.flags.has(Flag::MayWrite);
        command.flags.has(Flag::DenyOom) || is_writing_script
    }

    #[cfg_attr(not(feature = "scripting"), expect(unused_variables))]
    fn needs_room(&self, command: &Command, request: Arguments<'_>) -> bool {
        #[cfg(feature = "scripting")]
        if let Some(flags) = super::scripting::declared_flags(self, command, request) {
            return flags.needs_room();
        }
        command.flags.has(Flag::DenyOom)
    }
}
