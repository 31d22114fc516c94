//! Measures how much of its speed a server keeps when its keys outgrow the CPU's caches.

use anyhow::{Result, ensure};

use crate::cache::case::{VALUE, key};
use crate::deployment::{Contender, Deployment, Native, Site};
use crate::options::KeysPlan;
use crate::pipeline::Pipeline;
use crate::rounds::{Run, measure_turn};
use crate::sample::Figures;
use crate::workload::Workload;
use crate::{report, turns};

const CONTENDERS: [Contender; 3] = [Contender::Vsockv, Contender::Redis, Contender::Valkey];

pub(crate) fn run(plan: &KeysPlan) -> Result<()> {
    let stacks = (plan.common.scope).choose(Native::CONTENDERS, &CONTENDERS)?;
    let run = Run::prepare(&plan.common.scope, &stacks, "keys")?;
    let turn = |site: &Native<'_>, contender, keys: u64| -> Result<Figures> {
        let stack = site.deploy(contender)?;
        site.as_load(|| fill(&*stack, keys))?;
        let flags = Workload::Pipelined.flags();
        let flags = format!("{flags} --key-minimum 1 --key-maximum {keys}");
        measure_turn(&*stack, contender, |stack| {
            let counted = 0..plan.seconds.get().into();
            let load = || (run.memtier).run_at(stack.address(), stack.ca(), &flags, counted);
            let totals = site.as_load(load)?;
            let misses: u64 = stack.client()?.info("stats", "keyspace_misses")?;
            ensure!(misses == 0, "{misses} GETs found no key");
            Ok(totals)
        })
    };
    let stacks = turns::take(stacks, (&plan.server, &plan.common), |site, contender| {
        let sizes = plan.keys.iter();
        sizes
            .map(|keys| turn(site, contender, keys.get().into()))
            .collect()
    })?;
    report::write_keys(&run, plan, &stacks)
}

pub(crate) fn fill(stack: &dyn Deployment, keys: u64) -> Result<()> {
    Pipeline::connect(stack.plain_address())?.repeat(keys, |batch, index| {
        batch.push(&[b"SET", key(index).as_bytes(), &VALUE]);
    })
}
