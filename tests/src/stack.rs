//! A server with a shim in front of it.

use anyhow::{Context, Result};

use crate::address::{ANY_PORT, Address};
use crate::client::Client;
use crate::server::{Server, flag_value};
use crate::shim::Shim;

/// A server on a Unix socket and a shim on a loopback port, with all links up.
#[derive(Debug)]
pub struct Stack {
    /// The shim.
    pub shim: Shim,
    /// The server.
    pub server: Server,
    links: usize,
}

impl Stack {
    /// Starts both with the rig's defaults.
    pub fn start() -> Result<Self> {
        Self::start_with(&[], &[])
    }

    /// Starts both with more flags. They may include `--workers` and `--links`.
    pub fn start_with(server_flags: &[&str], shim_flags: &[&str]) -> Result<Self> {
        let server = Server::start_with(server_flags)?;
        let shim = Shim::start(server.address(), shim_flags)?;
        let links = match flag_value(shim_flags, "--links") {
            Some(links) => links.parse()?,
            None => server.workers()?,
        };
        shim.wait_for_links(links)?;
        Ok(Self {
            shim,
            server,
            links,
        })
    }

    /// The shim's address.
    pub fn address(&self) -> &Address {
        self.shim.address()
    }

    /// How many links the shim keeps.
    pub fn links(&self) -> usize {
        self.links
    }

    /// A client that goes through the shim.
    pub fn client(&self) -> Result<Client> {
        self.shim.client()
    }

    /// Kills and restarts the server, and waits until the shim has all its links again.
    pub fn restart_server(&mut self) -> Result<()> {
        let opened = self.shim.links_opened()?;
        self.server.restart()?;
        self.shim.wait_for_links(opened + self.links)
    }

    /// Kills and restarts the shim, and waits until it has all its links.
    pub fn restart_shim(&mut self) -> Result<()> {
        self.shim.restart()?;
        self.shim.wait_for_links(self.links)
    }
}

/// Runs a test on TCP clients of a shim, and again on TCP clients that reach a server directly.
pub fn on_both_paths(flags: &[&str], test: impl Fn(&Address) -> Result<()>) -> Result<()> {
    test(Stack::start_with(flags, &[])?.address()).context("through the shim")?;
    test(Server::start_at(ANY_PORT, flags)?.address()).context("directly")
}
