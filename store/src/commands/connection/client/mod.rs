//! The subcommands of CLIENT.

mod list;
mod others;
mod own;
mod pause;
mod tracking;

pub(in crate::commands) use list::describe;
pub(super) use own::checked_name;

use super::CONNECTION;
use crate::commands::help;
use crate::commands::presets::{ADMIN, ALL_MUST_SUCCEED, KEYLESS, REPLY_VARIES, TO_ALL_NODES};
use crate::commands::spec::Flag::Configures;
use crate::commands::spec::Flag::{Exclusive, Loading, NoScript, Stale};
use crate::commands::spec::{Command, Handler};

pub(super) const SUBCOMMANDS: &[Command] = &[
    subcommand("client|caching", 3, tracking::caching).doc(
        "<YES | NO>",
        "Says whether the next request's keys are tracked, in the mode OPTIN or OPTOUT.",
    ),
    subcommand("client|getname", 2, own::get_name).doc("", "Gives this connection's name."),
    subcommand("client|getredir", 2, tracking::get_redirect).doc(
        "",
        "Gives the number of the connection that gets this one's invalidations, 0 for itself, or -1.",
    ),
    Command::new("client|help", 2, help::help)
        .doc("", help::SUMMARY)
        .flags(KEYLESS)
        .categories(CONNECTION),
    subcommand("client|id", 2, own::id).doc("", "Gives this connection's number."),
    subcommand("client|info", 2, list::info)
        .doc("", "Describes this connection in one line.")
        .tips(&[REPLY_VARIES]),
    subcommand("client|kill", -3, others::kill)
        .doc(
            "[address] [ID id] [TYPE type] [USER username] [ADDR address] [LADDR address] \
             [SKIPME <YES | NO>] [MAXAGE seconds]",
            "Closes the connection from one address, or those that pass all the filters.",
        )
        .flags(ADMIN).flags(&[Configures]),
    subcommand("client|list", -2, list::list)
        .doc(
            "[TYPE type | ID id [id ...]]",
            "Describes connections, one in each line.",
        )
        .flags(ADMIN)
        .tips(&[REPLY_VARIES]),
    subcommand("client|no-evict", 3, own::no_evict)
        .doc(
            "<ON | OFF>",
            "Spares the connection when clients are evicted for maxmemory-clients.",
        )
        .flags(ADMIN),
    subcommand("client|no-touch", 3, own::no_touch).doc(
        "<ON | OFF>",
        "Keeps this connection's commands, but for TOUCH, from counting as uses of their keys.",
    ),
    // Exclusive, so that no write is still under way when it is answered.
    subcommand("client|pause", -3, pause::pause)
        .doc(
            "millis [WRITE | ALL]",
            "Holds back all requests, or those that may write, and stops expiry.",
        )
        .flags(ADMIN).flags(&[Configures])
        .flags(&[Exclusive]),
    subcommand("client|reply", 3, own::reply).doc(
        "<ON | OFF | SKIP>",
        "Turns replies on or off, or drops the next one.",
    ),
    subcommand("client|setinfo", 4, own::set_info)
        .doc(
            "<LIB-NAME name | LIB-VER version>",
            "Records which library this connection uses.",
        )
        .tips(&[TO_ALL_NODES, ALL_MUST_SUCCEED]),
    subcommand("client|setname", 3, own::set_name)
        .doc(
            "name",
            "Names this connection. An empty name removes the name.",
        )
        .tips(&[TO_ALL_NODES, ALL_MUST_SUCCEED]),
    subcommand("client|tracking", -3, tracking::tracking).doc(
        "<ON | OFF> [REDIRECT id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
        "Has the server say when keys that this connection may have cached go stale.",
    ),
    subcommand("client|trackinginfo", 2, tracking::info)
        .doc("", "Describes how this connection tracks keys."),
    subcommand("client|unblock", -3, others::unblock)
        .doc(
            "id [TIMEOUT | ERROR]",
            "Ends a connection's blocking command, as its timeout would or with an error.",
        )
        .flags(ADMIN),
    subcommand("client|unpause", 2, pause::unpause)
        .doc("", "Ends a CLIENT PAUSE early.")
        .flags(ADMIN),
];

const fn subcommand(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, handler)
        .flags(&[NoScript, Loading, Stale])
        .categories(CONNECTION)
}
