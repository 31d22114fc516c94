//! Reads numbers and strings. No claimed length is ever allocated.
//!
//! The top two bits of a length's first byte say what follows:
//!
//! | First byte | Meaning |
//! |---|---|
//! | `00..=3f` | that length |
//! | `40..=7f` | a length of 14 bits, with one more byte |
//! | `80`, `81` | a big-endian length of 4 or 8 bytes |
//! | `c0..=c2` | for a string: an integer of 1, 2 or 4 bytes, in place of its digits |
//! | `c3` | for a string: a compressed length, the full length, and [LZF](super::lzf) |

use std::borrow::Cow;

use super::error::{Error, Result, require};
use super::lzf::Compressed;
use crate::types::pack::{self, Element};

const INTEGER_8: u8 = 0xc0;
const INTEGER_32: u8 = 0xc2;
const COMPRESSED: u8 = 0xc3;
/// Collections count a string's length in 32 bits.
const STRING_MAX_BYTES: usize = u32::MAX as usize;

/// Bytes that are read from their start. After an error its position means nothing.
pub struct Input<'a> {
    rest: &'a [u8],
    /// Is told of more memory before it is taken, and may refuse it.
    grant: Option<&'a mut dyn FnMut(usize) -> bool>,
    /// The longest string that was expanded. They are dropped one by one.
    expanded_bytes: usize,
}

enum Stored<'a> {
    Plain(Element<'a>),
    Compressed(&'a [u8], u64),
}

impl<'a> Input<'a> {
    /// Starts at the first byte.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            rest: bytes,
            grant: None,
            expanded_bytes: 0,
        }
    }

    pub(crate) fn counted(bytes: &'a [u8], grant: &'a mut dyn FnMut(usize) -> bool) -> Self {
        Self {
            grant: Some(grant),
            ..Self::new(bytes)
        }
    }

    /// What has not been read.
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Reads one byte.
    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    /// Reads a fixed number of bytes.
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or(Error::Truncated)?;
        self.rest = rest;
        Ok(*bytes)
    }

    /// Reads a length, or another number that is stored like one.
    pub fn length(&mut self) -> Result<u64> {
        Ok(match self.byte()? {
            short @ ..0x40 => short.into(),
            high @ 0x40..0x80 => u16::from_be_bytes([high & 0x3f, self.byte()?]).into(),
            0x80 => u32::from_be_bytes(self.array()?).into(),
            0x81 => u64::from_be_bytes(self.array()?),
            _ => return Err(Error::Damaged("a length has an unknown form")),
        })
    }

    /// Reads a string in any of its forms.
    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        let compressed = match self.stored_string()? {
            Stored::Plain(Element::Bytes(bytes)) => return Ok(Cow::Borrowed(bytes)),
            Stored::Plain(integer) => return Ok(Cow::Owned(integer.text().to_vec())),
            Stored::Compressed(bytes, length) => Compressed::check(bytes, length)?,
        };
        let length = compressed.expanded_length();
        require(length <= STRING_MAX_BYTES, "a string has 4 GiB or more")?;
        self.charge(length.saturating_sub(self.expanded_bytes))?;
        self.expanded_bytes = self.expanded_bytes.max(length);
        Ok(Cow::Owned(compressed.expand()))
    }

    /// Passes over a string without expanding it.
    pub fn skip_string(&mut self) -> Result {
        self.stored_string().map(drop)
    }

    /// Reads the ID that starts a module's data, and returns the error that names it.
    pub fn module(&mut self) -> Error {
        const LETTERS: &[u8; 64] =
            b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
        const VERSION_BITS: u32 = 10;
        let name = |id: u64| {
            let places = (0..9).rev().map(|place| id >> (VERSION_BITS + 6 * place));
            let letters = places.map(|bits| LETTERS[usize::from(bits.to_le_bytes()[0] & 63)]);
            Error::Module(letters.map(char::from).collect())
        };
        self.length().map_or_else(|error| error, name)
    }

    pub(super) fn bytes(&mut self, count: impl TryInto<usize>) -> Result<&'a [u8]> {
        let count = count.try_into().map_err(|_| Error::Truncated)?;
        self.rest.split_off(..count).ok_or(Error::Truncated)
    }

    /// A signed little-endian integer of up to eight bytes.
    pub(super) fn integer(&mut self, width: u8) -> Result<i64> {
        self.bytes(width).map(pack::widen)
    }

    /// Call this before keeping `bytes` more.
    pub(super) fn charge(&mut self, bytes: usize) -> Result {
        let is_granted = self.grant.as_mut().is_none_or(|grant| grant(bytes));
        is_granted.then_some(()).ok_or(Error::NoRoom)
    }

    fn stored_string(&mut self) -> Result<Stored<'a>> {
        Ok(match self.rest {
            [first @ INTEGER_8..=INTEGER_32, rest @ ..] => {
                self.rest = rest;
                Stored::Plain(Element::Integer(self.integer(1 << (first - INTEGER_8))?))
            }
            [COMPRESSED, rest @ ..] => {
                self.rest = rest;
                let (stored, expanded) = (self.length()?, self.length()?);
                Stored::Compressed(self.bytes(stored)?, expanded)
            }
            _ => {
                let length = self.length()?;
                let fits = length <= STRING_MAX_BYTES as u64;
                require(fits, "a string has 4 GiB or more")?;
                Stored::Plain(Element::Bytes(self.bytes(length)?))
            }
        })
    }
}
