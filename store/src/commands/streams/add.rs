//! XADD and XTRIM, which share their options.

use super::access::{or_all, refuse};
use super::ids;
use crate::commands::options::{Options, is_keyword};
use crate::commands::{Call, CommandError, Outcome, numbers};
use crate::types::stream::{ENTRY_MAX_BYTES, Id, Keep, NewId, SegmentLimits, Stream, Trim};

/// Without LIMIT, a rough trim removes this many full segments at most, and this many entries.
const ROUGH_SEGMENTS_MAX: usize = 100;
const ROUGH_ENTRIES_MAX: usize = 1_000_000;
/// Stands in for that if segments may have any number of entries.
const ROUGH_ENTRIES_UNSEGMENTED: usize = 10_000;

pub(super) fn xadd(call: &mut Call<'_>) -> Outcome {
    let mut options = Options::starting_at(call.arguments, 2);
    let (mut trimming, mut may_create) = (Trimming::default(), true);
    loop {
        if options.take("NOMKSTREAM") {
            may_create = false;
        } else if !trimming.take(&mut options)? {
            break;
        }
    }
    let id = (options.peek()).map(|word| ids::new_id(word, call.now.millis()));
    let (id, limits) = (id.transpose()?, call.settings.stream_segment_limits);
    let trim = trimming.finish(limits)?;
    let words = options.rest().skip(1);
    let id = id.filter(|_| words.len() > 0 && words.len().is_multiple_of(2));
    let id = id.ok_or_else(|| CommandError::wrong_arity("xadd"))?;
    if id == NewId::Exactly(Id::MIN) {
        return refuse("ERR The ID specified in XADD must be greater than 0-0");
    }

    let mut slot = call.lock_key(1);
    let last_id = match Stream::of(slot.entry())? {
        Some(stream) => stream.log.last_id,
        None if may_create => Id::MIN,
        None => {
            call.reply.null();
            return Ok(());
        }
    };
    if last_id == Id::MAX {
        return refuse(
            "ERR The stream has exhausted the last possible ID, unable to add more items",
        );
    }
    let id = id.after(last_id).ok_or(CommandError::new(
        "ERR The ID specified in XADD is equal or smaller than the target stream top item",
    ))?;
    if words.iter().map(<[u8]>::len).sum::<usize>() > ENTRY_MAX_BYTES {
        return refuse("ERR Elements are too large to be stored");
    }
    slot.edit::<Stream, _>(|editor| {
        editor.push(id, words.iter(), limits);
        editor.changed("xadd");
        if trim.is_some_and(|trim| editor.trim(trim) > 0) {
            editor.changed("xtrim");
        }
    })?;
    call.reply.id(id);
    Ok(())
}

pub(super) fn xtrim(call: &mut Call<'_>) -> Outcome {
    let (mut options, mut trimming) =
        (Options::starting_at(call.arguments, 2), Trimming::default());
    while !options.is_empty() {
        if !trimming.take(&mut options)? {
            return Err(CommandError::SYNTAX);
        }
    }
    const AIMLESS: &str = "ERR syntax error, XTRIM must be called with a trimming strategy";
    if trimming.keep.is_none() && trimming.limit == Some(0) {
        return refuse(AIMLESS);
    }
    let trim = trimming.finish(call.settings.stream_segment_limits)?;
    let trim = trim.ok_or(CommandError::new(AIMLESS))?;
    let removed = call.lock_key(1).edit::<Stream, _>(|editor| {
        let removed = editor.trim(trim);
        if removed > 0 {
            editor.changed("xtrim");
        }
        removed
    })?;
    call.reply.integer(removed);
    Ok(())
}

/// The options that ask for a trim, as far as they have been read.
#[derive(Default)]
struct Trimming {
    keep: Option<Keep>,
    is_rough: bool,
    limit: Option<usize>,
}

impl Trimming {
    /// Takes the next option if it is one of these.
    fn take(&mut self, options: &mut Options<'_>) -> Outcome<bool> {
        if let Some(word) = options.take_value("MAXLEN") {
            let count = self.threshold(word, options)?;
            let count = not_negative(count, "ERR The MAXLEN argument must be >= 0.")?;
            self.keep = Some(Keep::Newest(count));
        } else if let Some(word) = options.take_value("MINID") {
            self.keep = Some(Keep::From(ids::plain(self.threshold(word, options)?)?));
        } else if let Some(word) = options.take_value("LIMIT") {
            self.limit = Some(not_negative(word, "ERR The LIMIT argument must be >= 0.")?);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// `word` itself, or the next one if it is a `~` or an `=`.
    fn threshold<'a>(&mut self, word: &'a [u8], options: &mut Options<'a>) -> Outcome<&'a [u8]> {
        if self.keep.is_some() {
            return refuse(
                "ERR syntax error, MAXLEN and MINID options at the same time are not compatible",
            );
        }
        self.is_rough = is_keyword(word, "~");
        let is_sign = self.is_rough || is_keyword(word, "=");
        Ok((is_sign.then(|| options.take_any()).flatten()).unwrap_or(word))
    }

    fn finish(self, limits: SegmentLimits) -> Outcome<Option<Trim>> {
        let rough_limit = match self.limit {
            Some(1..) if self.keep.is_none() => refuse(
                "ERR syntax error, LIMIT cannot be used without specifying a trimming strategy",
            )?,
            Some(_) if !self.is_rough => {
                refuse("ERR syntax error, LIMIT cannot be used without the special ~ option")?
            }
            Some(limit) => or_all(limit),
            None if limits.entries == 0 => ROUGH_ENTRIES_UNSEGMENTED,
            None => (limits.entries.saturating_mul(ROUGH_SEGMENTS_MAX)).min(ROUGH_ENTRIES_MAX),
        };
        let rough_limit = self.is_rough.then_some(rough_limit);
        Ok(self.keep.map(|keep| Trim { keep, rough_limit }))
    }
}

fn not_negative(word: &[u8], refusal: &'static str) -> Outcome<usize> {
    usize::try_from(numbers::integer(word)?).or(refuse(refusal))
}
