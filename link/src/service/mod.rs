//! What a server needs of its parent: storage, a way out to the network, and word that it is time
//! to stop. These have a link of their own, so that they and the clients never wait for each other.
//!
//! Each stream of that link is a pipe, which blocking code on either side sees as a `UnixStream`.
//! Dropping one end closes the other, after the bytes that were sent. There is no half-close.
//!
//! | Module | Its job |
//! |---|---|
//! | `carrier` | moves bytes between a link and its pipes |
//! | `bridge` | does so for one stream |
//! | `provider` | makes pipes, and the threads that serve them |
//! | `verdict` | the answer to a stop request |

mod bridge;
mod carrier;
mod provider;
mod verdict;

pub use carrier::ServiceLink;
pub use provider::{is_open, pipe, spawn_provider};
pub use verdict::Verdict;

pub use crate::framing::Service;

/// The exact reason with which a server ends a link that brings a second directory.
pub const STORAGE_TAKEN: &str = "another shim already keeps this server's files";
