//! Generates the list of commands in docs/commands.md.

use super::{Command, GROUPS};
use crate::manual::{check, header, row};

#[test]
fn the_page_lists_every_command() {
    let mut text = String::new();
    for groups in GROUPS.chunk_by(|first, second| first.0 == second.0) {
        text += &format!("\n### The {} group\n\n", groups[0].0);
        text += &header(&["Command", "What it does", "Categories"]);
        let commands = groups.iter().flat_map(|(_, commands)| *commands);
        let mut commands: Vec<_> = commands.flat_map(Command::with_subcommands).collect();
        commands.sort_by_key(|command| command.name);
        for command in commands.iter().filter(|command| command.handler.is_some()) {
            let mut categories = command.all_categories();
            categories.sort();
            let names: Vec<_> = categories.iter().map(|category| category.name()).collect();
            let synopsis = format!("`{}`", command.synopsis());
            text += &row(&[&synopsis, command.summary, &names.join(", ")]);
        }
    }
    check("commands.md", &text);
}
