//! Measures `vsockv tunnel` without and with its cache.

pub(crate) mod case;
mod turn;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use vsockv_tests::Program;
use vsockv_tests::tls::Simulation;

use self::case::Case;
pub(crate) use self::turn::Measured;
use self::turn::Turn;
use crate::deployment::{Contender, Deployment, Emulated, Native, Site};
use crate::load::Memtier;
use crate::options::{CachePlan, name};
use crate::report::{self, Output};

/// Where the server runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Place {
    /// On this machine, with a Unix socket in place of VSOCK
    Native,
    /// In an emulated guest, behind a virtio-vsock device
    Guest,
}

/// The rounds of one case in one place.
pub(crate) struct Comparison {
    pub(crate) place: Place,
    pub(crate) case: Case,
    pub(crate) plain: Vec<Measured>,
    pub(crate) cached: Vec<Measured>,
}

pub(crate) fn run(plan: &CachePlan) -> Result<()> {
    let stacks = plan.server.with_baseline(vec![Contender::Vsockv]);
    ensure!(
        stacks.len() == 1,
        "this mode compares no builds: leave out --baseline"
    );
    let memtier = Memtier::find()?;
    let contenders = plan.common.scope.contenders(&[Contender::VsockvTunnel])?;
    let mut software = report::software(&contenders)?;
    software.push(memtier.version()?);
    let output = Output::prepare(&plan.common.scope, "cache")?;
    // Now, because later the build would be pinned to one CPU.
    Program::Server.path()?;

    let mut comparisons = Vec::new();
    for place in plan.places() {
        let simulation = Simulation::new()?;
        let mut turn = Turn {
            plan,
            memtier: &memtier,
            simulation: &simulation,
            cpus: None,
        };
        comparisons.extend(match place {
            Place::Native => {
                let site = Native::new(Vec::new(), &plan.server)?;
                let site = site.with_settings(vec![simulation.flag()]);
                turn.cpus = Some(site.cpus());
                compare(&turn, place, || site.deploy(Contender::Vsockv))?
            }
            Place::Guest => {
                let site = Emulated::boot(&stacks, Vec::new(), &plan.server, plan.cpus)?;
                compare(&turn, place, || site.deploy_attesting(&simulation))?
            }
        });
    }
    report::write_cache(&output, plan, &software, &comparisons)
}

fn compare<'a>(
    turn: &Turn<'_>,
    place: Place,
    deploy: impl Fn() -> Result<Box<dyn Deployment + 'a>>,
) -> Result<Vec<Comparison>> {
    let mut comparisons = Vec::new();
    for case in turn.plan.cases() {
        let (mut plain, mut cached) = (Vec::new(), Vec::new());
        let mut rivals = [
            ("no cache", false, &mut plain),
            ("cache", true, &mut cached),
        ];
        for round in 1..=turn.plan.common.rounds.get() {
            for (label, has_cache, rounds) in &mut rivals {
                let label = format!("{}, {}, round {round}, {label}", name(&place), name(&case));
                let measured = deploy().and_then(|stack| turn.take(&*stack, case, *has_cache));
                let measured = measured.context(label.clone())?;
                eprintln!(
                    "{label}: {} ops/s; {} of {} reads reached the server",
                    report::whole(Some(measured.operations_per_second)),
                    report::whole(Some(measured.server_reads)),
                    report::whole(Some(measured.reads)),
                );
                rounds.push(measured);
            }
            rivals.rotate_left(1);
        }
        comparisons.push(Comparison {
            place,
            case,
            plain,
            cached,
        });
    }
    Ok(comparisons)
}
