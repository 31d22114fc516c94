//! RDB, the format of Redis's files and of DUMP, without I/O.
//!
//! A value is a tag, which names its type and its encoding, and then lengths and strings. A string
//! may be an integer or compressed, and may itself hold a run of elements: a listpack, or one of
//! its forerunners. A *payload* is one value, a version and a checksum. A *file* is a header, keys
//! with their values among a few other [records](opcode), and a checksum.
//!
//! Every encoding is read, as untrusted input, into vsockv's own types. Values are written in the
//! oldest encoding that holds them. The server never reads a file, so that is left to its tools.

mod encoding;
mod envelope;
mod error;
pub(crate) mod file;
mod input;
mod listpack;
mod lzf;
mod output;
mod packings;
mod read;
mod read_stream;
mod tag;
mod write;
mod write_stream;

pub(crate) use self::envelope::unseal;
pub use self::envelope::{Checksum, Version, seal};
pub use self::error::Error;
pub use self::input::Input;
#[cfg(feature = "scripting")]
pub(crate) use self::write::dump_libraries;
pub(crate) use self::write::{Dialect, dump};

/// The bytes that start a file's records, other than keys.
pub mod opcode {
    /// Tags count up from zero, and opcodes down towards this.
    pub const FIRST: u8 = 224;
    /// Three lengths about one slot of a cluster.
    pub const SLOT_SIZES: u8 = 244;
    /// The source of a library of functions.
    pub const LIBRARY: u8 = 245;
    /// A module's own data, outside any key.
    pub const MODULE_DATA: u8 = 247;
    /// The seconds since the next key was used, as a length.
    pub const IDLE_SECONDS: u8 = 248;
    /// How often the next key is used, in a byte.
    pub const FREQUENCY: u8 = 249;
    /// A name and a value that describe the file.
    pub const REMARK: u8 = 250;
    /// Two lengths about the current database.
    pub const DATABASE_SIZES: u8 = 251;
    /// The next key's deadline, in eight bytes of milliseconds.
    pub const DEADLINE_MILLIS: u8 = 252;
    /// The next key's deadline, in four bytes of seconds.
    pub const DEADLINE_SECONDS: u8 = 253;
    /// The database of the keys that follow, as a length.
    pub const DATABASE: u8 = 254;
    /// Only the checksum follows.
    pub const END: u8 = 255;
}
