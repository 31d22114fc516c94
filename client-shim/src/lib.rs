//! Carries Redis clients to a vsockv server in 32 KiB batches.
//!
//! The shim moves bytes. It parses nothing that a client says, holds no key, and never sends
//! anything twice.
//!
//! ```text
//! the caller's thread:  listener ──┬─> lane thread: clients ⇄ exchange ⇄ link
//!                                  └─> lane thread: clients ⇄ exchange ⇄ link
//! ```
//!
//! | Module | Its job |
//! |---|---|
//! | `shim` | accepts clients, gives each to a lane, and stops in order |
//! | `lane` | one thread that keeps one link up |
//! | `route` | how a link is dialled, which `vsockv tunnel` does in its own way |
//! | `tap` | where `vsockv tunnel` may put its cache; the shim has nothing there |
//! | `carrier` | reads and writes a link while it is up |
//! | `client` | reads and writes one client |
//! | `exchange`, `mailbox` | the buffers and the waiting between those two |
//! | `gathering`, `spares` | when a batch is large enough; buffers for large replies |
//! | `refusal`, `stalls` | bound the clients, and the replies that wait for them |
//! | `server_log` | passes the server's log on into the shim's |
//! | [`egress`] | the server's way to KMS: allowed hosts, and AWS credentials |
//! | `services` | one more link, on which it serves storage and egress |
//! | `stop` | asks a server to save and stop |
//! | `metrics` | serves metrics and readiness over HTTP |
//! | `config` | reads the program's flags, and the file that names several routes |
//! | `routes`, `share` | run a shim for each of those, and divide the open files among them |

mod carrier;
mod client;
#[doc(hidden)]
pub mod config;
pub mod egress;
mod exchange;
mod gathering;
mod lane;
mod mailbox;
mod metrics;
mod refusal;
mod route;
#[doc(hidden)]
pub mod routes;
mod server_log;
mod services;
mod share;
mod shim;
mod spares;
mod stalls;
mod stop;
mod tap;

pub use route::{Bare, Route};
pub use shim::{Options, Shim};
pub use stop::{StopError, request_stop};
pub use tap::{Filter, Tap};
