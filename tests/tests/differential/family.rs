//! What the harness needs to know of a group of commands.

use crate::drift::Drift;
use crate::grammar::Form;
use crate::rule::Rule;
use crate::script::Script;
use crate::words::Word;

pub(crate) struct Family {
    /// The keys that its commands mostly use, between bars. Without any, they use those of others.
    pub(crate) keys: &'static str,
    pub(crate) forms: &'static [Form],
    /// Pushes the requests that start an episode, such as those that fill a large collection.
    pub(crate) set_up: fn(&mut Script),
    /// Pushes a drawn request with its rule, and whatever must follow it. The request may have
    /// lost any word but its first.
    pub(crate) push: fn(&mut Script, Vec<Word>),
    pub(crate) drifts: &'static [Drift],
}

impl Family {
    pub(crate) const DEFAULT: Self = Self {
        keys: "",
        forms: &[],
        set_up: |_| {},
        push: |script, words| script.push(&words, Rule::Exact),
        drifts: &[],
    };
}

/// Lists each module's `FAMILY` in `ALL`, and makes its tests.
///
/// It does not declare the modules, because `cargo fmt` would then miss their files.
macro_rules! families {
    ($($name:ident,)*) => {
        pub(crate) static ALL: &[&crate::family::Family] = &[$(&$name::FAMILY),*];

        mod led_by {
            $(crate::family::tests!($name, Some(&crate::families::$name::FAMILY));)*
        }
        crate::family::tests!(mixed, None);
    };
}

macro_rules! tests {
    ($name:ident, $lead:expr) => {
        mod $name {
            use crate::{Pairing, compare};

            #[test]
            #[ignore = "needs Redis 7.4"]
            fn redis_7_4() -> anyhow::Result<()> {
                compare($lead, Pairing::Redis74)
            }

            #[test]
            #[ignore = "needs Redis 8.8"]
            fn redis_8_8() -> anyhow::Result<()> {
                compare($lead, Pairing::Redis88)
            }

            #[test]
            #[ignore = "needs Redis 7.4"]
            fn redis_against_itself() -> anyhow::Result<()> {
                compare($lead, Pairing::RedisItself)
            }

            #[test]
            fn across_restarts() -> anyhow::Result<()> {
                crate::restarts::run($lead)
            }
        }
    };
}

pub(crate) use {families, tests};
