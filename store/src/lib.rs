//! The RESP protocol, keyspace and commands of vsockv, without sockets.
//!
//! A [`Store`] is shared by all worker threads. Each worker has one [`Executor`], and one
//! [`Session`] for each of its clients. The worker passes a client's bytes and the time to
//! [`Executor::execute`], and sends on whatever [`Session::replies`] then holds.
//!
//! | Module | Its job |
//! |---|---|
//! | `resp` | parses requests and encodes replies |
//! | `keyspace` | holds the keys: entries, shards, locking, expiry, scanning |
//! | `types` | the data structures of collections |
//! | [`rdb`] | reads and writes values as Redis stores them, for DUMP, RESTORE and SYNC |
//! | `memory` | counts what is in use, and keeps that under `maxmemory` |
//! | `effects`, `persistence` | what each change did; the records of logs and snapshots, and when those are due |
//! | [`cluster`] | slots, the map that gives them to nodes, and this node's place in it |
//! | `commands` | the command table and the handlers |
//! | `access` | users, their passwords and rules, and the log of refusals |
//! | `config` | the directives and their values |
//! | `executor` | runs a session's requests, and the background work |
//! | `gate`, `transaction` | make transactions and scripts atomic; what MULTI and WATCH build up |
//! | `pace` | when a client must let go of its worker |
//! | `scripting` | Lua: the sandbox, its libraries, and the code of scripts and functions |
//! | `blocking`, `timers` | clients that wait for a key, and when to wake them |
//! | `mail`, `mailbox` | what a client is sent unasked, and how any worker sends it |
//! | `pubsub`, `tracking` | who subscribes to what; who caches which keys |
//! | [`caching`] | what a tunnel's cache and the server say to each other |
//! | `session`, `unread`, `clients` | one client's own state; what others can see of it, and the limits on all together |
//! | `stats`, `gauges`, `buffer_peaks` | the counters and the sampled figures behind INFO |
//! | `diagnostics` | what is noted about commands: counts, durations, the slow log, monitors |
//! | `hold`, `shutdown` | CLIENT PAUSE, and how SHUTDOWN reaches the server |
//! | `panics`, `tripwire` | what a panic costs, and how a test causes one |
//! | `glob` | matches keys and names against patterns |
//! | `double` | reads and prints scores and other doubles |
//! | `long_double` | reads, adds and prints the numbers of INCRBYFLOAT |

#![cfg_attr(
    not(feature = "scripting"),
    allow(
        dead_code,
        reason = "parts of the gate and of sessions serve only scripts"
    )
)]

mod access;
mod blocking;
mod buffer_peaks;
pub mod caching;
mod clients;
pub mod cluster;
mod commands;
mod config;
mod diagnostics;
mod double;
mod effects;
mod executor;
mod gate;
mod gauges;
mod glob;
mod hold;
mod keyspace;
mod long_double;
mod mail;
mod mailbox;
#[cfg(test)]
mod manual;
mod memory;
mod pace;
mod panics;
mod persistence;
mod pubsub;
pub mod rdb;
mod resp;
#[cfg(feature = "scripting")]
mod scripting;
mod session;
mod shutdown;
mod stats;
mod store;
mod time;
mod timers;
mod tracking;
mod transaction;
mod tripwire;
mod types;
mod unread;

pub use clients::Peer;
pub use config::{
    Attestation, ClientCertificates, ConfigError, Fsync, KmsOptions, LogLevel, SealKey, Settings,
    StorageOptions,
};
pub use executor::Executor;
pub use executor::cycles::Cycles;
pub use executor::summary::Summary;
pub use executor::tunnels::Carrier;
pub use keyspace::Backlog;
pub use panics::{Panic, contain};
pub use persistence::{
    Answer, Errand, LoadError, Loader, LogStart, Piece, Position, Snapshot, Stop, StoreId, Work,
};
pub use resp::{Arguments, Parsed, Parser, ProtocolError, Replies};
pub use session::{Ending, Session};
pub use shutdown::Shutdown;
pub use stats::Counter;
pub use store::{Host, ProcessFacts, Store};
pub use time::Time;
