//! One run of `memtier_benchmark`.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tempfile::NamedTempFile;
use vsockv_tests::programs::{find_tool, output_of};
use vsockv_tests::tls::Pinned;
use vsockv_tests::{Address, Process};

use crate::deployment::Deployment;
use crate::workload::{COMMON_FLAGS, Workload};

/// memtier waits for its last replies without a limit, so a stack that hangs would hang it too.
const OVERTIME_MAX: Duration = Duration::from_secs(60);
/// memtier logs error replies and lost connections, counts on, and exits with success.
const TROUBLE_WORDS: [&str; 3] = ["error", "dropped", "failed"];

/// What memtier reports for all commands together.
#[derive(Debug, PartialEq)]
pub(crate) struct Totals {
    /// Of the whole run.
    pub(crate) operations: f64,
    /// The GETs among them.
    pub(crate) reads: f64,
    /// Of the seconds that count.
    pub(crate) operations_per_second: f64,
    pub(crate) p50_milliseconds: f64,
    pub(crate) p99_milliseconds: f64,
}

pub(crate) struct Memtier {
    path: PathBuf,
}

impl Memtier {
    pub(crate) fn find() -> Result<Self> {
        let path = find_tool(
            "memtier_benchmark",
            "install it from RedisLabs/memtier_benchmark",
        )?;
        Ok(Self { path })
    }

    pub(crate) fn version(&self) -> Result<String> {
        let banner = output_of(Command::new(&self.path).arg("--version"))?;
        Ok(banner
            .split_whitespace()
            .take(3)
            .collect::<Vec<_>>()
            .join(" "))
    }

    /// Runs to the end of `counted`, the seconds whose replies make up the throughput.
    pub(crate) fn run(
        &self,
        stack: &dyn Deployment,
        workload: Workload,
        counted: Range<u64>,
    ) -> Result<Totals> {
        let login = stack
            .login()
            .map(|login| format!(" --authenticate={login}"));
        let flags = workload.flags().to_owned() + &login.unwrap_or_default();
        self.run_at(stack.address(), stack.ca(), &flags, counted)
    }

    /// Like [`Self::run`], with any flags.
    pub(crate) fn run_at(
        &self,
        address: &Address,
        ca: Option<&Pinned>,
        flags: &str,
        counted: Range<u64>,
    ) -> Result<Totals> {
        let json = NamedTempFile::new()?;
        let mut command = Command::new(&self.path);
        command.args(["-s", "127.0.0.1", "-p", &address.port()?.to_string()]);
        if let Some(ca) = ca {
            command.args(["--tls", "--cacert"]).arg(ca.path());
        }
        command.args(COMMON_FLAGS.split(' ')).args(flags.split(' '));
        command.args(["--test-time", &counted.end.to_string()]);
        command.args(["--hide-histogram", "--print-percentiles", "50,99"]);
        command.arg("--json-out-file").arg(json.path());
        let log = Process::run(
            &mut command,
            Duration::from_secs(counted.end) + OVERTIME_MAX,
        )?;
        check_log(&log)?;
        parse_totals(&fs::read_to_string(&json)?, counted)
    }
}

fn check_log(log: &str) -> Result<()> {
    for line in log.split(['\n', '\r']) {
        let lowercase = line.to_lowercase();
        if TROUBLE_WORDS.iter().any(|word| lowercase.contains(word)) {
            bail!("memtier_benchmark reported: {line}");
        }
    }
    Ok(())
}

fn parse_totals(json: &str, counted: Range<u64>) -> Result<Totals> {
    let report: Value = serde_json::from_str(json).context("memtier_benchmark wrote no JSON")?;
    let field = |path: &str| report.pointer(&format!("/ALL STATS/{path}"));
    let number = |path: &str| {
        field(path)
            .and_then(Value::as_f64)
            .with_context(|| format!("memtier_benchmark's JSON lacks {path}: use a newer version"))
    };
    let lost = number("Totals/Connection Errors").unwrap_or(0.0);
    ensure!(lost == 0.0, "memtier_benchmark lost {lost} connections");
    let interrupted = field("Runtime/Interrupted").is_some_and(|value| value == "true");
    ensure!(!interrupted, "memtier_benchmark was interrupted");
    // memtier's own rate rests on a duration that can be a whole second off, because it averages
    // the seconds and the microseconds of its clients' clocks apart. Its counts are exact.
    let count = |second| number(&format!("Totals/Time-Serie/{second}/Count"));
    let seconds = counted.end - counted.start;
    let replies: f64 = counted.flat_map(count).sum();
    ensure!(replies > 0.0, "memtier_benchmark counted no reply in time");
    Ok(Totals {
        operations: number("Totals/Count")?,
        reads: number("Gets/Count").unwrap_or(0.0),
        operations_per_second: replies / seconds as f64,
        p50_milliseconds: number("Totals/Percentile Latencies/p50.00")?,
        p99_milliseconds: number("Totals/Percentile Latencies/p99.00")?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPORT: &str = r#"{"ALL STATS": {
        "Runtime": {"Interrupted": "false"},
        "Gets": {"Count": 7},
        "Totals": {"Count": 900, "Connection Errors": 0,
                   "Time-Serie": {"0": {"Count": 50}, "1": {"Count": 840}, "3": {"Count": 10}},
                   "Percentile Latencies": {"p50.00": 0.25, "p99.00": 4.5}}}}"#;

    #[test]
    fn the_rate_leaves_out_the_warm_up_and_late_replies_but_not_a_silent_second() {
        let expected = Totals {
            operations: 900.0,
            reads: 7.0,
            operations_per_second: 420.0,
            p50_milliseconds: 0.25,
            p99_milliseconds: 4.5,
        };
        assert_eq!(parse_totals(REPORT, 1..3).unwrap(), expected);
    }

    #[test]
    fn refuses_a_spoilt_run() {
        for (good, bad) in [
            ("Errors\": 0", "Errors\": 2"),
            ("\"false\"", "\"true\""),
            ("840", "0"),
            ("p99.00", "p99.90"),
            ("}}}}", ""),
        ] {
            assert!(
                parse_totals(&REPORT.replace(good, bad), 1..3).is_err(),
                "{bad}"
            );
        }
    }

    #[test]
    fn finds_trouble_between_progress_lines() {
        let progress = "[RUN #1 50%,   1 secs]  1 threads: 10 ops\r";
        assert!(check_log(progress).is_ok());
        let log = format!("{progress}server x handle error response: -OOM\n{progress}");
        assert!(check_log(&log).unwrap_err().to_string().ends_with("-OOM"));
    }
}
