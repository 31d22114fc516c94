//! A child process that cannot outlive its guard.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
pub use rustix::process::Signal;
use rustix::process::{Pid, Resource, Rlimit, kill_process, prlimit};
use tempfile::NamedTempFile;

use crate::usage;
use crate::wait::{PATIENCE, wait_for, wait_until};

const LOG_TAIL_LINES: usize = 30;

static PRINT_LOGS: AtomicBool = AtomicBool::new(true);

/// Stops guards from printing the end of their log when they are dropped.
///
/// The test harness shows that output only for a failed test; a tool would always show it.
pub fn keep_logs_quiet() {
    PRINT_LOGS.store(false, Ordering::Relaxed);
}

/// A running program. Its standard output and error form its log, and dropping it kills it.
#[derive(Debug)]
pub struct Process {
    name: String,
    child: Mutex<Child>,
    // A file, unlike a pipe, never stalls the program and needs no thread to drain it.
    log: NamedTempFile,
}

impl Process {
    /// Starts `command` with no input.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        Self::spawn_with_input(command, Stdio::null())
    }

    /// Starts `command` reading from `input`.
    pub fn spawn_with_input(command: &mut Command, input: impl Into<Stdio>) -> Result<Self> {
        let program = Path::new(command.get_program());
        let name = program
            .file_name()
            .unwrap_or_default()
            .display()
            .to_string();
        let log = NamedTempFile::new().context("cannot create a log file; check TMPDIR")?;
        let child = command
            .stdin(input)
            .stdout(log.as_file().try_clone()?)
            .stderr(log.as_file().try_clone()?)
            .spawn()
            .with_context(|| format!("cannot start {name}"))?;
        let child = Mutex::new(child);
        Ok(Self { name, child, log })
    }

    /// Changes what messages call it, for a program that is started through another.
    pub fn named(mut self, name: &str) -> Self {
        name.clone_into(&mut self.name);
        self
    }

    /// Runs `command` to its end and returns its log. Any status but success is an error.
    pub fn run(command: &mut Command, timeout: Duration) -> Result<String> {
        Self::spawn(command)?.wait_for_success(timeout)
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child().id()
    }

    /// All that the program has written so far.
    pub fn log(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.log.path())?).into_owned())
    }

    /// The complete lines of the log that contain `text`.
    pub fn log_lines(&self, text: &str) -> Result<Vec<String>> {
        let log = self.log()?;
        let complete = log.rsplit_once('\n').map_or("", |(lines, _)| lines);
        let matching = complete.lines().filter(|line| line.contains(text));
        Ok(matching.map(str::to_owned).collect())
    }

    /// Waits for a line that contains `text`, and returns the first such line.
    pub fn wait_for_log(&self, text: &str) -> Result<String> {
        Ok(self.wait_for_log_lines(text, 1, PATIENCE)?.swap_remove(0))
    }

    /// Waits until at least `count` lines since the start contain `text`, and returns them all.
    pub fn wait_for_log_lines(
        &self,
        text: &str,
        count: usize,
        timeout: Duration,
    ) -> Result<Vec<String>> {
        wait_for(&format!("{count} x {text:?} in the log"), timeout, || {
            // The status comes first, so that a line written just before the exit still counts.
            let status = self.exit_status()?;
            let lines = self.log_lines(text)?;
            match status {
                _ if lines.len() >= count => Ok(Some(lines)),
                Some(status) => bail!("it ended ({status}) before it logged {count} x {text:?}"),
                None => Ok(None),
            }
        })
        .with_context(|| self.log_tail())
    }

    /// Sends a signal.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        let mut child = self.child();
        // Once a child has been waited for, its id may belong to somebody else.
        if let Some(status) = child.try_wait()? {
            bail!("{} has already ended ({status})", self.name);
        }
        Ok(kill_process(Pid::from_child(&child), signal)?)
    }

    /// Stops every thread of the program, until [`Self::thaw`].
    pub fn freeze(&self) -> Result<()> {
        self.signal(Signal::STOP)?;
        wait_until("every thread to stop", || {
            let mut threads = fs::read_dir(format!("/proc/{}/task", self.id()))?;
            threads.try_fold(true, |stopped, thread| {
                let status = fs::read_to_string(thread?.path().join("status"))?;
                Ok(stopped && status.contains("T (stopped)"))
            })
        })
    }

    /// Lets a frozen program go on.
    pub fn thaw(&self) -> Result<()> {
        self.signal(Signal::CONT)
    }

    /// How many descriptors it has open.
    pub fn descriptor_count(&self) -> Result<usize> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.id()))?.count())
    }

    /// Lets it open descriptors only with numbers below `count`, from now on.
    pub fn limit_descriptors(&self, count: usize) -> Result<()> {
        let (current, maximum) = (Some(count as u64), Some(count as u64));
        let id = Pid::from_child(&self.child());
        prlimit(Some(id), Resource::Nofile, Rlimit { current, maximum })?;
        Ok(())
    }

    /// Lets it write no file past `bytes`, its log included, or lifts that limit.
    pub fn limit_file_size(&self, bytes: Option<u64>) -> Result<()> {
        let limit = Rlimit {
            current: bytes,
            maximum: None,
        };
        prlimit(Some(Pid::from_child(&self.child())), Resource::Fsize, limit)?;
        Ok(())
    }

    /// How the program ended, or `None` while it runs.
    pub fn exit_status(&self) -> Result<Option<ExitStatus>> {
        Ok(self.child().try_wait()?)
    }

    /// Waits for the program to end.
    pub fn wait_for_exit(&self, timeout: Duration) -> Result<ExitStatus> {
        wait_for("its exit", timeout, || self.exit_status()).with_context(|| self.log_tail())
    }

    /// Waits for the program to end with success, and returns its log.
    pub fn wait_for_success(&self, timeout: Duration) -> Result<String> {
        let status = self.wait_for_exit(timeout)?;
        ensure!(status.success(), "{status} from {}", self.log_tail());
        self.log()
    }

    /// Sends SIGTERM and waits for the program to end.
    pub fn terminate(&self) -> Result<ExitStatus> {
        self.signal(Signal::TERM)?;
        self.wait_for_exit(PATIENCE)
    }

    /// Ends the program at once, if it still runs.
    pub fn kill(&self) -> Result<ExitStatus> {
        let mut child = self.child();
        child.kill()?;
        Ok(child.wait()?)
    }

    /// The resident set size.
    pub fn rss_bytes(&self) -> Result<u64> {
        usage::size_bytes(&self.proc_file("status")?, "VmRSS")
    }

    /// The largest resident set size so far.
    pub fn peak_rss_bytes(&self) -> Result<u64> {
        usage::size_bytes(&self.proc_file("status")?, "VmHWM")
    }

    /// The user and system time of all threads, and of the children that it has waited for.
    pub fn cpu_time(&self) -> Result<Duration> {
        usage::cpu_time(&self.proc_file("stat")?)
    }

    /// The text of a file under `/proc/PID`.
    pub fn proc_file(&self, name: &str) -> Result<String> {
        if let Some(status) = self.exit_status()? {
            bail!("{status} from {}", self.log_tail());
        }
        let path = format!("/proc/{}/{name}", self.id());
        fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))
    }

    /// The program's name and the end of its log, for an error message.
    pub fn log_tail(&self) -> String {
        let log = self.log().unwrap_or_else(|error| error.to_string());
        let lines: Vec<&str> = log.lines().collect();
        let tail = &lines[lines.len().saturating_sub(LOG_TAIL_LINES)..];
        format!("{}, whose log ends:\n  {}", self.name, tail.join("\n  "))
    }

    fn child(&self) -> MutexGuard<'_, Child> {
        self.child.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Err(error) = self.kill() {
            eprintln!("cannot end {} (id {}): {error}", self.name, self.id());
        }
        if PRINT_LOGS.load(Ordering::Relaxed) {
            eprintln!("{}", self.log_tail());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    fn shell(script: &str) -> Process {
        Process::spawn(Command::new("sh").args(["-c", script])).unwrap()
    }

    #[test]
    fn logs_both_streams_and_takes_a_signal() {
        let process = shell("echo one; echo two >&2; exec sleep 60");
        assert_eq!(process.wait_for_log("tw").unwrap(), "two");
        assert_eq!(process.log().unwrap(), "one\ntwo\n");
        assert_eq!(process.terminate().unwrap().signal(), Some(15));
        assert!(process.signal(Signal::TERM).is_err());
    }

    #[test]
    fn an_early_exit_ends_a_wait_and_shows_the_log() {
        let error = shell("echo oops; exit 3")
            .wait_for_log("ready")
            .unwrap_err();
        let message = format!("{error:#}");
        assert!(message.contains("oops") && message.contains("status: 3"));
    }

    #[test]
    fn dropping_kills() {
        let process = shell("exec sleep 60");
        let folder = format!("/proc/{}", process.id());
        assert!(Path::new(&folder).exists());
        drop(process);
        assert!(!Path::new(&folder).exists());
    }
}
