//! Requests and replies as bytes. There is no I/O here.
//!
//! ```text
//! | kind, 1 byte | payload length, 4 bytes | payload |
//! ```

use std::io::{self, ErrorKind};

use super::Name;
use super::name::NAME_MAX_BYTES;
use crate::printable;

/// The only version so far.
pub(super) const VERSION: u16 = 1;
/// The most of a file that one message holds.
pub(super) const PIECE_MAX_BYTES: usize = 256 * 1024;
pub(super) const FILES_MAX: usize = 65_536;
const LISTING_MAX_BYTES: usize = FILES_MAX * (size_of::<u64>() + 1 + NAME_MAX_BYTES);
const CAUSE_MAX_BYTES: usize = 255;

const HELLO: u8 = 1;
const LIST: u8 = 2;
const READ: u8 = 3;
const NEXT: u8 = 4;
const OPEN: u8 = 5;
const APPEND: u8 = 6;
const SYNC: u8 = 7;
const PUBLISH: u8 = 8;
const REMOVE: u8 = 9;
const DONE: u8 = 128;
const AGREED: u8 = 129;
const LISTING: u8 = 130;
const PIECE: u8 = 131;
const FAILED: u8 = 132;

/// A failure's code is its place here. Any other kind, or code, counts as the first.
const FAILURES: [ErrorKind; 8] = [
    ErrorKind::Other,
    ErrorKind::NotFound,
    ErrorKind::InvalidData,
    ErrorKind::StorageFull,
    ErrorKind::QuotaExceeded,
    ErrorKind::FileTooLarge,
    ErrorKind::PermissionDenied,
    ErrorKind::ReadOnlyFilesystem,
];

/// A message, of the kind given, that the protocol does not allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a storage message of kind {0} is unknown, malformed or out of turn")]
pub struct Malformed(pub u8);

impl From<Malformed> for io::Error {
    fn from(cause: Malformed) -> Self {
        Self::other(cause)
    }
}

/// The start of a message, whose length is within the bound for its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    kind: u8,
    payload_bytes: usize,
}

impl Header {
    /// The length on the wire.
    pub const BYTES: usize = 5;

    /// Checks the kind and the length, so that nobody waits or allocates for a wrong one.
    pub fn decode([kind, length @ ..]: [u8; Self::BYTES]) -> Result<Self, Malformed> {
        let max_bytes = match kind {
            LIST | NEXT | SYNC | DONE => 0,
            HELLO | AGREED => 2 * size_of::<u16>(),
            READ | OPEN | PUBLISH | REMOVE => size_of::<u64>() + NAME_MAX_BYTES,
            APPEND | PIECE => PIECE_MAX_BYTES,
            LISTING => LISTING_MAX_BYTES,
            FAILED => 1 + CAUSE_MAX_BYTES,
            _ => return Err(Malformed(kind)),
        };
        let payload_bytes = u32::from_le_bytes(length) as usize;
        let header = Self {
            kind,
            payload_bytes,
        };
        (payload_bytes <= max_bytes)
            .then_some(header)
            .ok_or(Malformed(kind))
    }

    /// How many bytes follow.
    pub fn payload_bytes(self) -> usize {
        self.payload_bytes
    }

    pub(super) fn is_piece(self) -> bool {
        self.kind == PIECE
    }

    pub(super) fn out_of_turn(self) -> Malformed {
        Malformed(self.kind)
    }
}

