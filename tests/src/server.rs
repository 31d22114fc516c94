//! A running `vsockv-server`.

use anyhow::Result;
use tempfile::TempDir;

use crate::address::Address;
use crate::client::Client;
use crate::process::Process;
use crate::programs::Program;

/// Enough workers to race each other, whatever the machine's core count.
pub const WORKERS: usize = 4;

/// A server that is ready for clients.
#[derive(Debug)]
pub struct Server {
    /// Its log, signals, exit and usage.
    pub process: Process,
    address: Address,
    flags: Vec<String>,
    _folder: Option<TempDir>,
}

impl Server {
    /// Starts a server with [`WORKERS`] workers on a Unix socket in a temporary folder.
    pub fn start() -> Result<Self> {
        Self::start_with(&[])
    }

    /// Like [`Self::start`], with more flags. They may include `--workers`.
    pub fn start_with(flags: &[&str]) -> Result<Self> {
        let folder = TempDir::new()?;
        let address = Address::Unix(folder.path().join("server.sock"));
        Ok(Self {
            _folder: Some(folder),
            ..Self::start_at(address, flags)?
        })
    }

    /// Like [`Self::start_with`], on a given address such as [`crate::address::ANY_PORT`].
    pub fn start_at(listen: impl ToString, flags: &[&str]) -> Result<Self> {
        let mut flags: Vec<String> = flags.iter().map(|&flag| flag.to_owned()).collect();
        if flag_value(&flags, "--workers").is_none() {
            flags.extend(["--workers".to_owned(), WORKERS.to_string()]);
        }
        let (process, address) = launch(&listen.to_string(), &flags)?;
        Ok(Self {
            process,
            address,
            flags,
            _folder: None,
        })
    }

    /// Where it listens.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// How many workers it was given.
    pub fn workers(&self) -> Result<usize> {
        Ok(flag_value(&self.flags, "--workers")
            .unwrap_or_default()
            .parse()?)
    }

    /// A client that speaks plain RESP to it, with no shim.
    pub fn client(&self) -> Result<Client> {
        Client::connect(&self.address)
    }

    /// Kills it if it still runs, and starts another with the same address and flags.
    pub fn restart(&mut self) -> Result<()> {
        self.process.kill()?;
        (self.process, _) = launch(&self.address.to_string(), &self.flags)?;
        Ok(())
    }
}

/// The value that `flags` give to the flag `name`.
pub fn flag_value<'a>(flags: &'a [impl AsRef<str>], name: &str) -> Option<&'a str> {
    let mut words = flags.iter().flat_map(|flag| flag.as_ref().splitn(2, '='));
    words.find(|&word| word == name)?;
    words.next()
}

fn launch(listen: &str, flags: &[String]) -> Result<(Process, Address)> {
    // A configuration file must be the first argument, and the rig's listener the first listener.
    let has_file = flags.first().is_some_and(|flag| !flag.starts_with('-'));
    let (file, flags) = flags.split_at(usize::from(has_file));
    let mut command = Program::Server.command()?;
    let process = Process::spawn(command.args(file).args(["--listen", listen]).args(flags))?;
    let address = Address::logged_by(&process, 1)?.swap_remove(0);
    Ok((process, address))
}
