//! The tables of latency at a fixed rate.

use std::time::Duration;

use anyhow::Result;

use super::chart::{self, Band, Panels};
use super::format::{decimal, head, table, whole};
use super::{CHART_FILE, Output};
use crate::deployment::{Contender, Route};
use crate::latency::{KEYS, WARM_UP, Waits};
use crate::options::LatencyPlan;
use crate::sample::{median, ratio};
use crate::turns::Rounds;

const PER_MILLE: [usize; 3] = [500, 990, 999];
const PANELS: Panels = Panels {
    headings: &["p50, microseconds", "p99", "p99.9"],
    better: "Shorter",
};
const HEAD: &str = "Stack,p50 us,p99 us,p99.9 us,p99 to the better peer,Server CPU us/op,\
    Shim or relay and tunnel CPU us/op";

/// Each round has the waits for each number of connections.
pub(crate) fn write_latency(
    output: &Output,
    plan: &LatencyPlan,
    software: &[String],
    stacks: &[Rounds<Vec<Waits>>],
) -> Result<()> {
    let title = format!(
        "Latency at {} requests a second",
        whole(Some(plan.rate.get().into()))
    );
    let (mut tables, mut bands) = (String::new(), Vec::new());
    for (index, connections) in plan.connections.iter().enumerate() {
        let over_rounds = |stack: &Rounds<Vec<Waits>>, figure: &dyn Fn(&Waits) -> Option<f64>| {
            median(
                stack
                    .rounds
                    .iter()
                    .filter_map(|round| figure(&round[index])),
            )
        };
        let at = |stack, share| over_rounds(stack, &|waits| percentile(&waits.latencies, share));
        let is_peer = |stack: Contender| {
            stack.peer().is_some() && stack.route() == Route::Direct && stack != Contender::RedisTls
        };
        let peers = stacks.iter().filter(|stack| is_peer(stack.contender));
        let best = peers.filter_map(|peer| at(peer, 990)).reduce(f64::min);
        let (mut rows, mut bars) = (vec![head(HEAD)], Vec::new());
        for stack in stacks {
            let waits = PER_MILLE.map(|share| at(stack, share));
            let mut row = vec![stack.contender.label().to_owned()];
            row.extend(waits.map(whole));
            row.extend([
                decimal(
                    waits[1].zip(best).and_then(|(p99, best)| ratio(p99, best)),
                    2,
                    "x",
                ),
                decimal(
                    over_rounds(stack, &|waits| Some(waits.server_microseconds)),
                    1,
                    "",
                ),
                decimal(
                    over_rounds(stack, &|waits| waits.outside_microseconds),
                    1,
                    "",
                ),
            ]);
            rows.push(row);
            bars.push((stack.contender, waits.to_vec()));
        }
        let title = format!("{connections} connection(s)");
        tables += &format!("## {title}\n\n{}\n", table(&rows));
        bands.push(Band { title, bars });
    }
    output.write(CHART_FILE, &chart::draw(&title, &PANELS, &bands))?;
    let report = format!(
        "# {title}\n\n{tables}![The medians as bars]({CHART_FILE})\n\n## Method\n\nGETs of {KEYS} \
         keys with 32-byte values arrive as a Poisson process, each on a random connection, whether \
         or not replies have come. A latency counts from when its request was due. A turn counts {} s \
         after {WARM_UP:?}, and each figure is the median of {} round(s). The stacks run natively, \
         with a Unix socket in place of VSOCK. CPU times include opening the connections.",
        plan.seconds, plan.common.rounds,
    );
    output.publish(&report, software)
}

/// The microseconds that so many of each thousand do not exceed.
fn percentile(latencies: &[Duration], per_mille: usize) -> Option<f64> {
    let rank = (latencies.len() * per_mille)
        .div_ceil(1000)
        .checked_sub(1)?;
    Some(latencies.to_vec().select_nth_unstable(rank).1.as_nanos() as f64 / 1000.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_go_by_rank() {
        let latencies = Vec::from_iter((1..=2000).rev().map(Duration::from_micros));
        let found = PER_MILLE.map(|share| percentile(&latencies, share));
        assert_eq!(found, [1000.0, 1980.0, 1998.0].map(Some));
        assert_eq!(percentile(&[], 500), None);
    }
}
