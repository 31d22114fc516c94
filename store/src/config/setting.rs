//! Any directive by its name, whether it is vsockv's own or only accepted.

use super::Settings;
use super::directives::{Directive, Takes};
use super::foreign::{Foreign, Kind};
use super::values::Checked;

const OWN_IMMUTABLE_IN_REDIS: [&str; 9] = [
    "aclfile",
    "cluster-enabled",
    "daemonize",
    "databases",
    "dir",
    "disable-thp",
    "enable-debug-command",
    "tcp-backlog",
    "unixsocket",
];

#[derive(Clone, Copy)]
pub(crate) enum Setting {
    Own(&'static Directive),
    /// With the one of its names that was used.
    Foreign(&'static Foreign, &'static str),
}

impl Setting {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        let by_each_name =
            |known: &'static Foreign| (known.names()).map(move |name| Self::Foreign(known, name));
        (Directive::all().map(Self::Own)).chain(Foreign::all().flat_map(by_each_name))
    }

    /// Those that CONFIG knows.
    pub(crate) fn visible() -> impl Iterator<Item = Self> {
        Self::all().filter(|setting| setting.is_visible())
    }

    /// The one called `name`, in any case.
    pub(crate) fn find(name: &[u8]) -> Option<Self> {
        Self::all().find(|setting| setting.name().as_bytes().eq_ignore_ascii_case(name))
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Own(directive) => directive.name,
            Self::Foreign(_, name) => name,
        }
    }

    pub(crate) fn is_visible(self) -> bool {
        match self {
            Self::Own(directive) => !matches!(directive.takes, Takes::Rules | Takes::File),
            Self::Foreign(known, _) => !matches!(known.kind, Kind::Forbidden(_)),
        }
    }

    /// Whether patterns pass it by.
    pub(crate) fn is_hidden(self) -> bool {
        matches!(self, Self::Foreign(known, _) if known.is_hidden)
    }

    /// Whether CONFIG SET refuses even the value that it has. A tool that writes back what it has
    /// read knows to leave out only those that are immutable in Redis too.
    pub(crate) fn is_immutable_in_redis(self) -> bool {
        match self {
            Self::Own(directive) => OWN_IMMUTABLE_IN_REDIS.contains(&directive.name),
            Self::Foreign(known, _) => !known.mutable,
        }
    }

    pub(crate) fn is_mutable(self) -> bool {
        match self {
            Self::Own(directive) => directive.mutable,
            Self::Foreign(known, _) => known.mutable,
        }
    }

    /// Whether no message may quote its value.
    pub(crate) fn may_be_secret(self) -> bool {
        match self {
            Self::Own(directive) => matches!(directive.takes, Takes::Secret | Takes::Rules),
            Self::Foreign(known, _) => known.lacking_feature().is_some(),
        }
    }

    pub(crate) fn show(self, settings: &Settings) -> String {
        match self {
            Self::Own(directive) => (directive.show)(settings),
            Self::Foreign(known, _) => known.show(&settings.kept),
        }
    }

    /// Changes nothing if it refuses the value.
    pub(crate) fn set(self, settings: &mut Settings, text: &str) -> Checked {
        match self {
            Self::Own(directive) => (directive.set)(settings, text),
            Self::Foreign(known, _) => known.set(&mut settings.kept, text),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn no_name_is_given_twice() {
        let mut names = BTreeSet::new();
        for name in Setting::all().map(Setting::name) {
            assert!(names.insert(name), "{name}");
        }
    }
}
