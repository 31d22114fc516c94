//! Reads what a process uses from the text of its files in `/proc`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

/// The user and system time in `/proc/PID/stat`, with that of the children already waited for.
pub fn cpu_time(stat: &str) -> Result<Duration> {
    // The second field is the program's name, which may hold spaces and brackets.
    const FIELDS_BETWEEN_NAME_AND_UTIME: usize = 11;
    let (_, fields) = stat.rsplit_once(')').context("no name in /proc/PID/stat")?;
    let ticks = fields
        .split_whitespace()
        .skip(FIELDS_BETWEEN_NAME_AND_UTIME)
        .take(4)
        .map(str::parse)
        .collect::<Result<Vec<u64>, _>>()?;
    ensure!(ticks.len() == 4, "/proc/PID/stat is cut short: {stat}");
    let micros = ticks.iter().sum::<u64>() * 1_000_000 / rustix::param::clock_ticks_per_second();
    Ok(Duration::from_micros(micros))
}

/// A size such as `VmRSS` in `/proc/PID/status` or `MemTotal` in `/proc/meminfo`, in bytes.
pub fn size_bytes(text: &str, field: &str) -> Result<u64> {
    let kibibytes = text
        .lines()
        .find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))
        .and_then(|value| value.trim().strip_suffix(" kB"))
        .with_context(|| format!("/proc gives no {field}; has the process exited?"))?;
    Ok(kibibytes.parse::<u64>()? * 1024)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_time_adds_the_four_counters_after_an_awkward_name() {
        let stat = "7 (a) b) S 1 7 7 0 -1 4194560 90 0 0 0 100 20 3 4 20 0 1 0 555";
        assert_eq!(cpu_time(stat).unwrap(), Duration::from_millis(1270));
        assert!(cpu_time("7 (a) S 1 7").is_err());
    }

    #[test]
    fn sizes_are_in_bytes() {
        let status = "VmHWM:\t    9 kB\nVmRSS:\t       3 kB\n";
        assert_eq!(size_bytes(status, "VmRSS").unwrap(), 3072);
        assert!(size_bytes(status, "Vm").is_err());
    }
}
