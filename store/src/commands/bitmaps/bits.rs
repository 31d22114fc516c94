//! Commands on single bits, and on runs of them.

use std::ops::Range;

use super::{bit_at, bit_offset, put_bit};
use crate::commands::options::choice;
use crate::commands::strings::{bytes_of, span};
use crate::commands::{Call, CommandError, Outcome, repeats};
use crate::keyspace::EventClass;
use crate::resp::{Arguments, parse_integer};

const UNITS: [(&str, usize); 2] = [("byte", 8), ("bit", 1)];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    And,
    Or,
    Xor,
    Not,
}

pub(super) fn getbit(call: &mut Call<'_>) -> Outcome {
    let offset = bit_offset(call, parse_integer(call.arguments.at(2)))?;
    let bit = bit_at(bytes_of(call.lock_key(1).read())?, offset);
    call.reply.integer(u8::from(bit));
    Ok(())
}

pub(super) fn setbit(call: &mut Call<'_>) -> Outcome {
    let offset = bit_offset(call, parse_integer(call.arguments.at(2)))?;
    let bit = as_bit(
        parse_integer(call.arguments.at(3)),
        "ERR bit is not an integer or out of range",
    )?;
    let mut slot = call.lock_key(1);
    let old = bit_at(bytes_of(slot.entry())?, offset);
    call.reserve_string(&slot, offset / 8 + 1)?;
    let span = offset / 8..offset / 8 + 1;
    if slot.write_string(span.end, Some(span), |bytes| put_bit(bytes, offset, bit)) {
        slot.notify(EventClass::String, "setbit");
    }
    call.reply.integer(u8::from(old));
    Ok(())
}

pub(super) fn bitcount(call: &mut Call<'_>) -> Outcome {
    let (first, last) = match call.arguments.len() {
        2 => (0, -1),
        4 | 5 => (call.integer(2)?, call.integer(3)?),
        _ => return Err(CommandError::SYNTAX),
    };
    let (unit, slot) = (unit_at(call, 4)?, call.lock_key(1));
    let bytes = bytes_of(slot.read())?;
    let is_backwards = last < first && first < 0;
    let bits = if is_backwards {
        0..0
    } else {
        bits_of(bytes, first, last, unit)
    };
    let (head, whole, tail) = split(bits);
    let (words, rest) = bytes[whole].as_chunks::<8>();
    let ones = (words
        .iter()
        .map(|&word| u64::from_ne_bytes(word).count_ones()))
    .chain(rest.iter().map(|byte| byte.count_ones()))
    .chain(head.chain(tail).map(|offset| bit_at(bytes, offset).into()));
    call.reply.integer(ones.map(u64::from).sum::<u64>());
    Ok(())
}

pub(super) fn bitpos(call: &mut Call<'_>) -> Outcome {
    let bit = as_bit(
        Some(call.integer(2)?),
        "ERR The bit argument must be 1 or 0.",
    )?;
    if call.arguments.len() > 6 {
        return Err(CommandError::SYNTAX);
    }
    let optional = |index| {
        call.arguments
            .get(index)
            .map(|_| call.integer(index))
            .transpose()
    };
    let (first, unit, last) = (optional(3)?, unit_at(call, 5)?, optional(4)?);
    let slot = call.lock_key(1);
    let Some(entry) = slot.read() else {
        call.reply.integer(-i8::from(bit));
        return Ok(());
    };
    let bytes = entry.text()?.bytes();
    let bits = bits_of(bytes, first.unwrap_or(0), last.unwrap_or(-1), unit);
    // Unless the search was given an end, it runs on into the zeros after the string.
    let beyond = (!bit && last.is_none() && !bits.is_empty()).then_some(bits.end);
    match find(bytes, bits, bit).or(beyond) {
        Some(offset) => call.reply.integer(offset),
        None => call.reply.integer(-1),
    }
    Ok(())
}

