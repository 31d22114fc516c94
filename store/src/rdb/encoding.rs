//! What each tag stands for, or why it is refused.

use super::error::{Error, Result};
use super::packings::Packing;
use super::{Input, Version, opcode, tag};

pub(super) const LIBRARY_DRAFT: Error =
    Error::Lacking("a function in the form of Redis 7.0's drafts");

/// What a tag stands for.
pub(super) enum Encoding {
    String,
    /// Without a packing, a count is followed by so many members.
    List(Option<Packing>),
    /// A count of nodes, and the nodes.
    ListOfNodes(Packing),
    Set(Option<Packing>),
    SortedSet(Option<Packing>),
    Hash(Option<Packing>, Deadlines),
    Stream,
}

/// How a hash stores the deadlines of its fields. Zero means none, but in Valkey.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Deadlines {
    None,
    /// Before each field, or in a listpack after it.
    Absolute,
    /// The earliest comes first. Outside a listpack, each counts from the millisecond before that.
    Relative,
    /// In eight bytes after each field, with -1 for none.
    Valkey,
}

impl Input<'_> {
    /// It reads only a module's ID.
    pub(super) fn encoding(&mut self, tag: u8, version: Version) -> Result<Encoding> {
        use Packing::{Intset, Listpack, Ziplist, Zipmap};
        let is_valkeys = version.is_valkeys();
        Ok(match tag {
            tag::STRING => Encoding::String,
            tag::LIST => Encoding::List(None),
            tag::LIST_ZIPLIST => Encoding::List(Some(Ziplist)),
            tag::LIST_OF_ZIPLISTS => Encoding::ListOfNodes(Ziplist),
            tag::LIST_OF_LISTPACKS => Encoding::ListOfNodes(Listpack),
            tag::SET => Encoding::Set(None),
            tag::SET_INTSET => Encoding::Set(Some(Intset)),
            tag::SET_LISTPACK => Encoding::Set(Some(Listpack)),
            tag::SORTED_SET_WITH_TEXT | tag::SORTED_SET => Encoding::SortedSet(None),
            tag::SORTED_SET_ZIPLIST => Encoding::SortedSet(Some(Ziplist)),
            tag::SORTED_SET_LISTPACK => Encoding::SortedSet(Some(Listpack)),
            tag::HASH => Encoding::Hash(None, Deadlines::None),
            tag::HASH_ZIPMAP => Encoding::Hash(Some(Zipmap), Deadlines::None),
            tag::HASH_ZIPLIST => Encoding::Hash(Some(Ziplist), Deadlines::None),
            tag::HASH_LISTPACK => Encoding::Hash(Some(Listpack), Deadlines::None),
            tag::STREAM | tag::STREAM_WITH_COUNTERS | tag::STREAM_WITH_ACTIVITY => Encoding::Stream,
            tag::MODULE_DRAFT | tag::MODULE | opcode::MODULE_DATA => return Err(self.module()),
            tag::LIBRARY_DRAFT => return Err(LIBRARY_DRAFT),
            tag::VALKEY_EXPIRING_HASH if is_valkeys => Encoding::Hash(None, Deadlines::Valkey),
            tag::VALKEY_SLOT_IMPORT if is_valkeys => {
                return Err(Error::Lacking("a migration of cluster slots"));
            }
            _ if is_valkeys => return Err(Error::UnknownType(tag)),
            tag::EXPIRING_HASH_DRAFT => Encoding::Hash(None, Deadlines::Absolute),
            tag::EXPIRING_HASH_LISTPACK_DRAFT => {
                Encoding::Hash(Some(Listpack), Deadlines::Absolute)
            }
            tag::EXPIRING_HASH => Encoding::Hash(None, Deadlines::Relative),
            tag::EXPIRING_HASH_LISTPACK => Encoding::Hash(Some(Listpack), Deadlines::Relative),
            tag::STREAM_WITH_PRODUCERS | tag::STREAM_WITH_RELEASES => Encoding::Stream,
            tag::ARRAY => return Err(Error::Lacking("the type 'array'")),
            tag::KEY_METADATA => return Err(Error::Lacking("a module's metadata of a key")),
            _ => return Err(Error::UnknownType(tag)),
        })
    }
}
