//! What the real server needs of the real shim: storage, and the stop request.

mod attaching;
mod stopping;

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use tempfile::TempDir;
use vsockv_tests::{Address, Client, PATIENCE, Process, Program, Server, Shim, wait_until};

const OK: &str = "+OK\r\n";
const PONG: &str = "+PONG\r\n";

/// A key, and room for directories.
struct Site(TempDir);

impl Site {
    fn new() -> Result<Self> {
        let site = Self(TempDir::new()?);
        fs::write(site.path("key"), "5a".repeat(32))?;
        Ok(site)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A server with storage.
    fn server(&self, flags: &[&str]) -> Result<Server> {
        Server::start_with(&[&[self.key_flag().as_str()], flags].concat())
    }

    fn key_flag(&self) -> String {
        format!("--seal-key=file:{}", self.path("key").display())
    }

    fn dir_flag(&self, name: &str) -> String {
        format!("--dir={}", self.path(name).display())
    }

    /// A shim with a directory, and with links for clients.
    fn shim(&self, server: &Server, directory: &str) -> Result<Shim> {
        let shim = Shim::start(server.address(), &[&self.dir_flag(directory)])?;
        shim.wait_for_links(server.workers()?)?;
        Ok(shim)
    }
}

/// A client of a server that has loaded its data.
fn loaded(server: &Server) -> Result<Client> {
    loaded_at(server.address())
}

fn loaded_at(address: &Address) -> Result<Client> {
    let mut client = Client::connect(address)?;
    wait_until("the data to be loaded", || {
        Ok(client.call(&["PING"])? == PONG.as_bytes())
    })?;
    Ok(client)
}

fn ask_to_stop(upstream: &Address, flags: &[&str]) -> Result<Process> {
    let mut command = Program::Shim.command()?;
    command.args(["stop", "--upstream", &upstream.to_string()]);
    Process::spawn(command.args(flags))
}

/// The status and the output of a program that is about to end.
fn outcome(process: &Process) -> Result<(Option<i32>, String)> {
    Ok((process.wait_for_exit(PATIENCE)?.code(), process.log()?))
}