/// What a server asks of a directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Request<'a> {
    /// The first request: the oldest and the newest version that the server speaks.
    Hello(u16, u16),
    /// The names and sizes of the store's files.
    List,
    /// Begins to read a file.
    Read(Name<'a>),
    /// The next piece of that file.
    Next,
    /// Opens a file for appending, after as many of its bytes as are given.
    Open(Name<'a>, u64),
    /// Adds to the open file. It gets no reply, unless it fails.
    Append(&'a [u8]),
    /// Makes the open file and its name durable.
    Sync,
    /// The same, under another name.
    Publish(Name<'a>),
    /// Deletes a file, if it exists.
    Remove(Name<'a>),
}

impl<'a> Request<'a> {
    /// The bytes on the wire, in two parts, so that a file's are not copied.
    pub fn encode(&self) -> (Vec<u8>, &'a [u8]) {
        match *self {
            Self::Hello(oldest, newest) => {
                let versions = [oldest, newest].map(u16::to_le_bytes);
                encode(HELLO, versions.as_flattened(), &[])
            }
            Self::List => encode(LIST, &[], &[]),
            Self::Read(name) => encode(READ, &[], name.as_str().as_bytes()),
            Self::Next => encode(NEXT, &[], &[]),
            Self::Open(name, keep) => encode(OPEN, &keep.to_le_bytes(), name.as_str().as_bytes()),
            Self::Append(bytes) => encode(APPEND, &[], bytes),
            Self::Sync => encode(SYNC, &[], &[]),
            Self::Publish(name) => encode(PUBLISH, &[], name.as_str().as_bytes()),
            Self::Remove(name) => encode(REMOVE, &[], name.as_str().as_bytes()),
        }
    }

    /// Reads the request that `header` began.
    pub fn decode(header: Header, payload: &'a [u8]) -> Result<Self, Malformed> {
        let request = match (header.kind, payload) {
            (HELLO, &[a, b, c, d]) => {
                let [oldest, newest] = [[a, b], [c, d]].map(u16::from_le_bytes);
                Some(Self::Hello(oldest, newest))
            }
            (LIST, []) => Some(Self::List),
            (READ, name) => Name::new(name).map(Self::Read),
            (NEXT, []) => Some(Self::Next),
            (OPEN, _) => payload.split_first_chunk().and_then(|(keep, name)| {
                Some(Self::Open(Name::new(name)?, u64::from_le_bytes(*keep)))
            }),
            (APPEND, bytes) => Some(Self::Append(bytes)),
            (SYNC, []) => Some(Self::Sync),
            (PUBLISH, name) => Name::new(name).map(Self::Publish),
            (REMOVE, name) => Name::new(name).map(Self::Remove),
            _ => None,
        };
        request.ok_or(Malformed(header.kind))
    }
}

/// What a directory answers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reply<'a> {
    /// The request has been carried out.
    Done,
    /// The version that the pipe uses.
    Agreed(u16),
    /// Names and sizes, in the order of the names.
    Listing(Vec<(String, u64)>),
    /// The next bytes of the file that is being read, or none at its end.
    Piece(&'a [u8]),
    /// The request has failed. The text is printable, and short.
    Failed(ErrorKind, String),
}

impl<'a> Reply<'a> {
    /// The bytes on the wire, in two parts, so that a file's are not copied.
    pub fn encode(&self) -> (Vec<u8>, &'a [u8]) {
        match self {
            Self::Done => encode(DONE, &[], &[]),
            Self::Agreed(version) => encode(AGREED, &version.to_le_bytes(), &[]),
            Self::Listing(files) => {
                let mut entries = Vec::new();
                for (name, size) in files {
                    entries.extend(size.to_le_bytes());
                    entries.push(u8::try_from(name.len()).expect("a name is short"));
                    entries.extend(name.as_bytes());
                }
                encode(LISTING, &entries, &[])
            }
            Self::Piece(bytes) => encode(PIECE, &[], bytes),
            Self::Failed(kind, cause) => {
                let code = (0..).zip(FAILURES).find(|(_, known)| known == kind);
                let mut payload = vec![code.map_or(0, |(code, _)| code)];
                payload.extend(printable(cause.as_bytes(), CAUSE_MAX_BYTES).as_bytes());
                encode(FAILED, &payload, &[])
            }
        }
    }

    /// Reads the reply that `header` began.
    pub fn decode(header: Header, payload: &'a [u8]) -> Result<Self, Malformed> {
        let reply = match (header.kind, payload) {
            (DONE, []) => Some(Self::Done),
            (AGREED, &[low, high]) => Some(Self::Agreed(u16::from_le_bytes([low, high]))),
            (LISTING, entries) => decode_listing(entries).map(Self::Listing),
            (PIECE, bytes) => Some(Self::Piece(bytes)),
            (FAILED, [code, cause @ ..]) => {
                let kind = FAILURES.get(usize::from(*code)).unwrap_or(&FAILURES[0]);
                Some(Self::Failed(*kind, printable(cause, CAUSE_MAX_BYTES)))
            }
            _ => None,
        };
        reply.ok_or(Malformed(header.kind))
    }
}

fn encode<'a>(kind: u8, fields: &[u8], rest: &'a [u8]) -> (Vec<u8>, &'a [u8]) {
    let length = u32::try_from(fields.len() + rest.len()).expect("a message is bounded");
    ([&[kind][..], &length.to_le_bytes(), fields].concat(), rest)
}

fn decode_listing(mut entries: &[u8]) -> Option<Vec<(String, u64)>> {
    let mut files: Vec<(String, u64)> = Vec::new();
    while !entries.is_empty() {
        let (size, rest) = entries.split_first_chunk()?;
        let (&length, rest) = rest.split_first()?;
        let (name, rest) = rest.split_at_checked(length.into())?;
        let name = Name::new(name)?.as_str();
        if files.len() == FILES_MAX || files.last().is_some_and(|(last, _)| last.as_str() >= name) {
            return None;
        }
        files.push((name.to_owned(), u64::from_le_bytes(*size)));
        entries = rest;
    }
    Some(files)
}
