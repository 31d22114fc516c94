//! Measures vsockv beside Redis and Valkey. `docs/benchmarking.md` states the method.
//!
//! | Module | Its job |
//! |---|---|
//! | `options` | the command line |
//! | `workload`, `load` | what `memtier_benchmark` sends, and one run of it |
//! | `deployment` | starts a stack natively, in a guest, or against a running enclave |
//! | `rounds`, `sample` | lets the stacks take turns, and sums up their rounds |
//! | `turns` | the same for the modes below |
//! | `traffic` | counts what crosses a link |
//! | `ablation`, `latency`, `keys` | what each design choice gains; a fixed rate; many keys |
//! | `commands` | runs the tests of `redis-benchmark` |
//! | `scaling` | times commands on small and on huge collections |
//! | `memory`, `collections` | measure RSS and the time to start |
//! | `eviction` | measures RSS and hit rates under `maxmemory` |
//! | `stalls` | measures one client's waits while another frees or adds much |
//! | `soak` | runs a mixed load, and judges whether anything leaks |
//! | `storage` | counts what kills lose, and measures the log and snapshots |
//! | `cache` | compares the tunnel without and with its cache |
//! | `pipeline` | a lean client for the modes that write millions of keys |
//! | `report` | writes the tables and the chart |

mod ablation;
mod affinity;
mod cache;
mod collections;
mod commands;
mod deployment;
mod eviction;
mod keys;
mod latency;
mod load;
mod memory;
mod options;
mod pipeline;
mod report;
mod rounds;
mod sample;
mod scaling;
mod soak;
mod stalls;
mod storage;
mod traffic;
mod turns;
mod workload;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use vsockv_tests::programs::Variant;

use crate::deployment::{Emulated, Enclave, Native, relay, tuned};
use crate::options::{Mode, Options};

fn main() -> ExitCode {
    vsockv_tests::process::keep_logs_quiet();
    let Options { mode, programs } = Options::parse();
    match Variant::during(|variant| variant.folder = programs, || run(mode)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("vsockv-memtier: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(mode: Mode) -> Result<()> {
    match mode {
        Mode::Native { plan, server } => {
            let stacks = server.with_baseline(plan.stacks::<Native<'_>>()?);
            rounds::run(&plan, &stacks, || Native::new(plan.shim_flags(), &server))
        }
        Mode::Guest { plan, server, cpus } => {
            let stacks = server.with_baseline(plan.stacks::<Emulated<'_>>()?);
            rounds::run(&plan, &stacks, || {
                Emulated::boot(&stacks, plan.shim_flags(), &server, cpus)
            })
        }
        Mode::Enclave {
            plan,
            upstream,
            access,
        } => {
            let stacks = plan.stacks::<Enclave>()?;
            rounds::run(&plan, &stacks, || Enclave::new(&plan, upstream, access))
        }
        Mode::Ablation(plan) => ablation::run(&plan),
        Mode::Latency(plan) => latency::run(&plan),
        Mode::Keys(plan) => keys::run(&plan),
        Mode::Relay { listen, upstream } => tuned::run(&listen, &upstream),
        Mode::Commands(plan) => commands::run(&plan),
        Mode::Scaling(plan) => scaling::run(&plan),
        Mode::Memory(plan) => memory::run(&plan),
        Mode::Eviction(plan) => eviction::run(&plan),
        Mode::Stalls(plan) => stalls::run(&plan),
        Mode::Soak(plan) => soak::run(&plan),
        Mode::Kills(plan) => storage::run_kills(&plan),
        Mode::Logging(plan) => storage::logging::run(&plan),
        Mode::Snapshots(plan) => storage::snapshots::run(&plan),
        Mode::Cache(plan) => cache::run(&plan),
        Mode::HybridRelay => relay::become_hybrid_relay(),
    }
}
