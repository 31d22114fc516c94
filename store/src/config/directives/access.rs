//! The directives about who may connect, and what they may do.

use super::{Directive, INT_MAX, Takes};
use crate::config::values::{Choices, choice, integer, name_of, show_yes_or_no, yes_or_no};

const CHANNEL_DEFAULTS: &Choices<bool> = &[("allchannels", true), ("resetchannels", false)];

pub(super) const DIRECTIVES: &[Directive] = &[
    Directive {
        name: "requirepass",
        form: "PASSWORD",
        summary: "Sets the default user's password, or lifts it if empty",
        mutable: true,
        takes: Takes::Secret,
        set: |s, password| s.require_password(password),
        show: |s| s.required_password.0.clone(),
    },
    Directive {
        name: "user",
        form: "NAME RULE...",
        summary: "Declares a user, with the rules of ACL SETUSER",
        mutable: false,
        takes: Takes::Rules,
        set: |s, name| s.declare_user(name, &[]),
        show: |_| String::new(),
    },
    Directive {
        name: "acl-pubsub-default",
        form: "allchannels|resetchannels",
        summary: "Says which channels a new user or selector starts with",
        mutable: true,
        takes: Takes::One,
        set: |s, text| s.set_channel_default(choice(text, CHANNEL_DEFAULTS)?),
        show: |s| name_of(s.users.all_channels, CHANNEL_DEFAULTS).into(),
    },
    Directive {
        name: "acllog-max-len",
        form: "COUNT",
        summary: "Bounds the entries of ACL LOG",
        mutable: true,
        takes: Takes::One,
        set: |s, text| {
            integer(text, 0..=isize::MAX.unsigned_abs())
                .map(|count| s.access_log_entries_max = count)
        },
        show: |s| s.access_log_entries_max.to_string(),
    },
    Directive {
        name: "auth-timeout",
        form: "SECONDS",
        summary: "Closes a client that takes longer to finish required TLS and to log in; 0 never does",
        mutable: false,
        takes: Takes::One,
        set: |s, text| integer(text, 0..=INT_MAX).map(|seconds| s.auth_timeout_seconds = seconds),
        show: |s| s.auth_timeout_seconds.to_string(),
    },
    Directive {
        name: "protected-mode",
        form: "yes|no",
        summary: "Outside enclaves, serves only local clients while the default user has no password",
        mutable: true,
        takes: Takes::One,
        set: |s, text| yes_or_no(text).map(|on| s.protected_mode = on),
        show: |s| show_yes_or_no(s.protected_mode),
    },
    Directive {
        name: "enable-debug-command",
        form: "yes|no",
        summary: "Allows DEBUG, with which a client can crash the server",
        mutable: false,
        takes: Takes::One,
        set: |s, text| yes_or_no(text).map(|on| s.debug_command = on),
        show: |s| show_yes_or_no(s.debug_command),
    },
];
