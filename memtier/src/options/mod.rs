//! The command line.

mod cache;
mod pressure;
mod speed;
mod storage;

use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::{Args, Parser, Subcommand, ValueEnum};
use vsockv_tests::programs::Variant;
use vsockv_tests::{Process, speculation};

pub(crate) use self::cache::CachePlan;
pub(crate) use self::pressure::{EvictionPlan, SoakPlan, StallsPlan};
pub(crate) use self::speed::{AblationPlan, Access, KeysPlan, LatencyPlan};
pub(crate) use self::storage::{KillsPlan, LoggingPlan, SnapshotsPlan};
use crate::collections::DataType;
use crate::commands::TESTS;
use crate::deployment::{Contender, Site, relay, tuned};
use crate::rounds::Timing;
use crate::workload::Workload;

/// They make a shim tell how it writes to its links.
pub(crate) const METRICS_FLAGS: [&str; 2] = ["--metrics", vsockv_tests::address::ANY_PORT];

/// Measures vsockv beside Redis and Valkey, and writes a report under Cargo's target folder.
#[derive(Parser)]
#[command(name = "vsockv-memtier")]
pub(crate) struct Options {
    #[command(subcommand)]
    pub(crate) mode: Mode,
    /// Run the vsockv programs in this folder, and build none
    #[arg(long, value_name = "FOLDER", global = true, value_parser = existing)]
    pub(crate) programs: Option<PathBuf>,
}

#[derive(Subcommand)]
pub(crate) enum Mode {
    /// Measure speed on this machine, with a Unix socket in place of VSOCK
    Native {
        #[command(flatten)]
        plan: Plan,
        #[command(flatten)]
        server: ServerFlags,
    },
    /// Measure speed with the server in an emulated guest, behind a virtio-vsock device
    #[command(mut_arg("warm_up", |warm_up| warm_up.default_value("3")))]
    Guest {
        #[command(flatten)]
        plan: Plan,
        #[command(flatten)]
        server: ServerFlags,
        /// The guest's virtual CPUs
        #[arg(long, value_name = "N", default_value = "1")]
        cpus: NonZeroU32,
    },
    /// Measure a vsockv server that already runs. This writes keys to it, and leaves them there
    Enclave {
        /// The server's address as the shim takes it, such as vsock:16:6379
        #[arg(value_name = "ADDR")]
        upstream: String,
        #[command(flatten)]
        plan: Plan,
        #[command(flatten)]
        access: Access,
    },
    /// Go from Redis behind socat to vsockv one change at a time, natively and in a guest
    Ablation(AblationPlan),
    /// Measure latency at a fixed rate, on this machine
    Latency(LatencyPlan),
    /// Measure how much speed is kept with a hundred times the keys
    Keys(KeysPlan),
    /// Measure each test of redis-benchmark on this machine, in requests per CPU-second
    Commands(CommandsPlan),
    /// Time commands on collections of a thousand and of a million elements
    Scaling(ScalingPlan),
    /// Measure memory per key, idle memory, and the time to the first PONG
    Memory(MemoryPlan),
    /// Write ten times `maxmemory` and measure RSS; compare hit rates at the same RSS
    Eviction(EvictionPlan),
    /// Measure how long one client waits while another frees, expires, flushes or adds much
    Stalls(StallsPlan),
    /// Run a mixed load for minutes, and fail unless memory and descriptors stay flat
    Soak(SoakPlan),
    /// Kill the server and the shim under `appendfsync always`, and fail if a write is lost
    Kills(KillsPlan),
    /// Measure throughput with an append-only log, against none
    Logging(LoggingPlan),
    /// Measure the times to save and to load, and the memory that a snapshot adds under writes
    Snapshots(SnapshotsPlan),
    /// Compare the tunnel without and with its cache, natively and with the server in a guest
    Cache(CachePlan),
    #[command(name = relay::HYBRID_SUBCOMMAND, hide = true)]
    HybridRelay,
    #[command(name = tuned::SUBCOMMAND, hide = true)]
    Relay {
        listen: vsockv_link::Address,
        upstream: vsockv_link::Address,
    },
}

