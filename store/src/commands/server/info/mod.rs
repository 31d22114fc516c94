//! INFO: chooses sections, and lays them out.

mod commands;
mod counters;
mod memory;
mod persistence;
mod report;
mod state;

use self::report::Report;
use crate::commands::options::is_keyword;
use crate::commands::{Call, Outcome};

type Section = fn(&Call<'_>, &mut Report);

const SECTIONS: [(&str, Section); 14] = [
    ("Server", state::server),
    ("Clients", state::clients),
    ("Memory", memory::memory),
    ("Persistence", persistence::persistence),
    ("Stats", counters::stats),
    ("Replication", state::replication),
    ("CPU", state::cpu),
    ("Link", counters::link),
    ("Modules", |_, _| {}),
    ("Commandstats", commands::calls),
    ("Errorstats", commands::errors),
    ("Latencystats", commands::percentiles),
    ("Cluster", state::cluster),
    ("Keyspace", state::keyspace),
];

/// These are long, and so not in the default set.
const ON_REQUEST: [&str; 2] = ["Commandstats", "Latencystats"];

pub(super) fn info(call: &mut Call<'_>) -> Outcome {
    let words = call.arguments.skip(1);
    let is_named = |name: &str| words.iter().any(|w| is_keyword(w, name));
    let wants_default = words.len() == 0 || is_named("default");
    let wants_all = is_named("all") || is_named("everything");
    let mut report = Report::default();
    for (title, section) in SECTIONS {
        if wants_all || is_named(title) || (wants_default && !ON_REQUEST.contains(&title)) {
            report.start_section(title);
            section(call, &mut report);
        }
    }
    // As in Redis, not even `everything` has it.
    if is_named("debug") {
        report.start_section("Debug");
        counters::debug(call, &mut report);
    }
    call.reply.verbatim(report.into_text());
    Ok(())
}
