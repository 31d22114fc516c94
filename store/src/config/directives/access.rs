//! The directives about who may connect, and what they may do.

use super::Directive;
use crate::config::values::{show_yes_or_no, yes_or_no};

pub(super) const DIRECTIVES: &[Directive] = &[
    Directive {
        name: "protected-mode",
        form: "yes|no",
        summary: "Outside enclaves, serves only local clients while the default user has no password",
        mutable: true,
        takes_list: false,
        set: |s, text| yes_or_no(text).map(|on| s.protected_mode = on),
        show: |s| show_yes_or_no(s.protected_mode),
    },
    Directive {
        name: "enable-debug-command",
        form: "yes|no",
        summary: "Allows DEBUG, with which a client can crash the server",
        mutable: false,
        takes_list: false,
        set: |s, text| yes_or_no(text).map(|on| s.debug_command = on),
        show: |s| show_yes_or_no(s.debug_command),
    },
];
