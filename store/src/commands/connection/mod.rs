//! Commands about the client's own connection, and about other clients.

use super::spec::Command;

pub(super) const COMMANDS: &[Command] = &[];
