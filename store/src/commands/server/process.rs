//! Commands about the running server as a whole.

use super::{REDIS_VERSION, saving};
use crate::commands::options::{Options, is_keyword};
use crate::commands::{Call, CommandError, Outcome};
use crate::persistence::Stop;
use crate::shutdown::Shutdown;

const CANNOT_STOP: &str = "ERR Errors trying to SHUTDOWN. Check logs.";

pub(super) fn monitor(call: &mut Call<'_>) -> Outcome {
    if !call.may_block() {
        return Err(CommandError::new(
            "ERR MONITOR isn't allowed for DENY BLOCKING client",
        ));
    }
    if call.store.diagnostics.monitors.add(&call.client.record) {
        call.reply.ok();
    }
    Ok(())
}

pub(super) fn shutdown(call: &mut Call<'_>) -> Outcome {
    let [mut save, mut no_save, mut now, mut force, mut abort] = [false; 5];
    let mut options = Options::starting_at(call.arguments, 1);
    while options.take_flag([
        ("save", &mut save),
        ("nosave", &mut no_save),
        ("now", &mut now),
        ("force", &mut force),
        ("abort", &mut abort),
    ]) {}
    if !options.is_empty() || (save && no_save) || (abort && (save || no_save || now || force)) {
        return Err(CommandError::SYNTAX);
    }
    if abort {
        return Err(CommandError::new(match call.store.shutdown() {
            None => "ERR No shutdown in progress.",
            Some(_) => "ERR The server has begun to stop, which cannot be undone.",
        }));
    }
    if !no_save && let Some(error) = call.store.gate.busy_error() {
        return Err(CommandError::new(error));
    }
    // FORCE means to stop even if the data cannot be saved.
    if save && !force {
        saving::check_key(call)?;
    }
    // There is no reply: the stop closes this client with the others, after the listeners.
    let answer = call.wait_in_vain(None, |reply| reply.error(CANNOT_STOP.as_bytes()));
    let manner = if now {
        Shutdown::Prompt
    } else {
        Shutdown::Orderly
    };
    call.store.ask_to_stop(Stop {
        saves: (save || no_save).then_some(save),
        is_forced: force || no_save,
        done: Box::new(move |store, outcome| match outcome {
            Ok(()) => store.shutdown.raise(manner),
            Err(_) => answer.iter().for_each(|it| it.fail(CANNOT_STOP)),
        }),
    });
    Ok(())
}

pub(super) fn lolwut(call: &mut Call<'_>) -> Outcome {
    if call.arguments.len() >= 3 && is_keyword(call.arguments.at(1), "version") {
        call.integer(2)?;
    }
    let version = env!("CARGO_PKG_VERSION");
    call.reply.verbatim(format!(
        "Many voices, one crossing.\nvsockv {version}, answering as Redis ver. {REDIS_VERSION}\n"
    ));
    Ok(())
}
