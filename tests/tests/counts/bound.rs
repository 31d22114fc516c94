//! Holds counts to their bounds, whatever else the machine is doing.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

const ROUNDS_MAX: usize = 20;

/// What one round counted, and what it may be. The lower end shows that the counting works.
pub(crate) struct Count {
    name: &'static str,
    value: usize,
    bound: RangeInclusive<usize>,
}

impl Count {
    pub(crate) fn new(name: &'static str, value: usize, bound: RangeInclusive<usize>) -> Self {
        Self { name, value, bound }
    }

    /// The percentage of `all_bytes` that writes of the largest size carried.
    pub(crate) fn full_share(full_writes: usize, all_bytes: usize, over: usize) -> Self {
        let percent = full_writes * 32_768 * 100 / all_bytes.max(1);
        Self::new("percent of bytes in full writes", percent, over + 1..=100)
    }

    /// Raises the bound by what timers add in the time that the round took.
    pub(crate) fn with_timers(mut self, per_second: u32, elapsed: Duration) -> Result<Self> {
        let added = usize::try_from((elapsed * per_second).as_secs())?;
        self.bound = *self.bound.start()..=self.bound.end() + added;
        Ok(self)
    }
}

/// Passes at the first round whose counts are all within their bounds. It prints each round.
pub(crate) fn best_round<const N: usize>(
    case: &str,
    mut round: impl FnMut() -> Result<[Count; N]>,
) -> Result<()> {
    for _ in 0..ROUNDS_MAX {
        let counts = round()?;
        for Count { name, value, bound } in &counts {
            println!("{case}: {value} {name}, bound {bound:?}");
        }
        if counts.iter().all(|it| it.bound.contains(&it.value)) {
            return Ok(());
        }
    }
    bail!("{case}: none of {ROUNDS_MAX} rounds was within its bounds")
}

/// Runs every case, so that one failure does not hide the others.
pub(crate) fn all(cases: impl IntoIterator<Item = Result<()>>) -> Result<()> {
    let failures = cases.into_iter().filter_map(Result::err);
    let failures: Vec<_> = failures.map(|cause| format!("{cause:#}")).collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
