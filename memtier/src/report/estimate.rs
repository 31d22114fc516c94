//! Estimates throughput on Nitro from a native run and from published costs.

use super::format::{decimal, head, table, whole};
use crate::deployment::Contender;
use crate::options::name;
use crate::sample::{Series, ratio};
use crate::workload::Workload;

/// The bytes of a write, and how many of them one VSOCK connection carries in a second.
const WRITE_RATES: [(f64, f64); 3] = [(64.0, 132e3), (4096.0, 90e3), (32768.0, 38e3)];
const ROUND_TRIP_MICROSECONDS: f64 = 80.0;
const SOCAT_ROUND_TRIP_MICROSECONDS: f64 = 800.0;
/// What was measured on Nitro: operations a second, and what carried them.
const PUBLISHED: [(Workload, Contender, f64, &str); 2] = [
    (Workload::Paper, Contender::RedisSocat, 21e3, "socat"),
    (
        Workload::Default,
        Contender::RedisRelays,
        19.1e3,
        "QProxy, under a memtier load that may differ from ours",
    ),
];

pub(super) fn section(all: &[Series]) -> String {
    let find = |workload, stack| {
        let is_it = |series: &&Series| (series.workload, series.contender) == (workload, stack);
        all.iter().find(is_it).and_then(estimate)
    };
    let titles =
        "Workload,Stack,Link writes per request,Bytes per write,Estimated ops/s,To Redis + socat";
    let mut rows = vec![head(titles)];
    rows.extend(all.iter().filter_map(|series| {
        let (rate, start) = (
            estimate(series)?,
            find(series.workload, Contender::RedisSocat),
        );
        Some(vec![
            name(&series.workload),
            series.contender.label().to_owned(),
            decimal(series.median(|turn| Some(turn.traffic?.writes)), 3, ""),
            whole(write_bytes(series)),
            whole(Some((rate / 100.0).round() * 100.0)),
            decimal(start.and_then(|start| ratio(rate, start)), 1, "x"),
        ])
    }));
    if rows.len() == 1 {
        return String::new();
    }
    let checks = PUBLISHED.map(|(workload, stack, published, proxy)| {
        let found = match find(workload, stack) {
            Some(rate) => format!("The model gives {:.1}x that", rate / published),
            None => "This run cannot check the model against that".into(),
        };
        let (rate, workload) = (whole(Some(published)), name(&workload));
        format!("- Redis on Nitro did {rate} ops/s behind {proxy}. {found}, for `{workload}`.\n")
    });
    format!(
        "## An estimate for Nitro\n\n**These figures are computed, not measured.**\n\n{}\n\
         For each request, `link` is its writes to the link times the published time of a write of \
         their mean size, and `inside` and `outside` are the CPU times above. The estimate is the \
         lesser of `1 / (link + max(inside, outside))` and `requests under way / (round trip + \
         inside + outside)`. A round trip takes {ROUND_TRIP_MICROSECONDS} us, and \
         {SOCAT_ROUND_TRIP_MICROSECONDS} behind socat. This assumes one core like this machine's \
         on each side, batches as large as here, and clients that cost nothing.\n\n{}\n\
         The published figures are from Lutsch et al., \"An Analysis of AWS Nitro Enclaves for \
         Database Workloads\" (DaMoN 2025) and its data, and from Salamé Messina, \"Towards running \
         legacy applications inside AWS Nitro Type Enclaves\" (TU München, 2024).\n\n",
        table(&rows),
        checks.concat()
    )
}

/// Operations a second, for a stack that has a link.
fn estimate(series: &Series) -> Option<f64> {
    let writes = series.median(|turn| Some(turn.traffic?.writes))?;
    let link = writes * write_microseconds(write_bytes(series)?);
    let inside = series.median(|turn| turn.inside_microseconds)?;
    let outside = series.median(|turn| turn.outside_microseconds)?;
    let round_trip = match series.contender {
        Contender::RedisSocat => SOCAT_ROUND_TRIP_MICROSECONDS,
        _ => ROUND_TRIP_MICROSECONDS,
    };
    let waiting = (round_trip + inside + outside) / series.workload.requests_under_way();
    ratio(1e6, waiting.max(link + inside.max(outside)))
}

fn write_bytes(series: &Series) -> Option<f64> {
    series.median(|turn| ratio(turn.traffic?.bytes, turn.traffic?.writes))
}

/// On a straight line between the published sizes.
fn write_microseconds(bytes: f64) -> f64 {
    let [small, middle, large] = WRITE_RATES.map(|(bytes, rate)| (bytes, 1e6 / rate));
    let (from, to) = if bytes < middle.0 {
        (small, middle)
    } else {
        (middle, large)
    };
    from.1 + (to.1 - from.1) * (bytes - from.0).max(0.0) / (to.0 - from.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::tests::series;
    use crate::traffic::Traffic;

    #[test]
    fn the_link_or_the_round_trip_sets_the_estimate() {
        let rate = |workload, write_bytes: f64| {
            let mut series = series(workload, Contender::Vsockv, &[1.0]);
            let turn = &mut series.turns[0];
            turn.traffic = Some(Traffic::of_relay(2.0, 2.0 * write_bytes));
            (turn.inside_microseconds, turn.outside_microseconds) = (Some(0.0), Some(0.0));
            estimate(&series).map(f64::round)
        };
        assert_eq!(rate(Workload::Default, 10.0), Some(66_000.0));
        assert_eq!(rate(Workload::Default, 32768.0), Some(19_000.0));
        assert_eq!(rate(Workload::Single, 10.0), Some(12_500.0));
    }
}
