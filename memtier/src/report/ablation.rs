//! The table that shows what each step from Redis behind socat to vsockv gains.

use anyhow::Result;

use super::format::{decimal, head, table, whole};
use super::{CHART_FILE, chart, speed};
use crate::ablation::STEPS;
use crate::deployment::Contender;
use crate::options::name;
use crate::rounds::{Run, Timing};
use crate::sample::{Series, ratio};

const TITLE: &str = "From Redis + socat to vsockv, one change at a time";

/// Each place has a name, a method, a timing and its series.
pub(crate) fn write_ablation(
    run: &Run,
    places: &[(&str, String, Timing, Vec<Series>)],
) -> Result<()> {
    let (mut columns, mut details) = (Vec::new(), String::new());
    for (place, method, timing, series) in places {
        for rivals in series.chunk_by(|a, b| a.workload == b.workload) {
            columns.push((format!("{place}, {}", name(&rivals[0].workload)), rivals));
        }
        let (tables, timing) = (speed::tables(place, series), speed::method(timing));
        details += &format!("\n\n# In full: {place}\n\n{tables}{timing} {method}");
    }
    let mut rows = vec![head("Stack,What changes")];
    rows[0].extend(columns.iter().map(|column| format!("{}: ops/s", column.0)));
    for (stack, change) in STEPS
        .into_iter()
        .filter(|step| run.contenders.contains(&step.0))
    {
        let mut row = vec![stack.label().to_owned(), change.to_owned()];
        row.extend(columns.iter().map(|(_, rivals)| {
            let rate = |stack: Contender| {
                let series = rivals.iter().find(|series| series.contender == stack);
                series?.median(|turn| turn.operations_per_second)
            };
            let gain = rate(stack).zip(rate(Contender::RedisSocat));
            let gain = decimal(gain.and_then(|(ours, start)| ratio(ours, start)), 1, "x");
            format!("{} ({gain})", whole(rate(stack))).replace(" ()", "")
        }));
        rows.push(row);
    }
    let bands = Vec::from_iter(
        columns
            .into_iter()
            .map(|(title, rivals)| chart::speed_band(title, rivals)),
    );
    run.output
        .write(CHART_FILE, &chart::draw(TITLE, &chart::SPEED, &bands))?;
    let report = format!(
        "# {TITLE}\n\n{}\nRatios are to Redis + socat. Natively the link is a Unix socket, and in \
         the emulated guest it is VSOCK. A limit on writes holds for both ends of the link; \
         batches form as usual, and leave in pieces of that size.\n\n\
         ![The medians as bars]({CHART_FILE}){details}",
        table(&rows)
    );
    run.output.publish(&report, &run.software)
}