/// What to run in the modes that measure speed.
#[derive(Args)]
pub(crate) struct Plan {
    /// The workloads, separated by commas [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    workloads: Vec<Workload>,
    /// The seconds of a turn over which throughput is measured
    #[arg(long, value_name = "N", default_value = "2")]
    pub(crate) seconds: NonZeroU32,
    /// Seconds of load before those, in which a stack can open its connections
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(crate) warm_up: u32,
    /// More flags for vsockv-shim, such as "--links 4"
    #[arg(
        long,
        value_name = "FLAGS",
        default_value = "",
        allow_hyphen_values = true
    )]
    shim_flags: String,
    #[command(flatten)]
    pub(crate) common: Common,
}

/// What to run in the mode that uses `redis-benchmark`.
#[derive(Args)]
pub(crate) struct CommandsPlan {
    /// The tests, separated by commas [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = TESTS)]
    tests: Vec<String>,
    /// The requests of each test
    #[arg(long, value_name = "N", default_value = "2000000")]
    pub(crate) requests: NonZeroU32,
    /// The flags for redis-benchmark
    #[arg(
        long,
        value_name = "FLAGS",
        default_value = "-P 16 -r 100000",
        allow_hyphen_values = true
    )]
    pub(crate) benchmark_flags: String,
    #[command(flatten)]
    pub(crate) server: ServerFlags,
    #[command(flatten)]
    pub(crate) common: Common,
}

/// What to run in the mode that compares sizes of collections.
#[derive(Args)]
pub(crate) struct ScalingPlan {
    #[command(flatten)]
    pub(crate) server: ServerFlags,
    #[command(flatten)]
    pub(crate) common: Common,
}

/// What to run in the mode that measures memory.
#[derive(Args)]
pub(crate) struct MemoryPlan {
    /// How many keys to store; fewer for collections of more than one element
    #[arg(long, value_name = "N", default_value = "1000000")]
    pub(crate) keys: NonZeroU32,
    /// The types of value, separated by commas [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    types: Vec<DataType>,
    /// The numbers of elements in a collection, separated by commas
    #[arg(
        long,
        value_name = "N",
        value_delimiter = ',',
        default_value = "1,8,32,128,512"
    )]
    pub(crate) sizes: Vec<NonZeroU32>,
    /// The bytes of each element of a collection
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u8).range(4..))]
    pub(crate) element_bytes: u8,
    #[command(flatten)]
    pub(crate) server: ServerFlags,
    #[command(flatten)]
    pub(crate) common: Common,
}

#[derive(Args)]
pub(crate) struct Common {
    /// How many turns each stack gets
    #[arg(long, value_name = "N", default_value = "3")]
    pub(crate) rounds: NonZeroU32,
    #[command(flatten)]
    pub(crate) scope: Scope,
}

#[derive(Args)]
pub(crate) struct Scope {
    /// The stacks, separated by commas [default: the usual ones of the mode]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    stacks: Vec<Contender>,
    /// Where the report goes [default: target/memtier/MODE]
    #[arg(long, value_name = "FOLDER")]
    pub(crate) output: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct ServerFlags {
    /// More flags for vsockv-server, such as "--workers 2"
    #[arg(
        long,
        value_name = "FLAGS",
        default_value = "",
        allow_hyphen_values = true
    )]
    server_flags: String,
    /// Add the stack vsockv-baseline: the vsockv programs in this folder
    #[arg(long, value_name = "FOLDER", value_parser = existing)]
    pub(crate) baseline: Option<PathBuf>,
    /// Start every stack with the kernel's mitigation of speculative store bypass
    #[arg(long)]
    pub(crate) disable_store_bypass: bool,
    /// Let the load and a native stack use every CPU, where each would have one
    #[arg(long)]
    pub(crate) unpinned: bool,
}

impl Plan {
    pub(crate) fn workloads(&self) -> Vec<Workload> {
        chosen(Workload::value_variants(), &self.workloads)
    }

    pub(crate) fn workloads_or(&self, usual: &[Workload]) -> Vec<Workload> {
        if self.workloads.is_empty() {
            usual.to_vec()
        } else {
            self.workloads()
        }
    }

    pub(crate) fn stacks<S: Site>(&self) -> Result<Vec<Contender>> {
        self.common.scope.choose(S::CONTENDERS, S::USUAL)
    }

    pub(crate) fn timing(&self) -> Timing {
        let start = u64::from(self.warm_up);
        Timing {
            rounds: self.common.rounds.get(),
            counted: start..start + u64::from(self.seconds.get()),
        }
    }

    pub(crate) fn shim_flags(&self) -> Vec<&str> {
        self.shim_flags
            .split_whitespace()
            .chain(METRICS_FLAGS)
            .collect()
    }
}

