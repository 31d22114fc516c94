//! COMMAND and its subcommands, which all derive from the table.

mod docs;
mod facts;
mod keys;
mod usage;

use crate::commands::options::is_keyword;
use crate::commands::presets::{KEYLESS, ORDER_VARIES};
use crate::commands::spec::{Category, Command, Handler};
use crate::commands::{Call, CommandError, Outcome, help, table};
use crate::glob;

pub(super) const COMMAND: Command = record("command", -1, info)
    .doc(
        "",
        "Gives the arity, flags, keys and categories of every command.",
    )
    .tips(&[ORDER_VARIES])
    .subcommands(SUBCOMMANDS);

const SUBCOMMANDS: &[Command] = &[
    record("command|count", 2, count).doc("", "Counts the commands, without their subcommands."),
    record("command|docs", -2, docs)
        .doc(
            "[name ...]",
            "Gives the summary and arguments of these commands, or of all.",
        )
        .tips(&[ORDER_VARIES]),
    record("command|getkeys", -3, keys::get_keys)
        .doc("command [argument ...]", "Picks out the keys of a request."),
    record("command|getkeysandflags", -3, keys::get_keys_and_flags).doc(
        "command [argument ...]",
        "Picks out the keys of a request, and says what it does with each.",
    ),
    record("command|help", 2, help::help).doc("", help::SUMMARY),
    record("command|info", -2, info)
        .doc(
            "[name ...]",
            "Gives the arity, flags, keys and categories of these commands, or of all.",
        )
        .tips(&[ORDER_VARIES]),
    record("command|list", -2, list)
        .doc(
            "[FILTERBY <MODULE name | ACLCAT category | PATTERN pattern>]",
            "Names the commands and subcommands.",
        )
        .tips(&[ORDER_VARIES]),
];

const fn record(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, handler)
        .flags(KEYLESS)
        .categories(&[Category::Connection])
}

fn count(call: &mut Call<'_>) -> Outcome {
    call.reply.integer(table::all().count());
    Ok(())
}

fn info(call: &mut Call<'_>) -> Outcome {
    let commands = named(call);
    call.reply.array(commands.len());
    for command in commands {
        match command {
            Some(command) => facts::write(call.reply, command),
            None => call.reply.null(),
        }
    }
    Ok(())
}

fn docs(call: &mut Call<'_>) -> Outcome {
    let commands = named(call);
    call.reply.map(commands.iter().flatten().count());
    for command in commands.into_iter().flatten() {
        docs::write(call.reply, command);
    }
    Ok(())
}

fn list(call: &mut Call<'_>) -> Outcome {
    let mut commands: Vec<&Command> = table::all().flat_map(Command::with_subcommands).collect();
    let words = call.arguments.skip(2);
    if words.len() > 0 {
        if words.len() != 3 || !is_keyword(words.at(0), "filterby") {
            return Err(CommandError::SYNTAX);
        }
        let value = words.at(2).to_ascii_lowercase();
        let is_wanted = |category: &Category| category.name().as_bytes() == value;
        match words.at(1).to_ascii_lowercase().as_slice() {
            b"module" => commands.clear(),
            b"aclcat" => commands.retain(|c| c.all_categories().iter().any(is_wanted)),
            b"pattern" => commands.retain(|c| glob::matches(&value, c.name.as_bytes())),
            _ => return Err(CommandError::SYNTAX),
        }
    }
    call.reply.array(commands.len());
    commands
        .iter()
        .for_each(|command| call.reply.bulk(command.name));
    Ok(())
}

/// The commands that the request names, or all of them if it names none.
fn named(call: &Call<'_>) -> Vec<Option<&'static Command>> {
    match call.arguments.skip(2) {
        names if names.len() == 0 => table::all().map(Some).collect(),
        names => names.iter().map(find_by_full_name).collect(),
    }
}

/// Finds `get` or `config|get`.
fn find_by_full_name(name: &[u8]) -> Option<&'static Command> {
    table::find_by_full_name(name).map(|(_, command)| command)
}
