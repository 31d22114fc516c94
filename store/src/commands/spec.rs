//! The facts about a command, stated once. Dispatch, COMMAND and the manual derive from them.

use std::ops::Range;

pub(super) use super::category::Category;
use super::{Call, Outcome};
use crate::resp::Arguments;

pub(super) type Handler = fn(&mut Call<'_>) -> Outcome;
type FlagsOfRequest = fn(Arguments<'_>) -> &'static [KeyFlag];

/// One command or subcommand.
pub(crate) struct Command {
    /// In lower case; a subcommand is `container|name`.
    pub(crate) name: &'static str,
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
    pub(crate) channels: Option<ChannelSpec>,
    /// Hints for cluster clients and proxies, such as `request_policy:all_shards`.
    pub(super) tips: &'static [&'static str],
    pub(crate) subcommands: &'static [Command],
}

impl Command {
    pub(super) const fn new(name: &'static str, arity: i32, handler: Handler) -> Self {
        Self {
            handler: Some(handler),
            ..Self::container(name, arity)
        }
    }

    pub(crate) const fn container(name: &'static str, arity: i32) -> Self {
        Self {
            name,
            arity,
            handler: None,
            usage: "",
            summary: "",
            flags: &[],
            categories: &[],
            keys: &[],
            channels: None,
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

    #[cfg_attr(not(test), expect(dead_code, reason = "no command takes channels yet"))]
    pub(crate) const fn channels(self, spec: ChannelSpec) -> Self {
        Self {
            channels: Some(spec),
            ..self
        }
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

    /// Whether any client may run it, logged in or not, whatever its user's rules.
    pub(crate) fn is_open_to_all(&self) -> bool {
        self.flags.contains(&Flag::NoAuth)
    }

    /// The index of each key in `request`, and what the request does with it.
    pub(crate) fn keys_in(
        &self,
        request: Arguments<'_>,
    ) -> impl Iterator<Item = (usize, &'static [KeyFlag])> {
        self.keys.iter().flat_map(move |spec| {
            let flags = spec
                .flags_of_request
                .map_or(spec.flags, |narrow| narrow(request));
            let indices = positions(spec.first, spec.last, request.len()).step_by(spec.step);
            indices.map(move |index| (index, flags))
        })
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
    pub(crate) fn all_categories(&self) -> Vec<Category> {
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

/// What a command does with some of its keys, in the order in which COMMAND lists them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum KeyFlag {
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

/// A run of arguments that are channels, which ACLs check.
#[derive(Clone, Copy)]
pub(crate) struct ChannelSpec {
    pub(crate) first: usize,
    /// As in [`KeySpec`].
    pub(crate) last: i32,
    pub(crate) are_patterns: bool,
}

impl ChannelSpec {
    pub(crate) fn positions(&self, word_count: usize) -> Range<usize> {
        positions(self.first, self.last, word_count)
    }
}

fn positions(first: usize, last: i32, word_count: usize) -> Range<usize> {
    let distance = last.unsigned_abs() as usize;
    let last = match last {
        ..0 => word_count.saturating_sub(distance),
        0.. => first + distance,
    };
    first..word_count.min(last + 1)
}
