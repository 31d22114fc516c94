//! The report on the tunnel's cache.

use anyhow::Result;

use super::Output;
use super::format::{decimal, head, table, whole};
use crate::cache::case::Case;
use crate::cache::{Comparison, Measured, Place};
use crate::options::{CachePlan, name};
use crate::sample::{median, ratio};
use crate::workload::COMMON_FLAGS;

/// How many times fewer reads should reach the server, in the case `zipf`.
const FEWER_READS_GOAL: f64 = 10.0;
/// By how much the cache should multiply that case's throughput, in a guest.
const GUEST_SPEED_GOAL: f64 = 2.0;

pub(crate) fn write_cache(
    output: &Output,
    plan: &CachePlan,
    software: &[String],
    comparisons: &[Comparison],
) -> Result<()> {
    let keys = plan.keys.into();
    let describe = |case: Case| {
        format!(
            "- `{}`: {} tunnel(s) with `--cache {}`, each under `{}`\n",
            name(&case),
            case.tunnels(),
            case.cache_size(keys),
            case.flags(keys, plan.clients.get().into()),
        )
    };
    let report = format!(
        "# The tunnel without and with its cache\n\n{}\n{}\n## Method\n\n{}\n\
         The two take turns of {} s under `memtier_benchmark {COMMON_FLAGS} --pipeline {}`, and each \
         figure is the median of {} round(s). A turn starts a new server and stores every key. A cache \
         starts as a long run would leave it: every key is read once, and then the share that would \
         be outdated is written again. \"Fewer reads\" divides memtier's GETs by the growth of the \
         server's `keyspace_hits`. CPU time is in microseconds for an operation, without and with the \
         cache. Natively memtier has one CPU, and the tunnels, the shim and the server share another. \
         The guest has {} virtual CPU(s) under QEMU's software emulation; nothing is pinned there, \
         and the server's CPU time is the emulator's. Emulation makes the crossing dearer than on \
         Nitro, so a guest's ratios overstate what Nitro would show. The attester is simulated.",
        figures(comparisons),
        goals(comparisons),
        String::from_iter(plan.cases().into_iter().map(describe)),
        plan.seconds,
        plan.pipeline,
        plan.common.rounds,
        plan.cpus,
    );
    output.publish(&report, software)
}

fn rate(rounds: &[Measured]) -> Option<f64> {
    median(rounds.iter().map(|round| round.operations_per_second))
}

fn speed_ratio(comparison: &Comparison) -> Option<f64> {
    ratio(rate(&comparison.cached)?, rate(&comparison.plain)?)
}

fn fewer_reads(comparison: &Comparison) -> Option<f64> {
    let factor = |round: &Measured| ratio(round.reads, round.server_reads);
    median(comparison.cached.iter().filter_map(factor))
}

fn figures(comparisons: &[Comparison]) -> String {
    let mut rows = vec![head(
        "Case,ops/s without,ops/s with,Ratio,Fewer reads,Server CPU,Tunnel CPU",
    )];
    for comparison in comparisons {
        let cost = |seconds: fn(&Measured) -> f64| {
            let each = |round: &Measured| ratio(seconds(round) * 1e6, round.operations);
            let spell = |rounds: &Vec<_>| decimal(median(rounds.iter().filter_map(each)), 1, "");
            [&comparison.plain, &comparison.cached]
                .map(spell)
                .join(" / ")
        };
        rows.push(vec![
            format!("{}, {}", name(&comparison.place), name(&comparison.case)),
            whole(rate(&comparison.plain)),
            whole(rate(&comparison.cached)),
            decimal(speed_ratio(comparison), 2, "x"),
            decimal(fewer_reads(comparison), 2, "x"),
            cost(|round| round.server_cpu_seconds),
            cost(|round| round.tunnel_cpu_seconds),
        ]);
    }
    table(&rows)
}

fn goals(comparisons: &[Comparison]) -> String {
    let mut lines = String::new();
    for comparison in comparisons.iter().filter(|each| each.case == Case::Zipf) {
        let mut judge = |what: &str, goal: f64, found: Option<f64>| {
            let is_met = found.is_some_and(|found| found >= goal);
            lines += &format!(
                "- Goal of {goal}x {what}, {}, zipf: {} ({})\n",
                name(&comparison.place),
                if is_met { "met" } else { "MISSED" },
                decimal(found, 2, "x"),
            );
        };
        judge("fewer reads", FEWER_READS_GOAL, fewer_reads(comparison));
        if comparison.place == Place::Guest {
            judge("the throughput", GUEST_SPEED_GOAL, speed_ratio(comparison));
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::format::tests::cells;

    #[test]
    fn ratios_rest_on_medians_and_each_goal_is_judged_alone() {
        let round = |(operations_per_second, server_reads)| Measured {
            operations: 1e6,
            operations_per_second,
            reads: 1200.0,
            server_reads,
            server_cpu_seconds: server_reads / 100.0,
            tunnel_cpu_seconds: 3.0,
        };
        let comparisons = [Comparison {
            place: Place::Guest,
            case: Case::Zipf,
            plain: vec![round((100.0, 1200.0))],
            cached: [(150.0, 100.0), (900.0, 1.0), (10.0, 600.0)]
                .map(round)
                .into(),
        }];
        assert_eq!(
            cells(&figures(&comparisons), "guest, zipf")[1..],
            ["100", "150", "1.50x", "12.00x", "12.0 / 1.0", "3.0 / 3.0"]
        );
        assert_eq!(
            goals(&comparisons),
            "- Goal of 10x fewer reads, guest, zipf: met (12.00x)\n\
             - Goal of 2x the throughput, guest, zipf: MISSED (1.50x)\n"
        );
    }
}
