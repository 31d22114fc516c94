//! Commands about the server.

mod acl;
mod command;
mod config;
mod debug;
mod info;
mod latency;
mod memory;
mod process;
pub(super) mod saving;
mod sealing;
mod slowlog;
pub(super) mod standalone;
pub(crate) mod sync;
mod time;

pub(super) use self::sealing::check_owner;
use super::presets::{
    ADMIN, KEYLESS, KEYLESS_FAST, MERGE_SPECIALLY, READ_FAST, REPLY_VARIES, TO_ALL_SHARDS,
};

use super::spec::{Category, Command, Flag};

/// The release of Redis whose replies vsockv gives. Clients accept only digits and dots here.
pub(crate) const REDIS_VERSION: &str = "7.4.0";

pub(super) const COMMANDS: &[Command] = &[
    Command::container("acl", -2)
        .doc("", "Manages users and what they may do.")
        .subcommands(acl::SUBCOMMANDS),
    command::COMMAND,
    Command::container("config", -2)
        .doc("", "Reads and changes the settings.")
        .subcommands(config::SUBCOMMANDS),
    Command::new("debug", -2, debug::debug)
        .doc(
            "<HELP | PANIC [text] | PANIC-AT place | SET-ACTIVE-EXPIRE on | SLEEP seconds>",
            "Panics, stalls the server or stops its expiry sweep, for tests.",
        )
        .flags(ADMIN),
    Command::new("info", -1, info::info)
        .doc("[section ...]", "Reports the server's state and counters.")
        .flags(KEYLESS)
        .categories(&[Category::Dangerous])
        .tips(&[REPLY_VARIES, TO_ALL_SHARDS, MERGE_SPECIALLY]),
    Command::container("latency", -2)
        .doc("", "Reports how long commands and expiry take.")
        .subcommands(latency::SUBCOMMANDS),
    Command::new("lolwut", -1, process::lolwut)
        .doc("[VERSION version]", "Gives a few words and the version.")
        .flags(READ_FAST),
    memory::COMMAND,
    Command::new("monitor", 1, process::monitor)
        .doc(
            "",
            "Sends this connection a line for each command that runs.",
        )
        .flags(ADMIN),
    sealing::COMMAND,
    Command::new("shutdown", -1, process::shutdown)
        .doc(
            "[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]",
            "Stores the data, if the server has storage, and stops it.",
        )
        .flags(ADMIN)
        .flags(&[Flag::NoMulti, Flag::AllowBusy]),
    Command::container("slowlog", -2)
        .doc("", "Reads the log of slow commands.")
        .subcommands(slowlog::SUBCOMMANDS),
    Command::new("time", 1, time::time)
        .doc("", "Gives the server's clock, as seconds and microseconds.")
        .flags(KEYLESS_FAST)
        .tips(&[REPLY_VARIES]),
];
