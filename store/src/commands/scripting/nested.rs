//! The commands that a script calls.

use super::Access;
use super::job::Job;
use crate::commands::cluster::ScriptSlot;
use crate::commands::spec::{Flag, Handler};
use crate::commands::{Call, CommandError, Context, Found, Outcome, permission, table};

const UNKNOWN: &str = "ERR Unknown Redis command called from script";
const WRONG_ARITY: &str = "ERR Wrong number of args calling Redis command from script";
const FORBIDDEN: &str = "ERR This Redis command is not allowed from script";
const READ_ONLY: &str = "ERR Write commands are not allowed from read-only scripts.";

impl Job {
    pub(super) fn run_command(&mut self, call: &mut Call<'_>) {
        let mut slot = self.slot;
        self.run.exchange().answer(|request, reply| {
            let mut inner = call.nested(request, Context::Script);
            inner.reply = reply;
            match admit(&inner, self.access, self.has_written, &mut slot) {
                Ok((found, handler)) => {
                    let writes = found.1.flags.has(Flag::Write);
                    if !writes || self.start_writing(&inner) {
                        inner.client.promise.has_written |= writes;
                        inner.perform(found, handler);
                    }
                }
                Err(error) => inner.refuse(&error),
            }
        });
        self.slot = slot;
    }

    /// Unlike a refused command, this leaves nothing in ACL LOG.
    pub(super) fn check_permission(&self, call: &Call<'_>) {
        let login = &call.client.login;
        self.run
            .exchange()
            .answer(|request, reply| match table::resolve(request) {
                Err(_) => reply.error(b"ERR Invalid command passed to redis.acl_check_cmd()"),
                Ok(_) if login.is_unrestricted => reply.integer(1),
                // Its keys cannot be told.
                Ok((_, command)) if !command.takes(request.len()) => {
                    reply.error(b"ERR Wrong number of args for redis.acl_check_cmd()");
                }
                Ok(found) if login.user.check(found, request).is_ok() => reply.integer(1),
                Ok(_) => reply.null(),
            });
    }
}

/// The checks of a script's request, in Redis's order.
fn admit(
    call: &Call<'_>,
    access: Access,
    has_written: bool,
    slot: &mut ScriptSlot,
) -> Outcome<(Found, Handler)> {
    let found = table::resolve(call.arguments).map_err(|_| CommandError::new(UNKNOWN))?;
    let (handler, flags) = (found.1.handler_for(call.arguments), found.1.flags);
    let handler = handler.map_err(|_| CommandError::new(WRONG_ARITY))?;
    if flags.has(Flag::NoScript) {
        return Err(CommandError::new(FORBIDDEN));
    }
    permission::check_rules(call, found)?;
    if access == Access::ReadOnly && (flags.has(Flag::Write) || flags.has(Flag::MayWrite)) {
        return Err(CommandError::new(READ_ONLY));
    }
    // A script that has begun to write must be able to finish.
    let may_be_stopped = access == Access::Full && !has_written;
    if call.client.is_out_of_memory && may_be_stopped && flags.has(Flag::DenyOom) {
        return Err(CommandError::OUT_OF_MEMORY);
    }
    if !has_written && flags.has(Flag::Write) {
        call.check_storage()?;
    }
    slot.check(call, found.1)?;
    call.check_ceiling(found.1)?;
    Ok((found, handler))
}
