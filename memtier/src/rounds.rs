//! Lets the stacks take turns under the load.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use vsockv_tests::storage::is_loaded;
use vsockv_tests::{Program, wait_until};

use crate::deployment::{Contender, Deployment, Site};
use crate::load::{Memtier, Totals};
use crate::options::{Plan, Scope, name};
use crate::report::{self, Output};
use crate::sample::{Figures, Series, ratio};
use crate::traffic::Traffic;
use crate::workload::Workload;

/// Runs the whole plan at the site that `open` gives, and writes the report.
pub(crate) fn run<S: Site>(
    plan: &Plan,
    contenders: &[Contender],
    open: impl FnOnce() -> Result<S>,
) -> Result<()> {
    let run = Run::prepare(&plan.common.scope, contenders, S::NAME)?;
    let site = open()?;
    let series = run.measure(&site, &plan.workloads(), &plan.timing())?;
    report::write_speed(&run, &plan.timing(), &site, &series)
}

pub(crate) struct Timing {
    pub(crate) rounds: u32,
    /// The seconds of a turn whose replies make up the throughput.
    pub(crate) counted: Range<u64>,
}

/// What every mode that uses memtier needs.
pub(crate) struct Run {
    pub(crate) memtier: Memtier,
    pub(crate) contenders: Vec<Contender>,
    pub(crate) software: Vec<String>,
    pub(crate) output: Output,
}

impl Run {
    pub(crate) fn prepare(scope: &Scope, contenders: &[Contender], mode: &str) -> Result<Self> {
        let memtier = Memtier::find()?;
        let mut software = report::software(contenders)?;
        software.push(memtier.version()?);
        let output = Output::prepare(scope, mode)?;
        if contenders.iter().any(|stack| stack.peer().is_none()) {
            // Now, because later the build would be pinned to one CPU.
            eprintln!("finding or building vsockv");
            Program::Server.path()?;
        }
        Ok(Self {
            memtier,
            contenders: contenders.to_vec(),
            software,
            output,
        })
    }

    /// The series of each workload, in the order of the contenders.
    pub(crate) fn measure(
        &self,
        site: &impl Site,
        workloads: &[Workload],
        timing: &Timing,
    ) -> Result<Vec<Series>> {
        let mut all_series = Vec::new();
        for &workload in workloads {
            let empty = |&contender| Series {
                workload,
                contender,
                turns: Vec::new(),
            };
            let mut rivals: Vec<Series> = self.contenders.iter().map(empty).collect();
            for round in 1..=timing.rounds {
                for series in &mut rivals {
                    let contender = series.contender;
                    let turn = format!("{}, round {round}, {}", name(&workload), contender.label());
                    let load = |stack: &dyn Deployment| {
                        site.as_load(|| self.memtier.run(stack, workload, timing.counted.clone()))
                    };
                    let figures = take_turn(site, contender, load).with_context(|| turn.clone())?;
                    eprintln!(
                        "{turn}: {} ops/s",
                        report::whole(figures.operations_per_second)
                    );
                    series.turns.push(figures);
                }
                // Whoever follows a heavy stack may inherit its after-effects, so the order moves on.
                rivals.rotate_left(1);
            }
            rivals.sort_by_key(|series| {
                self.contenders
                    .iter()
                    .position(|&it| it == series.contender)
            });
            all_series.extend(rivals);
        }
        Ok(all_series)
    }
}

pub(crate) fn take_turn(
    site: &impl Site,
    contender: Contender,
    load: impl FnOnce(&dyn Deployment) -> Result<Totals>,
) -> Result<Figures> {
    measure_turn(&*site.deploy(contender)?, contender, load)
}

pub(crate) fn measure_turn(
    deployment: &dyn Deployment,
    contender: Contender,
    load: impl FnOnce(&dyn Deployment) -> Result<Totals>,
) -> Result<Figures> {
    // A stack that does not answer fails here with its cause, and not as a stalled load.
    let mut client = deployment.client()?;
    wait_until("the server to load", || is_loaded(&mut client))?;
    client.check(&["PING"], "+PONG\r\n")?;
    drop(client);
    deployment.settle()?;
    let before = Counters::read(deployment)?;
    let totals = load(deployment)?;
    let after = Counters::read(deployment)?;
    deployment.finish()?;
    let figures = figures(&totals, &before, &after);
    if let Some(limit) = contender.write_bytes_max() {
        // The two ends are read a moment apart, and the reading itself crosses the link.
        let is_within = |it: Traffic| it.bytes <= 1.02 * f64::from(limit) * it.writes;
        ensure!(
            figures.traffic.is_some_and(is_within),
            "these programs do not limit their writes"
        );
    }
    Ok(figures)
}

/// What a stack has used and done since it started.
struct Counters {
    inside_cpu_seconds: f64,
    outside_cpu_seconds: Option<f64>,
    tunnel_cpu_seconds: Option<f64>,
    traffic: Option<Traffic>,
}

impl Counters {
    fn read(deployment: &dyn Deployment) -> Result<Self> {
        let cpu = deployment.cpu_times()?;
        Ok(Self {
            inside_cpu_seconds: cpu.inside.as_secs_f64(),
            outside_cpu_seconds: cpu.outside.map(|time| time.as_secs_f64()),
            tunnel_cpu_seconds: deployment.tunnel_cpu_time()?.map(|time| time.as_secs_f64()),
            traffic: deployment.traffic()?,
        })
    }
}

fn figures(totals: &Totals, before: &Counters, after: &Counters) -> Figures {
    let inside_seconds = after.inside_cpu_seconds - before.inside_cpu_seconds;
    let microseconds_each = |seconds: f64| ratio(seconds * 1e6, totals.operations);
    let spent = |seconds: fn(&Counters) -> Option<f64>| {
        microseconds_each(seconds(after)? - seconds(before)?)
    };
    Figures {
        operations_per_second: Some(totals.operations_per_second),
        p50_milliseconds: Some(totals.p50_milliseconds),
        p99_milliseconds: Some(totals.p99_milliseconds),
        operations_per_cpu_second: ratio(totals.operations, inside_seconds),
        inside_microseconds: microseconds_each(inside_seconds),
        outside_microseconds: spent(|counters| counters.outside_cpu_seconds),
        tunnel_microseconds: spent(|counters| counters.tunnel_cpu_seconds),
        traffic: (after.traffic.zip(before.traffic))
            .map(|(after, before)| after.each(before, totals.operations)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_count_only_what_happened_during_the_load() {
        let counters = |inside, outside, bytes, writes| Counters {
            inside_cpu_seconds: inside,
            outside_cpu_seconds: Some(outside),
            tunnel_cpu_seconds: Some(2.0 * outside),
            traffic: Some(Traffic::of_relay(writes, bytes)),
        };
        let totals = Totals {
            operations: 800.0,
            reads: 0.0,
            operations_per_second: 200.0,
            p50_milliseconds: 1.0,
            p99_milliseconds: 3.0,
        };
        let expected = Figures {
            operations_per_second: Some(200.0),
            p50_milliseconds: Some(1.0),
            p99_milliseconds: Some(3.0),
            operations_per_cpu_second: Some(800.0),
            inside_microseconds: Some(1250.0),
            outside_microseconds: Some(2500.0),
            tunnel_microseconds: Some(5000.0),
            traffic: Some(Traffic::of_relay(0.025, 1.0)),
        };
        let (before, after) = (
            counters(5.0, 7.0, 100.0, 90.0),
            counters(6.0, 9.0, 900.0, 110.0),
        );
        assert_eq!(figures(&totals, &before, &after), expected);
    }
}
