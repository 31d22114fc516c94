//! Sets vsockv's figures against its goals.

use super::format::{decimal, head, table};
use crate::deployment::{Contender, Emulated, Native, Route, Site};
use crate::sample::{Figure, Series, ratio};
use crate::workload::Workload;

#[derive(Clone, Copy)]
pub(super) enum Goal {
    AtLeast(f64),
    AtMost(f64),
}

impl Goal {
    /// Such as `0.8x, met`.
    pub(super) fn judge(self, value: Option<f64>, unit: &str) -> String {
        value.map_or_else(String::new, |value| {
            let (bound, is_met) = match self {
                Self::AtLeast(bound) => (bound, value >= bound),
                Self::AtMost(bound) => (bound, value <= bound),
            };
            format!("{bound}{unit}, {}", if is_met { "met" } else { "missed" })
        })
    }
}

/// The plain peer that is highest in `figure`. Those behind relays count only if no other ran.
pub(super) fn better_peer(rivals: &[Series], figure: Figure) -> Option<&Series> {
    let rank = |series: &Series| {
        (
            series.contender.route() == Route::Direct,
            series.median(figure),
        )
    };
    let is_peer = |stack: Contender| stack.peer().is_some() && stack != Contender::RedisTls;
    let peers = rivals.iter().filter(|series| is_peer(series.contender));
    peers.reduce(|a, b| if rank(b) > rank(a) { b } else { a })
}

/// For throughput to Redis behind socat in a guest; and to the better peer, for throughput, p99
/// and operations per server CPU-second.
fn goals(workload: Workload) -> [Option<Goal>; 4] {
    let least = |bound| Some(Goal::AtLeast(bound));
    let tail = Some(Goal::AtMost(1.2));
    match workload {
        Workload::Default => [least(80.0), least(1.0), tail, least(8.0)],
        Workload::Paper => [least(20.0), least(1.0), tail, None],
        Workload::Single => [least(4.0), None, None, None],
        Workload::Large => [least(3.0), least(1.0), tail, None],
        Workload::Pipelined => [None, None, None, least(2.5)],
    }
}

/// The table for one workload at one site, or nothing if there is nothing to compare.
pub(super) fn compare(site: &str, rivals: &[Series]) -> String {
    let find = |stack| rivals.iter().find(|series| series.contender == stack);
    let Some(ours) = find(Contender::Vsockv) else {
        return String::new();
    };
    let (workload, is_native) = (ours.workload, site == Native::NAME);
    let mut rows = vec![head("vsockv's,Figure,Goal")];
    let mut add = |what: String, value: Option<f64>, goal: Option<Goal>, unit| {
        let verdict = goal.map_or_else(String::new, |goal| goal.judge(value, unit));
        rows.extend(value.map(|_| vec![what, decimal(value, 2, unit), verdict]));
    };
    let mut against = |what: &str, figure: Figure, peer: Option<&Series>, goal| {
        if let Some(peer) = peer {
            let both = ours.median(figure).zip(peer.median(figure));
            let value = both.and_then(|(ours, theirs)| ratio(ours, theirs));
            add(
                format!("{what}, to {}", peer.contender.label()),
                value,
                goal,
                "x",
            );
        }
    };
    let speed: Figure = |turn| turn.operations_per_second;
    let thrift: Figure = |turn| turn.operations_per_cpu_second;
    let p99: Figure = |turn| turn.p99_milliseconds;
    let [in_guest, to_peer, tail, per_cpu] = goals(workload);
    let in_guest = in_guest.filter(|_| site == Emulated::NAME);
    against("throughput", speed, find(Contender::RedisSocat), in_guest);
    let direct =
        |figure| better_peer(rivals, figure).filter(|peer| peer.contender.route() == Route::Direct);
    against("throughput", speed, direct(speed), to_peer);
    against("p99", p99, direct(speed), tail);
    against("ops per server CPU-s", thrift, direct(thrift), per_cpu);
    if workload == Workload::Large {
        for (way, name) in ["in", "out"].into_iter().enumerate() {
            let share = ours.median(|turn| turn.traffic?.directions[way].full_percent());
            add(
                format!("bytes in full writes, {name}"),
                share,
                is_native.then_some(Goal::AtLeast(90.0)),
                "%",
            );
        }
    }
    match rows.len() {
        1 => String::new(),
        _ => table(&rows) + "\n",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::format::tests::cells;
    use crate::sample::tests::series;

    #[test]
    fn goals_are_against_the_best_plain_peer_and_depend_on_the_site() {
        let rivals = [
            (Contender::Vsockv, 900.0),
            (Contender::RedisSocat, 10.0),
            (Contender::Redis, 800.0),
            (Contender::ValkeyThreads, 1000.0),
            (Contender::VsockvDirect, 2000.0),
        ]
        .map(|(stack, rate)| series(Workload::Default, stack, &[rate]));
        let native = compare(Native::NAME, &rivals);
        assert_eq!(
            cells(&native, "throughput, to Valkey, I/O threads")[1..],
            ["0.90x", "1x, missed"]
        );
        assert_eq!(
            cells(&native, "throughput, to Redis + socat")[1..],
            ["90.00x", ""]
        );
        let guest = compare(Emulated::NAME, &rivals[..2]);
        assert_eq!(cells(&guest, "throughput, to Redis + socat")[2], "80x, met");
        assert_eq!(Goal::AtMost(1.2).judge(Some(1.3), "x"), "1.2x, missed");
    }
}
