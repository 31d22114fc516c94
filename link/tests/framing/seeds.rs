//! Runs a randomised check under many seeds, and names the one that fails.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

const VARIABLE: &str = "VSOCKV_LINK_SEEDS";

/// Runs seeds `0..count`, or the range that the variable gives. Returns whether it ran the former.
pub(crate) fn for_each_seed(count: u64, mut check: impl FnMut(Rng)) -> bool {
    let chosen = std::env::var(VARIABLE).ok().map(|text| {
        let bounds = text.split_once("..");
        let range = bounds.and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
        (range.filter(|range| !range.is_empty())).expect("the seeds are a range, such as 7..8")
    });
    for seed in chosen.clone().unwrap_or(0..count) {
        let outcome = catch_unwind(AssertUnwindSafe(|| check(Rng::with_seed(seed))));
        let replay = format!("{VARIABLE}={seed}..{}", seed + 1);
        assert!(outcome.is_ok(), "seed {seed} failed; replay with {replay}");
    }
    chosen.is_none()
}

/// A size from 1 to `max`, each order of magnitude as likely as another.
pub(crate) fn size_up_to(rng: &mut Rng, max: usize) -> usize {
    let ceiling = 2 << rng.u32(0..=max.ilog2());
    rng.usize(1..=max.min(ceiling))
}
