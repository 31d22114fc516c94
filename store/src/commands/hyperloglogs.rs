//! HyperLogLog commands.

use super::options::is_keyword;
use super::presets::{GROW, GROW_FAST, INSERTS, READ, READS};
use super::spec::KeyFlag::{Access, Insert, ReadWrite};
use super::spec::{Category, Command, Flag, Handler, KeySpec};
use super::{Call, CommandError, Outcome, repeats};
use crate::keyspace::{Entry, EventClass, LockedKeys, Slot};
use crate::types::hyperloglog::{self as sketch, Corrupt, Mark, Registers};

const fn command(name: &'static str, arity: i32, run: Handler, flags: &'static [Flag]) -> Command {
    Command::new(name, arity, run)
        .flags(flags)
        .categories(&[Category::HyperLogLog])
}

pub(super) const COMMANDS: &[Command] = &[
    command("pfadd", -2, pfadd, GROW_FAST)
        .doc(
            "key [element ...]",
            "Notes elements in a sketch that counts the distinct ones.",
        )
        .keys(&[KeySpec::at(1, INSERTS)]),
    command("pfcount", -2, pfcount, READ)
        .doc(
            "key [key ...]",
            "Estimates how many distinct elements the sketches have seen.",
        )
        .flags(&[Flag::MayWrite])
        .keys(&[KeySpec::range(1, -1, 1, &[ReadWrite, Access])]),
    command("pfdebug", 3, pfdebug, GROW)
        .doc(
            "<GETREG | DECODE | ENCODING | TODENSE> key",
            "Shows the inside of a sketch, or makes it dense.",
        )
        .flags(&[Flag::Admin])
        .keys(&[KeySpec::at(2, &[ReadWrite, Access])]),
    command("pfmerge", -2, pfmerge, GROW)
        .doc(
            "target [source ...]",
            "Adds what other sketches have seen to one.",
        )
        .keys(&[
            KeySpec::at(1, &[ReadWrite, Access, Insert]),
            KeySpec::range(2, -1, 1, READS),
        ]),
];

impl From<Corrupt> for CommandError {
    fn from(_: Corrupt) -> Self {
        Self::new("INVALIDOBJ Corrupted HLL object detected")
    }
}

fn sketch_of(entry: Option<&Entry>) -> Outcome<Option<&[u8]>> {
    match entry.map(Entry::text).transpose()?.map(|text| text.bytes()) {
        Some(bytes) if !sketch::has_header(bytes) => Err(CommandError::new(
            "WRONGTYPE Key is not a valid HyperLogLog string value.",
        )),
        Some(bytes) if bytes.len() > sketch::MAX_BYTES => Err(Corrupt.into()),
        bytes => Ok(bytes),
    }
}

fn pfadd(call: &mut Call<'_>) -> Outcome {
    let (mut slot, marks) = (
        call.lock_key(1),
        call.arguments.skip(2).iter().map(sketch::mark_of),
    );
    let has_changed = match sketch_of(slot.entry())? {
        Some(bytes) if sketch::is_dense(bytes) => {
            let spans = marks.clone().map(sketch::dense_span);
            slot.write_string(0, spans.chain([sketch::CACHE_SPAN]), |bytes| {
                let risen = marks.filter(|&mark| sketch::raise_dense(bytes, mark));
                (risen.count() > 0)
                    .then(|| sketch::mark_stale(bytes))
                    .is_some()
            })
        }
        stored => {
            let mut bytes = stored.map_or_else(sketch::empty, Vec::from);
            let has_changed = raise_all(call, &mut bytes, marks)? || stored.is_none();
            has_changed.then(|| store_stale(&mut slot, bytes)).is_some()
        }
    };
    if has_changed {
        slot.notify(EventClass::String, "pfadd");
    }
    call.reply.integer(u8::from(has_changed));
    Ok(())
}

fn pfcount(call: &mut Call<'_>) -> Outcome {
    let count = if call.arguments.len() == 2 {
        count_and_cache(&mut call.lock_key(1))?
    } else {
        sketch::estimate(&union(call, &mut call.lock_keys(call.arguments.skip(1).iter()))?.0)
    };
    call.reply.integer(count);
    Ok(())
}

