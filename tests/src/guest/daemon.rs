//! A program that runs in the background of a guest.

use anyhow::{Context, Result, bail};

use super::{GUEST_PATIENCE, Guest, quote};
use crate::wait::wait_for;

/// A program in a guest. It runs until it is signalled or the guest ends.
#[derive(Debug)]
pub struct Daemon<'a> {
    guest: &'a Guest,
    /// Holds the files `pid`, `log` and, once it has ended, `status`.
    folder: String,
}

impl<'a> Daemon<'a> {
    pub(super) fn spawn(guest: &'a Guest, command: &str) -> Result<Self> {
        let folder = guest.run(&format!(
            "d=$(mktemp -d)
            ({command} >$d/log 2>&1 & echo $! >$d/pid; wait $!; echo $? >$d/status) >/dev/null 2>&1 &
            until [ -s $d/pid ]; do usleep 10000; done
            printf %s $d"
        ))?;
        Ok(Self { guest, folder })
    }

    /// All that it has written so far.
    pub fn log(&self) -> Result<String> {
        self.guest.run(&format!("cat {}/log", self.folder))
    }

    /// Waits until at least `count` lines of its log contain `text`.
    pub fn wait_for_log_lines(&self, text: &str, count: usize) -> Result<()> {
        let script = format!("grep -cF -e {} {}/log; true", quote(text), self.folder);
        wait_for(
            &format!("{count} x {text:?} in a log"),
            GUEST_PATIENCE,
            || {
                let status = self.exit_status()?;
                let found: usize = self.guest.run(&script)?.trim().parse()?;
                match status {
                    _ if found >= count => Ok(Some(())),
                    Some(status) => {
                        bail!("it ended with status {status} before it logged {text:?}")
                    }
                    None => Ok(None),
                }
            },
        )
        .with_context(|| self.describe())
    }

    /// Sends a signal such as `TERM` or `KILL`, waits for its end and returns the shell's status.
    pub fn stop(&self, signal: &str) -> Result<u8> {
        if let Some(status) = self.exit_status()? {
            bail!("status {status} came unasked from {}", self.describe());
        }
        self.guest
            .run(&format!("kill -{signal} $(cat {}/pid)", self.folder))?;
        self.wait_for_exit()
    }

    /// Waits for its end and returns the shell's status.
    pub fn wait_for_exit(&self) -> Result<u8> {
        wait_for("its exit", GUEST_PATIENCE, || self.exit_status()).with_context(|| self.describe())
    }

    fn exit_status(&self) -> Result<Option<u8>> {
        let script = format!("cat {}/status 2>/dev/null; true", self.folder);
        Ok(self.guest.run(&script)?.trim().parse().ok())
    }

    /// Its log, for an error message.
    pub fn describe(&self) -> String {
        let log = self.log().unwrap_or_else(|error| error.to_string());
        format!("a program in the guest, whose log is:\n{log}")
    }
}
