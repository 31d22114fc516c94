//! INFO: chooses sections, and lays them out.

mod counters;
mod report;
mod state;

use self::report::Report;
use crate::commands::options::is_keyword;
use crate::commands::{Call, Outcome};

type Section = fn(&Call<'_>, &mut Report);

const SECTIONS: [(&str, Section); 10] = [
    ("Server", state::server),
    ("Clients", state::clients),
    ("Memory", state::memory),
    ("Persistence", state::persistence),
    ("Stats", counters::stats),
    ("Replication", state::replication),
    ("CPU", state::cpu),
    ("Link", counters::link),
    ("Cluster", state::cluster),
    ("Keyspace", state::keyspace),
];

/// Every section is in the default set, so these names all mean the same.
const EVERY_SECTION: [&str; 3] = ["default", "all", "everything"];

pub(super) fn info(call: &mut Call<'_>) -> Outcome {
    let words = call.arguments.skip(1);
    let is_named = |name: &str| words.iter().any(|w| is_keyword(w, name));
    let wants_all = words.len() == 0 || EVERY_SECTION.into_iter().any(is_named);
    let mut report = Report::default();
    for (title, section) in SECTIONS {
        if wants_all || is_named(title) {
            report.start_section(title);
            section(call, &mut report);
        }
    }
    call.reply.verbatim(report.into_text());
    Ok(())
}
