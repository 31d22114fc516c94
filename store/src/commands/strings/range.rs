//! Commands on parts of a string. A missing key counts as an empty string.

use std::ops::Range;

use crate::commands::{Call, CommandError, Outcome};
use crate::keyspace::{Entry, EventClass, Slot, WrongType};

const NEGATIVE_OFFSET: CommandError = CommandError::new("ERR offset is out of range");
const TOO_LONG: CommandError =
    CommandError::new("ERR string exceeds maximum allowed size (proto-max-bulk-len)");

pub(super) fn strlen(call: &mut Call<'_>) -> Outcome {
    let length = bytes_of(call.lock_key(1).read())?.len();
    call.reply.integer(length);
    Ok(())
}

pub(super) fn getrange(call: &mut Call<'_>) -> Outcome {
    let (first, last) = (call.integer(2)?, call.integer(3)?);
    let slot = call.lock_key(1);
    call.reply.bulk(part(bytes_of(slot.read())?, first, last));
    Ok(())
}

pub(super) fn append(call: &mut Call<'_>) -> Outcome {
    let mut slot = call.lock_key(1);
    let offset = bytes_of(slot.entry())?.len();
    write_within_limit(call, &mut slot, offset, call.arguments.at(2))?;
    slot.notify(EventClass::String, "append");
    call.reply.integer(bytes_of(slot.entry())?.len());
    Ok(())
}

pub(super) fn setrange(call: &mut Call<'_>) -> Outcome {
    let offset = usize::try_from(call.integer(2)?).map_err(|_| NEGATIVE_OFFSET)?;
    let (mut slot, bytes) = (call.lock_key(1), call.arguments.at(3));
    bytes_of(slot.entry())?;
    if !bytes.is_empty() {
        write_within_limit(call, &mut slot, offset, bytes)?;
        slot.notify(EventClass::String, "setrange");
    }
    call.reply.integer(bytes_of(slot.entry())?.len());
    Ok(())
}

pub(in crate::commands) fn bytes_of(entry: Option<&Entry>) -> Result<&[u8], WrongType> {
    entry.map_or(Ok(&[]), |entry| Ok(entry.text()?.bytes()))
}

fn write_within_limit(call: &Call<'_>, slot: &mut Slot<'_>, at: usize, bytes: &[u8]) -> Outcome {
    if at.saturating_add(bytes.len()) > call.settings.bulk_max_bytes {
        return Err(TOO_LONG);
    }
    let end = at + bytes.len();
    call.reserve_string(slot, end)?;
    slot.write_string(end, Some(at..end), |text| {
        text[at..end].copy_from_slice(bytes);
        true
    });
    Ok(())
}

fn part(bytes: &[u8], first: i64, last: i64) -> &[u8] {
    if last < first && first < 0 {
        return &[];
    }
    &bytes[span(first, last, bytes.len())]
}

/// The places from `first` to `last` inclusive among `length`. A negative index counts back from
/// the end, and stops at the first place.
pub(in crate::commands) fn span(first: i64, last: i64, length: usize) -> Range<usize> {
    let place = |index: i64| {
        let distance = usize::try_from(index.unsigned_abs()).unwrap_or(usize::MAX);
        match index {
            ..0 => length.saturating_sub(distance),
            0.. => distance,
        }
    };
    let end = place(last).saturating_add(1).min(length);
    place(first).min(end)..end
}
