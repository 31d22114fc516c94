//! A short sequence of strings in one string of bytes.
//!
//! An empty pack has no bytes. Any other starts with its number of elements, in two bytes. All
//! numbers are little-endian, and an element's first byte says what it is:
//!
//! | First byte | Element |
//! |---|---|
//! | `00..=7f` | that integer |
//! | `80..=df` | a string of 0 to 95 bytes |
//! | `e0..=ef` | an integer below 4096: its high four bits, then one more byte |
//! | `f0..=f7` | a signed integer of 1 to 8 bytes |
//! | `f8` | a string, after four bytes of length |
//!
//! Elements do not say where the one before them starts, which saves a byte of each. So a pack is
//! read forwards only, and its owner keeps it short.

use std::ops::{Deref, Range};

use crate::resp::parse_integer;

const HEADER_BYTES: usize = size_of::<u16>();
/// The most that adding an element costs beyond its own bytes.
pub(crate) const OVERHEAD_MAX_BYTES: usize = HEADER_BYTES + 1 + size_of::<u32>();
const SHORT_STRING: u8 = 0x80;
const SMALL_INTEGER: u8 = 0xe0;
const INTEGER: u8 = 0xf0;
const LONG_STRING: u8 = 0xf8;
/// As long as `i64::MIN`.
const DIGITS_MAX: usize = 20;

/// A string. One that spells an integer is held as that integer, so equal strings are equal here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Element<'a> {
    Integer(i64),
    Bytes(&'a [u8]),
}

/// An element as the client gave it.
#[derive(Clone, Copy)]
pub(crate) enum Spelling<'a> {
    Digits(usize, [u8; DIGITS_MAX]),
    Bytes(&'a [u8]),
}

impl<'a> Element<'a> {
    #[inline]
    pub(crate) fn of(bytes: &'a [u8]) -> Self {
        parse_integer(bytes).map_or(Self::Bytes(bytes), Self::Integer)
    }

    #[inline]
    pub(crate) fn text(self) -> Spelling<'a> {
        match self {
            Self::Bytes(bytes) => Spelling::Bytes(bytes),
            Self::Integer(value) => {
                let (mut buffer, mut digits) = (itoa::Buffer::new(), [0; DIGITS_MAX]);
                let text = buffer.format(value).as_bytes();
                digits[..text.len()].copy_from_slice(text);
                Spelling::Digits(text.len(), digits)
            }
        }
    }

    /// Appends the element alone, without counting it in any header.
    #[inline]
    pub(crate) fn encode(self, output: &mut Vec<u8>) {
        self.write(|bytes| output.extend_from_slice(bytes));
    }

    #[inline]
    fn write(self, mut output: impl FnMut(&[u8])) {
        match self {
            Self::Integer(value) => write_integer(value, output),
            Self::Bytes(bytes) => {
                match u8::try_from(bytes.len()) {
                    Ok(length) if length < SMALL_INTEGER - SHORT_STRING => {
                        output(&[SHORT_STRING + length]);
                    }
                    _ => {
                        let length = u32::try_from(bytes.len());
                        output(&[LONG_STRING]);
                        output(&length.expect("a string is under 4 GiB").to_le_bytes());
                    }
                }
                output(bytes);
            }
        }
    }

    /// The element that `encode` wrote at the start of `bytes`, and what follows it.
    #[inline]
    pub(crate) fn decode(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (&first, rest) = bytes.split_first()?;
        let string = |rest: &'a [u8], length: usize| {
            let (bytes, rest) = rest.split_at_checked(length)?;
            Some((Self::Bytes(bytes), rest))
        };
        match first {
            ..SHORT_STRING => Some((Self::Integer(first.into()), rest)),
            SHORT_STRING..SMALL_INTEGER => string(rest, (first - SHORT_STRING).into()),
            SMALL_INTEGER..INTEGER => {
                let (&low, rest) = rest.split_first()?;
                let value = u16::from_le_bytes([low, first - SMALL_INTEGER]);
                Some((Self::Integer(value.into()), rest))
            }
            INTEGER..LONG_STRING => {
                let (bytes, rest) = rest.split_at_checked(usize::from(first - INTEGER) + 1)?;
                Some((Self::Integer(widen(bytes)), rest))
            }
            LONG_STRING.. => {
                let (length, rest) = rest.split_first_chunk()?;
                string(rest, u32::from_le_bytes(*length) as usize)
            }
        }
    }
}

fn write_integer(value: i64, mut output: impl FnMut(&[u8])) {
    let bytes = value.to_le_bytes();
    match value {
        0..0x80 => output(&bytes[..1]),
        0x80..0x1000 => output(&[SMALL_INTEGER + bytes[1], bytes[0]]),
        _ => {
            output(&[INTEGER + width(value) - 1]);
            output(&bytes[..width(value).into()]);
        }
    }
}

/// The fewest bytes that hold `value`.
pub(super) fn width(value: i64) -> u8 {
    let fits = |&width: &u8| matches!(value >> (width * 8 - 1), 0 | -1);
    (1..8).find(fits).unwrap_or(8)
}

