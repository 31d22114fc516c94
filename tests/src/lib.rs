//! The rig that whole-system tests and benchmarks run on.
//!
//! | Module | Its job |
//! |---|---|
//! | [`programs`] | builds and finds vsockv's programs, and finds other tools |
//! | [`process`], [`usage`] | guard a child process; read its memory and CPU time |
//! | [`server`], [`shim`], [`stack`], [`tunnel`] | run vsockv |
//! | [`storage`] | runs it with sealed storage, and reads all that a restart must keep |
//! | [`cluster`] | runs several servers as one cluster |
//! | [`peer`] | runs a real Redis or Valkey |
//! | [`address`], [`client`], [`reply`], [`raw`] | talk RESP to any of them |
//! | [`transcript`] | plays and records requests with their exact replies |
//! | [`model`] | compares long runs of requests with Redis |
//! | [`tls`] | attests a server, makes certificates, and pins a CA |
//! | [`relay`] | stands between two of them, and records, changes or delays what passes |
//! | [`impostor`] | poses as a server, and reports what it was told |
//! | [`kms`] | stands in for AWS KMS and the metadata service, on loopback |
//! | [`guest`] | boots an emulated Linux guest that has real `AF_VSOCK` |
//! | [`speculation`] | runs programs with speculative store bypass disabled |
//! | [`wait`] | bounds every wait |
//!
//! ```no_run
//! # fn main() -> anyhow::Result<()> {
//! let stack = vsockv_tests::Stack::start()?;
//! let mut client = stack.client()?;
//! client.check(&["SET", "colour", "teal"], "+OK\r\n")?;
//! assert_eq!(client.call(&["GET", "colour"])?, b"$4\r\nteal\r\n");
//! # Ok(())
//! # }
//! ```

pub mod address;
pub mod client;
pub mod cluster;
mod connection;
pub mod guest;
pub mod impostor;
pub mod kms;
pub mod model;
pub mod peer;
pub mod process;
pub mod programs;
pub mod raw;
pub mod relay;
pub mod reply;
pub mod server;
pub mod shim;
pub mod speculation;
pub mod stack;
pub mod storage;
pub mod tls;
pub mod transcript;
pub mod tunnel;
pub mod usage;
pub mod wait;

pub use address::Address;
pub use client::{Client, ask, bulk, encode};
pub use model::Model;
pub use peer::{Peer, PeerKind};
pub use process::{Process, Signal};
pub use programs::Program;
pub use relay::{Damage, Direction, Relay};
pub use reply::{Reply, show};
pub use server::Server;
pub use shim::Shim;
pub use stack::{Stack, on_both_paths};
pub use tunnel::Tunnel;
pub use wait::{PATIENCE, wait_for, wait_until};
