//! The categories of ACLs: all of Redis's, even those that have no command here yet.

/// An ACL category, in the order in which COMMAND and ACL CAT list them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Category {
    Keyspace,
    Read,
    Write,
    Set,
    SortedSet,
    List,
    Hash,
    String,
    Bitmap,
    HyperLogLog,
    Geo,
    Stream,
    PubSub,
    Admin,
    Fast,
    Slow,
    Blocking,
    Dangerous,
    Connection,
    Transaction,
    Scripting,
}

impl Category {
    pub(super) const NAMED: [(Self, &str); 21] = [
        (Self::Keyspace, "keyspace"),
        (Self::Read, "read"),
        (Self::Write, "write"),
        (Self::Set, "set"),
        (Self::SortedSet, "sortedset"),
        (Self::List, "list"),
        (Self::Hash, "hash"),
        (Self::String, "string"),
        (Self::Bitmap, "bitmap"),
        (Self::HyperLogLog, "hyperloglog"),
        (Self::Geo, "geo"),
        (Self::Stream, "stream"),
        (Self::PubSub, "pubsub"),
        (Self::Admin, "admin"),
        (Self::Fast, "fast"),
        (Self::Slow, "slow"),
        (Self::Blocking, "blocking"),
        (Self::Dangerous, "dangerous"),
        (Self::Connection, "connection"),
        (Self::Transaction, "transaction"),
        (Self::Scripting, "scripting"),
    ];

    /// The category called `name`, in any case.
    pub(crate) fn find(name: &[u8]) -> Option<Self> {
        let mut named = Self::NAMED.into_iter();
        Some(
            named
                .find(|(_, known)| known.as_bytes().eq_ignore_ascii_case(name))?
                .0,
        )
    }

    pub(super) fn name(self) -> &'static str {
        Self::NAMED[self as usize].1
    }
}
