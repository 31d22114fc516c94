//! The subcommands of ACL.

mod change;
mod inspect;
mod log;
pub(super) mod password;

use crate::commands::presets::{ADMIN, ALL_MUST_SUCCEED, KEYLESS, TO_ALL_NODES};
use crate::commands::spec::{Command, Flag};
use crate::commands::{Call, CommandError, Outcome, help};

const HARMLESS: &[Flag] = &[Flag::NoScript, Flag::Loading, Flag::Stale];

pub(super) const SUBCOMMANDS: &[Command] = &[
    Command::new("acl|cat", -2, inspect::categories)
        .doc(
            "[category]",
            "Lists the categories, or the commands in one.",
        )
        .flags(HARMLESS),
    Command::new("acl|deluser", -3, change::delete_users)
        .doc(
            "username [username ...]",
            "Deletes users and closes their connections.",
        )
        .flags(ADMIN)
        .flags(&[Flag::Stored])
        .tips(&[TO_ALL_NODES, ALL_MUST_SUCCEED]),
    Command::new("acl|dryrun", -4, inspect::dry_run)
        .doc(
            "username command [argument ...]",
            "Says whether a user may send a request, and does not run it.",
        )
        .flags(ADMIN),
    Command::new("acl|genpass", -2, password::generate)
        .doc("[bits]", "Makes a random password, of 256 bits by default.")
        .flags(HARMLESS),
    Command::new("acl|getuser", 3, inspect::get_user)
        .doc(
            "username",
            "Gives a user's flags, password hashes and rules.",
        )
        .flags(ADMIN),
    Command::new("acl|help", 2, help::help)
        .doc("", help::SUMMARY)
        .flags(KEYLESS),
    Command::new("acl|list", 2, inspect::list)
        .doc("", "Gives each user as the directive that would make it.")
        .flags(ADMIN),
    Command::new("acl|load", 2, change::use_file)
        .doc("", "Fails, since there is no ACL file.")
        .flags(ADMIN),
    Command::new("acl|log", -2, log::log)
        .doc(
            "[count | RESET]",
            "Gives the latest refusals, or forgets them.",
        )
        .flags(ADMIN),
    Command::new("acl|save", 2, change::use_file)
        .doc("", "Fails, since there is no ACL file.")
        .flags(ADMIN)
        .tips(&[TO_ALL_NODES, ALL_MUST_SUCCEED]),
    Command::new("acl|setuser", -3, change::set_user)
        .doc(
            "username [rule ...]",
            "Applies all of the rules to a new or existing user, or none if one is refused.",
        )
        .flags(ADMIN)
        .flags(&[Flag::Stored])
        .tips(&[TO_ALL_NODES, ALL_MUST_SUCCEED]),
    Command::new("acl|users", 2, inspect::users)
        .doc("", "Lists the users' names.")
        .flags(ADMIN),
    Command::new("acl|whoami", 2, inspect::who_am_i)
        .doc("", "Gives the name of this connection's user.")
        .flags(HARMLESS),
];

/// The argument of a subcommand that takes at most one.
fn optional_argument<'a>(call: &Call<'a>) -> Outcome<Option<&'a [u8]>> {
    if call.arguments.len() > 3 {
        return Err(CommandError::misused_subcommand(
            "ACL",
            call.arguments.at(1),
        ));
    }
    Ok(call.arguments.get(2))
}
