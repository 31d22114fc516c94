//! Commands on whole databases.

use crate::commands::options::Options;
use crate::commands::{Call, CommandError, Outcome, numbers};

const INVALID_FIRST: CommandError = CommandError::new("ERR invalid first DB index");
const INVALID_SECOND: CommandError = CommandError::new("ERR invalid second DB index");

pub(super) fn dbsize(call: &mut Call<'_>) -> Outcome {
    let count = call.keyspace().key_count(call.client.database);
    call.reply.integer(count);
    Ok(())
}

pub(super) fn flushdb(call: &mut Call<'_>) -> Outcome {
    flush(call, Some(call.client.database))
}

pub(super) fn flushall(call: &mut Call<'_>) -> Outcome {
    flush(call, None)
}

fn flush(call: &mut Call<'_>, only: Option<usize>) -> Outcome {
    let mut options = Options::starting_at(call.arguments, 1);
    // Either way the keys are gone at once, and are freed in the background.
    let _ = options.take("async") || options.take("sync");
    if !options.is_empty() {
        return Err(CommandError::SYNTAX);
    }
    call.keyspace().flush(only);
    // As in Redis, a client that tracks hears of its own flush before the reply.
    call.deliver_mail();
    call.reply.ok();
    Ok(())
}

pub(super) fn swapdb(call: &mut Call<'_>) -> Outcome {
    call.check_standalone("SWAPDB")?;
    let first = numbers::integer_32(call.arguments.at(1)).map_err(|_| INVALID_FIRST)?;
    let second = numbers::integer_32(call.arguments.at(2)).map_err(|_| INVALID_SECOND)?;
    let first = numbers::database(call, first)?;
    let second = numbers::database(call, second)?;
    call.keyspace().swap(first, second);
    call.reply.ok();
    Ok(())
}
