//! The facts about each directive, stated once.

mod access;
mod cluster;
mod diagnostics;
mod inert;
pub(super) mod kms;
mod limits;
mod memory;
mod messages;
mod process;
mod scripting;
mod storage;
mod streams;
mod trust;

use std::time::Duration;

use super::Settings;
use super::values::{Checked, integer};

/// The largest value of the directives that Redis keeps in a C `int`.
const INT_MAX: u32 = i32::MAX.unsigned_abs();

/// What follows a directive's name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Takes {
    One,
    /// Several words, which reach `set` with spaces between them.
    List,
    /// One word, which no message may quote.
    Secret,
    /// A user's name and rules, which no message may quote. CONFIG does not know it.
    Rules,
    /// A file of further directives. CONFIG does not know it.
    File,
}

/// One setting, by its name.
pub(crate) struct Directive {
    /// In lower case.
    pub(crate) name: &'static str,
    /// What follows the name, such as `SECONDS`.
    pub(super) form: &'static str,
    pub(super) summary: &'static str,
    /// Whether CONFIG SET may change it.
    pub(crate) mutable: bool,
    pub(crate) takes: Takes,
    /// Changes nothing if it refuses the value.
    pub(crate) set: fn(&mut Settings, &str) -> Checked,
    pub(crate) show: fn(&Settings) -> String,
}

impl Directive {
    /// Every directive, in the order of the manual.
    pub(crate) fn all() -> impl Iterator<Item = &'static Self> {
        let groups = [
            process::DIRECTIVES,
            limits::DIRECTIVES,
            memory::DIRECTIVES,
            messages::DIRECTIVES,
            scripting::DIRECTIVES,
            streams::DIRECTIVES,
            diagnostics::DIRECTIVES,
            access::DIRECTIVES,
            trust::DIRECTIVES,
            storage::DIRECTIVES,
            kms::DIRECTIVES,
            cluster::DIRECTIVES,
            inert::DIRECTIVES,
        ];
        groups.into_iter().flatten()
    }
}

fn seconds(text: &str, least: u32) -> Checked<Duration> {
    integer(text, least..=INT_MAX).map(|seconds| Duration::from_secs(seconds.into()))
}
