//! The server's settings, and the directives that name them.
//!
//! One table of directives drives the command line, redis.conf and CONFIG.

mod complete;
mod directives;
mod error;
mod events;
#[cfg(test)]
mod manual;
mod output_limits;
mod settings;
mod source;
mod values;

pub(crate) use directives::Directive;
pub use error::ConfigError;
pub use settings::{Attestation, ClientCertificates, LogLevel, Settings};
