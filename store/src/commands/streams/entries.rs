//! XLEN, XRANGE, XREVRANGE, XDEL and XSETID.

use super::access::{clamped, refuse};
use super::ids;
use crate::commands::options::Options;
use crate::commands::{Call, CommandError, Outcome, numbers};
use crate::types::stream::{Id, Log, Stream};

pub(super) fn xlen(call: &mut Call<'_>) -> Outcome {
    let length = Stream::of(call.lock_key(1).read())?.map_or(0, |stream| stream.log.len());
    call.reply.integer(length);
    Ok(())
}

pub(super) fn xrange(call: &mut Call<'_>) -> Outcome {
    range(call, false)
}

pub(super) fn xrevrange(call: &mut Call<'_>) -> Outcome {
    range(call, true)
}

fn range(call: &mut Call<'_>, is_reversed: bool) -> Outcome {
    let (low_at, high_at) = if is_reversed { (3, 2) } else { (2, 3) };
    let low = ids::range_start(call.arguments.at(low_at))?;
    let high = ids::range_end(call.arguments.at(high_at))?;
    let (mut options, mut count) = (Options::starting_at(call.arguments, 4), usize::MAX);
    while !options.is_empty() {
        let word = options.take_value("COUNT").ok_or(CommandError::SYNTAX)?;
        count = clamped(numbers::integer(word)?);
    }
    let slot = call.lock_key(1);
    match Stream::of(slot.read())? {
        None => call.reply.array(0),
        Some(_) if count == 0 => call.reply.null_array(),
        Some(Stream { log, .. }) if is_reversed => {
            let records = log.descending(high).take_while(|record| record.id >= low);
            call.reply.records(records.take(count));
        }
        Some(Stream { log, .. }) => {
            let records = log.ascending(low).take_while(|record| record.id <= high);
            call.reply.records(records.take(count));
        }
    }
    Ok(())
}

pub(super) fn xdel(call: &mut Call<'_>) -> Outcome {
    let mut slot = call.lock_key(1);
    let ids = match Stream::of(slot.entry())? {
        Some(_) => ids::all_plain(call.arguments.skip(2))?,
        None => Vec::new(),
    };
    let removed = slot.edit::<Stream, _>(|editor| {
        let removed = ids.into_iter().filter(|&id| editor.remove(id)).count();
        if removed > 0 {
            editor.changed("xdel");
        }
        removed
    })?;
    call.reply.integer(removed);
    Ok(())
}

pub(super) fn xsetid(call: &mut Call<'_>) -> Outcome {
    let last_id = ids::plain(call.arguments.at(2))?;
    let mut options = Options::starting_at(call.arguments, 3);
    let (mut added, mut last_deleted_id) = (None, Id::MIN);
    while !options.is_empty() {
        if let Some(word) = options.take_value("ENTRIESADDED") {
            added = Some(numbers::integer(word)?);
            if added < Some(0) {
                return refuse("ERR entries_added must be positive");
            }
        } else {
            let word = options.take_value("MAXDELETEDID");
            last_deleted_id = ids::plain(word.ok_or(CommandError::SYNTAX)?)?;
            if last_id < last_deleted_id {
                return refuse(
                    "ERR The ID specified in XSETID is smaller than the provided \
                     max_deleted_entry_id",
                );
            }
        }
    }
    let mut slot = call.lock_key(1);
    let stream = Stream::of(slot.entry())?.ok_or(CommandError::NO_SUCH_KEY)?;
    check_counters(&stream.log, last_id, added)?;
    slot.edit::<Stream, _>(|editor| {
        editor.set_counters(|log| {
            (log.last_id, log.added) = (last_id, added.unwrap_or(log.added));
            if last_deleted_id != Id::MIN {
                log.last_deleted_id = last_deleted_id;
            }
        });
        editor.notify("xsetid");
    })?;
    call.reply.ok();
    Ok(())
}

/// Refuses what would contradict the entries.
fn check_counters(log: &Log, last_id: Id, added: Option<i64>) -> Outcome {
    if last_id < log.last_deleted_id {
        refuse("ERR The ID specified in XSETID is smaller than current max_deleted_entry_id")
    } else if log.last().is_some_and(|last| last_id < last.id) {
        refuse("ERR The ID specified in XSETID is smaller than the target stream top item")
    } else if added.is_some_and(|added| clamped(added) < log.len()) {
        refuse("ERR The entries_added specified in XSETID is smaller than the target stream length")
    } else {
        Ok(())
    }
}
