//! DUMP and RESTORE, which take a value out as a [payload](crate::rdb) and put it back.

use std::sync::Arc;

use crate::commands::options::Options;
use crate::commands::scratch::Scratch;
use crate::commands::{Call, CommandError, Outcome, numbers};
use crate::keyspace::{Entry, EventClass, Usage};
use crate::rdb::{self, Input, Version};

const TAKEN: CommandError = CommandError::new("BUSYKEY Target key name already exists.");
const BAD_TTL: CommandError = CommandError::new("ERR Invalid TTL value, must be >= 0");
const BAD_IDLE_TIME: CommandError = CommandError::new("ERR Invalid IDLETIME value, must be >= 0");
const BAD_FREQUENCY: CommandError =
    CommandError::new("ERR Invalid FREQ value, must be >= 0 and <= 255");
const BAD_ENVELOPE: CommandError =
    CommandError::new("ERR DUMP payload version or checksum are wrong");
const BAD_DATA: &str = "ERR Bad data format";

#[derive(Default)]
struct Terms {
    replaces: bool,
    is_absolute: bool,
    usage: Option<Usage>,
}

pub(super) fn dump(call: &mut Call<'_>) -> Outcome {
    let slot = call.lock_key(1);
    let mut scratch = Scratch::of(call);
    let payload = (slot.read()).map(|entry| rdb::dump(entry, |bytes| scratch.add(bytes)));
    drop(slot);
    match payload.transpose()? {
        Some(mut payload) => {
            payload.shrink_to_fit();
            call.reply.shared_bulk(&Arc::new(payload));
        }
        None => call.reply.null(),
    }
    Ok(())
}

pub(super) fn restore(call: &mut Call<'_>) -> Outcome {
    let terms = Terms::read(Options::starting_at(call.arguments, 4))?;
    // The key is not locked while the payload is read, and this error comes before all others.
    if !terms.replaces && call.lock_key(1).entry().is_some() {
        return Err(TAKEN);
    }
    let deadline = match call.integer(2)? {
        ..0 => return Err(BAD_TTL),
        0 => None,
        moment if terms.is_absolute => Some(moment),
        millis => Some(call.now.millis().saturating_add(millis)),
    };
    let entry = read_value(call, call.arguments.at(3))?;
    let mut slot = call.lock_key(1);
    if !terms.replaces && slot.entry().is_some() {
        return Err(TAKEN);
    }
    if deadline.is_some_and(|deadline| deadline <= call.now.millis()) {
        slot.delete();
    } else {
        slot.set_nameless(entry, deadline, terms.usage);
        slot.notify(EventClass::Generic, "restore");
    }
    call.reply.ok();
    Ok(())
}

/// The body of a payload, and its version.
pub(in crate::commands) fn unseal(payload: &[u8]) -> Outcome<(&[u8], Version)> {
    rdb::unseal(payload).ok_or(BAD_ENVELOPE)
}

/// Lets `read` take `body` apart, with the memory that it takes counted.
pub(in crate::commands) fn read_counted<T>(
    call: &Call<'_>,
    body: &[u8],
    read: impl FnOnce(Input<'_>) -> Result<T, rdb::Error>,
) -> Outcome<Result<T, rdb::Error>> {
    let (mut scratch, mut granted) = (Scratch::of(call), Ok(()));
    // The value, a draft that grows by doubling, and its record.
    let copies = if call.store.keyspace.journal.is_on() {
        4
    } else {
        1
    };
    let outcome = read(Input::counted(body, &mut |bytes: usize| {
        granted = scratch.add(bytes.saturating_mul(copies));
        granted.is_ok()
    }));
    granted.map(|()| outcome)
}

fn read_value(call: &Call<'_>, payload: &[u8]) -> Outcome<Entry> {
    let ((body, version), limits) = (unseal(payload)?, call.settings.stream_segment_limits);
    let entry = read_counted(call, body, |input| input.sole_value(version, limits))?;
    entry.map_err(|cause| match cause {
        rdb::Error::Truncated | rdb::Error::Damaged(_) => CommandError::new(BAD_DATA),
        named => format!("{BAD_DATA}: {named}").into(),
    })
}

impl Terms {
    fn read(mut options: Options<'_>) -> Outcome<Self> {
        let mut terms = Self::default();
        while !options.is_empty() {
            let flags = [
                ("replace", &mut terms.replaces),
                ("absttl", &mut terms.is_absolute),
            ];
            if options.take_flag(flags) {
                continue;
            }
            if !matches!(terms.usage, Some(Usage::Frequency(_)))
                && let Some(word) = options.take_value("idletime")
            {
                let seconds = u64::try_from(numbers::integer(word)?).map_err(|_| BAD_IDLE_TIME)?;
                terms.usage = Some(Usage::IdleSeconds(seconds.try_into().unwrap_or(u32::MAX)));
            } else if !matches!(terms.usage, Some(Usage::IdleSeconds(_)))
                && let Some(word) = options.take_value("freq")
            {
                let count = u8::try_from(numbers::integer(word)?).map_err(|_| BAD_FREQUENCY)?;
                terms.usage = Some(Usage::Frequency(count));
            } else {
                return Err(CommandError::SYNTAX);
            }
        }
        Ok(terms)
    }
}
