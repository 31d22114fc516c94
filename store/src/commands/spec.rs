//! The facts about a command, stated once. Dispatch, COMMAND and the manual derive from them.

use super::{Call, Outcome};
use crate::resp::Arguments;

pub(super) type Handler = fn(&mut Call<'_>) -> Outcome;
type FlagsOfRequest = fn(Arguments<'_>) -> &'static [KeyFlag];

/// One command or subcommand.
pub(super) struct Command {
    /// In lower case; a subcommand is `container|name`.
    pub(super) name: &'static str,
    /// The number of words, name included; if negative, the least number.
    pub(super) arity: i32,
    /// `None` for a container that does nothing without a subcommand.
    pub(super) handler: Option<Handler>,
    /// What follows the name, such as `key [NX | XX]`.
    pub(super) usage: &'static str,
    pub(super) summary: &'static str,
    pub(super) flags: &'static [Flag],
    /// The ACL categories beyond those that follow from the flags.
    pub(super) categories: &'static [Category],
    pub(super) keys: &'static [KeySpec],
    /// Hints for cluster clients and proxies, such as `request_policy:all_shards`.
    pub(super) tips: &'static [&'static str],
    pub(super) subcommands: &'static [Command],
}

impl Command {
    pub(super) const fn new(name: &'static str, arity: i32, handler: Handler) -> Self {
        Self {
            handler: Some(handler),
            ..Self::container(name, arity)
        }
    }

    pub(super) const fn container(name: &'static str, arity: i32) -> Self {
        Self {
            name,
            arity,
            handler: None,
            usage: "",
            summary: "",
            flags: &[],
            categories: &[],
            keys: &[],
            tips: &[],
            subcommands: &[],
        }
    }

    pub(super) const fn doc(self, usage: &'static str, summary: &'static str) -> Self {
        Self {
            usage,
            summary,
            ..self
        }
    }

    pub(super) const fn flags(self, flags: &'static [Flag]) -> Self {
        Self { flags, ..self }
    }

    pub(super) const fn categories(self, categories: &'static [Category]) -> Self {
        Self { categories, ..self }
    }

    pub(super) const fn keys(self, keys: &'static [KeySpec]) -> Self {
        Self { keys, ..self }
    }

    pub(super) const fn tips(self, tips: &'static [&'static str]) -> Self {
        Self { tips, ..self }
    }

    pub(super) const fn subcommands(self, subcommands: &'static [Command]) -> Self {
        Self {
            subcommands,
            ..self
        }
    }

    /// Whether a request of this many words fits the arity.
    #[inline]
    pub(super) fn takes(&self, word_count: usize) -> bool {
        let named = self.arity.unsigned_abs() as usize;
        word_count == named || (self.arity < 0 && word_count > named)
    }

    pub(super) fn with_subcommands(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.subcommands)
    }

    /// The name as it is typed, and the usage.
    pub(super) fn synopsis(&self) -> String {
        let name = self.name.replace('|', " ").to_ascii_uppercase();
        format!("{name} {}", self.usage).trim_end().into()
    }

    /// The listed categories, and those that follow from the flags.
    pub(super) fn all_categories(&self) -> Vec<Category> {
        let mut categories = self.categories.to_vec();
        for flag in self.flags {
            match flag {
                Flag::Write => categories.push(Category::Write),
                Flag::ReadOnly => categories.push(Category::Read),
                Flag::Admin => categories.extend([Category::Admin, Category::Dangerous]),
                Flag::Fast => categories.push(Category::Fast),
                _ => {}
            }
        }
        if !self.flags.contains(&Flag::Fast) {
            categories.push(Category::Slow);
        }
        categories
    }
}

/// A property of a command, in the order in which COMMAND lists them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Flag {
    Write,
    ReadOnly,
    DenyOom,
    Admin,
    NoScript,
    Loading,
    Stale,
    Fast,
    NoAuth,
    AllowBusy,
}

impl Flag {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Write => "write",
            Self::ReadOnly => "readonly",
            Self::DenyOom => "denyoom",
            Self::Admin => "admin",
            Self::NoScript => "noscript",
            Self::Loading => "loading",
            Self::Stale => "stale",
            Self::Fast => "fast",
            Self::NoAuth => "no_auth",
            Self::AllowBusy => "allow_busy",
        }
    }
}

/// An ACL category, in the order in which COMMAND lists them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Category {
    Keyspace,
    Read,
    Write,
    String,
    Admin,
    Fast,
    Slow,
    Dangerous,
    Connection,
}

impl Category {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Keyspace => "keyspace",
            Self::Read => "read",
            Self::Write => "write",
            Self::String => "string",
            Self::Admin => "admin",
            Self::Fast => "fast",
            Self::Slow => "slow",
            Self::Dangerous => "dangerous",
            Self::Connection => "connection",
        }
    }
}

/// What a command does with some of its keys, in the order in which COMMAND lists them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum KeyFlag {
    ReadOnly,
    ReadWrite,
    Overwrite,
    Remove,
    Access,
    Update,
    Insert,
    Delete,
    /// The flags depend on the command's options.
    Variable,
}

impl KeyFlag {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "RO",
            Self::ReadWrite => "RW",
            Self::Overwrite => "OW",
            Self::Remove => "RM",
            Self::Access => "access",
            Self::Update => "update",
            Self::Insert => "insert",
            Self::Delete => "delete",
            Self::Variable => "variable_flags",
        }
    }
}

/// A run of arguments that are keys.
pub(super) struct KeySpec {
    pub(super) first: usize,
    /// How far the last key lies beyond the first; if negative, it counts back from the end.
    pub(super) last: i32,
    pub(super) step: usize,
    pub(super) flags: &'static [KeyFlag],
    /// Narrows [`KeyFlag::Variable`] flags to those of one request.
    pub(super) flags_of_request: Option<FlagsOfRequest>,
}

impl KeySpec {
    /// The argument at `index` alone.
    pub(super) const fn at(index: usize, flags: &'static [KeyFlag]) -> Self {
        Self::range(index, 0, 1, flags)
    }

    pub(super) const fn range(
        first: usize,
        last: i32,
        step: usize,
        flags: &'static [KeyFlag],
    ) -> Self {
        Self {
            first,
            last,
            step,
            flags,
            flags_of_request: None,
        }
    }

    pub(super) const fn narrowed_by(self, narrow: FlagsOfRequest) -> Self {
        Self {
            flags_of_request: Some(narrow),
            ..self
        }
    }
}
