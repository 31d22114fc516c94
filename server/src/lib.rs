//! A Redis-compatible in-memory server that listens on AF_VSOCK.
//!
//! ```text
//! the caller's thread:  listeners ──> pool ──┬─> worker thread: links and direct clients ─┐
//!                                            └─> worker thread: links and direct clients ─┴─ store
//! ```
//!
//! | Module | Its job |
//! |---|---|
//! | `server` | starts everything, accepts connections, and stops in order |
//! | `addresses` | decides from the settings where to listen |
//! | `pool` | hands each connection to the least busy worker |
//! | `worker` | one thread with its runtime, and its share of the background work |
//! | `serve` | moves bytes between sockets and sessions |
//! | `host` | the clock, and the facts about the process that INFO shows |

mod addresses;
mod host;
mod pool;
mod serve;
mod server;
mod worker;

pub use server::{Server, StartError};
pub use vsockv_store::{ConfigError, LogLevel, Settings};
