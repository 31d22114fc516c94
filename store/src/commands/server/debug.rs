//! DEBUG, which only `enable-debug-command yes` allows.

use crate::commands::options::is_keyword;
use crate::commands::{Call, CommandError, Outcome};

const NOT_ALLOWED: CommandError = CommandError::new(
    "ERR DEBUG command not allowed. If the enable-debug-command option is set to \"local\", you \
     can run it from a local connection, otherwise you need to set this option in the \
     configuration file, and then restart the server.",
);

pub(super) fn debug(call: &mut Call<'_>) -> Outcome {
    if !call.settings.debug_command {
        return Err(NOT_ALLOWED);
    }
    let subcommand = call.arguments.at(1);
    if is_keyword(subcommand, "panic") && call.arguments.len() <= 3 {
        let text = String::from_utf8_lossy(call.arguments.get(2).unwrap_or_default());
        panic!("DEBUG PANIC was called with \"{text}\"");
    }
    let before = "ERR unknown subcommand or wrong number of arguments for '";
    Err(CommandError::quoting(
        before,
        subcommand,
        "'. Try DEBUG PANIC.",
    ))
}
