//! The system calls of a running program, as strace reports them.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;
use vsockv_tests::Process;

/// Whether these clocks need a system call is up to the machine.
const FREE_CLOCKS: [&str; 2] = [
    "clock_gettime(CLOCK_MONOTONIC",
    "clock_gettime(CLOCK_REALTIME",
];

/// An strace that follows every thread of one program.
pub(crate) struct Trace {
    strace: Process,
    folder: TempDir,
}

/// One line for each call.
pub(crate) struct Calls(Vec<String>);

impl Trace {
    /// Returns once no further call can be missed. The program may be frozen.
    pub(crate) fn attach(program: &Process) -> Result<Self> {
        let folder = TempDir::new()?;
        let mut command = Command::new("strace");
        // With a file for each thread, no line is split by another thread's.
        command.args(["-ff", "-s0", "-p", &program.id().to_string(), "-o"]);
        let strace = Process::spawn(command.arg(folder.path().join("thread")))
            .context("install Debian's strace")?;
        (strace.wait_for_log(" attached")).context("tracing may need root")?;
        Ok(Self { strace, folder })
    }

    pub(crate) fn finish(self) -> Result<Calls> {
        self.strace.terminate()?;
        let mut calls = Vec::new();
        for file in fs::read_dir(self.folder.path())? {
            let text = fs::read_to_string(file?.path())?;
            calls.extend(text.lines().filter(|line| is_call(line)).map(str::to_owned));
        }
        Ok(Calls(calls))
    }
}

fn is_call(line: &str) -> bool {
    line.starts_with(char::is_alphabetic) && !FREE_CLOCKS.iter().any(|it| line.starts_with(it))
}

fn is_poll(line: &str) -> bool {
    line.starts_with("epoll_wait") || line.starts_with("epoll_pwait")
}

impl Calls {
    /// The calls that ask which sockets are ready.
    pub(crate) fn polls(&self) -> usize {
        self.0.iter().filter(|line| is_poll(line)).count()
    }

    /// The fewest polls from one read of a socket to the next.
    pub(crate) fn fewest_polls_between_reads(&self) -> Option<usize> {
        let gaps = Vec::from_iter(self.0.split(|line| line.starts_with("recv")));
        let polls = |gap: &&[String]| gap.iter().filter(|line| is_poll(line)).count();
        gaps.get(1..gaps.len() - 1)?.iter().map(polls).min()
    }

    pub(crate) fn naps(&self) -> usize {
        let is_nap = |line: &&String| line.contains("nanosleep(");
        self.0.iter().filter(is_nap).count()
    }

    /// Every other call, of whatever kind.
    pub(crate) fn others(&self) -> usize {
        self.0.len() - self.polls()
    }

    /// The bytes that each successful write took.
    pub(crate) fn write_sizes(&self) -> Vec<usize> {
        let size = |line: &String| line.rsplit_once("= ")?.1.parse().ok();
        let is_write = |line: &&String| line.starts_with("send") || line.starts_with("write");
        self.0.iter().filter(is_write).filter_map(size).collect()
    }
}
