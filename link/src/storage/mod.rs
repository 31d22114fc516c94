//! The storage protocol, by which a server keeps opaque files in a directory that it may not be
//! able to reach. `docs/link-protocol.md` specifies the bytes.
//!
//! A [`Volume`] sends requests down a pipe, and a [`Directory`] carries them out in order. Each
//! request but an append gets one reply. A failed append or sync leaves the file in an unknown
//! state, so the directory says why and ends the pipe: nothing that follows can seem to succeed.
//!
//! Neither side trusts the other. Every length has a bound, and a request can name no file but
//! the store's own.
//!
//! | Module | Its job |
//! |---|---|
//! | `name` | which files are the store's |
//! | `message` | requests and replies as bytes, without I/O |
//! | `wire` | sends and receives them, blocking |
//! | `volume` | the side that asks |
//! | `session` | the side that answers, for one pipe |
//! | `directory` | the files themselves |

mod directory;
mod message;
mod name;
mod session;
mod volume;
mod wire;

pub use directory::Directory;
pub use message::{Header, Malformed, Reply, Request};
pub use name::Name;
pub use volume::Volume;

/// One of the two pipes to a directory, so that a snapshot never holds up the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// For small appends, whose syncs clients may wait for.
    Log = 0,
    /// For bulk.
    Snapshot = 1,
}

impl Lane {
    /// Both, in the order of their numbers.
    pub const ALL: [Self; 2] = [Self::Log, Self::Snapshot];
}
