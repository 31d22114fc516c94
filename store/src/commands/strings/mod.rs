//! String commands.

mod get;
mod set;

use super::spec::{Category, Command, Flag, KeyFlag, KeySpec};

pub(super) const COMMANDS: &[Command] = &[
    Command::new("get", 2, get::get)
        .doc("key", "Reads a string.")
        .flags(&[Flag::ReadOnly, Flag::Fast])
        .categories(&[Category::String])
        .keys(&[KeySpec::at(1, &[KeyFlag::ReadOnly, KeyFlag::Access])]),
    Command::new("set", 3, set::set)
        .doc("key value", "Stores a string.")
        .flags(&[Flag::Write, Flag::DenyOom])
        .categories(&[Category::String]),
];
