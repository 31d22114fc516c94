//! The crate through its public interface. One program, so that it is linked once.
#![allow(clippy::unwrap_used, reason = "a helper's panic fails its test")]

mod chain;
mod forge;
mod format;
mod policy;
mod real;
mod session;
mod simulated;
