//! The subcommands of XGROUP.

use super::access::{edit_as_consumer, edit_group, no_such_group, refuse};
use super::ids::{self, is_sign};
use crate::commands::options::Options;
use crate::commands::{Call, CommandError, Outcome, numbers};
use crate::keyspace::{EventClass, Slot};
use crate::types::stream::{Group, Id, Progress, Stream};

/// The words of CREATE with each option once.
const CREATE_WORDS_MAX: usize = 8;
/// The words of SETID with its option.
const SETID_WORDS_MAX: usize = 7;

pub(super) fn create(call: &mut Call<'_>) -> Outcome {
    let (entries_read, may_create) = read_options(call, true)?;
    let mut slot = call.lock_key(2);
    let last_id = match may_create {
        true => Stream::of(slot.entry())?.map_or(Id::MIN, |stream| stream.log.last_id),
        false => existing_stream(&slot)?.log.last_id,
    };
    let last_delivered = match call.arguments.at(4) {
        _ if call.arguments.len() > CREATE_WORDS_MAX => return Err(misuse(call)),
        word if is_sign(word, b'$') => last_id,
        word => ids::plain(word)?,
    };
    let progress = Progress {
        last_delivered,
        entries_read,
    };
    let is_new_key = slot.entry().is_none();
    slot.edit::<Stream, _>(|editor| {
        match editor.add_group(call.arguments.at(3), progress) {
            false => return refuse("BUSYGROUP Consumer Group name already exists"),
            true if is_new_key => editor.changed("xgroup-create"),
            true => editor.notify("xgroup-create"),
        }
        Ok(())
    })??;
    call.reply.ok();
    Ok(())
}

pub(super) fn set_id(call: &mut Call<'_>) -> Outcome {
    let (entries_read, _) = read_options(call, false)?;
    let (mut slot, name) = (call.lock_key(2), call.arguments.at(3));
    existing_group(&slot, name)?;
    let last_delivered = match call.arguments.at(4) {
        _ if call.arguments.len() > SETID_WORDS_MAX => return Err(misuse(call)),
        word if is_sign(word, b'$') => existing_stream(&slot)?.log.last_id,
        word => ids::plain_or_extreme(word)?,
    };
    edit_group(&mut slot, name, |group, _| {
        group.progress = Progress {
            last_delivered,
            entries_read,
        };
    })?;
    slot.notify(EventClass::Stream, "xgroup-setid");
    call.reply.ok();
    Ok(())
}

pub(super) fn destroy(call: &mut Call<'_>) -> Outcome {
    let (mut slot, name) = (call.lock_key(2), call.arguments.at(3));
    existing_stream(&slot)?;
    let existed = slot.edit::<Stream, _>(|editor| editor.remove_group(name))?;
    if existed {
        slot.notify(EventClass::Stream, "xgroup-destroy");
        slot.rouse_waiters();
    }
    call.reply.integer(u8::from(existed));
    Ok(())
}

pub(super) fn create_consumer(call: &mut Call<'_>) -> Outcome {
    let (mut slot, [group, consumer]) = (call.lock_key(2), [3, 4].map(|at| call.arguments.at(at)));
    let is_new = !(existing_group(&slot, group)?.consumers()).contains_key(consumer);
    if is_new {
        edit_as_consumer(
            &mut slot,
            [group, consumer],
            call.now.millis(),
            |_, _, _| (),
        )?;
    }
    call.reply.integer(u8::from(is_new));
    Ok(())
}

pub(super) fn delete_consumer(call: &mut Call<'_>) -> Outcome {
    let (mut slot, [group, consumer]) = (call.lock_key(2), [3, 4].map(|at| call.arguments.at(at)));
    existing_stream(&slot)?;
    let pending = edit_group(&mut slot, group, |group, _| group.dismiss(consumer))?;
    if pending.is_some() {
        slot.notify(EventClass::Stream, "xgroup-delconsumer");
    }
    call.reply.integer(pending.unwrap_or(0));
    Ok(())
}

/// The value of ENTRIESREAD, and whether MKSTREAM is there.
fn read_options(call: &Call<'_>, knows_mkstream: bool) -> Outcome<(Option<i64>, bool)> {
    let mut options = Options::starting_at(call.arguments, 5);
    let (mut entries_read, mut may_create) = (None, false);
    while !options.is_empty() {
        if knows_mkstream && options.take("MKSTREAM") {
            may_create = true;
            continue;
        }
        let word = options.take_value("ENTRIESREAD");
        entries_read = match numbers::integer(word.ok_or_else(|| misuse(call))?)? {
            ..-1 => return refuse("ERR value for ENTRIESREAD must be positive or -1"),
            -1 => None,
            count => Some(count),
        };
    }
    Ok((entries_read, may_create))
}

fn existing_stream<'s>(slot: &'s Slot<'_>) -> Outcome<&'s Stream> {
    Stream::of(slot.entry())?.ok_or(CommandError::new(
        "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want \
         to use the MKSTREAM option to create an empty stream automatically.",
    ))
}

fn existing_group<'s>(slot: &'s Slot<'_>, name: &[u8]) -> Outcome<&'s Group> {
    let group = existing_stream(slot)?.groups().get(name);
    group.ok_or_else(|| no_such_group(slot.key(), name))
}

fn misuse(call: &Call<'_>) -> CommandError {
    CommandError::misused_subcommand("XGROUP", call.arguments.at(1))
}
