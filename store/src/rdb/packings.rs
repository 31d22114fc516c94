//! Reads a run of elements from one string, and checks all that its header claims.
//!
//! | Packing | Header | Each element |
//! |---|---|---|
//! | listpack | its size, and a count | see [`listpack`] |
//! | ziplist | its size, the offset of the last element, and a count | the size of the one before, a head, any bytes |
//! | zipmap | a count of pairs | a length, for a value the number of spare bytes, the bytes, the spare ones |
//! | intset | a width, and a count | an integer, in ascending order |
//!
//! All but an intset end in `ff`. A count that does not fit is given as the greatest.

use super::error::{Error, Result, require};
use super::{Input, listpack};
use crate::types::pack::Element;

const WRONG_HEADER: &str = "a run of elements contradicts its header";
const ZIPLIST_HEADER_BYTES: usize = 10;
/// In a ziplist or a zipmap, four bytes of length follow this.
const LONG: u8 = 254;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Packing {
    Listpack,
    Ziplist,
    Zipmap,
    Intset,
}

enum State {
    Listpack,
    Ziplist { last_bytes: usize, claimed: usize },
    Zipmap,
    Intset { width: u8, last: Option<i64> },
}

pub(super) struct Elements<'a> {
    input: Input<'a>,
    state: State,
    claimed_count: Option<usize>,
    count: usize,
}

impl<'a> Elements<'a> {
    pub(super) fn open(packing: Packing, bytes: &'a [u8]) -> Result<Self> {
        Self::read_header(packing, bytes).map_err(Error::inside_string)
    }

    /// Only after `None` is the whole run known to be sound.
    pub(super) fn next(&mut self) -> Result<Option<Element<'a>>> {
        if self.input.rest().is_empty() {
            let is_all = self.claimed_count.is_none_or(|count| count == self.count);
            let ends_right = match self.state {
                State::Ziplist {
                    last_bytes,
                    claimed,
                } => last_bytes == claimed,
                _ => true,
            };
            return require(is_all && ends_right, WRONG_HEADER).map(|()| None);
        }
        let element = self.take().map_err(Error::inside_string)?;
        self.count += 1;
        Ok(Some(element))
    }

    /// The next element, which must be there.
    pub(super) fn another(&mut self) -> Result<Element<'a>> {
        (self.next()?).ok_or(Error::Truncated.inside_string())
    }

    /// The next element, which must be an integer.
    pub(super) fn integer(&mut self) -> Result<i64> {
        match self.another()? {
            Element::Integer(value) => Ok(value),
            Element::Bytes(_) => Err(Error::Damaged("a string stands for a number")),
        }
    }

    fn read_header(packing: Packing, bytes: &'a [u8]) -> Result<Self> {
        let body = match packing {
            Packing::Intset => Some(bytes),
            _ => bytes.strip_suffix(&[listpack::END]),
        };
        let mut input = Input::new(body.ok_or(Error::Truncated)?);
        let word = |input: &mut Input<'_>| input.array().map(|it| u32::from_le_bytes(it) as usize);
        let count = |input: &mut Input<'_>| {
            let count = input.array().map(u16::from_le_bytes);
            count.map(|count| (count < u16::MAX).then_some(usize::from(count)))
        };
        if let Packing::Listpack | Packing::Ziplist = packing {
            require(word(&mut input)? == bytes.len(), WRONG_HEADER)?;
        }
        let (state, claimed_count) = match packing {
            Packing::Listpack => (State::Listpack, count(&mut input)?),
            Packing::Ziplist => {
                let offset = word(&mut input)?;
                let is_inside = (ZIPLIST_HEADER_BYTES..bytes.len()).contains(&offset);
                require(is_inside, WRONG_HEADER)?;
                let state = State::Ziplist {
                    last_bytes: 0,
                    claimed: bytes.len() - 1 - offset,
                };
                (state, count(&mut input)?)
            }
            Packing::Zipmap => {
                let pairs = Some(input.byte()?).filter(|&pairs| pairs < LONG);
                (State::Zipmap, pairs.map(|pairs| 2 * usize::from(pairs)))
            }
            Packing::Intset => {
                let Ok(width @ (2 | 4 | 8)) = u8::try_from(word(&mut input)?) else {
                    return Err(Error::Damaged(WRONG_HEADER));
                };
                (State::Intset { width, last: None }, Some(word(&mut input)?))
            }
        };
        Ok(Self {
            input,
            state,
            claimed_count,
            count: 0,
        })
    }

    fn take(&mut self) -> Result<Element<'a>> {
        let input = &mut self.input;
        match &mut self.state {
            State::Listpack => listpack::take_element(input),
            State::Ziplist { last_bytes, .. } => {
                let before = input.rest().len();
                let follows = old_length(input)? == *last_bytes;
                require(follows, "a ziplist misstates the size of an element")?;
                let element = ziplist_element(input)?;
                *last_bytes = before - input.rest().len();
                Ok(element)
            }
            State::Zipmap => {
                let (length, is_value) = (old_length(input)?, self.count % 2 == 1);
                let spare_bytes = if is_value { input.byte()? } else { 0 };
                let bytes = input.bytes(length)?;
                input.bytes(spare_bytes)?;
                Ok(Element::Bytes(bytes))
            }
            State::Intset { width, last } => {
                let value = input.integer(*width)?;
                let ascends = last.replace(value) < Some(value);
                require(ascends, "an intset is out of order")?;
                Ok(Element::Integer(value))
            }
        }
    }
}

fn old_length(input: &mut Input<'_>) -> Result<usize> {
    match input.byte()? {
        short @ ..LONG => Ok(short.into()),
        LONG => Ok(u32::from_le_bytes(input.array()?) as usize),
        _ => Err(Error::Truncated),
    }
}

fn ziplist_element<'a>(input: &mut Input<'a>) -> Result<Element<'a>> {
    // A string has the length that it would have outside.
    if let [..=0x80, ..] = input.rest() {
        let length = input.length()?;
        return input.bytes(length).map(Element::Bytes);
    }
    let width = match input.byte()? {
        0xfe => 1,
        0xc0 => 2,
        0xf0 => 3,
        0xd0 => 4,
        0xe0 => 8,
        small @ 0xf1..=0xfd => return Ok(Element::Integer((small - 0xf1).into())),
        _ => return Err(Error::Damaged("a ziplist has an unknown element")),
    };
    input.integer(width).map(Element::Integer)
}
