//! The figures of one turn, and their medians over the rounds.

use crate::deployment::Contender;
use crate::traffic::Traffic;
use crate::workload::Workload;

pub(crate) const MEGABYTE: u64 = 1_000_000;

/// The figures of one turn. One that does not apply is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Figures {
    pub(crate) operations_per_second: Option<f64>,
    pub(crate) p50_milliseconds: Option<f64>,
    pub(crate) p99_milliseconds: Option<f64>,
    /// Per CPU-second of what would run inside the enclave.
    pub(crate) operations_per_cpu_second: Option<f64>,
    /// The CPU time for one operation of what would run inside the enclave.
    pub(crate) inside_microseconds: Option<f64>,
    /// The CPU time for one operation of the shim or the outer relay.
    pub(crate) outside_microseconds: Option<f64>,
    /// The same of the tunnel.
    pub(crate) tunnel_microseconds: Option<f64>,
    /// What crossed the link for one operation.
    pub(crate) traffic: Option<Traffic>,
}

/// All the turns of one stack at one workload.
#[derive(Debug)]
pub(crate) struct Series {
    pub(crate) workload: Workload,
    pub(crate) contender: Contender,
    pub(crate) turns: Vec<Figures>,
}

/// Picks one of the figures.
pub(crate) type Figure = fn(&Figures) -> Option<f64>;

impl Series {
    pub(crate) fn median(&self, figure: impl Fn(&Figures) -> Option<f64>) -> Option<f64> {
        median(self.turns.iter().filter_map(figure))
    }
}

/// The middle value, or the mean of the middle two.
pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut sorted: Vec<f64> = values.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    let upper = *sorted.get(sorted.len() / 2)?;
    Some(upper.midpoint(sorted[(sorted.len() - 1) / 2]))
}

/// A quotient, unless the divisor was too small to measure.
pub(crate) fn ratio(dividend: f64, divisor: f64) -> Option<f64> {
    (divisor > 0.0).then(|| dividend / divisor)
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// A series whose turns have these rates, and twice as many operations per CPU-second.
    pub(crate) fn series(workload: Workload, contender: Contender, rates: &[f64]) -> Series {
        let turn = |&rate: &f64| Figures {
            operations_per_second: Some(rate),
            operations_per_cpu_second: Some(2.0 * rate),
            ..Figures::default()
        };
        Series {
            workload,
            contender,
            turns: rates.iter().map(turn).collect(),
        }
    }

    #[test]
    fn the_median_ignores_order_and_outliers() {
        assert_eq!(median([]), None);
        assert_eq!(median([7.0]), Some(7.0));
        assert_eq!(median([900.0, 1.0, 2.0]), Some(2.0));
        assert_eq!(median([900.0, 4.0, 1.0, 2.0]), Some(3.0));
    }

    #[test]
    fn nothing_is_divided_by_zero() {
        assert_eq!(ratio(3.0, 2.0), Some(1.5));
        assert_eq!(ratio(3.0, 0.0), None);
    }
}
