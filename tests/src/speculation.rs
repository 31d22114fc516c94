//! The kernel's mitigation of speculative store bypass, which trusted hardware may force on.

use std::fs;

use anyhow::{Context, Result, ensure};
use rustix::process::{SpeculationFeature, SpeculationFeatureControl, control_speculative_feature};

/// Runs `work` under the mitigation. The threads and processes that it starts stay under it.
pub fn without_store_bypass<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let set = |control| {
        control_speculative_feature(SpeculationFeature::SpeculativeStoreBypass, control)
            .context("this kernel does not let a thread choose its speculative store bypass")
    };
    set(SpeculationFeatureControl::DISABLE)?;
    check_mitigated(&fs::read_to_string("/proc/thread-self/status")?)?;
    let outcome = work();
    set(SpeculationFeatureControl::ENABLE)?;
    outcome
}

/// Fails unless the text of `/proc/PID/status` says that the mitigation is on.
pub fn check_mitigated(status: &str) -> Result<()> {
    let state = status
        .lines()
        .find_map(|line| line.strip_prefix("Speculation_Store_Bypass:"))
        .map_or("unknown", str::trim);
    ensure!(
        state.ends_with(" mitigated"),
        "speculative store bypass is not disabled: its state is {state:?}"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_mitigated_state_passes() {
        let check = |state| check_mitigated(&format!("Speculation_Store_Bypass:\t{state}\nX: y"));
        assert!(check("thread mitigated").is_ok() && check("globally mitigated").is_ok());
        assert!(check("thread vulnerable").is_err() && check_mitigated("").is_err());
    }
}
