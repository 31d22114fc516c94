//! What a change did, in a form that can be stored and done again. docs/storage-format.md has the bytes.
//!
//! An effect names no command, reads no clock and draws no random number, so it replays exactly in
//! any later release. A snapshot is the effects that build the data from nothing. Tags and fields
//! are never changed, only added.

pub(crate) mod draft;
mod replay;
mod whole;
mod wire;

pub(crate) use self::replay::Replay;
pub(crate) use self::whole::write_entry;
pub(crate) use self::wire::Field;
use self::wire::stored;
use crate::keyspace::Kind;
use crate::time::UnixMillis;
use crate::types::stream::Id;

type Bytes<'a> = &'a [u8];

stored! {
    /// One change.
    Effect<'a> {
        1 => SetString { database: usize, key: Bytes<'a>, deadline: Option<UnixMillis>, value: Bytes<'a> },
        2 => Remove { database: usize, key: Bytes<'a> },
        3 => SetDeadline { database: usize, key: Bytes<'a>, deadline: Option<UnixMillis> },
        /// Gives the key the value and the deadline of another.
        4 => Copy { database: usize, key: Bytes<'a>, from_database: usize, from_key: Bytes<'a> },
        /// [`Step`]s follow, up to [`Step::End`]. A missing key starts empty.
        5 => Edit { database: usize, key: Bytes<'a>, kind: Kind },
        6 => Flush { database: usize },
        7 => Swap { first: usize, second: usize },
        /// A user's rules now, and those that the configuration gave it.
        8 => User { name: Bytes<'a>, rules: Option<Bytes<'a>>, configured: Option<Bytes<'a>> },
        /// So many [`Effect::Function`]s follow.
        9 => Library { source: Bytes<'a>, functions: usize },
        10 => Function { name: Bytes<'a>, description: Option<Bytes<'a>>, flags: Bytes<'a> },
        11 => RemoveLibrary { name: Bytes<'a> },
        /// Only in a snapshot: one run of a server, which wrote the records after `start`.
        12 => Epoch { start: u64, hash: Bytes<'a> },
        /// Only in a snapshot: the number of the last record that it includes.
        13 => Sequence { number: u64 },
        /// The node's place in a cluster.
        14 => Membership { text: Bytes<'a>, is_from_owner: bool },
    }
}

stored! {
    /// One change within a value.
    Step<'a> {
        0 => End {},
        /// Pads a string with zeros.
        1 => Lengthen { length: usize },
        2 => Overwrite { offset: usize, bytes: Bytes<'a> },

        10 => Append { element: Bytes<'a> },
        11 => Insert { index: usize, element: Bytes<'a> },
        /// Of a list, a sorted set or a stream, by index.
        12 => RemoveRange { start: usize, count: usize },
        13 => RemoveEqual { element: Bytes<'a>, is_from_right: bool, count: usize },

        /// The set lacks it.
        20 => AddMember { member: Bytes<'a> },
        /// Of a set or a hash.
        21 => RemoveMember { member: Bytes<'a> },

        /// It is new, and ranks above all others.
        30 => AppendScored { member: Bytes<'a>, score: f64 },
        31 => SetScore { member: Bytes<'a>, score: f64 },

        /// The hash lacks it.
        40 => AddField { name: Bytes<'a>, value: Bytes<'a> },
        41 => SetField { name: Bytes<'a>, value: Bytes<'a>, keeps_deadline: bool },
        42 => SetFieldDeadline { name: Bytes<'a>, deadline: Option<UnixMillis> },
        43 => ExpireFields { now: UnixMillis },

        /// So many strings follow: each field's name, and then its value.
        50 => AddEntry { id: Id, words: usize },
        51 => RemoveEntry { id: Id },
        52 => SetCounters { last_id: Id, last_deleted_id: Id, added: i64 },
        /// Makes or updates a group, which the next steps concern.
        53 => Group { name: Bytes<'a>, last_delivered: Id, entries_read: Option<i64> },
        54 => RemoveGroup { name: Bytes<'a> },
        /// Makes or updates a consumer, whom the next steps concern.
        55 => Consumer { name: Bytes<'a>, seen_at: UnixMillis, active_at: Option<UnixMillis> },
        56 => RemoveConsumer { name: Bytes<'a> },
        57 => SetPending { id: Id, at: UnixMillis, count: i64 },
        58 => RemovePending { id: Id },
    }
}

impl Field<'_> for Kind {
    fn put(&self, output: &mut Vec<u8>) {
        output.push(*self as u8);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Self::ALL.get(usize::take(input)?).copied()
    }
}
