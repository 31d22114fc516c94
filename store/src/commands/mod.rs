//! The commands, one folder for each group.
//!
//! A group lists its commands as [`Command`] records beside their handlers. Every handler has the
//! same shape: it takes a [`Call`], checks its arguments, locks its keys, changes them and
//! replies. It returns an error only before it has changed or replied anything.

mod call;
mod category;
mod connection;
mod error;
mod help;
mod keys;
#[cfg(test)]
mod manual;
mod numbers;
mod options;
mod permission;
mod presets;
mod server;
mod spec;
mod strings;
pub(crate) mod table;

pub(crate) use call::Call;
pub(crate) use category::Category;
use error::{CommandError, Outcome};
#[cfg(test)]
pub(crate) use spec::ChannelSpec;
pub(crate) use spec::{Command, KeyFlag};
pub(crate) use table::{CommandId, Found};

/// Every group's name, as COMMAND DOCS gives it, and its commands.
const GROUPS: [(&str, &[Command]); 5] = [
    ("string", strings::COMMANDS),
    ("generic", keys::COMMANDS),
    ("connection", connection::COMMANDS),
    ("server", server::COMMANDS),
    ("server", keys::DATABASE_COMMANDS),
];
