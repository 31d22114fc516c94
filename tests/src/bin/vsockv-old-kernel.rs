//! `vsockv-old-kernel PROGRAM [ARGUMENT]...` runs a program with only the system calls of Linux
//! 4.14, which a stock enclave has. Newer flags of old calls still work.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rustix::io::Errno;
use rustix::process::{PidfdFlags, getpid, pidfd_open};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, TargetArch};

fn main() -> Result<()> {
    let mut words = env::args_os().skip(1);
    let program = words.next();
    let program = program.context("usage: vsockv-old-kernel PROGRAM [ARGUMENT]...")?;

    let filter = filter()?;
    let before = call_from_linux_5_3();
    seccompiler::apply_filter(&filter)?;
    let after = call_from_linux_5_3();
    ensure!(after == Err(Errno::NOSYS), "the filter does not bite");
    eprintln!("pidfd_open worked before the filter: {}", before.is_ok());
    Err(Command::new(&program).args(words).exec())
        .with_context(|| format!("cannot run {}", program.display()))
}

fn filter() -> Result<BpfProgram> {
    // Calls are numbered in the order of their arrival, and `statx` was the last before 4.18.
    let architecture = TargetArch::try_from(env::consts::ARCH)?;
    let statx = match architecture {
        TargetArch::x86_64 => 332,
        _ => 291,
    };
    let old_calls = (0..=statx).map(|number| (number, Vec::new())).collect();
    let unknown = SeccompAction::Errno(Errno::NOSYS.raw_os_error().unsigned_abs());
    let filter = SeccompFilter::new(old_calls, unknown, SeccompAction::Allow, architecture)?;
    Ok(filter.try_into()?)
}

fn call_from_linux_5_3() -> Result<(), Errno> {
    pidfd_open(getpid(), PidfdFlags::empty()).map(drop)
}
