//! Readers for all that comes from outside. They have no I/O, and the fuzz targets borrow them.

pub(super) mod answer;
pub(super) mod envelope;
pub(super) mod http;
pub(super) mod reply;

/// How much of a message from outside an error repeats.
pub(super) const QUOTED_MAX_BYTES: usize = 400;
