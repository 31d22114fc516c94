//! The commands that ask for a snapshot, or wait for the log.

use crate::commands::options::is_keyword;
use crate::commands::presets::{KEYLESS_FAST, REPLY_VARIES};
use crate::commands::spec::Flag::{Admin, Exclusive, NoAsyncLoading, NoMulti, NoScript};
use crate::commands::spec::{Category, Command, Handler};
use crate::commands::{Call, CommandError, Context, Outcome, numbers};
use crate::config::NEEDS_KEY;
use crate::persistence::Reasons;
use crate::resp::Replies;

const IN_PROGRESS: CommandError = CommandError::new("ERR Background save already in progress");

/// A snapshot begins while the gate is shut.
const fn saving(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, handler).flags(&[Admin, NoScript, NoAsyncLoading, Exclusive])
}

pub(in crate::commands) const COMMANDS: &[Command] = &[
    saving("bgrewriteaof", 1, rewrite).doc("", "Begins a snapshot, which replaces the log so far."),
    saving("bgsave", -1, save_in_background)
        .doc("[SCHEDULE]", "Begins a snapshot of this instant."),
    Command::new("lastsave", 1, last_save)
        .doc(
            "",
            "Gives the time of the latest snapshot, or of the start.",
        )
        .flags(KEYLESS_FAST)
        .categories(&[Category::Admin, Category::Dangerous])
        .tips(&[REPLY_VARIES]),
    saving("save", 1, save)
        .doc(
            "",
            "Stores a snapshot of this instant. Only this client waits for it.",
        )
        .flags(&[NoMulti]),
];

pub(super) fn check_key(call: &Call<'_>) -> Outcome {
    match call.settings.storage.seal_key {
        Some(_) => Ok(()),
        None => Err(CommandError::refused(call.arguments.at(0), NEEDS_KEY)),
    }
}

/// Whether a BGSAVE and whether a rewrite is under way.
fn running(call: &Call<'_>) -> (bool, bool) {
    let desk = call.store.desk();
    (desk.saves.running.as_ref())
        .map_or((false, false), |(it, _)| (it.is_background, it.is_rewrite))
}

/// Within a transaction it would see only a part of that.
fn ask(call: &Call<'_>, reasons: Reasons) -> bool {
    (call.store).ask_for_snapshot(reasons, call.context == Context::Client, call.now)
}

fn save(call: &mut Call<'_>) -> Outcome {
    check_key(call)?;
    if running(call).0 {
        return Err(IN_PROGRESS);
    }
    let clients = Vec::from_iter(call.await_answer());
    ask(
        call,
        Reasons {
            clients,
            ..Reasons::default()
        },
    );
    Ok(())
}

fn save_in_background(call: &mut Call<'_>) -> Outcome {
    const REWRITING: &str = "ERR Another child process is active (AOF?): can't BGSAVE right now. \
        Use BGSAVE SCHEDULE in order to schedule a BGSAVE whenever possible.";
    let may_wait = match call.arguments.get(1) {
        None => call.context != Context::Client,
        Some(word) if is_keyword(word, "schedule") && call.arguments.len() == 2 => true,
        Some(_) => return Err(CommandError::SYNTAX),
    };
    check_key(call)?;
    match running(call) {
        (true, _) => return Err(IN_PROGRESS),
        (_, true) if !may_wait => return Err(CommandError::new(REWRITING)),
        _ => {}
    }
    let reasons = Reasons {
        is_background: true,
        ..Reasons::default()
    };
    let status = match ask(call, reasons) {
        true => "Background saving started",
        false => "Background saving scheduled",
    };
    call.reply.status(status);
    Ok(())
}

fn rewrite(call: &mut Call<'_>) -> Outcome {
    check_key(call)?;
    if running(call).1 {
        return Err(CommandError::new(
            "ERR Background append only file rewriting already in progress",
        ));
    }
    let reasons = Reasons {
        is_rewrite: true,
        ..Reasons::default()
    };
    let status = match ask(call, reasons) {
        true => "Background append only file rewriting started",
        false => "Background append only file rewriting scheduled",
    };
    call.reply.status(status);
    Ok(())
}

fn last_save(call: &mut Call<'_>) -> Outcome {
    let saved_at = call.store.desk().saves.saved_at;
    call.reply.integer(saved_at.seconds());
    Ok(())
}

/// It waits for the changes of all clients so far, and has them synced at once.
pub(super) fn wait_for_log(call: &mut Call<'_>) -> Outcome {
    const NO_LOG: &str =
        "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.";
    let wants_own_log = numbers::integer_within(call.arguments.at(1), 0..=1)? == 1;
    let wants_replicas = numbers::pop_count(call.arguments.at(2))? > 0;
    let deadline = call.deadline_in_millis(call.arguments.at(3))?;
    let keeps_log = call.settings.storage.keeps_log;
    if wants_own_log && !keeps_log {
        return Err(CommandError::new(NO_LOG));
    }
    let is_durable = keeps_log && call.store.is_all_durable();
    let counts = if is_durable { counts::<1> } else { counts::<0> };
    if !wants_replicas && (is_durable || !wants_own_log) {
        counts(call.reply);
    } else if let Some(answer) = call.wait_in_vain(deadline, counts).filter(|_| keeps_log) {
        let deed = move || match wants_replicas {
            true => *answer.0.on_timeout.lock() = self::counts::<1>,
            false => answer.give(self::counts::<1>),
        };
        call.store
            .once_durable(call.client.record.id, Box::new(deed));
    }
    Ok(())
}

fn counts<const LOCAL: u8>(reply: &mut Replies) {
    reply.array(2);
    reply.integer(LOCAL);
    reply.integer(0);
}
