//! Commands about the server.

use super::spec::Command;

pub(super) const COMMANDS: &[Command] = &[];