/// The signed integer that up to eight bytes hold.
#[inline]
pub(crate) fn widen(bytes: &[u8]) -> i64 {
    let sign = bytes
        .last()
        .map_or(0, |top| i64::from(top.cast_signed() >> 7));
    (bytes.iter()).rfold(sign, |value, &byte| value << 8 | i64::from(byte))
}

impl Deref for Spelling<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Digits(length, digits) => &digits[..*length],
            Self::Bytes(bytes) => bytes,
        }
    }
}

impl AsRef<[u8]> for Spelling<'_> {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

/// The number of elements.
#[inline]
pub(crate) fn len(pack: &[u8]) -> usize {
    (pack.first_chunk()).map_or(0, |&count| u16::from_le_bytes(count).into())
}

#[inline]
pub(crate) fn iter(pack: &[u8]) -> Cursor<'_> {
    Cursor {
        rest: pack.get(HEADER_BYTES..).unwrap_or_default(),
        at: Position::default(),
    }
}

/// The place before the element at `index`, or the end.
pub(crate) fn position(pack: &[u8], index: usize) -> Position {
    if index >= len(pack) {
        return end(pack);
    }
    let mut cursor = iter(pack);
    cursor.by_ref().take(index).for_each(drop);
    cursor.position()
}

pub(crate) fn end(pack: &[u8]) -> Position {
    Position {
        index: len(pack),
        offset: pack.len().saturating_sub(HEADER_BYTES),
    }
}

/// Replaces the elements between two places with `elements`.
pub(crate) fn splice(pack: &mut Vec<u8>, places: Range<Position>, elements: &[Element<'_>]) {
    let count = len(pack) - (places.end.index - places.start.index) + elements.len();
    if count == 0 {
        return pack.clear();
    }
    let count = u16::try_from(count).expect("its owner keeps a pack short");
    pack.resize(pack.len().max(HEADER_BYTES), 0);
    pack[..HEADER_BYTES].copy_from_slice(&count.to_le_bytes());
    let start = HEADER_BYTES + places.start.offset;
    pack.drain(start..HEADER_BYTES + places.end.offset);
    let kept_bytes = pack.len();
    elements.iter().for_each(|element| element.encode(pack));
    let added_bytes = pack.len() - kept_bytes;
    pack[start..].rotate_right(added_bytes);
}

/// Replaces the one element between two places with `element`, if that takes as many bytes.
#[inline]
pub(crate) fn overwrite(pack: &mut [u8], places: Range<Position>, element: Element<'_>) -> bool {
    let (mut offset, mut end) = (places.start.offset, places.start.offset);
    element.write(|bytes| end += bytes.len());
    if end == places.end.offset {
        element.write(|bytes| {
            pack[HEADER_BYTES + offset..][..bytes.len()].copy_from_slice(bytes);
            offset += bytes.len();
        });
    }
    end == places.end.offset
}

pub(crate) fn push(pack: &mut Vec<u8>, elements: &[Element<'_>]) {
    let end = end(pack);
    splice(pack, end..end, elements);
}

/// A place between two elements. The default is the start.
#[derive(Clone, Copy, Default)]
pub(crate) struct Position {
    /// The number of elements before it.
    pub(crate) index: usize,
    offset: usize,
}

#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    rest: &'a [u8],
    at: Position,
}

impl Cursor<'_> {
    /// The place before the element that comes next.
    #[inline]
    pub(crate) fn position(&self) -> Position {
        self.at
    }
}

impl<'a> Iterator for Cursor<'a> {
    type Item = Element<'a>;

    #[inline]
    fn next(&mut self) -> Option<Element<'a>> {
        let (element, rest) = Element::decode(self.rest)?;
        self.at.index += 1;
        self.at.offset += self.rest.len() - rest.len();
        self.rest = rest;
        Some(element)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_string_survives_any_splice() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut pack, mut model) = (Vec::new(), Vec::<Vec<u8>>::new());
        let word = |random: &mut fastrand::Rng| match random.u8(..4) {
            0 => (random.i64(..) >> random.u8(..64)).to_string().into_bytes(),
            1 => ((1i128 << random.u8(..64)) - random.i128(0..2))
                .to_string()
                .into(),
            2 => (-(1i128 << random.u8(..64)) - random.i128(0..2))
                .to_string()
                .into(),
            _ => vec![b'0'; random.usize(..300)],
        };
        for _ in 0..5000 {
            let start = random.usize(..=model.len());
            let end = random.usize(start..=model.len().min(start + 4));
            let words: Vec<_> = (0..random.u8(..4)).map(|_| word(&mut random)).collect();
            let elements: Vec<_> = words.iter().map(|word| Element::of(word)).collect();
            let places = position(&pack, start)..position(&pack, end);
            splice(&mut pack, places, &elements);
            model.splice(start..end, words);
            assert!(iter(&pack).map(|e| e.text().to_vec()).eq(model.clone()));
            assert_eq!(
                (len(&pack), pack.is_empty()),
                (model.len(), model.is_empty())
            );
        }
    }
}