pub(super) fn bitop(call: &mut Call<'_>) -> Outcome {
    use Operation::{And, Not, Or, Xor};
    let operation = choice(
        call.arguments.at(1),
        &[("and", And), ("or", Or), ("xor", Xor), ("not", Not)],
    )?;
    if operation == Not && call.arguments.len() > 4 {
        return Err(CommandError::new(
            "ERR BITOP NOT must be called with a single source key.",
        ));
    }
    let (database, mut locked) = (
        call.client.database,
        call.lock_keys(call.arguments.skip(2).iter()),
    );
    let entries = locked.read_all(database, call.arguments.skip(3).iter(), |e| {
        e.text().map(drop)
    })?;
    let sources: Vec<&[u8]> = entries.into_iter().flat_map(bytes_of).collect();
    // The result is built, and then copied into its key.
    call.reserve(2 * sources.iter().map(|source| source.len()).max().unwrap_or(0))?;
    let result = combine(operation, call.arguments.skip(3), &sources);
    let mut target = locked.slot(database, call.arguments.at(2));
    if result.is_empty() {
        target.delete();
    } else {
        target.set_string(&result, None);
        target.notify(EventClass::String, "set");
    }
    call.reply.integer(result.len());
    Ok(())
}

fn combine(operation: Operation, keys: Arguments<'_>, sources: &[&[u8]]) -> Vec<u8> {
    let lengths = sources.iter().map(|source| source.len());
    let mut result = vec![0; lengths.clone().max().unwrap_or(0)];
    if let Operation::And | Operation::Not = operation {
        result[..lengths.min().unwrap_or(0)].fill(0xff);
    }
    let counted = sources.iter().map(|&source| (source, true)).collect();
    // A source that comes twice cancels itself in XOR.
    let counted = repeats::merge(keys, counted, |(_, counts), _| {
        *counts ^= operation == Operation::Xor;
    });
    for (source, _) in counted.into_iter().filter(|&(_, counts)| counts) {
        let pairs = result.iter_mut().zip(source);
        match operation {
            Operation::And => pairs.for_each(|(byte, other)| *byte &= other),
            Operation::Or => pairs.for_each(|(byte, other)| *byte |= other),
            Operation::Xor | Operation::Not => pairs.for_each(|(byte, other)| *byte ^= other),
        }
    }
    result
}

fn as_bit(number: Option<i64>, refusal: &'static str) -> Outcome<bool> {
    match number {
        Some(number @ (0 | 1)) => Ok(number == 1),
        _ => Err(CommandError::new(refusal)),
    }
}

/// The bits in the unit that the argument at `index` names, if there is one.
fn unit_at(call: &Call<'_>, index: usize) -> Outcome<usize> {
    call.arguments
        .get(index)
        .map_or(Ok(8), |word| choice(word, &UNITS))
}

fn bits_of(bytes: &[u8], first: i64, last: i64, unit: usize) -> Range<usize> {
    let units = span(first, last, bytes.len() * 8 / unit);
    units.start * unit..units.end * unit
}

/// The bits before the first whole byte, the whole bytes, and the bits after them.
fn split(bits: Range<usize>) -> (Range<usize>, Range<usize>, Range<usize>) {
    match bits.start.div_ceil(8)..bits.end / 8 {
        whole if whole.is_empty() => (bits, 0..0, 0..0),
        whole => (
            bits.start..whole.start * 8,
            whole.clone(),
            whole.end * 8..bits.end,
        ),
    }
}

fn find(bytes: &[u8], bits: Range<usize>, bit: bool) -> Option<usize> {
    let (head, whole, tail) = split(bits);
    let is_wanted = |&offset: &usize| bit_at(bytes, offset) == bit;
    head.into_iter().find(is_wanted).or_else(|| {
        let blank = [if bit { 0 } else { 0xff }; 32];
        let (blocks, _) = bytes[whole.clone()].as_chunks();
        let skipped = blocks.iter().take_while(|&&block| block == blank).count() * blank.len();
        ((whole.start + skipped) * 8..whole.end * 8)
            .chain(tail)
            .find(is_wanted)
    })
}
