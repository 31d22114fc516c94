//! The request parser: flat, incremental and free of copies.
//!
//! It keeps its place in a request that has only partly arrived, so no word is parsed twice, and
//! it reserves nothing for a length that a client has merely claimed.

#[cfg(test)]
mod tests;

use std::ops::Range;

use super::{Arguments, Words, parse_integer};

/// The longest inline request or length line that may still be waiting for its end.
const LINE_MAX_BYTES: usize = 64 * 1024;
const ARGUMENTS_MAX: usize = i32::MAX as usize;
/// Scratch space beyond this is given back after the request that needed it.
const SCRATCH_RETAINED_BYTES: usize = 1024;
/// Enough for HELLO with all its options.
const ANONYMOUS_WORDS_MAX: usize = 10;
const ANONYMOUS_WORD_MAX_BYTES: usize = 16 * 1024;
const CRLF_BYTES: usize = 2;

/// A request that cannot be parsed. The stream has no boundary to resume from, so the client
/// gets this error and is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProtocolError {
    /// The number of words is not a number, or is too large.
    InvalidCount,
    /// The line with the number of words does not end.
    EndlessCount,
    /// A word's length is not a number, is negative or is too large.
    InvalidLength,
    /// The line with a word's length does not end.
    EndlessLength,
    /// A word starts with this byte instead of `$`.
    NotBulk(u8),
    /// An inline request does not end.
    EndlessInline,
    /// An inline request has a quote that is not closed properly.
    UnbalancedQuotes,
    /// Too many words for a client that has not logged in.
    AnonymousCount,
    /// Too long a word for a client that has not logged in.
    AnonymousLength,
}

impl ProtocolError {
    /// The error reply, as bytes because it may quote any byte.
    pub(crate) fn message(self) -> Vec<u8> {
        let detail: &[u8] = match self {
            Self::InvalidCount => b"invalid multibulk length",
            Self::EndlessCount => b"too big mbulk count string",
            Self::InvalidLength => b"invalid bulk length",
            Self::EndlessLength => b"too big bulk count string",
            Self::NotBulk(byte) => &[b"expected '$', got '".as_slice(), &[byte, b'\'']].concat(),
            Self::EndlessInline => b"too big inline request",
            Self::UnbalancedQuotes => b"unbalanced quotes in request",
            Self::AnonymousCount => b"unauthenticated multibulk length",
            Self::AnonymousLength => b"unauthenticated bulk length",
        };
        [b"ERR Protocol error: ", detail].concat()
    }
}

/// What the start of the input holds.
pub enum Parsed<'a> {
    /// A whole request. It has no words if it was an empty line or an empty array.
    Request {
        /// The request's words.
        arguments: Arguments<'a>,
        /// How much of the input it took.
        length: usize,
    },
    /// Part of a request. Parse again, from the same start, when more has arrived.
    Incomplete {
        /// How long the input will be once the word under way is whole, if that is known.
        awaited_length: Option<usize>,
    },
}

/// Parses one client's requests.
#[derive(Default)]
pub struct Parser {
    spans: Vec<Range<usize>>,
    /// Words of the current array that are still to come; zero between requests.
    missing_words: usize,
    /// Where the next of those words starts.
    resume_at: usize,
    inline: Words,
}

impl Parser {
    /// Parses the request at the start of `input`, allowing words of up to `word_max_bytes`.
    #[inline]
    pub fn parse<'a>(
        &'a mut self,
        input: &'a [u8],
        word_max_bytes: usize,
    ) -> Result<Parsed<'a>, ProtocolError> {
        self.parse_as(false, input, word_max_bytes)
    }

    /// Like [`Self::parse`], with far smaller limits for a client that has not logged in.
    #[inline(always)]
    pub(crate) fn parse_as<'a>(
        &'a mut self,
        is_anonymous: bool,
        input: &'a [u8],
        word_max_bytes: usize,
    ) -> Result<Parsed<'a>, ProtocolError> {
        if self.missing_words == 0 {
            match input.first() {
                None => return Ok(MORE_NEEDED),
                Some(b'*') => {}
                Some(_) => return self.parse_inline(input),
            }
            let Some((count, next)) = count_line(input)? else {
                return Ok(MORE_NEEDED);
            };
            if is_anonymous && count > ANONYMOUS_WORDS_MAX {
                return Err(ProtocolError::AnonymousCount);
            }
            self.spans.clear();
            (self.missing_words, self.resume_at) = (count, next);
        }
        while self.missing_words > 0 {
            let line = &input[self.resume_at..];
            let Some((length, line_length)) = length_line(line, word_max_bytes)? else {
                return Ok(MORE_NEEDED);
            };
            if is_anonymous && length > ANONYMOUS_WORD_MAX_BYTES {
                return Err(ProtocolError::AnonymousLength);
            }
            let start = self.resume_at + line_length;
            // Like Redis, skip the two bytes after a word without looking at them.
            let next = start.saturating_add(length).saturating_add(CRLF_BYTES);
            if next > input.len() {
                let awaited_length = Some(next);
                return Ok(Parsed::Incomplete { awaited_length });
            }
            self.spans.push(start..start + length);
            self.resume_at = next;
            self.missing_words -= 1;
        }
        Ok(Parsed::Request {
            arguments: Arguments::new(input, &self.spans),
            length: self.resume_at,
        })
    }

    /// What it takes to remember the words of an unfinished request. For empty words that is
    /// more than they take on the wire.
    pub(crate) fn index_bytes(&self) -> usize {
        match self.missing_words {
            0 => 0,
            _ => size_of_val(self.spans.as_slice()),
        }
    }

    /// Gives back the scratch space that an unusually large request left behind.
    pub(crate) fn trim(&mut self) {
        let spans_bytes = self.spans.capacity() * size_of::<Range<usize>>();
        let held_bytes = spans_bytes + self.inline.capacity_bytes();
        if self.missing_words == 0 && held_bytes > SCRATCH_RETAINED_BYTES {
            *self = Self::default();
        }
    }

    fn parse_inline(&mut self, input: &[u8]) -> Result<Parsed<'_>, ProtocolError> {
        let Some(end) = line_end(input, b'\n', ProtocolError::EndlessInline)? else {
            return Ok(MORE_NEEDED);
        };
        let line = &input[..end];
        let words = self.inline.split(line.strip_suffix(b"\r").unwrap_or(line));
        Ok(Parsed::Request {
            arguments: words.map_err(|_| ProtocolError::UnbalancedQuotes)?,
            length: end + 1,
        })
    }
}

