//! TIME.

use crate::commands::{Call, Outcome};

const MICROS_PER_SECOND: i64 = 1_000_000;

pub(super) fn time(call: &mut Call<'_>) -> Outcome {
    let micros = call.now.micros();
    call.reply.array(2);
    for part in [micros / MICROS_PER_SECOND, micros % MICROS_PER_SECOND] {
        call.reply.bulk(itoa::Buffer::new().format(part));
    }
    Ok(())
}
