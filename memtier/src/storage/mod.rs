//! The figures of sealed storage. The files go under `TMPDIR`.

pub(crate) mod data;
pub(crate) mod logging;
pub(crate) mod snapshots;
mod subject;

use anyhow::{Result, ensure};
use vsockv_tests::storage::kills;

use crate::deployment::Contender;
use crate::options::KillsPlan;
use crate::report::{self, Output};

const CONTENDERS: &[Contender] = &[Contender::Vsockv, Contender::Redis];

pub(crate) fn run_kills(plan: &KillsPlan) -> Result<()> {
    let software = report::software(&plan.scope.contenders(&[Contender::Vsockv])?)?;
    let output = Output::prepare(&plan.scope, "kills")?;
    let tallies = kills::run(plan.kills.get().into(), &plan.server.words())?;
    report::write_kills(&output, plan, &software, &tallies)?;
    let is_sound = |(_, tally): &(_, kills::Tally)| tally.lost == 0 && tally.torn == 0;
    ensure!(
        tallies.iter().all(is_sound),
        "FAILED: writes were lost or torn"
    );
    Ok(())
}