const MORE_NEEDED: Parsed<'static> = Parsed::Incomplete {
    awaited_length: None,
};

/// The number on a line and the line's length, or `None` while the line is incomplete.
type NumberLine = Result<Option<(usize, usize)>, ProtocolError>;

/// Reads `*COUNT\r\n`. A negative count means an empty request.
#[inline(always)]
fn count_line(input: &[u8]) -> NumberLine {
    match short_number_line(input, b'*') {
        Some(line) => Ok(Some(line)),
        None => any_count_line(input),
    }
}

fn any_count_line(input: &[u8]) -> NumberLine {
    let Some(line) = whole_line(input, ProtocolError::EndlessCount)? else {
        return Ok(None);
    };
    parse_integer(&line[1..])
        .and_then(|count| usize::try_from(count.max(0)).ok())
        .filter(|&count| count <= ARGUMENTS_MAX)
        .map(|count| Some((count, line.len() + CRLF_BYTES)))
        .ok_or(ProtocolError::InvalidCount)
}

/// Reads `$LENGTH\r\n`.
#[inline(always)]
fn length_line(input: &[u8], word_max_bytes: usize) -> NumberLine {
    match short_number_line(input, b'$') {
        Some(line) if line.0 <= word_max_bytes => Ok(Some(line)),
        _ => any_length_line(input, word_max_bytes),
    }
}

fn any_length_line(input: &[u8], word_max_bytes: usize) -> NumberLine {
    let Some(line) = whole_line(input, ProtocolError::EndlessLength)? else {
        return Ok(None);
    };
    let Some(digits) = line.strip_prefix(b"$") else {
        return Err(ProtocolError::NotBulk(input[0]));
    };
    parse_integer(digits)
        .and_then(|length| usize::try_from(length).ok())
        .filter(|&length| length <= word_max_bytes)
        .map(|length| Some((length, line.len() + CRLF_BYTES)))
        .ok_or(ProtocolError::InvalidLength)
}

/// Reads a well-formed line of up to four digits, which nearly every line is.
#[inline(always)]
pub(super) fn short_number_line(input: &[u8], marker: u8) -> Option<(usize, usize)> {
    const DIGITS_MAX: usize = 4;
    let [first, leading @ b'1'..=b'9', ..] = *input else {
        return None;
    };
    if first != marker {
        return None;
    }
    let mut number = usize::from(leading - b'0');
    for at in 2..=1 + DIGITS_MAX {
        match *input.get(at..at + CRLF_BYTES)? {
            [b'\r', _] => return Some((number, at + CRLF_BYTES)),
            [digit @ b'0'..=b'9', _] => number = number * 10 + usize::from(digit - b'0'),
            _ => break,
        }
    }
    None
}

/// The text before the first CR, once the byte after that CR has arrived too.
fn whole_line(input: &[u8], endless: ProtocolError) -> Result<Option<&[u8]>, ProtocolError> {
    let end = line_end(input, b'\r', endless)?;
    let whole = end.filter(|end| end + CRLF_BYTES <= input.len());
    Ok(whole.map(|end| &input[..end]))
}

fn line_end(input: &[u8], end: u8, endless: ProtocolError) -> Result<Option<usize>, ProtocolError> {
    match input.iter().position(|&byte| byte == end) {
        None if input.len() > LINE_MAX_BYTES => Err(endless),
        position => Ok(position),
    }
}
