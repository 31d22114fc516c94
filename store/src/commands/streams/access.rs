//! What the commands of groups share: finding a group, and changing it.

use crate::commands::error::until_nul;
use crate::commands::{Call, CommandError, Outcome};
use crate::keyspace::{Entry, EventClass, Slot};
use crate::time::UnixMillis;
use crate::types::stream::{Group, Log, Name, Stream};

/// The group, for a command that counts as a read of the key. `place` ends the error.
pub(super) fn read_group<'s>(slot: &'s Slot<'_>, name: &[u8], place: &str) -> Outcome<&'s Group> {
    group_in(slot.read(), name)?.ok_or_else(|| {
        let key = until_nul(slot.key());
        let start = [b"NOGROUP No such key '", key, b"' or consumer group '"].concat();
        [&start, until_nul(name), b"'", place.as_bytes()]
            .concat()
            .into()
    })
}

pub(super) fn group_in<'e>(entry: Option<&'e Entry>, name: &[u8]) -> Outcome<Option<&'e Group>> {
    Ok(Stream::of(entry)?.and_then(|stream| stream.groups().get(name)))
}

/// The error for a stream that exists, but lacks the group.
pub(super) fn no_such_group(key: &[u8], name: &[u8]) -> CommandError {
    let start = [b"NOGROUP No such consumer group '", until_nul(name)].concat();
    [&start[..], b"' for key name '", until_nul(key), b"'"]
        .concat()
        .into()
}

/// Changes a group. As in Redis, that is no change to the key for those who watch or cache it.
pub(super) fn edit_group<R>(
    slot: &mut Slot<'_>,
    name: &[u8],
    work: impl FnOnce(&mut Group, &Log) -> R,
) -> Outcome<R> {
    let outcome = slot.edit::<Stream, _>(|editor| editor.edit_group(name, work))?;
    outcome.ok_or_else(|| no_such_group(slot.key(), name))
}

/// Changes a group on behalf of a consumer, which joins it if it is new.
pub(super) fn edit_as_consumer<R>(
    slot: &mut Slot<'_>,
    [group, consumer]: [&[u8]; 2],
    now: UnixMillis,
    work: impl FnOnce(&mut Group, &Log, Name) -> R,
) -> Outcome<R> {
    let (outcome, is_new) = edit_group(slot, group, |group, log| {
        let (consumer, is_new) = group.attend(consumer, now);
        (work(group, log, consumer), is_new)
    })?;
    if is_new {
        slot.notify(EventClass::Stream, "xgroup-createconsumer");
    }
    Ok(outcome)
}

/// Call this before a consumer joins or takes entries. As in Redis, `maxmemory` lets that through,
/// but each group can make a short entry take far more than it does in the stream.
pub(super) fn reserve_pending(call: &Call<'_>, count: usize) -> Outcome {
    const PENDING_BYTES: usize = 128;
    call.reserve(count.saturating_mul(PENDING_BYTES))
}

/// A count, of which a negative one is zero.
pub(super) fn clamped(count: i64) -> usize {
    usize::try_from(count).unwrap_or(0)
}

/// A count, where zero means all.
pub(super) fn or_all(count: usize) -> usize {
    if count == 0 { usize::MAX } else { count }
}

pub(super) fn refuse<T>(message: &'static str) -> Outcome<T> {
    Err(CommandError::new(message))
}
