//! What the cache of `vsockv tunnel` and the server say to each other, stated once for both.
//!
//! On a client's own stream the tunnel may send [`WHO`], or put [`READ`] before the words of a read,
//! and the server adds a [`Note`]. Each session also has a feed of [`Record`]s. `docs/cache.md` has
//! the rules.

pub use crate::commands::conduct::Conduct;
pub use crate::config::parse_size;
use crate::resp::{Replies, parse_integer};
pub use crate::tracking::Subscription;

/// The one word of a request whose only answer is a [`Note`].
pub const WHO: &[u8] = b"CACHE.WHO";
/// Before a read, this word has its keys tracked, and a [`Note`] follow its reply.
pub const READ: &[u8] = b"CACHE.READ";
/// No longer key is tracked.
pub const KEY_MAX_BYTES: usize = 16 * 1024;

/// A user, a database and a version of RESP. Clients that share all three get the same replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope(pub(crate) [u64; 3]);

/// What the server says of a client, and of the read just before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Note {
    /// For whom the server answers this client.
    pub scope: Scope,
    /// How long no deadline will change the reply. Zero if it must not be kept.
    pub life_millis: u64,
    /// A tracked key changed during the read, so that life holds only if it was none of these.
    pub is_contested: bool,
}

impl Note {
    /// Its first byte, which starts no RESP.
    pub const MARKER: u8 = b'@';
    /// The life of a reply without deadlines, and the most that any has: eleven days.
    pub(crate) const LIFE_MAX_MILLIS: u64 = 999_999_999;

    /// Reads what lies between the marker and the line's end. `None` says to use no cache.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut words = text.split(|&byte| byte == b' ').skip(1);
        let mut number = || u64::try_from(parse_integer(words.next()?)?).ok();
        Some(Self {
            scope: Scope([number()?, number()?, number()?]),
            life_millis: number()?,
            is_contested: number()? != 0,
        })
    }

    pub(crate) fn write(note: Option<Self>, replies: &mut Replies) {
        let Some(note) = note else {
            return replies.note(Self::MARKER, &[]);
        };
        let [user, database, protocol] = note.scope.0;
        let (life, is_contested) = (note.life_millis, note.is_contested.into());
        replies.note(
            Self::MARKER,
            &[user, database, protocol, life, is_contested],
        );
    }
}

/// One entry of a feed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Record<'a> {
    /// It comes first. Feeds that start with the same number give the same invalidations.
    Source(u64),
    /// The invalidation with this number: a key is stale in every database, or all keys are.
    Stale(u64, Option<&'a [u8]>),
    /// Every invalidation from before this nonce arrived has been sent.
    Echo(u64),
    /// A kind that this version does not know.
    Unknown,
}

impl<'a> Record<'a> {
    /// Reads the record at the start of `bytes`, if that is whole, and gives what follows it.
    pub fn read(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (&kind, rest) = bytes.split_first()?;
        let (number, rest) = rest.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (key, rest) = rest.split_at_checked(u16::from_le_bytes(*length).into())?;
        let number = u64::from_le_bytes(*number);
        let record = match kind {
            1 => Self::Source(number),
            2 => Self::Stale(number, Some(key)),
            3 => Self::Stale(number, None),
            4 => Self::Echo(number),
            _ => Self::Unknown,
        };
        Some((record, rest))
    }

    /// Appends it to `bytes`. A key that is too long for a record stands for all.
    pub fn write(self, bytes: &mut Vec<u8>) {
        let (kind, number, key): (u8, _, &[u8]) = match self {
            Self::Source(number) => (1, number, b""),
            Self::Stale(number, Some(key)) if key.len() <= KEY_MAX_BYTES => (2, number, key),
            Self::Stale(number, _) => (3, number, b""),
            Self::Echo(nonce) => (4, nonce, b""),
            Self::Unknown => (0, 0, b""),
        };
        bytes.push(kind);
        bytes.extend(number.to_le_bytes());
        bytes.extend(&key.len().to_le_bytes()[..size_of::<u16>()]);
        bytes.extend(key);
    }
}
