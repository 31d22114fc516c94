//! What an import has done, for its summary.

use std::collections::BTreeSet;
use std::io;

use crate::moving::progress::size;
use crate::report;

#[derive(Default)]
pub(super) struct Tally {
    pub(super) keys: u64,
    pub(super) bytes: u64,
    pub(super) databases: BTreeSet<u64>,
    pub(super) libraries: usize,
    pub(super) expired: u64,
    pub(super) repeated: u64,
    pub(super) warnings: BTreeSet<String>,
    /// The connection has failed while replies were owed.
    pub(super) is_in_doubt: bool,
}

impl Tally {
    pub(super) fn written(&self) -> String {
        let (keys, libraries) = (self.keys, self.libraries);
        let at_least = if self.is_in_doubt { "at least " } else { "" };
        match (keys, libraries, self.is_in_doubt) {
            (0, 0, false) => "nothing was written".into(),
            _ => format!("{at_least}{keys} keys and {libraries} libraries were written"),
        }
    }

    pub(super) fn report(&self) -> io::Result<()> {
        let databases = Vec::from_iter(self.databases.iter().map(u64::to_string)).join(" ");
        report::line(
            "imported",
            &format!("{} keys, {}", self.keys, size(self.bytes)),
        )?;
        if !databases.is_empty() {
            report::line("databases", &databases)?;
        }
        report::line("libraries", &self.libraries.to_string())?;
        for (count, why) in [
            (self.expired, "had expired"),
            (
                self.repeated,
                "came twice, or were made on the server meanwhile",
            ),
        ] {
            if count > 0 {
                report::line("left out", &format!("{count} keys that {why}"))?;
            }
        }
        (self.warnings.iter()).try_for_each(|warning| report::line("warning", warning))
    }
}
