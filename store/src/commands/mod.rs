//! The commands, one folder for each group.
//!
//! A group lists its commands as [`Command`] records beside their handlers. Every handler has the
//! same shape: it takes a [`Call`], checks its arguments, locks its keys, changes them and
//! replies. It returns an error only before it has changed or replied anything.

mod accounting;
mod bitmaps;
mod cached_reads;
mod call;
mod category;
mod cluster;
pub(crate) mod conduct;
mod connection;
mod dispatch;
mod error;
mod flags;
mod geo;
mod hashes;
mod help;
mod holding;
mod hyperloglogs;
mod key_spec;
mod keys;
mod lists;
#[cfg(test)]
mod manual;
mod multi_pop;
mod numbers;
mod options;
pub(crate) mod parking;
mod permission;
mod presets;
mod pubsub;
mod redaction;
mod repeats;
mod room;
mod sampling;
mod scanning;
mod scratch;
#[cfg(feature = "scripting")]
mod scripting;
mod server;
mod sets;
mod sorted_sets;
mod spec;
mod storing;
mod streams;
mod strings;
pub(crate) mod table;
mod tracked_reads;
mod transactions;
mod usher;
mod waiting;

pub(crate) use call::{Call, Context};
pub(crate) use category::Category;
pub(crate) use error::until_nul;
use error::{CommandError, Outcome};
pub(crate) use key_spec::KeyFlag;
#[cfg(feature = "scripting")]
pub(crate) use server::REDIS_VERSION;
pub(crate) use server::sync;
pub(crate) use spec::Command;
pub(crate) use storing::LOADING;
pub(crate) use table::{CommandId, Found};
pub(crate) use usher::Usher;

/// Every group's name, as COMMAND DOCS gives it, and its commands.
const GROUPS: &[(&str, &[Command])] = &[
    ("string", strings::COMMANDS),
    ("bitmap", bitmaps::COMMANDS),
    ("hyperloglog", hyperloglogs::COMMANDS),
    ("hash", hashes::COMMANDS),
    ("list", lists::COMMANDS),
    ("set", sets::COMMANDS),
    ("sorted-set", sorted_sets::COMMANDS),
    ("geo", geo::COMMANDS),
    ("stream", streams::COMMANDS),
    ("generic", keys::COMMANDS),
    ("generic", server::standalone::GENERIC_COMMANDS),
    ("transactions", transactions::COMMANDS),
    ("pubsub", pubsub::COMMANDS),
    #[cfg(feature = "scripting")]
    ("scripting", scripting::COMMANDS),
    ("connection", connection::COMMANDS),
    ("server", server::COMMANDS),
    ("server", server::saving::COMMANDS),
    ("server", keys::DATABASE_COMMANDS),
    ("server", server::standalone::COMMANDS),
    ("cluster", cluster::COMMANDS),
];
