//! The types of value.

/// What a key holds. Bitmaps and HyperLogLogs are strings, and geo indices are sorted sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    String,
    List,
    Set,
    SortedSet,
    Hash,
    Stream,
}

/// A key holds another kind of value than the command works on.
#[derive(Debug)]
pub(crate) struct WrongType;

impl Kind {
    /// In the order of their numbers, which are stored.
    pub(crate) const ALL: [Self; 6] = [
        Self::String,
        Self::List,
        Self::Set,
        Self::SortedSet,
        Self::Hash,
        Self::Stream,
    ];

    /// The name that TYPE gives.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::List => "list",
            Self::Set => "set",
            Self::SortedSet => "zset",
            Self::Hash => "hash",
            Self::Stream => "stream",
        }
    }
}
