//! MULTI, EXEC and WATCH.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::parking::BUSY_WITH_SCRIPT;
use super::presets::INSPECTS;
use super::spec::Flag::{
    AllowBusy, Exclusive, Fast, Loading, NoScript, SkipSlowlog, Stale, Unqueued,
};
use super::spec::{Category, Command, Flag, Handler, KeySpec};
use super::{Call, CommandError, CommandId, Context, Outcome, cluster, permission};
use crate::time::UnixMillis;
use crate::transaction::{Queue, Queued};

const PROMPT: &[Flag] = &[NoScript, Loading, Stale, Fast, AllowBusy];

const fn command(name: &'static str, arity: i32, run: Handler, flags: &'static [Flag]) -> Command {
    Command::new(name, arity, run)
        .flags(flags)
        .categories(&[Category::Transaction])
}

pub(super) const COMMANDS: &[Command] = &[
    command("discard", 1, discard, PROMPT)
        .doc("", "Drops the queued commands, and stops watching.")
        .flags(&[Unqueued]),
    command("exec", 1, exec, &[NoScript, Loading, Stale, SkipSlowlog])
        .doc(
            "",
            "Runs the queued commands at one instant, unless a watched key has changed.",
        )
        .flags(&[Unqueued, Exclusive]),
    command("multi", 1, multi, PROMPT)
        .doc("", "Queues the commands that follow, until EXEC.")
        .flags(&[Unqueued]),
    command("unwatch", 1, unwatch, PROMPT).doc("", "Stops watching keys."),
    command("watch", -2, watch, PROMPT)
        .doc(
            "key [key ...]",
            "Makes the next EXEC fail if one of the keys changes first.",
        )
        .flags(&[Unqueued])
        .keys(&[KeySpec::range(1, -1, 1, INSPECTS)]),
];

fn multi(call: &mut Call<'_>) -> Outcome {
    if call.client.transaction.queue.is_some() {
        return Err(CommandError::new("ERR MULTI calls can not be nested"));
    }
    call.client.transaction.queue = Some(Box::default());
    acknowledge(call)
}

fn discard(call: &mut Call<'_>) -> Outcome {
    if call.client.transaction.queue.is_none() {
        return Err(CommandError::new("ERR DISCARD without MULTI"));
    }
    close(call);
    call.reply.ok();
    Ok(())
}

fn watch(call: &mut Call<'_>) -> Outcome {
    if call.client.transaction.queue.is_some() {
        return Err(CommandError::new("ERR WATCH inside MULTI is not allowed"));
    }
    // Beside a busy script nothing may expire, so it looks from before every deadline.
    let keyspace = match call.pass.is_outside() {
        true => call.store.keyspace.view(UnixMillis::MIN, call.counters),
        false => call.keyspace().touching(false),
    };
    for key in call.arguments.skip(1).iter() {
        let slot = keyspace.lock(call.client.database, key);
        call.client.transaction.watch(call.client.database, &slot);
        if !call.client.may_keep(call.settings) {
            break;
        }
    }
    acknowledge(call)
}

fn unwatch(call: &mut Call<'_>) -> Outcome {
    call.client.transaction.unwatch(&call.store.keyspace);
    acknowledge(call)
}

fn exec(call: &mut Call<'_>) -> Outcome {
    const SPOILED: &str = "EXECABORT Transaction discarded because of previous errors.";
    if call.client.transaction.queue.is_none() {
        return Err(CommandError::new("ERR EXEC without MULTI"));
    }
    let is_overtaken = call
        .client
        .transaction
        .is_overtaken(call.keyspace().touching(false));
    match close(call).filter(|queue| !queue.is_spoiled) {
        None => return Err(CommandError::new(SPOILED)),
        Some(_) if is_overtaken => call.reply.null_array(),
        Some(queue) => run_queue(call, *queue),
    }
    Ok(())
}

fn run_queue(call: &mut Call<'_>, queue: Queue) {
    // The queue may end a subscription, and no earlier message must follow that.
    call.deliver_mail();
    call.reply.array(queue.requests.len());
    let rest = Rest {
        requests: queue.requests.into_iter(),
        has_run_script: false,
    };
    run_queued(call, rest);
}

/// A transaction that is under way.
pub(super) struct Rest {
    requests: Queued,
    has_run_script: bool,
}

impl Rest {
    /// Short scripts add up to a busy one. Without any, others wait for the end, as in Redis.
    pub(super) fn judge(&self, call: &Call<'_>) {
        let gate = &call.store.gate;
        if self.has_run_script
            && call.is_past_busy_threshold(Duration::ZERO)
            && gate.busy_error().is_none()
        {
            gate.declare_busy(BUSY_WITH_SCRIPT);
        }
    }

    /// Whether it may go on now. If not, the client is parked. That holds after the last request
    /// too, so that blocked clients are served by a clock that has moved on.
    fn may_go_on(&self, call: &mut Call<'_>) -> bool {
        if call.client.pace.is_slice_over() && !call.client.is_parked() {
            call.bar_gate();
            call.client.pace.start_slice();
            match call.client.pace.is_resident() {
                true => call.park(),
                false => self.judge(call),
            }
        }
        !call.client.is_parked()
    }
}

/// Runs the requests until the client is parked. Its pause then holds the rest.
pub(super) fn run_queued(call: &mut Call<'_>, mut rest: Rest) {
    let mut changed_settings = None;
    while rest.may_go_on(call)
        && let Some((found, words)) = rest.requests.next()
    {
        rest.has_run_script |= found.1.categories.contains(&Category::Scripting);
        // A queued command may change the settings or the login for those behind it.
        let version = call.store.settings_version();
        if call.client.login.version != version {
            let settings = changed_settings.insert(call.store.settings());
            call.client.login.refresh(&settings.users, version);
        }
        let mut inner = call.nested(words.arguments(), Context::Transaction);
        inner.settings = changed_settings.as_ref().unwrap_or(inner.settings);
        let handler = found.1.handler_for(inner.arguments);
        let is_allowed = permission::check_rules(&inner, found);
        match is_allowed
            .and_then(|()| inner.check_ceiling(found.1))
            .and(handler)
        {
            Ok(handler) => inner.perform(found, handler),
            Err(error) => inner.refuse(&error),
        }
    }
    if let Some(parked) = call.parked() {
        parked.transaction = Some(rest);
    }
    if changed_settings.is_some() {
        call.client.login.invalidate();
    }
}

/// Ends the transaction and all watching.
pub(super) fn close(call: &mut Call<'_>) -> Option<Box<Queue>> {
    let queue = call.client.transaction.close(&call.store.keyspace);
    call.client.transaction.publish(&call.client.record);
    queue
}

/// A request was refused before it could run or be queued. Returns the error to send.
#[cold]
pub(super) fn refused(call: &mut Call<'_>, error: CommandError) -> CommandError {
    let command = CommandId(call.client.record.last_command.load(Relaxed)).command();
    if command.is_some_and(|command| command.name == "exec") {
        close(call);
        if cluster::is_redirection(&error) {
            return error;
        }
        let cause = error.message();
        let cause = cause.strip_prefix(b"ERR ").unwrap_or(cause);
        return CommandError::quoting("EXECABORT Transaction discarded because of: ", cause, "");
    }
    if let Some(queue) = &mut call.client.transaction.queue {
        queue.is_spoiled = true;
    }
    error
}

fn acknowledge(call: &mut Call<'_>) -> Outcome {
    call.client.transaction.publish(&call.client.record);
    call.reply.ok();
    Ok(())
}