fn count_and_cache(slot: &mut Slot<'_>) -> Outcome<u64> {
    let Some(bytes) = sketch_of(slot.read())? else {
        return Ok(0);
    };
    if let Some(count) = sketch::cached_count(bytes) {
        return Ok(count);
    }
    let count = sketch::estimate(&registers_of(bytes)?);
    slot.write_string(0, Some(sketch::CACHE_SPAN), |bytes| {
        sketch::set_cached_count(bytes, count);
        true
    });
    Ok(count)
}

fn pfmerge(call: &mut Call<'_>) -> Outcome {
    let mut locked = call.lock_keys(call.arguments.skip(1).iter());
    let (registers, is_any_dense) = union(call, &mut locked)?;
    let mut slot = locked.slot(call.client.database, call.arguments.at(1));
    let mut bytes = sketch_of(slot.entry())?.map_or_else(sketch::empty, Vec::from);
    if is_any_dense {
        sketch::make_dense(&mut bytes)?;
    }
    let marks = registers.iter().copied().enumerate();
    raise_all(call, &mut bytes, marks.filter(|&(_, value)| value > 0))?;
    store_stale(&mut slot, bytes);
    slot.notify(EventClass::String, "pfadd");
    call.reply.ok();
    Ok(())
}

fn pfdebug(call: &mut Call<'_>) -> Outcome {
    let (mut slot, verb) = (call.lock_key(2), call.arguments.at(1));
    let stored = sketch_of(slot.entry())?;
    let mut bytes = stored
        .ok_or(CommandError::new("ERR The specified key does not exist"))?
        .to_vec();
    let (was_dense, is) = (sketch::is_dense(&bytes), |name| is_keyword(verb, name));
    if (is("getreg") || is("todense")) && !was_dense {
        sketch::make_dense(&mut bytes)?;
        slot.set_string(&bytes, slot.deadline());
    }
    if is("getreg") {
        let registers = registers_of(&bytes)?;
        call.reply.array(registers.len());
        registers
            .iter()
            .for_each(|&value| call.reply.integer(value));
    } else if is("todense") {
        call.reply.integer(u8::from(!was_dense));
    } else if is("encoding") {
        call.reply
            .status(if was_dense { "dense" } else { "sparse" });
    } else if !is("decode") {
        return Err(CommandError::quoting(
            "ERR Unknown PFDEBUG subcommand '",
            verb,
            "'",
        ));
    } else if was_dense {
        return Err(CommandError::new("ERR HLL encoding is not sparse"));
    } else {
        call.reply.bulk(sketch::describe(&bytes));
    }
    Ok(())
}

/// The registers of all the arguments together, and whether any of them is dense.
fn union(call: &Call<'_>, locked: &mut LockedKeys<'_>) -> Outcome<(Registers, bool)> {
    let (mut registers, mut is_any_dense) = (sketch::no_registers(), false);
    let keys = call.arguments.skip(1);
    let merged = repeats::dropped(keys, (0..keys.len()).collect());
    for (index, key) in keys.iter().enumerate() {
        if let Some(bytes) = sketch_of(locked.slot(call.client.database, key).read())?
            && merged.binary_search(&index).is_ok()
        {
            sketch::merge_into(&mut registers, bytes)?;
            is_any_dense |= sketch::is_dense(bytes);
        }
    }
    Ok((registers, is_any_dense))
}

fn registers_of(bytes: &[u8]) -> Outcome<Registers> {
    let mut registers = sketch::no_registers();
    sketch::merge_into(&mut registers, bytes)?;
    Ok(registers)
}

fn raise_all(
    call: &Call<'_>,
    bytes: &mut Vec<u8>,
    mut marks: impl Iterator<Item = Mark>,
) -> Outcome<bool> {
    let max_bytes = call.settings.sparse_sketch_max_bytes;
    marks.try_fold(false, |any, mark| {
        Ok(sketch::raise(bytes, mark, max_bytes)? | any)
    })
}

fn store_stale(slot: &mut Slot<'_>, mut bytes: Vec<u8>) {
    sketch::mark_stale(&mut bytes);
    slot.set_string(&bytes, slot.deadline());
}
