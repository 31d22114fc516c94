//! Writes what was measured, with how and where.

mod ablation;
mod cache;
mod chart;
mod collections;
mod commands;
mod estimate;
mod eviction;
mod format;
mod goals;
mod keys;
mod latency;
mod memory;
mod scaling;
mod setting;
mod soak;
mod speed;
mod stalls;
mod storage;

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};
use vsockv_tests::programs::target_folder;

pub(crate) use self::ablation::write_ablation;
pub(crate) use self::cache::write_cache;
pub(crate) use self::eviction::write_eviction;
pub(crate) use self::format::whole;
pub(crate) use self::keys::write_keys;
pub(crate) use self::latency::write_latency;
pub(crate) use self::setting::software;
pub(crate) use self::soak::write_soak;
pub(crate) use self::stalls::write_stalls;
pub(crate) use self::storage::{write_kills, write_logging, write_snapshots};
use crate::collections::Growth;
use crate::commands::{RANGE_DISCOUNT, Rates, SCRIPT, SUBSCRIBERS};
use crate::deployment::{Native, Site};
use crate::memory::Footprints;
use crate::options::{CommandsPlan, MemoryPlan, ScalingPlan, Scope, name};
use crate::rounds::{Run, Timing};
use crate::sample::Series;
use crate::scaling::{CASE_TIME, Times};

const REPORT_FILE: &str = "report.md";
const CHART_FILE: &str = "chart.svg";

/// The folder that a run writes to.
pub(crate) struct Output {
    folder: PathBuf,
}

impl Output {
    /// Creates the folder and removes an earlier report, which could pass for that of a failed run.
    pub(crate) fn prepare(options: &Scope, mode: &str) -> Result<Self> {
        let default = target_folder()?.join("memtier").join(mode);
        let folder = options.output.clone().unwrap_or(default);
        let unusable = || {
            format!(
                "cannot write to {}: choose another --output",
                folder.display()
            )
        };
        fs::create_dir_all(&folder).with_context(unusable)?;
        for file in [REPORT_FILE, CHART_FILE] {
            match fs::remove_file(folder.join(file)) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                outcome => outcome.with_context(unusable)?,
            }
        }
        if cfg!(debug_assertions) {
            eprintln!("warning: this measures a debug build of vsockv; use `cargo run --release`");
        }
        Ok(Self { folder })
    }

    /// Prints and writes a report, followed by where it was made.
    fn publish(&self, report: &str, software: &[String]) -> Result<()> {
        let report = format!("{report}\n\n{}", setting::describe(software)?);
        print!("{report}");
        self.write(REPORT_FILE, &report)
    }

    fn write(&self, file: &str, content: &str) -> Result<()> {
        let path = self.folder.join(file);
        fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
        eprintln!("wrote {}", path.display());
        Ok(())
    }
}

pub(crate) fn write_speed<S: Site>(
    run: &Run,
    timing: &Timing,
    site: &S,
    series: &[Series],
) -> Result<()> {
    // A guest's CPU times are the emulator's, and a real enclave needs no estimate.
    let estimate = (S::NAME == Native::NAME).then(|| estimate::section(series));
    let report = format!(
        "# {}\n\n{}![The medians as bars]({CHART_FILE})\n\n{}## Method\n\n{} {} \
         Only ratios within one run mean much.",
        S::TITLE,
        speed::tables(S::NAME, series),
        estimate.unwrap_or_default(),
        speed::method(timing),
        site.method(),
    );
    let band = |rivals: &[Series]| chart::speed_band(name(&rivals[0].workload), rivals);
    let bands = Vec::from_iter(series.chunk_by(|a, b| a.workload == b.workload).map(band));
    (run.output).write(CHART_FILE, &chart::draw(S::TITLE, &chart::SPEED, &bands))?;
    run.output.publish(&report, &run.software)
}

pub(crate) fn write_commands(
    output: &Output,
    plan: &CommandsPlan,
    software: &[String],
    stacks: &[Rates],
) -> Result<()> {
    let report = format!(
        "# Requests per CPU-second of the server\n\n{table}\n## Method\n\n\
         The stacks take turns under `redis-benchmark {flags}`, which has one CPU and the whole \
         stack another. A turn runs every test on one server, {requests} requests each, and a \
         {RANGE_DISCOUNT}th of that for a range, whose time includes as many pushes. PUBLISH has \
         {SUBSCRIBERS} subscribers, and the scripts are `{SCRIPT}`. Each figure is the median of {rounds} round(s).",
        table = commands::rates(&plan.tests(), stacks),
        flags = plan.benchmark_flags,
        requests = plan.requests,
        rounds = plan.common.rounds,
    );
    output.publish(&report, software)
}

pub(crate) fn write_scaling(
    output: &Output,
    plan: &ScalingPlan,
    software: &[String],
    stacks: &[Times],
) -> Result<()> {
    let report = format!(
        "# Microseconds for each case, by the size of the collection\n\n{table}\n## Method\n\n\
         One client repeats each case in pipelines for {CASE_TIME:?}, with a random element for \
         `#`. The time includes the client's own, and for vsockv the shim's. Each figure is the \
         median of {rounds} round(s).",
        table = scaling::times(stacks),
        rounds = plan.common.rounds,
    );
    output.publish(&report, software)
}

pub(crate) fn write_memory(
    output: &Output,
    plan: &MemoryPlan,
    software: &[String],
    strings: &[Footprints],
    growths: &[Growth],
) -> Result<()> {
    let (mut tables, mut methods) = (Vec::new(), Vec::new());
    if !strings.is_empty() {
        tables.push(memory::table(strings, plan.keys.get()));
        tables.push(memory::goals(strings));
        tables.extend(memory::image_size()?);
        methods.push(memory::method(plan));
    }
    if !growths.is_empty() {
        tables.push(collections::table(growths));
        methods.push(collections::method(plan));
    }
    let report = format!(
        "# Memory and time to start\n\n{}\n## Method\n\n{}",
        tables.join("\n"),
        methods.join("\n\n"),
    );
    output.publish(&report, software)
}
