//! One table for each workload.

use super::format::{decimal, table, whole};
use super::goals::{self, better_peer};
use crate::deployment::Contender;
use crate::options::name;
use crate::rounds::Timing;
use crate::sample::{Figure, Series, ratio};
use crate::workload::COMMON_FLAGS;

const HEAD: [&str; 15] = [
    "Stack",
    "ops/s",
    "Slowest to fastest",
    "p50 ms",
    "p99 ms",
    "p99 to the better peer",
    "ops per server CPU-s",
    "Server CPU us/op",
    "Shim or relay CPU us/op",
    "Tunnel CPU us/op",
    "Crossings per request",
    "Full writes in",
    "Full writes out",
    "vsockv's ops/s",
    "vsockv's ops per CPU-s",
];

/// The series of one workload must be neighbours.
pub(super) fn tables(site: &str, all: &[Series]) -> String {
    let section = |rivals: &[Series]| {
        let workload = rivals[0].workload;
        let mut rows = vec![HEAD.map(String::from).to_vec()];
        rows.extend(rivals.iter().map(|series| row(series, rivals).to_vec()));
        format!(
            "## {}\n\n`{}`\n\n{}\n{}",
            name(&workload),
            workload.flags(),
            table(&rows),
            goals::compare(site, rivals)
        )
    };
    all.chunk_by(|a, b| a.workload == b.workload)
        .map(section)
        .collect()
}

pub(super) fn method(Timing { rounds, counted }: &Timing) -> String {
    format!(
        "The stacks take turns under `memtier_benchmark {COMMON_FLAGS}`, and each figure is the \
         median of {rounds} round(s). Throughput counts the replies of {} s, from {} s after the \
         clients start to connect; all else covers the whole turn. Crossings are the reads and \
         writes at one end of the link. Full writes are the share of its bytes that writes of \
         32,768 carry, towards the server and from it.",
        counted.end - counted.start,
        counted.start,
    )
}

fn row(series: &Series, rivals: &[Series]) -> [String; HEAD.len()] {
    let rates = || {
        series
            .turns
            .iter()
            .filter_map(|turn| turn.operations_per_second)
    };
    let lead = |figure: Figure| {
        let median = |contender: Contender| {
            let rival = rivals.iter().find(|rival| rival.contender == contender);
            rival?.median(figure)
        };
        let (ours, theirs) = series.contender.comparison()?;
        ratio(median(ours)?, median(theirs)?)
    };
    let p99 = |series: &Series| series.median(|turn| turn.p99_milliseconds);
    let peer_p99 = better_peer(rivals, |turn| turn.operations_per_second).and_then(p99);
    let full = |way: usize| series.median(|turn| turn.traffic?.directions[way].full_percent());
    [
        series.contender.label().to_owned(),
        whole(series.median(|turn| turn.operations_per_second)),
        format!(
            "{} to {}",
            whole(rates().reduce(f64::min)),
            whole(rates().reduce(f64::max))
        ),
        decimal(series.median(|turn| turn.p50_milliseconds), 3, ""),
        decimal(p99(series), 3, ""),
        decimal(
            p99(series).zip(peer_p99).and_then(|(a, b)| ratio(a, b)),
            2,
            "x",
        ),
        whole(series.median(|turn| turn.operations_per_cpu_second)),
        decimal(series.median(|turn| turn.inside_microseconds), 2, ""),
        decimal(series.median(|turn| turn.outside_microseconds), 2, ""),
        decimal(series.median(|turn| turn.tunnel_microseconds), 2, ""),
        decimal(series.median(|turn| Some(turn.traffic?.crossings)), 3, ""),
        decimal(full(0), 0, "%"),
        decimal(full(1), 0, "%"),
        decimal(lead(|turn| turn.operations_per_second), 2, "x"),
        decimal(lead(|turn| turn.operations_per_cpu_second), 2, "x"),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::format::tests::cells;
    use crate::sample::tests::series;
    use crate::workload::Workload;

    #[test]
    fn tls_is_compared_with_plain_vsockv_and_with_tls() {
        let text = tables(
            "",
            &[
                series(Workload::Paper, Contender::Vsockv, &[1000.0]),
                series(Workload::Paper, Contender::VsockvTls, &[800.0]),
                series(Workload::Paper, Contender::RedisTls, &[200.0]),
                series(Workload::Paper, Contender::VsockvTunnel, &[1200.0]),
            ],
        );
        assert_eq!(cells(&text, "vsockv, TLS")[13], "0.80x");
        assert_eq!(cells(&text, "Redis, TLS")[13], "4.00x");
        assert_eq!(cells(&text, "vsockv, tunnel")[14], "1.50x");
    }

    #[test]
    fn ratios_compare_medians_within_one_workload() {
        let mut redis = series(Workload::Paper, Contender::Redis, &[2000.0]);
        redis.turns[0].operations_per_cpu_second = Some(1000.0);
        redis.turns[0].inside_microseconds = Some(0.5);
        let text = tables(
            "",
            &[
                series(
                    Workload::Paper,
                    Contender::Vsockv,
                    &[9000.0, 1000.0, 3000.0],
                ),
                redis,
                series(Workload::Large, Contender::Valkey, &[10.0]),
            ],
        );
        assert_eq!(cells(&text, "vsockv")[1..3], ["3,000", "1,000 to 9,000"]);
        assert_eq!(cells(&text, "vsockv")[13..], ["", ""]);
        assert_eq!(
            cells(&text, "Redis")[6..],
            ["1,000", "0.50", "", "", "", "", "", "1.50x", "6.00x"]
        );
        assert_eq!(cells(&text, "Valkey")[13..], ["", ""]);
    }
}
