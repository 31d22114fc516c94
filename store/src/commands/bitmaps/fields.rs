//! BITFIELD: integers of any width at any bit.

use super::{bit_at, bit_offset, put_bit};
use crate::commands::error::until_nul;
use crate::commands::options::{Options, choice};
use crate::commands::presets::{READS, READS_AND_UPDATES};
use crate::commands::spec::KeyFlag;
use crate::commands::strings::bytes_of;
use crate::commands::{Call, CommandError, Outcome, numbers};
use crate::keyspace::EventClass;
use crate::resp::{Arguments, Replies, parse_integer};

const INVALID_TYPE: CommandError = CommandError::new(
    "ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.",
);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Get,
    Set,
    Add,
    Overflow,
}

/// Each verb, with the number of words after it.
const VERBS: [(&str, (Verb, usize)); 4] = [
    ("get", (Verb::Get, 2)),
    ("set", (Verb::Set, 3)),
    ("incrby", (Verb::Add, 3)),
    ("overflow", (Verb::Overflow, 1)),
];

#[derive(Clone, Copy)]
enum Overflow {
    Wrap,
    Saturate,
    Fail,
}

const OVERFLOWS: [(&str, Overflow); 3] = [
    ("wrap", Overflow::Wrap),
    ("sat", Overflow::Saturate),
    ("fail", Overflow::Fail),
];

struct Field {
    offset: usize,
    width: usize,
    is_signed: bool,
}

struct Step {
    verb: Verb,
    field: Field,
    operand: i64,
    overflow: Overflow,
}

pub(super) fn bitfield(call: &mut Call<'_>) -> Outcome {
    let steps = parse(call)?;
    let writes = steps.iter().filter(|step| step.verb != Verb::Get);
    let spans =
        writes.map(|Step { field, .. }| field.offset / 8..(field.offset + field.width).div_ceil(8));
    let Some(length) = spans.clone().map(|span| span.end).max() else {
        return read(call, &steps);
    };
    let mut slot = call.lock_key(1);
    call.reserve_string(&slot, length)?;
    call.reply.array(steps.len());
    let mut has_stored = false;
    let has_changed = slot.write_string(length, spans, |bytes| {
        let outcomes = steps.iter().filter_map(|step| step.run(bytes, call.reply));
        outcomes.fold(false, |any, has_changed| {
            has_stored = true;
            any | has_changed
        })
    });
    if has_changed && has_stored {
        slot.notify(EventClass::String, "setbit");
    }
    Ok(())
}

pub(super) fn bitfield_ro(call: &mut Call<'_>) -> Outcome {
    let steps = parse(call)?;
    if steps.iter().any(|step| step.verb != Verb::Get) {
        return Err(CommandError::new(
            "ERR BITFIELD_RO only supports the GET subcommand",
        ));
    }
    read(call, &steps)
}

fn read(call: &mut Call<'_>, steps: &[Step]) -> Outcome {
    let slot = call.lock_key(1);
    let bytes = bytes_of(slot.read())?;
    call.reply.array(steps.len());
    steps
        .iter()
        .for_each(|step| call.reply.integer(step.field.get(bytes)));
    Ok(())
}

fn parse(call: &Call<'_>) -> Outcome<Vec<Step>> {
    let (mut steps, mut overflow) = (Vec::new(), Overflow::Wrap);
    for clause in Options::starting_at(call.arguments, 2).clauses(&VERBS) {
        let (verb, words) = clause?;
        if verb == Verb::Overflow {
            let invalid = CommandError::new("ERR Invalid OVERFLOW type specified");
            overflow = choice(words.at(0), &OVERFLOWS).or(Err(invalid))?;
            continue;
        }
        steps.push(Step {
            verb,
            field: Field::parse(call, words.at(0), words.at(1))?,
            operand: words.get(2).map_or(Ok(0), numbers::integer)?,
            overflow,
        });
    }
    Ok(steps)
}

/// A request that only reads needs no right to write.
pub(super) fn key_flags(request: Arguments<'_>) -> &'static [KeyFlag] {
    let mut clauses = Options::starting_at(request, 2).clauses(&VERBS);
    let only_reads = clauses.all(|c| matches!(c, Ok((Verb::Get | Verb::Overflow, _))));
    if only_reads { READS } else { READS_AND_UPDATES }
}

impl Field {
    fn parse(call: &Call<'_>, kind: &[u8], offset: &[u8]) -> Outcome<Self> {
        let (is_signed, width) = match until_nul(kind) {
            [b'i', width @ ..] => (true, parse_integer(width).filter(|w| (1..=64).contains(w))),
            [b'u', width @ ..] => (false, parse_integer(width).filter(|w| (1..=63).contains(w))),
            _ => (false, None),
        };
        let width = width.ok_or(INVALID_TYPE)?;
        let offset = match offset {
            [b'#', index @ ..] => parse_integer(index).and_then(|index| index.checked_mul(width)),
            _ => parse_integer(offset),
        };
        Ok(Self {
            offset: bit_offset(call, offset)?,
            width: width.try_into().map_err(|_| INVALID_TYPE)?,
            is_signed,
        })
    }

    fn least(&self) -> i128 {
        -i128::from(self.is_signed) << (self.width - 1)
    }

    fn wrap(&self, value: i128) -> i128 {
        (value - self.least()).rem_euclid(1 << self.width) + self.least()
    }

    fn get(&self, bytes: &[u8]) -> i128 {
        let bits = (self.offset..self.offset + self.width).map(|at| bit_at(bytes, at));
        self.wrap(bits.fold(0, |value, bit| value << 1 | i128::from(bit)))
    }

    fn put(&self, bytes: &mut [u8], value: i128) {
        for place in 0..self.width {
            put_bit(
                bytes,
                self.offset + self.width - 1 - place,
                value >> place & 1 == 1,
            );
        }
    }
}

impl Step {
    /// Replies. If it stored a value, it returns whether that was a new one.
    fn run(&self, bytes: &mut [u8], reply: &mut Replies) -> Option<bool> {
        let (field, old) = (&self.field, self.field.get(bytes));
        let wanted = match self.verb {
            Verb::Add => old + i128::from(self.operand),
            Verb::Set if field.is_signed => self.operand.into(),
            Verb::Set => self.operand.cast_unsigned().into(),
            Verb::Get | Verb::Overflow => {
                reply.integer(old);
                return None;
            }
        };
        let new = match self.overflow {
            Overflow::Saturate => wanted.clamp(field.least(), field.wrap(field.least() - 1)),
            Overflow::Fail if field.wrap(wanted) != wanted => {
                reply.null();
                return None;
            }
            Overflow::Wrap | Overflow::Fail => field.wrap(wanted),
        };
        field.put(bytes, new);
        reply.integer(if self.verb == Verb::Set { old } else { new });
        Some(new != old)
    }
}
