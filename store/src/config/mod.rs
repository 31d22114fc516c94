//! The server's settings, and the directives that name them.
//!
//! One table of directives drives the command line, redis.conf and CONFIG.

mod cluster;
mod complete;
mod credentials;
mod directives;
mod error;
mod events;
mod files;
mod foreign;
mod listing;
#[cfg(test)]
mod manual;
mod memory;
mod output_limits;
mod setting;
mod settings;
mod shares;
mod source;
mod storage;
mod users;
mod values;

pub(crate) use credentials::Exposure;
pub use directives::kms::KmsOptions;
use directives::{Directive, Takes};
pub use error::ConfigError;
pub(crate) use events::{EventClass, KeyspaceEvents};
pub(crate) use memory::{MemoryOptions, Policy, Victim};
pub(crate) use setting::Setting;
pub use settings::{Attestation, ClientCertificates, LogLevel, Settings};
pub(crate) use storage::NEEDS_KEY;
pub use storage::{Fsync, SealKey, StorageOptions};
pub use values::memory as parse_size;
