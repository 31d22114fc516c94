//! Frames, the parts of a batch.
//!
//! ```text
//! | kind, 1 byte | zero, 1 byte | payload length, 2 bytes | stream, 4 bytes | payload |
//! ```

use super::{LinkError, StreamId};

pub(super) const FRAME_HEADER_BYTES: usize = 8;
const ADDRESS_MAX_BYTES: usize = 255;
pub(super) const REASON_MAX_BYTES: usize = 2048;
const CLIENT_STREAM: u8 = 0;
pub(super) const LOG_STREAM: u8 = 1;
pub(super) const METRICS_STREAM: u8 = 2;
pub(super) const STORAGE_STREAM: u8 = 3;
pub(super) const EGRESS_STREAM: u8 = 4;
pub(super) const CONTROL_STREAM: u8 = 5;
pub(super) const FEED_STREAM: u8 = 6;

/// The first byte of each kind of frame.
pub(super) mod kind {
    pub(in crate::framing) const PADDING: u8 = 0;
    pub(in crate::framing) const OPEN: u8 = 1;
    pub(in crate::framing) const DATA: u8 = 2;
    pub(in crate::framing) const FINISH: u8 = 3;
    pub(in crate::framing) const CLOSE: u8 = 4;
    pub(in crate::framing) const STREAM_CREDIT: u8 = 5;
    pub(in crate::framing) const LINK_CREDIT: u8 = 6;
    pub(in crate::framing) const PING: u8 = 7;
    pub(in crate::framing) const PONG: u8 = 8;
    pub(in crate::framing) const FAREWELL: u8 = 9;
}

/// The two ends of a client's connection, as printable ASCII without spaces.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoints {
    peer: String,
    local: String,
}

impl Endpoints {
    /// Anything unprintable becomes `?`, and a very long text is cut.
    pub fn new(peer: &str, local: &str) -> Self {
        Self::from_bytes(peer.as_bytes(), local.as_bytes())
    }

    fn from_bytes(peer: &[u8], local: &[u8]) -> Self {
        let word = |bytes| printable(bytes, ADDRESS_MAX_BYTES).replace(' ', "?");
        Self {
            peer: word(peer),
            local: word(local),
        }
    }

    /// The client's address.
    pub fn peer(&self) -> &str {
        &self.peer
    }

    /// The address that the client connected to.
    pub fn local(&self) -> &str {
        &self.local
    }

    pub(super) fn open_payload(&self) -> Vec<u8> {
        let (peer, local) = (self.peer.as_bytes(), self.local.as_bytes());
        [&[CLIENT_STREAM], peer, b" ", local].concat()
    }

    pub(super) fn from_open_payload(payload: &[u8]) -> Result<Self, LinkError> {
        let malformed = LinkError::MalformedFrame(kind::OPEN);
        match payload {
            [CLIENT_STREAM, text @ ..] => {
                let space = text.iter().position(|&b| b == b' ').ok_or(malformed)?;
                Ok(Self::from_bytes(&text[..space], &text[space + 1..]))
            }
            [other, ..] => Err(LinkError::UnknownStreamType(*other)),
            [] => Err(malformed),
        }
    }
}

/// Makes a peer's text safe to show: it can forge neither a log line nor a reply.
pub fn printable(bytes: &[u8], max_bytes: usize) -> String {
    let show = |&byte: &u8| match byte {
        b' '..=b'~' => char::from(byte),
        _ => '?',
    };
    bytes.iter().take(max_bytes).map(show).collect()
}

/// One frame that has been received but not yet interpreted. Pass it to [`Link::handle`].
///
/// [`Link::handle`]: super::Link::handle
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub(super) kind: u8,
    pub(super) stream: StreamId,
    pub(super) payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// The stream and the bytes, if this is data. They are not checked yet, so use them as hints.
    #[inline]
    pub fn peek_data(&self) -> Option<(StreamId, &'a [u8])> {
        (self.kind == kind::DATA).then_some((self.stream, self.payload))
    }

    /// Splits off the frame at the start of `bytes`, or returns `None` at the end of the batch.
    #[inline]
    pub(super) fn split(bytes: &'a [u8]) -> Option<Result<(Self, &'a [u8]), LinkError>> {
        let kind = *bytes.first()?;
        if kind == kind::PADDING && bytes.iter().all(|&byte| byte == 0) {
            return None;
        }
        let parts = bytes.split_first_chunk().and_then(|(header, rest)| {
            let [_, 0, low, high, stream @ ..]: [u8; FRAME_HEADER_BYTES] = *header else {
                return None;
            };
            let (payload, rest) = rest.split_at_checked(u16::from_le_bytes([low, high]).into())?;
            let stream = StreamId(u32::from_le_bytes(stream));
            Some((
                Self {
                    kind,
                    stream,
                    payload,
                },
                rest,
            ))
        });
        Some(parts.ok_or(LinkError::MalformedFrame(kind)))
    }

    #[inline]
    pub(super) fn header(&self) -> [u8; FRAME_HEADER_BYTES] {
        let length = u16::try_from(self.payload.len()).expect("a frame fits in a batch");
        let ([low, high], [a, b, c, d]) = (length.to_le_bytes(), self.stream.0.to_le_bytes());
        [self.kind, 0, low, high, a, b, c, d]
    }

    /// The payload of a credit frame.
    pub(super) fn credit_bytes(&self) -> Result<usize, LinkError> {
        let payload = self.payload.try_into();
        let amount = payload.map_err(|_| LinkError::MalformedFrame(self.kind))?;
        Ok(u32::from_le_bytes(amount) as usize)
    }
}
