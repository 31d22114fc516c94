//! A running `vsockv-shim`.

use anyhow::Result;

use crate::address::{ANY_PORT, Address};
use crate::client::Client;
use crate::process::Process;
use crate::programs::Program;
use crate::wait::PATIENCE;

/// What the shim logs for each link that comes up.
pub const LINK_UP: &str = "link is up to";
/// What the shim logs for each link that it loses.
pub const LINK_DOWN: &str = "link is down to";
/// What precedes each line of the server's log in the shim's.
pub const RELAYED: &str = "server: ";

/// A shim that listens. It may have no link yet.
#[derive(Debug)]
pub struct Shim {
    /// Its log, signals, exit and usage.
    pub process: Process,
    address: Address,
    flags: Vec<String>,
}

impl Shim {
    /// Starts a shim on a free loopback port.
    pub fn start(upstream: impl ToString, flags: &[&str]) -> Result<Self> {
        Self::start_at(ANY_PORT, upstream, flags)
    }

    /// Starts a shim on a given address.
    pub fn start_at(
        listen: impl ToString,
        upstream: impl ToString,
        flags: &[&str],
    ) -> Result<Self> {
        let mut all_flags = vec!["--upstream".to_owned(), upstream.to_string()];
        all_flags.extend(flags.iter().map(|&flag| flag.to_owned()));
        let (process, address) = launch(&listen.to_string(), &all_flags)?;
        Ok(Self {
            process,
            address,
            flags: all_flags,
        })
    }

    /// Where it listens.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// A client that reaches the server through it.
    pub fn client(&self) -> Result<Client> {
        Client::connect(&self.address)
    }

    /// How many links have come up since it started, lost ones included.
    pub fn links_opened(&self) -> Result<usize> {
        Ok(self.process.log_lines(LINK_UP)?.len())
    }

    /// Waits until [`Self::links_opened`] reaches `count`.
    pub fn wait_for_links(&self, count: usize) -> Result<()> {
        self.process.wait_for_log_lines(LINK_UP, count, PATIENCE)?;
        Ok(())
    }

    /// Kills it if it still runs, and starts another with the same addresses and flags.
    pub fn restart(&mut self) -> Result<()> {
        self.process.kill()?;
        (self.process, _) = launch(&self.address.to_string(), &self.flags)?;
        Ok(())
    }
}

fn launch(listen: &str, flags: &[String]) -> Result<(Process, Address)> {
    let process = Process::spawn(
        Program::Shim
            .command()?
            .args(["--listen", listen])
            .args(flags),
    )?;
    let address = Address::logged_by(&process, 1)?.swap_remove(0);
    Ok((process, address))
}
