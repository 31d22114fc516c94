//! Commands that read whole strings.

use crate::commands::{Call, Outcome};

pub(super) fn get(call: &mut Call<'_>) -> Outcome {
    match call.lock_key(1).read() {
        Some(entry) => entry.text().reply(call.reply),
        None => call.reply.null(),
    }
    Ok(())
}
