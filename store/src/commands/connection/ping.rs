//! Commands that only prove that the connection works.

use crate::commands::{Call, CommandError, Outcome};

pub(super) fn ping(call: &mut Call<'_>) -> Outcome {
    match call.arguments.len() {
        1 => call.reply.status("PONG"),
        2 => call.reply.bulk(call.arguments.at(1)),
        _ => return Err(CommandError::wrong_arity("ping")),
    }
    Ok(())
}

pub(super) fn echo(call: &mut Call<'_>) -> Outcome {
    call.reply.bulk(call.arguments.at(1));
    Ok(())
}
