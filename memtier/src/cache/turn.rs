//! One turn: fills a new server, starts the tunnels, and counts what a load costs.

use std::thread;

use anyhow::{Result, ensure};
use vsockv_tests::client::info_field;
use vsockv_tests::tls::Simulation;
use vsockv_tests::{Address, Tunnel};

use super::case::{Case, VALUE, key};
use crate::affinity::on_cpu;
use crate::deployment::{Deployment, check_no_link_was_lost};
use crate::load::{Memtier, Totals};
use crate::options::CachePlan;
use crate::pipeline::Pipeline;
use crate::turns::join;

/// How far the server's count of reads may lie from memtier's when there is no cache.
const MISCOUNT_MAX: f64 = 0.01;
/// The reads under way while a cache fills. It keeps none of the far end of a much deeper pipeline.
const FILL_DEPTH: u16 = 500;

/// The sums over all tunnels.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Measured {
    pub(crate) operations: f64,
    pub(crate) operations_per_second: f64,
    /// As memtier counted them.
    pub(crate) reads: f64,
    /// As the server counted them.
    pub(crate) server_reads: f64,
    pub(crate) server_cpu_seconds: f64,
    pub(crate) tunnel_cpu_seconds: f64,
}

pub(super) struct Turn<'a> {
    pub(super) plan: &'a CachePlan,
    pub(super) memtier: &'a Memtier,
    pub(super) simulation: &'a Simulation,
    /// That of the load and that of the tunnels, if they are pinned.
    pub(super) cpus: Option<(usize, usize)>,
}

impl Turn<'_> {
    pub(super) fn take(
        &self,
        stack: &dyn Deployment,
        case: Case,
        has_cache: bool,
    ) -> Result<Measured> {
        let keys = self.plan.keys.into();
        write_keys(stack.address(), keys, 1.0)?;
        let size = case.cache_size(keys);
        let flags: &[&str] = if has_cache { &["--cache", &size] } else { &[] };
        let start = || Tunnel::start(stack.address(), self.simulation, flags);
        let pinned = |_| self.cpus.map_or_else(start, |(_, cpu)| on_cpu(cpu, start));
        let tunnels = Result::<Vec<_>>::from_iter((0..case.tunnels()).map(pinned))?;
        for tunnel in &tunnels {
            tunnel.wait_for_sessions(1)?;
        }
        if has_cache {
            settle(&tunnels, stack.address(), keys, case)?;
        }

        let before = counters(stack, &tunnels)?;
        let totals = self.load(&tunnels, case)?;
        let after = counters(stack, &tunnels)?;
        let sum = |figure: fn(&Totals) -> f64| totals.iter().map(figure).sum();
        let measured = Measured {
            operations: sum(|totals| totals.operations),
            operations_per_second: sum(|totals| totals.operations_per_second),
            reads: sum(|totals| totals.reads),
            server_reads: after.server_reads - before.server_reads,
            server_cpu_seconds: after.server_cpu_seconds - before.server_cpu_seconds,
            tunnel_cpu_seconds: after.tunnel_cpu_seconds - before.tunnel_cpu_seconds,
        };
        let (made, seen) = (measured.reads, measured.server_reads);
        ensure!(
            has_cache || (made - seen).abs() <= MISCOUNT_MAX * made,
            "without a cache, memtier counted {made} reads and the server {seen}"
        );
        for tunnel in &tunnels {
            check_no_link_was_lost(&tunnel.process)?;
        }
        stack.finish()?;
        Ok(measured)
    }

    /// Runs one memtier for each tunnel, all at once.
    fn load(&self, tunnels: &[Tunnel], case: Case) -> Result<Vec<Totals>> {
        let plan = self.plan;
        let flags = case.flags(plan.keys.into(), plan.clients.get().into());
        let flags = format!("{flags} --pipeline {}", plan.pipeline);
        let drive = |tunnel: &Tunnel| {
            let counted = 0..plan.seconds.get().into();
            let run = || (self.memtier).run_at(tunnel.address(), None, &flags, counted.clone());
            self.cpus.map_or_else(run, |(cpu, _)| on_cpu(cpu, run))
        };
        thread::scope(|scope| {
            let loads = Vec::from_iter(tunnels.iter().map(|tunnel| scope.spawn(|| drive(tunnel))));
            loads.into_iter().map(join).collect()
        })
    }
}

/// Brings the caches to the state that a long run ends in, which a short one would never reach.
/// Filling them is not enough: that would flatter them, since no entry would be outdated.
fn settle(tunnels: &[Tunnel], server: &Address, keys: u64, case: Case) -> Result<()> {
    for tunnel in tunnels {
        let mut client = Pipeline::connect(tunnel.address())?;
        for first in (0..keys).step_by(FILL_DEPTH.into()) {
            client.repeat((keys - first).min(FILL_DEPTH.into()), |batch, index| {
                batch.push(&[b"GET", key(first + index).as_bytes()]);
            })?;
        }
    }
    write_keys(server, keys, case.written_share())
}

/// Writes a random share of the keys.
fn write_keys(server: &Address, keys: u64, share: f64) -> Result<()> {
    Pipeline::connect(server)?.repeat(keys, |batch, index| {
        if fastrand::f64() < share {
            batch.push(&[b"SET", key(index).as_bytes(), &VALUE]);
        }
    })
}

/// What the server and the tunnels have counted since they started.
fn counters(stack: &dyn Deployment, tunnels: &[Tunnel]) -> Result<Measured> {
    let info = stack.client()?.query(&["INFO", "stats"])?;
    let misses: u64 = info_field(info.text()?, "keyspace_misses")?;
    ensure!(misses == 0, "{misses} reads found no key");
    let mut counters = Measured {
        server_reads: info_field(info.text()?, "keyspace_hits")?,
        server_cpu_seconds: stack.cpu_times()?.inside.as_secs_f64(),
        ..Measured::default()
    };
    for tunnel in tunnels {
        counters.tunnel_cpu_seconds += tunnel.process.cpu_time()?.as_secs_f64();
    }
    Ok(counters)
}
