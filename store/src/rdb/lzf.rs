//! LZF, which compresses long strings. It is only read.
//!
//! A token whose top three bits are zero is followed by 1 to 32 bytes of text. Any other repeats 3
//! to 264 bytes from up to 8,192 back, so nothing grows more than 88 times.

use super::error::{Error, Result, require};

const UNSOUND: &str = "a compressed string is unsound";

enum Token<'a> {
    Text(&'a [u8]),
    Repeat { distance: usize, length: usize },
}

/// Compressed bytes that are known to be sound.
pub(super) struct Compressed<'a> {
    bytes: &'a [u8],
    length: usize,
}

impl<'a> Compressed<'a> {
    /// Checks, without allocating, that `bytes` expand to `claimed_length`.
    pub(super) fn check(bytes: &'a [u8], claimed_length: u64) -> Result<Self> {
        let (mut rest, mut length) = (bytes, 0usize);
        while !rest.is_empty() {
            length = length.saturating_add(match take_token(&mut rest) {
                Some(Token::Text(text)) => text.len(),
                Some(Token::Repeat {
                    distance,
                    length: more,
                }) if distance <= length => more,
                _ => return Err(Error::Damaged(UNSOUND)),
            });
        }
        require(length > 0 && length as u64 == claimed_length, UNSOUND)?;
        Ok(Self { bytes, length })
    }

    pub(super) fn expanded_length(&self) -> usize {
        self.length
    }

    pub(super) fn expand(mut self) -> Vec<u8> {
        let mut text = Vec::with_capacity(self.length);
        while let Some(token) = take_token(&mut self.bytes) {
            match token {
                Token::Text(bytes) => text.extend_from_slice(bytes),
                Token::Repeat { distance, length } => {
                    // It may run on into the bytes that it adds.
                    let (start, end) = (text.len() - distance, text.len() + length);
                    while text.len() < end {
                        let count = (end - text.len()).min(text.len() - start);
                        text.extend_from_within(start..start + count);
                    }
                }
            }
        }
        text
    }
}

fn take_token<'a>(bytes: &mut &'a [u8]) -> Option<Token<'a>> {
    let first = usize::from(*bytes.split_off_first()?);
    let length = match first >> 5 {
        0 => return bytes.split_off(..=first).map(Token::Text),
        7 => 7 + usize::from(*bytes.split_off_first()?),
        short => short,
    };
    Some(Token::Repeat {
        distance: ((first & 0x1f) << 8 | usize::from(*bytes.split_off_first()?)) + 1,
        length: length + 2,
    })
}
