//! The bytes that name a value's type and encoding.

pub(super) const STRING: u8 = 0;
pub(super) const LIST: u8 = 1;
pub(super) const SET: u8 = 2;
pub(super) const SORTED_SET_WITH_TEXT: u8 = 3;
pub(super) const HASH: u8 = 4;
pub(super) const SORTED_SET: u8 = 5;
pub(super) const MODULE_DRAFT: u8 = 6;
pub(super) const MODULE: u8 = 7;
pub(super) const HASH_ZIPMAP: u8 = 9;
pub(super) const LIST_ZIPLIST: u8 = 10;
pub(super) const SET_INTSET: u8 = 11;
pub(super) const SORTED_SET_ZIPLIST: u8 = 12;
pub(super) const HASH_ZIPLIST: u8 = 13;
pub(super) const LIST_OF_ZIPLISTS: u8 = 14;
pub(super) const STREAM: u8 = 15;
pub(super) const HASH_LISTPACK: u8 = 16;
pub(super) const SORTED_SET_LISTPACK: u8 = 17;
pub(super) const LIST_OF_LISTPACKS: u8 = 18;
/// Each later tag of a stream has all that the earlier ones have.
pub(super) const STREAM_WITH_COUNTERS: u8 = 19;
pub(super) const SET_LISTPACK: u8 = 20;
pub(super) const STREAM_WITH_ACTIVITY: u8 = 21;
/// The last tag of Valkey 9.1. Redis gives that number to the next one.
pub(super) const VALKEY_EXPIRING_HASH: u8 = 22;
/// The two drafts are from the release candidates of Redis 7.4.
pub(super) const EXPIRING_HASH_DRAFT: u8 = 22;
pub(super) const EXPIRING_HASH_LISTPACK_DRAFT: u8 = 23;
pub(super) const EXPIRING_HASH: u8 = 24;
pub(super) const EXPIRING_HASH_LISTPACK: u8 = 25;
pub(super) const STREAM_WITH_PRODUCERS: u8 = 26;
pub(super) const STREAM_WITH_RELEASES: u8 = 27;
pub(super) const ARRAY: u8 = 28;
/// These stand where a tag would.
pub(super) const KEY_METADATA: u8 = 243;
pub(super) const VALKEY_SLOT_IMPORT: u8 = 243;
pub(super) const LIBRARY_DRAFT: u8 = 246;
