//! Commands that find keys without being told their names.

use crate::commands::error::until_nul;
use crate::commands::options::{Options, is_keyword};
use crate::commands::{Call, CommandError, Outcome, numbers};
use crate::glob;
use crate::keyspace::Entry;
use crate::resp::{Replies, parse_integer};

const DEFAULT_SCAN_COUNT: usize = 10;
/// Unlike any other pattern with a star, this one matches the empty key too.
const EVERY_KEY: &[u8] = b"*";

const INVALID_CURSOR: CommandError = CommandError::new("ERR invalid cursor");
const ONLY_FOR_HASHES: CommandError =
    CommandError::new("ERR NOVALUES option can only be used in HSCAN");

pub(super) fn randomkey(call: &mut Call<'_>) -> Outcome {
    match call.keyspace().random_key(call.client.database) {
        Some(key) => call.reply.bulk(key),
        None => call.reply.null(),
    }
    Ok(())
}

pub(super) fn keys(call: &mut Call<'_>) -> Outcome {
    let mut listing = Listing::matching(call.arguments.at(1));
    let keyspace = call.keyspace();
    keyspace.for_each(call.client.database, |entry| listing.offer(entry));
    listing.reply(call.reply);
    Ok(())
}

pub(super) fn scan(call: &mut Call<'_>) -> Outcome {
    let cursor = parse_cursor(call.arguments.at(1)).ok_or(INVALID_CURSOR)?;
    let (mut listing, mut count) = (Listing::matching(EVERY_KEY), DEFAULT_SCAN_COUNT);
    let mut options = Options::starting_at(call.arguments, 2);
    while !options.is_empty() {
        if let Some(pattern) = options.take_value("match") {
            listing.pattern = pattern;
        } else if let Some(type_name) = options.take_value("type") {
            listing.type_name = Some(type_name);
        } else if let Some(word) = options.take_value("count") {
            let asked = usize::try_from(numbers::integer(word)?).ok();
            count = asked.filter(|&n| n > 0).ok_or(CommandError::SYNTAX)?;
        } else if options.take("novalues") {
            return Err(ONLY_FOR_HASHES);
        } else {
            return Err(CommandError::SYNTAX);
        }
    }
    let (keyspace, database) = (call.keyspace(), call.client.database);
    let next = keyspace.scan(database, cursor, count, |entry| listing.offer(entry));
    call.reply.array(2);
    call.reply.bulk(itoa::Buffer::new().format(next));
    listing.reply(call.reply);
    Ok(())
}

/// Redis refuses a plain negative integer, and otherwise takes whatever `strtoull` does: leading
/// space and zeros, a plus, and a minus that wraps around.
fn parse_cursor(word: &[u8]) -> Option<u64> {
    let word = until_nul(word);
    if let Some(plain) = parse_integer(word) {
        return plain.try_into().ok();
    }
    let is_space = |c| matches!(c, ' ' | '\t'..='\r');
    let text = str::from_utf8(word).ok()?.trim_start_matches(is_space);
    match text.strip_prefix('-') {
        Some(digits) if !digits.starts_with('+') => digits.parse().ok().map(u64::wrapping_neg),
        _ => text.parse().ok(),
    }
}

/// The keys that pass a command's filters, kept until their number is known.
struct Listing<'a> {
    pattern: &'a [u8],
    type_name: Option<&'a [u8]>,
    /// All the keys, end to end, which spares an allocation for each while shards are locked.
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl<'a> Listing<'a> {
    fn matching(pattern: &'a [u8]) -> Self {
        Self {
            pattern,
            type_name: None,
            bytes: Vec::new(),
            ends: Vec::new(),
        }
    }

    fn offer(&mut self, entry: &Entry) {
        let is_its_type = |name| is_keyword(name, entry.type_name());
        if self.type_name.is_none_or(is_its_type)
            && (self.pattern == EVERY_KEY || glob::matches(self.pattern, entry.key()))
        {
            self.bytes.extend_from_slice(entry.key());
            self.ends.push(self.bytes.len());
        }
    }

    fn reply(self, reply: &mut Replies) {
        reply.array(self.ends.len());
        let mut start = 0;
        for end in self.ends {
            reply.bulk(&self.bytes[start..end]);
            start = end;
        }
    }
}
