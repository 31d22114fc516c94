//! A Redis-compatible in-memory server that listens on AF_VSOCK.
//!
//! An enclave application can run it in its own process, call it through a [`Local`] handle, and
//! serve it beside its own work. The library sets no allocator, signal handler, panic hook or logger.
//!
//! ```no_run
//! use vsockv_server::{Server, Settings};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let mut settings = Settings::default();
//! settings.load_file("/vsockv.conf".as_ref())?;
//! settings.apply("listen", &["vsock:6379"])?;
//! let server = Server::bind(settings)?;
//! let mut local = server.local();
//! local.call(&["SET", "status", "ready"]).await?;
//! server.run(std::future::pending()).await?;
//! # Ok(())
//! # }
//! ```
//!
//! # Inside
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
//! | `cycles` | measures how busy each worker is |
//! | `timers` | wakes blocked clients when their time is up |
//! | `background` | keeps the timers and the maintenance alive through a panic |
//! | `serve` | moves bytes between sockets and sessions, through links and tunnels |
//! | `local` | calls the store from this process, with no socket |
//! | `parent` | storage, a way out and stop requests, from a shim or an own directory |
//! | `storage` | seals snapshots and the log, and loads them |
//! | `tls` | this boot's keys, handshakes, and each client's encryption |
//! | `key_file` | reads a key for sealed storage |
//! | `notary` | gets attestation documents, at a bounded rate |
//! | `kms` | gets data keys from AWS KMS, with attestation |
//! | `enclave` | checks an enclave's entropy source |
//! | `seeding` | has threads draw their first random number before the process can end |
//! | `clock` | the time, corrected by the attester |
//! | `journal`, `refusal` | get the log, and a refusal to start, out to a shim |
//! | `metrics` | the aggregate figures that a shim may ask for |
//! | `allocator` | mimalloc and its settings, for a program to install |
//! | `host` | the facts about the process that INFO shows |

mod addresses;
mod allocator;
mod background;
mod clock;
mod cycles;
mod enclave;
mod host;
mod journal;
mod key_file;
mod kms;
mod local;
mod metrics;
mod notary;
mod parent;
mod pool;
mod refusal;
mod seeding;
mod serve;
mod server;
mod storage;
mod timers;
mod tls;
mod worker;

pub use allocator::Allocator;
pub use host::log_filter;
pub use journal::relay_log_line;
pub use key_file::read_seal_key;
pub use local::{Local, LocalError, Reply};
pub use refusal::report_refusal;
pub use server::{Server, StartError};
pub use vsockv_link::Address;
pub use vsockv_store::{ConfigError, LogLevel, Settings};
