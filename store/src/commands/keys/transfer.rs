//! Commands that take a value and its expiry to another key or database.

use crate::commands::options::Options;
use crate::commands::{Call, CommandError, Outcome, numbers};
use crate::keyspace::EventClass;

const SAME_KEY: CommandError = CommandError::new("ERR source and destination objects are the same");

/// A database's index, and a key in it.
type Location<'a> = (usize, &'a [u8]);

/// What becomes of a key that is already at the target.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Occupant {
    Stays,
    IsReplaced,
}

pub(super) fn rename(call: &mut Call<'_>) -> Outcome {
    let (source, target) = names(call)?;
    relocate(call, source, target, Occupant::IsReplaced).ok_or(CommandError::NO_SUCH_KEY)?;
    call.reply.ok();
    Ok(())
}

pub(super) fn renamenx(call: &mut Call<'_>) -> Outcome {
    let (source, target) = names(call)?;
    let moved = relocate(call, source, target, Occupant::Stays).ok_or(CommandError::NO_SUCH_KEY)?;
    call.reply.integer(u8::from(moved));
    Ok(())
}

pub(super) fn move_key(call: &mut Call<'_>) -> Outcome {
    call.check_standalone("MOVE")?;
    let database = numbers::database(call, numbers::integer_32(call.arguments.at(2))?)?;
    let (source, target) = (location(call, 1), (database, call.arguments.at(1)));
    if source == target {
        return Err(SAME_KEY);
    }
    let moved = relocate(call, source, target, Occupant::Stays) == Some(true);
    call.reply.integer(u8::from(moved));
    Ok(())
}

pub(super) fn copy(call: &mut Call<'_>) -> Outcome {
    let (source, mut target) = (location(call, 1), location(call, 2));
    let mut occupant = Occupant::Stays;
    let mut options = Options::starting_at(call.arguments, 3);
    while !options.is_empty() {
        if options.take("replace") {
            occupant = Occupant::IsReplaced;
        } else if let Some(word) = options.take_value("db") {
            target.0 = numbers::database(call, numbers::integer_32(word)?)?;
        } else {
            return Err(CommandError::SYNTAX);
        }
    }
    if source == target {
        return Err(SAME_KEY);
    }
    let mut locked = call.keyspace().lock_all([source, target]);
    let entry = locked.slot(source.0, source.1).read_copy();
    let mut target = locked.slot(target.0, target.1);
    let entry = entry.filter(|_| occupant == Occupant::IsReplaced || target.entry().is_none());
    if let Some(entry) = &entry {
        call.reserve(entry.footprint_bytes())?;
        target.set_from(source.0, entry);
        target.notify(EventClass::Generic, "copy_to");
    }
    call.reply.integer(u8::from(entry.is_some()));
    Ok(())
}

/// The old name and the new. `maxmemory` lets a longer one through, as in Redis.
fn names<'a>(call: &Call<'a>) -> Outcome<(Location<'a>, Location<'a>)> {
    let (source, target) = (location(call, 1), location(call, 2));
    if target.1.len() > source.1.len() {
        call.reserve(target.1.len())?;
    }
    Ok((source, target))
}

fn location<'a>(call: &Call<'a>, index: usize) -> Location<'a> {
    (call.client.database, call.arguments.at(index))
}

/// Whether the key was moved, or `None` if it does not exist.
fn relocate(
    call: &Call<'_>,
    source: Location<'_>,
    target: Location<'_>,
    occupant: Occupant,
) -> Option<bool> {
    let mut locked = call.keyspace().lock_all([source, target]);
    locked.slot(source.0, source.1).entry()?;
    let is_refused =
        occupant == Occupant::Stays && locked.slot(target.0, target.1).entry().is_some();
    if is_refused || source == target {
        return Some(false);
    }
    locked.move_key(source, target)?;
    let events = match source.0 == target.0 {
        true => ["rename_from", "rename_to"],
        false => ["move_from", "move_to"],
    };
    for ((database, key), event) in [source, target].into_iter().zip(events) {
        locked
            .slot(database, key)
            .notify(EventClass::Generic, event);
    }
    Some(true)
}