impl CommandsPlan {
    pub(crate) fn tests(&self) -> Vec<&str> {
        chosen(
            &TESTS,
            &Vec::from_iter(self.tests.iter().map(String::as_str)),
        )
    }
}

impl MemoryPlan {
    pub(crate) fn types(&self) -> Vec<DataType> {
        chosen(DataType::value_variants(), &self.types)
    }
}

impl Scope {
    /// Like [`Self::contenders`], for a mode that runs only its `usual` stacks unless asked.
    pub(crate) fn choose(
        &self,
        possible: &[Contender],
        usual: &[Contender],
    ) -> Result<Vec<Contender>> {
        self.contenders(if self.stacks.is_empty() {
            usual
        } else {
            possible
        })
    }

    /// The stacks to run, given those that the mode has.
    pub(crate) fn contenders(&self, possible: &[Contender]) -> Result<Vec<Contender>> {
        if let Some(stack) = self.stacks.iter().find(|stack| !possible.contains(stack)) {
            let names: Vec<String> = possible.iter().map(name).collect();
            bail!(
                "this mode has no stack {}: choose from {}",
                name(stack),
                names.join(", ")
            );
        }
        Ok(chosen(possible, &self.stacks))
    }
}

impl ServerFlags {
    pub(crate) fn words(&self) -> Vec<&str> {
        self.server_flags.split_whitespace().collect()
    }

    /// Lets `start` start a stack, with the programs and the mitigation that are asked for.
    pub(crate) fn launch<T>(
        &self,
        stack: Contender,
        start: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let start = || match self.disable_store_bypass {
            true => speculation::without_store_bypass(start),
            false => start(),
        };
        if let Some(variable) = stack.variable() {
            return Variant::during(|variant| variant.environment.push(variable), start);
        } else if stack != Contender::VsockvBaseline {
            return start();
        }
        let folder = (self.baseline.clone()).context("vsockv-baseline needs --baseline FOLDER")?;
        Variant::during(|variant| variant.folder = Some(folder), start)
    }

    /// Fails if a server that [`Self::launch`] started lacks the mitigation that it should have.
    pub(crate) fn check(&self, server: &Process) -> Result<()> {
        match self.disable_store_bypass {
            true => speculation::check_mitigated(&server.proc_file("status")?),
            false => Ok(()),
        }
    }

    /// Adds the baseline to the stacks of a run, if there is one.
    pub(crate) fn with_baseline(&self, mut stacks: Vec<Contender>) -> Vec<Contender> {
        stacks.extend(self.baseline.as_ref().map(|_| Contender::VsockvBaseline));
        stacks.sort();
        stacks
    }
}

fn existing(folder: &str) -> std::io::Result<PathBuf> {
    std::fs::canonicalize(folder)
}

/// How the command line spells a value.
pub(crate) fn name(value: &impl ValueEnum) -> String {
    value
        .to_possible_value()
        .unwrap_or_default()
        .get_name()
        .to_owned()
}

/// The wanted items once each and in their usual order, or all if none is named.
fn chosen<T: Copy + PartialEq>(all: &[T], wanted: &[T]) -> Vec<T> {
    let is_wanted = |item: &T| wanted.is_empty() || wanted.contains(item);
    all.iter().copied().filter(is_wanted).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(arguments: &[&str]) -> Plan {
        match Options::parse_from([&["vsockv-memtier", "native"], arguments].concat()).mode {
            Mode::Native { plan, .. } => plan,
            _ => unreachable!("the mode is native"),
        }
    }

    #[test]
    fn takes_lists_and_flags_that_start_with_dashes() {
        let plan = plan(&[
            "--workloads",
            "large,paper,large",
            "--shim-flags",
            "--links 4",
        ]);
        assert_eq!(plan.workloads(), [Workload::Paper, Workload::Large]);
        assert_eq!(plan.shim_flags()[..2], ["--links", "4"]);
    }

    #[test]
    fn refuses_a_stack_that_the_mode_lacks() {
        let possible = [Contender::Vsockv, Contender::RedisSocat];
        assert_eq!(
            plan(&[]).common.scope.contenders(&possible).unwrap(),
            possible
        );
        let error = plan(&["--stacks", "valkey"])
            .common
            .scope
            .contenders(&possible)
            .unwrap_err();
        assert!(
            error
                .to_string()
                .ends_with("valkey: choose from vsockv, redis-socat")
        );
    }
}
