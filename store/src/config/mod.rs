//! The server's settings, and the directives that name them.

mod settings;

pub use settings::{LogLevel, Settings};
