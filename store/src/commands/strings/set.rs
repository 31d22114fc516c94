//! Commands that store whole strings.

use crate::commands::{Call, Outcome};

pub(super) fn set(call: &mut Call<'_>) -> Outcome {
    call.lock_key(1).set_string(call.arguments.at(2), None);
    call.reply.ok();
    Ok(())
}
