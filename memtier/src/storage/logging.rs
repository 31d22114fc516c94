//! Measures what the append-only log costs in throughput.

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use vsockv_tests::Program;
use vsockv_tests::storage::Disk;

use super::CONTENDERS;
use crate::affinity::on_cpu;
use crate::deployment::{Contender, Deployment, Native, Site};
use crate::load::Memtier;
use crate::options::{LoggingPlan, name};
use crate::report::{self, Output};
use crate::rounds::take_turn;
use crate::sample::{Figures, Series};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(crate) enum Policy {
    /// No storage at all
    None,
    /// A log that is synced once a second
    Everysec,
    /// A log that is synced before each reply
    Always,
}

pub(crate) fn run(plan: &LoggingPlan) -> Result<()> {
    let memtier = Memtier::find()?;
    let contenders = plan.common.scope.contenders(CONTENDERS)?;
    let mut software = report::software(&contenders)?;
    software.push(memtier.version()?);
    let output = Output::prepare(&plan.common.scope, "logging")?;
    // Now, because later the build would be pinned to one CPU.
    Program::Server.path()?;

    let mut rivals = Vec::new();
    for contender in contenders {
        let empty = || Series {
            workload: plan.workload,
            contender,
            turns: Vec::new(),
        };
        rivals.extend(
            Policy::value_variants()
                .iter()
                .map(|&policy| (policy, empty())),
        );
    }
    for round in 1..=plan.common.rounds.get() {
        for (policy, series) in &mut rivals {
            let turn = format!(
                "round {round}, {}, {}",
                series.contender.label(),
                name(policy)
            );
            let figures =
                measure(plan, &memtier, series.contender, *policy).context(turn.clone())?;
            eprintln!(
                "{turn}: {} ops/s",
                report::whole(figures.operations_per_second)
            );
            series.turns.push(figures);
        }
        rivals.rotate_left(1);
    }
    rivals.sort_by_key(|(policy, series)| (series.contender, *policy));
    report::write_logging(&output, plan, &software, &rivals)
}

fn measure(
    plan: &LoggingPlan,
    memtier: &Memtier,
    contender: Contender,
    policy: Policy,
) -> Result<Figures> {
    let disk = Disk::new()?;
    let (directory, key) = (disk.directory().display().to_string(), disk.seal_key());
    let policy_name = name(&policy);
    let (mut settings, mut shim_flags) = (Vec::new(), Vec::new());
    if policy != Policy::None {
        settings.extend([
            "--save",
            "",
            "--appendonly",
            "yes",
            "--appendfsync",
            &policy_name,
        ]);
        if contender.peer().is_none() {
            settings.extend(["--seal-key", &key]);
            shim_flags.extend(["--dir", &directory]);
        }
    }
    let site = Native::new(shim_flags, &plan.server)?.with_settings(settings);
    take_turn(&site, contender, |stack: &dyn Deployment| {
        let load = || memtier.run(stack, plan.workload, 0..plan.seconds.get().into());
        let totals = site.load_cpu().map_or_else(load, |cpu| on_cpu(cpu, load))?;
        let is_logging = stack.client()?.info::<u8>("persistence", "aof_enabled")? == 1;
        ensure!(
            is_logging == (policy != Policy::None),
            "aof_enabled is wrong"
        );
        Ok(totals)
    })
}
