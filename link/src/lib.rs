//! Addresses, sockets and the batch framing of vsockv.
//!
//! | Module | Its job |
//! |---|---|
//! | `address` | parses `vsock:`, `tcp:`, `unix:` and `hybrid:` addresses |
//! | `socket` | listens, connects, reads and writes, alike for all four |
//! | `framing` | the link protocol, as a state machine without I/O |
//! | `transport`, `connection` | carries that protocol over a socket, or over TLS |
//! | `pulse` | the timer of its heartbeat |
//! | `thread` | starts a thread with a runtime of its own |
//! | [`service`] | a link for what a server needs of its parent, whose streams are pipes |
//! | [`storage`] | the protocol on the pipes for storage, and the directory that serves it |
//! | [`log`] | the programs' log, as text or JSON |
//! | [`process`] | the signals and the limits that all three programs set up alike |

mod address;
mod connection;
mod framing;
pub mod log;
pub mod process;
mod pulse;
pub mod service;
mod socket;
pub mod storage;
mod thread;
mod transport;

pub use address::{Address, AddressError};
pub use connection::Connection;
pub use framing::{
    Batch, Endpoints, Event, Figure, Figures, FiguresError, Frame, Health, Inbox, Link, LinkError,
    Preface, Role, StreamId, StreamMap, printable,
};
pub use pulse::Pulse;
pub use socket::{Accepted, Listener, Socket};
pub use thread::{spawn_runtime, spawn_watched_runtime};
pub use transport::{Traffic, Transport, TransportError};

/// The size of a full batch, and the most that one system call reads or writes: some kernels and
/// hypervisors silently corrupt larger VSOCK writes.
pub const MESSAGE_MAX_BYTES: usize = 32 * 1024;
