//! Pins programs to CPUs.

use anyhow::{Result, bail};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// The first two CPUs that this process may use.
pub(crate) fn two_cpus() -> Result<(usize, usize)> {
    let allowed = sched_getaffinity(None)?;
    let mut cpus = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu));
    match (cpus.next(), cpus.next()) {
        (Some(first), Some(second)) => Ok((first, second)),
        _ => bail!("the load and the stack need a CPU each: run this on two or more"),
    }
}

/// Runs `start` on one CPU. The processes that it starts inherit that CPU and stay on it.
pub(crate) fn on_cpu<T>(cpu: usize, start: impl FnOnce() -> Result<T>) -> Result<T> {
    let allowed = sched_getaffinity(None)?;
    let mut only = CpuSet::new();
    only.set(cpu);
    sched_setaffinity(None, &only)?;
    let outcome = start();
    sched_setaffinity(None, &allowed)?;
    outcome
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use vsockv_tests::programs::output_of;

    use super::*;

    #[test]
    fn a_child_is_pinned_and_its_parent_is_free_again() {
        let allowed = sched_getaffinity(None).unwrap();
        let cpu = rustix::thread::sched_getcpu();
        let status = on_cpu(cpu, || {
            output_of(Command::new("cat").arg("/proc/self/status"))
        });
        assert!(
            status
                .unwrap()
                .contains(&format!("Cpus_allowed_list:\t{cpu}\n"))
        );
        assert_eq!(sched_getaffinity(None).unwrap(), allowed);
    }
}
