//! One command as COMMAND INFO shows it.

use crate::commands::spec::{Command, KeyFlag, KeySpec};
use crate::resp::Replies;

pub(super) fn write(reply: &mut Replies, command: &Command) {
    write_up_to_subcommands(reply, command);
    for subcommand in command.subcommands {
        write_up_to_subcommands(reply, subcommand);
    }
}

pub(super) fn write_key_flags(reply: &mut Replies, flags: &[KeyFlag]) {
    write_flags(reply, flags, KeyFlag::name);
}

/// Subcommands come last and never nest, so the caller can append them.
fn write_up_to_subcommands(reply: &mut Replies, command: &Command) {
    reply.array(10);
    reply.bulk(command.name);
    reply.integer(command.arity);
    write_flags(reply, command.flags, |flag| flag.name());
    write_key_range(reply, command.keys);
    write_flags(reply, &command.all_categories(), |c| {
        format!("@{}", c.name())
    });
    reply.set(command.tips.len());
    command.tips.iter().for_each(|tip| reply.bulk(tip));
    reply.set(command.keys.len());
    command
        .keys
        .iter()
        .for_each(|spec| write_key_spec(reply, spec));
    match command.subcommands.len() {
        0 => reply.set(0),
        count => reply.array(count),
    }
}

fn write_flags<T: Copy + Ord, N: AsRef<str>>(reply: &mut Replies, flags: &[T], name: fn(T) -> N) {
    let mut flags = flags.to_vec();
    flags.sort();
    reply.set(flags.len());
    flags
        .into_iter()
        .for_each(|flag| reply.status(name(flag).as_ref()));
}

/// The first key, the last key and the step, for clients that predate key specifications.
fn write_key_range(reply: &mut Replies, specs: &[KeySpec]) {
    reply.integer(specs.first().map_or(0, |spec| spec.first));
    match specs.last() {
        Some(spec) if spec.last < 0 => reply.integer(spec.last),
        Some(spec) => reply.integer(spec.first + spec.last.unsigned_abs() as usize),
        None => reply.integer(0),
    }
    reply.integer(specs.first().map_or(0, |spec| spec.step));
}

fn write_key_spec(reply: &mut Replies, spec: &KeySpec) {
    reply.map(3);
    write_key_flags(reply.field("flags"), spec.flags);
    reply.field("begin_search").map(2);
    reply.field("type").bulk("index");
    reply.field("spec").map(1);
    reply.field("index").integer(spec.first);
    reply.field("find_keys").map(2);
    reply.field("type").bulk("range");
    reply.field("spec").map(3);
    reply.field("lastkey").integer(spec.last);
    reply.field("keystep").integer(spec.step);
    reply.field("limit").integer(0);
}
