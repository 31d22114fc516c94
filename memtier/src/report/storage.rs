//! The reports on sealed storage: kills, the log's cost, and snapshots.

use anyhow::Result;
use vsockv_tests::storage::kills::{DELAY_MAX, Tally, Victim, WRITERS};

use super::Output;
use super::format::{decimal, head, megabytes, table, whole};
use crate::deployment::Contender;
use crate::options::{KillsPlan, LoggingPlan, SnapshotsPlan, name};
use crate::sample::{Figure, Series, median, ratio};
use crate::storage::data::{Data, ELEMENT_BYTES, SIZES, STRING_BYTES};
use crate::storage::logging::Policy;
use crate::storage::snapshots::Measured;
use crate::turns::Rounds;
use crate::workload::COMMON_FLAGS;

pub(crate) fn write_kills(
    output: &Output,
    plan: &KillsPlan,
    software: &[String],
    tallies: &[(Victim, Tally)],
) -> Result<()> {
    let counts = |tally: &Tally| {
        let Tally {
            kills,
            during_rewrites,
            acknowledged,
            lost,
            torn,
        } = *tally;
        [kills, during_rewrites, acknowledged, lost, torn]
    };
    let row = |label: &str, counts: [u64; 5]| {
        let cells = counts.map(|count| whole(Some(count as f64)));
        [label.to_owned()].into_iter().chain(cells).collect()
    };
    let mut rows = vec![head(
        "Killed,Kills,During a rewrite,Acknowledged writes,Lost,Torn",
    )];
    let mut sums = [0; 5];
    for (victim, tally) in tallies {
        rows.push(row(&format!("{victim:?}"), counts(tally)));
        sums = std::array::from_fn(|column| sums[column] + counts(tally)[column]);
    }
    rows.push(row("All", sums));
    let report = format!(
        "# {} kills under `appendfsync always`\n\n{}\n## Method\n\n\
         {WRITERS} clients send commands, transactions and scripts through the shim, and another \
         asks for rewrites. SIGKILL comes within {DELAY_MAX:?} of the first reply. The writes are \
         looked for in what a new server loads, after each kill and again at the end. A transaction \
         or script is torn if only a part of it is there. A kill leaves the page cache intact, so \
         this does not test the disk's own sync.",
        plan.kills,
        table(&rows),
    );
    output.publish(&report, software)
}

pub(crate) fn write_logging(
    output: &Output,
    plan: &LoggingPlan,
    software: &[String],
    rivals: &[(Policy, Series)],
) -> Result<()> {
    let report = format!(
        "# Throughput with an append-only log\n\n{}\n## Method\n\n\
         The stacks take turns of {} s under `memtier_benchmark {COMMON_FLAGS} {}`, which has one \
         CPU and the whole stack another. vsockv's log goes through its shim's `--dir`. Each figure \
         is the median of {} round(s), and each ratio is to the same stack without storage. CPU time \
         is that of the server and the shim together.",
        throughputs(rivals),
        plan.seconds,
        plan.workload.flags(),
        plan.common.rounds,
    );
    output.publish(&report, software)
}

fn throughputs(rivals: &[(Policy, Series)]) -> String {
    let rate: Figure = |turn| turn.operations_per_second;
    let cpu: Figure =
        |turn| Some(turn.inside_microseconds? + turn.outside_microseconds.unwrap_or(0.0));
    let mut rows = vec![head("Stack,Log,ops/s,Ratio,p50 ms,p99 ms,CPU us/op")];
    for (policy, series) in rivals {
        let is_base = |(policy, base): &&(Policy, Series)| {
            *policy == Policy::None && base.contender == series.contender
        };
        let base = rivals.iter().find(is_base);
        let kept = base.and_then(|(_, base)| ratio(series.median(rate)?, base.median(rate)?));
        rows.push(vec![
            series.contender.label().to_owned(),
            name(policy),
            whole(series.median(rate)),
            decimal(kept, 2, "x"),
            decimal(series.median(|turn| turn.p50_milliseconds), 2, ""),
            decimal(series.median(|turn| turn.p99_milliseconds), 2, ""),
            decimal(series.median(cpu), 2, ""),
        ]);
    }
    table(&rows)
}

pub(crate) fn write_snapshots(
    output: &Output,
    plan: &SnapshotsPlan,
    software: &[String],
    results: &[(Data, Vec<Rounds<Measured>>)],
) -> Result<()> {
    let section = |(data, stacks): &(Data, Vec<Rounds<Measured>>)| {
        let keys = whole(Some(data.keys(plan.bytes()) as f64));
        format!("## {keys} {}\n\n{}\n", name(data), snapshot_figures(stacks))
    };
    let sizes = SIZES.map(|(keys, size)| format!("{keys} x {size}"));
    let report = format!(
        "# Snapshots of {} MB\n\n{}## Method\n\n\
         Strings have {STRING_BYTES} random bytes, and elements {ELEMENT_BYTES}. A thousand \
         collections have {} elements. vsockv's files go through its shim's `--dir`, and nothing is \
         pinned. BGSAVE runs while a client rewrites up to {} random keys a second. It adds the rise \
         of the server's peak RSS, and for Redis the private pages that its child reports. SAVE then \
         runs alone. Loading counts from the start of the process to the first PONG, with the files \
         in the page cache. Each figure is the median of {} round(s).",
        whole(Some(plan.bytes() as f64 / 1e6)),
        String::from_iter(results.iter().map(section)),
        sizes.join(", "),
        whole(Some(plan.rate.get().into())),
        plan.rounds,
    );
    output.publish(&report, software)
}

fn snapshot_figures(stacks: &[Rounds<Measured>]) -> String {
    type Line = (
        &'static str,
        fn(&Measured) -> Option<f64>,
        fn(Option<f64>) -> String,
    );
    let two_places = |value| decimal(value, 2, "");
    let lines: [Line; 9] = [
        ("SAVE, s", |m| Some(m.save_seconds), two_places),
        (
            "SAVE without compression, s",
            |m| m.plain_save_seconds.or(Some(m.save_seconds)),
            two_places,
        ),
        ("Loading, s", |m| Some(m.load_seconds), two_places),
        ("Files, MB", |m| Some(m.file_bytes), megabytes),
        ("RSS before BGSAVE, MB", |m| Some(m.rss_bytes), megabytes),
        ("Added by BGSAVE, MB", |m| Some(m.added_bytes), megabytes),
        (
            "Added, % of RSS",
            |m| ratio(100.0 * m.added_bytes, m.rss_bytes),
            two_places,
        ),
        (
            "BGSAVE under writes, s",
            |m| Some(m.background_seconds),
            two_places,
        ),
        (
            "Keys written meanwhile, per s",
            |m| Some(m.changes_per_second),
            whole,
        ),
    ];
    let mut rows = vec![head("Figure,vsockv,Redis,vsockv / Redis")];
    for (label, figure, spell) in lines {
        let [ours, theirs] = [Contender::Vsockv, Contender::Redis].map(|contender| {
            let stack = stacks.iter().find(|stack| stack.contender == contender)?;
            median(stack.rounds.iter().filter_map(figure))
        });
        let quotient = ours
            .zip(theirs)
            .and_then(|(ours, theirs)| ratio(ours, theirs));
        rows.push(vec![
            label.to_owned(),
            spell(ours),
            spell(theirs),
            decimal(quotient, 2, "x"),
        ]);
    }
    table(&rows)
}
