//! Finds where a RESP value ends, in pieces of any size. It keeps none of the bytes, and does not recurse.

const CRLF_BYTES: u64 = 2;

/// The bytes are not what a server sends.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Malformed;

#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    Start,
    /// In a line that holds no length.
    Text,
    /// In the length that follows this first byte. `None` is a negative one.
    Length(u8, Option<u64>),
    /// After that length's CR.
    LineEnd(u8, Option<u64>),
    /// So many bytes are left of a string and its CRLF.
    Body(u64),
}

#[derive(Default)]
pub(super) struct Scanner {
    place: Place,
    /// The values that open aggregates still lack, beside the one under way.
    missing: u64,
}

impl Scanner {
    /// If the value under way ends within `bytes`, gives how many of them it takes.
    pub(super) fn scan(&mut self, bytes: &[u8]) -> Result<Option<usize>, Malformed> {
        let mut rest = bytes;
        while let [byte, after @ ..] = rest {
            (self.place, rest) = match self.place {
                Place::Text => match rest.iter().position(|&byte| byte == b'\n') {
                    Some(end) => (Place::Start, &rest[end + 1..]),
                    None => break,
                },
                Place::Body(left) => match usize::try_from(left).ok().and_then(|it| rest.get(it..))
                {
                    Some(after) => (Place::Start, after),
                    None => (Place::Body(left - rest.len() as u64), &[][..]),
                },
                _ => (self.step(*byte).ok_or(Malformed)?, after),
            };
            if let Place::Start = self.place {
                let Some(missing) = self.missing.checked_sub(1) else {
                    return Ok(Some(bytes.len() - rest.len()));
                };
                self.missing = missing;
            }
        }
        Ok(None)
    }

    fn step(&mut self, byte: u8) -> Option<Place> {
        Some(match (self.place, byte) {
            (Place::Start, b'+' | b'-' | b':' | b'_' | b',' | b'#' | b'(') => Place::Text,
            (Place::Start, b'$' | b'=' | b'!' | b'*' | b'~' | b'>' | b'%') => {
                Place::Length(byte, Some(0))
            }
            (Place::Length(kind, Some(0)), b'-') | (Place::Length(kind, None), b'0'..=b'9') => {
                Place::Length(kind, None)
            }
            (Place::Length(kind, Some(length)), b'0'..=b'9') => {
                let length = length.checked_mul(10)?.checked_add((byte - b'0').into())?;
                Place::Length(kind, Some(length))
            }
            (Place::Length(kind, length), b'\r') => Place::LineEnd(kind, length),
            (Place::LineEnd(_, None), b'\n') => Place::Start,
            (Place::LineEnd(b'$' | b'=' | b'!', Some(length)), b'\n') => {
                Place::Body(length.checked_add(CRLF_BYTES)?)
            }
            (Place::LineEnd(kind, Some(length)), b'\n') => {
                let values = length.checked_mul(if kind == b'%' { 2 } else { 1 })?;
                self.missing = self.missing.checked_add(values)?;
                Place::Start
            }
            _ => return None,
        })
    }
}
