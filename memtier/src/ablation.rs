//! Goes from Redis behind socat to vsockv one change at a time, natively and in a guest.

use anyhow::Result;

use crate::deployment::{Contender, Emulated, Native, Site};
use crate::options::AblationPlan;
use crate::report;
use crate::rounds::{Run, Timing};
use crate::workload::Workload;

/// Each with what it changes from the one before.
pub(crate) const STEPS: [(Contender, &str); 8] = [
    (Contender::RedisSocat, "the start"),
    (Contender::RedisRelays, "event-driven relays"),
    (Contender::VsockvRelays, "the server"),
    (Contender::VsockvRelay, "no inner relay"),
    (Contender::Vsockv64, "multiplexing"),
    (Contender::Vsockv512, "512 B in a write"),
    (Contender::Vsockv4096, "4 KiB in a write"),
    (Contender::Vsockv, "32 KiB in a write"),
];

pub(crate) fn run(options: &AblationPlan) -> Result<()> {
    let AblationPlan { plan, server, .. } = options;
    let stacks = plan.common.scope.contenders(&STEPS.map(|step| step.0))?;
    let run = Run::prepare(&plan.common.scope, &stacks, "ablation")?;
    let workloads = plan.workloads_or(&[Workload::Default, Workload::Paper]);
    let native = Native::new(plan.shim_flags(), server)?;
    let series = run.measure(&native, &workloads, &plan.timing())?;
    let mut places = vec![(Native::NAME, native.method(), plan.timing(), series)];
    if options.guest_rounds > 0 {
        let guest = Emulated::boot(&stacks, plan.shim_flags(), server, options.cpus)?;
        let warm_up = u64::from(options.guest_warm_up);
        let timing = Timing {
            rounds: options.guest_rounds,
            counted: warm_up..warm_up + u64::from(plan.seconds.get()),
        };
        let series = run.measure(&guest, &workloads, &timing)?;
        places.push((Emulated::NAME, guest.method(), timing, series));
    }
    report::write_ablation(&run, &places)
}
