//! One server of a cluster.

use anyhow::{Context, Result, bail, ensure};

use super::CREDENTIAL;
use crate::address::Address;
use crate::client::Client;
use crate::process::Process;
use crate::programs::Program;
use crate::reply::Reply;
use crate::server::flag_value;
use crate::storage::Disk;
use crate::tls::unproved_client;
use crate::wait::wait_until;

/// A server on a Unix socket. Its port is its shim's, and so outlasts it.
#[derive(Debug)]
pub struct Node {
    /// What maps call it.
    pub name: String,
    /// Its log, signals and exit. Killing this leaves the node dead.
    pub server: Process,
    /// Its files and its key, if the layout was sealed.
    pub disk: Disk,
    /// The flags of its next start. Of two with one name, the later wins.
    pub flags: Vec<String>,
    address: Address,
}

impl Node {
    pub(super) fn start(
        name: String,
        address: Address,
        disk: Disk,
        flags: Vec<String>,
    ) -> Result<Self> {
        let server = spawn(&name, &disk, &flags)?;
        // One at a time, since the first fills the simulated attester's folder.
        Address::logged_by(&server, 1)?;
        Ok(Self {
            name,
            server,
            disk,
            flags,
            address,
        })
    }

    /// Where its shim listens.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// That address, as maps and MOVED spell it.
    pub fn host_and_port(&self) -> String {
        host_and_port(&self.address)
    }

    /// A plain client that goes through the shim, and follows no redirection.
    pub fn client(&self) -> Result<Client> {
        Client::connect(&self.address)
    }

    /// A TLS client that takes any certificate, and so needs no other node to be alive.
    pub fn tls_client(&self) -> Result<Client> {
        unproved_client(&self.address)
    }

    /// A TLS client that has claimed the node for the owner.
    pub fn claim(&self) -> Result<Client> {
        let mut client = self.tls_client()?;
        let reply = client.query(&["CLUSTER", "CLAIM", CREDENTIAL])?;
        ensure!(matches!(reply, Reply::Bulk(_)), "the claim got {reply:?}");
        Ok(client)
    }

    /// Kills the server if it still runs, starts another, and waits until its data is loaded.
    pub fn restart(&mut self) -> Result<()> {
        self.relaunch()?;
        self.wait_for_service()
    }

    /// Kills the server if it still runs, and starts another without waiting for it.
    pub fn relaunch(&mut self) -> Result<()> {
        self.server.kill()?;
        self.server = spawn(&self.name, &self.disk, &self.flags)?;
        Ok(())
    }

    /// Waits until the server answers through its shim, and no longer with LOADING.
    pub fn wait_for_service(&self) -> Result<()> {
        wait_until("the node to serve", || {
            if let Some(status) = self.server.exit_status()? {
                bail!("the server ended ({status})");
            }
            let needs_tls = flag_value(&self.flags, "--tls-required") == Some("yes");
            let client = if needs_tls {
                self.tls_client()
            } else {
                self.client()
            };
            // Unlike PING, this needs no login.
            let reply = client.and_then(|mut new| new.call(&["CLUSTER", "MAP"]));
            Ok(reply.is_ok_and(|reply| !reply.starts_with(b"-LOADING")))
        })
        .with_context(|| self.server.log_tail())
    }
}

pub(super) fn host_and_port(address: &Address) -> String {
    address.to_string().replacen("tcp:", "", 1)
}

fn spawn(name: &str, disk: &Disk, flags: &[String]) -> Result<Process> {
    let mut command = Program::Server.command()?;
    command.args(["--listen", &disk.socket(Program::Server).to_string()]);
    Ok(Process::spawn(command.args(flags))?.named(&format!("node {name}")))
}
