//! The elements of a listpack: a head that says what it is, any bytes, and a tail with the size of
//! those two, for reading backwards.
//!
//! | First byte | Element |
//! |---|---|
//! | `00..=7f` | that integer |
//! | `80..=bf` | a string of up to 63 bytes |
//! | `c0..=df` | a signed integer of 13 bits, with one more byte |
//! | `e0..=ef` | a string of up to 4,095 bytes, with one more byte of length |
//! | `f0` | a string, after four bytes of length |
//! | `f1..=f4` | a signed integer of 2, 3, 4 or 8 bytes |
//!
//! The tail has seven bits in a byte, highest first, and the top bit set in all bytes but the first.
//! Where it would be two or more bytes of nothing but ones, Redis up to 8.6 puts a zero in front.
//! Redis 8.8 and Valkey 9.1 do not, and neither side reads the other's form.

use std::ops::Deref;

use super::Input;
use super::error::{Error, Result, require};
use crate::types::pack::Element;

/// The size and the number of elements come first.
pub(super) const HEADER_BYTES: usize = 6;
pub(super) const END: u8 = 0xff;

/// A head or a tail.
#[derive(Default)]
pub(super) struct Affix(usize, [u8; 10]);

impl Affix {
    fn of(first: u8, rest: &[u8]) -> Self {
        let mut affix = Self(1 + rest.len(), [first; _]);
        affix.1[1..][..rest.len()].copy_from_slice(rest);
        affix
    }
}

impl Deref for Affix {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.1[..self.0]
    }
}

pub(super) fn take_element<'a>(input: &mut Input<'a>) -> Result<Element<'a>> {
    let before = input.rest().len();
    let element = match input.byte()? {
        small @ ..0x80 => Element::Integer(small.into()),
        first @ 0x80..0xc0 => Element::Bytes(input.bytes(first & 0x3f)?),
        high @ 0xc0..0xe0 => {
            Element::Integer((i16::from_be_bytes([high, input.byte()?]) << 3 >> 3).into())
        }
        high @ 0xe0..0xf0 => {
            let length = u16::from_be_bytes([high & 0x0f, input.byte()?]);
            Element::Bytes(input.bytes(length)?)
        }
        0xf0 => {
            let length = u32::from_le_bytes(input.array()?);
            Element::Bytes(input.bytes(length)?)
        }
        first @ 0xf1..=0xf3 => Element::Integer(input.integer(first - 0xf1 + 2)?),
        0xf4 => Element::Integer(input.integer(8)?),
        _ => return Err(Error::Damaged("a listpack has an unknown element")),
    };
    let expected = tail(before - input.rest().len(), input.rest().starts_with(&[0]));
    let is_right = input.bytes(expected.len())? == &*expected;
    require(is_right, "a listpack misstates the size of an element")?;
    Ok(element)
}

/// The head, the bytes and the tail.
pub(super) fn encode(element: Element<'_>, pads: bool) -> (Affix, &[u8], Affix) {
    let (head, bytes) = match element {
        Element::Integer(value) => (integer_head(value), &[][..]),
        Element::Bytes(bytes) => (string_head(bytes.len()), bytes),
    };
    let tail = tail(head.len() + bytes.len(), pads);
    (head, bytes, tail)
}

fn integer_head(value: i64) -> Affix {
    let bytes = value.to_le_bytes();
    match value {
        0..0x80 => Affix::of(bytes[0], &[]),
        -0x1000..0x1000 => Affix::of(0xc0 | bytes[1] & 0x1f, &bytes[..1]),
        -0x8000..0x8000 => Affix::of(0xf1, &bytes[..2]),
        -0x80_0000..0x80_0000 => Affix::of(0xf2, &bytes[..3]),
        -0x8000_0000..0x8000_0000 => Affix::of(0xf3, &bytes[..4]),
        _ => Affix::of(0xf4, &bytes),
    }
}

fn string_head(length: usize) -> Affix {
    let bytes = length.to_le_bytes();
    match length {
        ..0x40 => Affix::of(0x80 | bytes[0], &[]),
        0x40..0x1000 => Affix::of(0xe0 | bytes[1], &bytes[..1]),
        _ => Affix::of(0xf0, &bytes[..4]),
    }
}

fn tail(size: usize, pads: bool) -> Affix {
    let width = size.max(1).ilog2() as usize / 7 + 1;
    let is_all_ones = width > 1 && size.trailing_ones() as usize == 7 * width;
    let mut tail = Affix(width + usize::from(pads && is_all_ones), [0; _]);
    for (place, byte) in tail.1[..tail.0].iter_mut().rev().enumerate() {
        *byte = (size >> (7 * place)).to_le_bytes()[0] | 0x80;
    }
    tail.1[0] &= 0x7f;
    tail
}
