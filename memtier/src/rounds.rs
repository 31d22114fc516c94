//! Lets the stacks take turns under the load.

use anyhow::{Context, Result};
use vsockv_tests::client::info_field;
use vsockv_tests::storage::is_loaded;
use vsockv_tests::{Program, wait_until};

use crate::affinity::on_cpu;
use crate::deployment::{Contender, Deployment, Site};
use crate::load::{Memtier, Totals};
use crate::options::{Plan, name};
use crate::report::{self, Output};
use crate::sample::{Figures, Series, ratio};

/// Runs the whole plan at the site that `open` gives, and writes the report.
pub(crate) fn run<S: Site>(
    plan: &Plan,
    contenders: &[Contender],
    open: impl FnOnce() -> Result<S>,
) -> Result<()> {
    let memtier = Memtier::find()?;
    let mut software = report::software(contenders)?;
    software.push(memtier.version()?);
    let output = Output::prepare(&plan.common.scope, S::NAME)?;
    if contenders.iter().any(|stack| stack.peer().is_none()) {
        // Now, because later the build would be pinned to one CPU.
        eprintln!("building vsockv");
        Program::Server.path()?;
    }
    let site = open()?;

    let mut all_series = Vec::new();
    for workload in plan.workloads() {
        let empty = |&contender| Series {
            workload,
            contender,
            turns: Vec::new(),
        };
        let mut rivals: Vec<Series> = contenders.iter().map(empty).collect();
        for round in 1..=plan.common.rounds.get() {
            for series in &mut rivals {
                let contender = series.contender;
                let turn = format!("{}, round {round}, {}", name(&workload), contender.label());
                let load = |deployment: &dyn Deployment| {
                    let run = || memtier.run(deployment, workload, plan.counted_seconds());
                    site.load_cpu().map_or_else(run, |cpu| on_cpu(cpu, run))
                };
                let figures = take_turn(&site, contender, load).with_context(|| turn.clone())?;
                eprintln!(
                    "{turn}: {} ops/s",
                    report::whole(figures.operations_per_second)
                );
                series.turns.push(figures);
            }
            // Whoever follows a heavy stack may inherit its after-effects, so the order moves on.
            rivals.rotate_left(1);
        }
        rivals.sort_by_key(|series| series.contender);
        all_series.extend(rivals);
    }
    report::write_speed(&output, plan, &site, &software, &all_series)
}

pub(crate) fn take_turn(
    site: &impl Site,
    contender: Contender,
    load: impl FnOnce(&dyn Deployment) -> Result<Totals>,
) -> Result<Figures> {
    let deployment = site.deploy(contender)?;
    // A stack that does not answer fails here with its cause, and not as a stalled load.
    let mut client = deployment.client()?;
    wait_until("the server to load", || is_loaded(&mut client))?;
    client.check(&["PING"], "+PONG\r\n")?;
    drop(client);
    let before = Counters::read(&*deployment, contender)?;
    let totals = load(&*deployment)?;
    let after = Counters::read(&*deployment, contender)?;
    deployment.finish()?;
    Ok(figures(&totals, &before, &after))
}

/// What a stack has used and done since it started.
struct Counters {
    inside_cpu_seconds: f64,
    outside_cpu_seconds: Option<f64>,
    tunnel_cpu_seconds: Option<f64>,
    link_requests: f64,
    link_reads: f64,
}

impl Counters {
    fn read(deployment: &dyn Deployment, contender: Contender) -> Result<Self> {
        let cpu = deployment.cpu_times()?;
        let mut counters = Self {
            inside_cpu_seconds: cpu.inside.as_secs_f64(),
            outside_cpu_seconds: cpu.outside.map(|time| time.as_secs_f64()),
            tunnel_cpu_seconds: deployment.tunnel_cpu_time()?.map(|time| time.as_secs_f64()),
            link_requests: 0.0,
            link_reads: 0.0,
        };
        if contender.peer().is_none() {
            let info = deployment.client()?.query(&["INFO", "link"])?;
            counters.link_requests = info_field(info.text()?, "link_requests")?;
            counters.link_reads = info_field(info.text()?, "link_reads")?;
        }
        Ok(counters)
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
        requests_per_link_read: ratio(
            after.link_requests - before.link_requests,
            after.link_reads - before.link_reads,
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_count_only_what_happened_during_the_load() {
        let counters = |inside, outside, link_requests, link_reads| Counters {
            inside_cpu_seconds: inside,
            outside_cpu_seconds: Some(outside),
            tunnel_cpu_seconds: Some(2.0 * outside),
            link_requests,
            link_reads,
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
            requests_per_link_read: Some(40.0),
        };
        let (before, after) = (
            counters(5.0, 7.0, 100.0, 90.0),
            counters(6.0, 9.0, 900.0, 110.0),
        );
        assert_eq!(figures(&totals, &before, &after), expected);
    }
}
