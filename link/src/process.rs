//! Process-wide set-up that the programs share. Only a `main` calls it.

use std::io;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

/// Catches SIGTERM and SIGINT from now on, and completes at the first of them.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Makes a write past the limit on a file's size fail, as on a full disk, and not end the process.
pub fn survive_file_size_limit() -> io::Result<()> {
    signal(SignalKind::from_raw(libc::SIGXFSZ)).map(drop)
}

/// Lets the process open as many descriptors as it can get, and returns that number.
///
/// An enclave starts its program with a hard limit of 4096, which root may raise too.
pub fn raise_descriptor_limit() -> u64 {
    /// The kernel's default for `fs.nr_open`.
    const WANTED: u64 = 1 << 20;
    let hard = getrlimit(Resource::Nofile).maximum.unwrap_or(WANTED);
    for limit in [hard.max(WANTED), hard] {
        let (current, maximum) = (Some(limit), Some(limit));
        if setrlimit(Resource::Nofile, Rlimit { current, maximum }).is_ok() {
            break;
        }
    }
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}
