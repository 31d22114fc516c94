//! The table of how much speed is kept with more keys.

use anyhow::Result;

use super::format::{decimal, head, table, whole};
use super::goals::Goal;
use crate::deployment::Contender;
use crate::options::KeysPlan;
use crate::rounds::Run;
use crate::sample::{Figure, Figures, median, ratio};
use crate::turns::Rounds;
use crate::workload::Workload;

const KEPT_GOAL: Goal = Goal::AtLeast(0.6);
const HEAD: &str = "Stack,Keys,ops/s,p99 ms,Server CPU us/op,Shim CPU us/op,Crossings per request,\
    ops/s kept,Goal,ops per CPU-s kept,Goal";

/// Each round has the figures for each number of keys.
pub(crate) fn write_keys(
    run: &Run,
    plan: &KeysPlan,
    stacks: &[Rounds<Vec<Figures>>],
) -> Result<()> {
    let mut rows = vec![head(HEAD)];
    for stack in stacks {
        let at = |size: usize, figure: Figure| {
            median(stack.rounds.iter().filter_map(|round| figure(&round[size])))
        };
        for (size, keys) in plan.keys.iter().enumerate() {
            let mut row = vec![
                stack.contender.label().to_owned(),
                whole(Some(keys.get().into())),
                whole(at(size, |turn| turn.operations_per_second)),
                decimal(at(size, |turn| turn.p99_milliseconds), 3, ""),
                decimal(at(size, |turn| turn.inside_microseconds), 2, ""),
                decimal(at(size, |turn| turn.outside_microseconds), 2, ""),
                decimal(at(size, |turn| Some(turn.traffic?.crossings)), 3, ""),
            ];
            let figures: [Figure; 2] = [
                |turn| turn.operations_per_second,
                |turn| turn.operations_per_cpu_second,
            ];
            for figure in figures {
                let both = at(size, figure).zip(at(0, figure)).filter(|_| size > 0);
                let kept = both.and_then(|(now, first)| ratio(now, first));
                let judged = kept.filter(|_| stack.contender == Contender::Vsockv);
                row.extend([decimal(kept, 2, "x"), KEPT_GOAL.judge(judged, "x")]);
            }
            rows.push(row);
        }
    }
    let report = format!(
        "# Speed by the number of keys\n\n{}\n## Method\n\nA fresh server gets all the keys, and \
         then `{}` over them for {} s. Every GET hits. Each figure is the median of {} round(s), \
         and each ratio is to the same stack with the first number of keys.",
        table(&rows),
        Workload::Pipelined
            .flags()
            .split(" --key")
            .next()
            .unwrap_or_default(),
        plan.seconds,
        plan.common.rounds,
    );
    run.output.publish(&report, &run.software)
}
