//! A server with sealed storage, which can be killed and started again on the same files.
//!
//! ```no_run
//! # use vsockv_tests::storage::{ALWAYS, Keeper, Sealed};
//! # fn main() -> anyhow::Result<()> {
//! let mut sealed = Sealed::start(Keeper::Shim, &ALWAYS)?;
//! sealed.client()?.check(&["SET", "colour", "teal"], "+OK\r\n")?;
//! let before = sealed.state()?;
//! sealed.restart_server()?;
//! sealed.state()?.check_equals(&before)
//! # }
//! ```

mod disk;
pub mod kills;
mod state;

use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

pub use self::disk::{Disk, Files, SNAPSHOT};
pub use self::state::{Place, State};
use crate::address::Address;
use crate::client::{Client, info_field};
use crate::process::Process;
use crate::programs::Program;
use crate::server::{WORKERS, flag_value};
use crate::shim::LINK_UP;
use crate::wait::{PATIENCE, wait_until};

/// Flags under which every write is durable before its reply, and no rule starts a snapshot.
pub const ALWAYS: [&str; 6] = [
    "--appendonly",
    "yes",
    "--appendfsync",
    "always",
    "--save",
    "",
];

/// The program that writes the files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keeper {
    /// The server, in its own `dir`. There is no shim.
    Server,
    /// A shim with `--dir`.
    Shim,
}

/// A server on a [`Disk`], alone or behind a shim. Both listen on Unix sockets.
#[derive(Debug)]
pub struct Sealed {
    /// The server.
    pub server: Process,
    /// The shim, if it is the keeper.
    pub shim: Option<Process>,
    /// The files and the key.
    pub disk: Disk,
    flags: Vec<String>,
}

impl Sealed {
    /// Starts a new store, and waits until it serves.
    pub fn start(keeper: Keeper, flags: &[&str]) -> Result<Self> {
        Self::open(Disk::new()?, keeper, flags)
    }

    /// Starts on `disk`, and waits until its data is loaded.
    pub fn open(disk: Disk, keeper: Keeper, flags: &[&str]) -> Result<Self> {
        let sealed = Self::launch(disk, keeper, flags)?;
        sealed.wait_for_service(0)?;
        Ok(sealed)
    }

    /// Starts on `disk`, and does not wait for the data. Without a shim it waits for nothing.
    ///
    /// The server's `flags` may include `--workers`, and a `--seal-key` in place of the disk's.
    pub fn launch(disk: Disk, keeper: Keeper, flags: &[&str]) -> Result<Self> {
        let mut flags: Vec<String> = flags.iter().map(|&flag| flag.to_owned()).collect();
        let mut defaults = vec![
            ("--workers", WORKERS.to_string()),
            ("--seal-key", disk.seal_key()),
        ];
        if keeper == Keeper::Server {
            defaults.push(("--dir", disk.directory().display().to_string()));
        }
        for (name, value) in defaults {
            if flag_value(&flags, name).is_none() {
                flags.extend([name.to_owned(), value]);
            }
        }
        let server = launch_server(&disk, &flags)?;
        let mut shim = None;
        if keeper == Keeper::Shim {
            Address::logged_by(&server, 1)?;
            shim = Some(launch_shim(&disk)?);
        }
        Ok(Self {
            server,
            shim,
            disk,
            flags,
        })
    }

    /// The shim's address if there is one, and else the server's.
    pub fn address(&self) -> Address {
        match self.shim {
            Some(_) => self.disk.socket(Program::Shim),
            None => self.server_address(),
        }
    }

    /// The server's own address.
    pub fn server_address(&self) -> Address {
        self.disk.socket(Program::Server)
    }

    /// A client at [`Self::address`].
    pub fn client(&self) -> Result<Client> {
        Client::connect(&self.address())
    }

    /// A client that passes no shim.
    pub fn direct_client(&self) -> Result<Client> {
        Client::connect(&self.server_address())
    }

    /// The process that writes the files.
    pub fn keeper(&self) -> &Process {
        self.shim.as_ref().unwrap_or(&self.server)
    }

    /// All that the server holds.
    pub fn state(&self) -> Result<State> {
        State::read(&mut self.direct_client()?)
    }

    /// Kills the server if it still runs, starts another, and waits until its data is loaded.
    pub fn restart_server(&mut self) -> Result<()> {
        self.server.kill()?;
        let links = self.shim.as_ref().map(|shim| shim.log_lines(LINK_UP));
        let links_before = links.transpose()?.map_or(0, |lines| lines.len());
        self.server = launch_server(&self.disk, &self.flags)?;
        self.wait_for_service(links_before)
    }

    /// Kills the shim if it still runs, starts another, and waits until it has its links.
    pub fn restart_shim(&mut self) -> Result<()> {
        self.shim.as_ref().context("there is no shim")?.kill()?;
        self.shim = Some(launch_shim(&self.disk)?);
        self.wait_for_service(0)
    }

    /// Kills both if they still run, starts others, and waits until they serve.
    pub fn restart_both(&mut self) -> Result<()> {
        self.keeper().kill()?;
        self.server.kill()?;
        self.server = launch_server(&self.disk, &self.flags)?;
        Address::logged_by(&self.server, 1)?;
        self.restart_shim()
    }

    /// Kills whatever still runs, the keeper first, and gives the disk as that left it.
    pub fn crash(self) -> Result<Disk> {
        self.keeper().kill()?;
        self.server.kill()?;
        Ok(self.disk)
    }

    fn wait_for_service(&self, links_before: usize) -> Result<()> {
        wait_until("the data to be loaded", || {
            if let Some(status) = self.server.exit_status()? {
                bail!("the server ended ({status})");
            }
            let answer = self.direct_client().and_then(|mut new| is_loaded(&mut new));
            Ok(answer.unwrap_or(false))
        })
        .with_context(|| self.server.log_tail())?;
        if let Some(shim) = &self.shim {
            let workers = flag_value(&self.flags, "--workers").unwrap_or_default();
            shim.wait_for_log_lines(LINK_UP, links_before + workers.parse::<usize>()?, PATIENCE)?;
        }
        Ok(())
    }
}

/// Whether the server has stopped answering LOADING. A client that must log in has to do so first.
pub fn is_loaded(client: &mut Client) -> Result<bool> {
    Ok(!client.call(&["PING"])?.starts_with(b"-LOADING"))
}

/// Waits until no snapshot or rewrite is under way, and fails unless the last of each succeeded.
pub fn wait_for_save(client: &mut Client) -> Result<()> {
    const UNDER_WAY: [&str; 3] = [
        "rdb_bgsave_in_progress",
        "aof_rewrite_in_progress",
        "aof_rewrite_scheduled",
    ];
    let mut info = String::new();
    wait_until("the save to end", || {
        info = client.query(&["INFO", "persistence"])?.text()?.to_owned();
        (UNDER_WAY.iter()).try_fold(true, |is_over, field| {
            Ok(is_over && info_field::<u8>(&info, field)? == 0)
        })
    })?;
    for field in ["rdb_last_bgsave_status", "aof_last_bgrewrite_status"] {
        let status: String = info_field(&info, field)?;
        ensure!(status == "ok", "{field} is {status}");
    }
    Ok(())
}

fn launch_server(disk: &Disk, flags: &[String]) -> Result<Process> {
    spawn(Program::Server, disk, flags)
}

fn launch_shim(disk: &Disk) -> Result<Process> {
    let upstream = disk.socket(Program::Server).to_string();
    let directory = disk.directory().display().to_string();
    let flags = ["--upstream", &upstream, "--dir", &directory].map(String::from);
    let shim = spawn(Program::Shim, disk, &flags)?;
    Address::logged_by(&shim, 1)?;
    Ok(shim)
}

/// With SIGXFSZ ignored, [`Process::limit_file_size`] makes writes fail as on a full disk.
fn spawn(program: Program, disk: &Disk, flags: &[String]) -> Result<Process> {
    let mut command = Command::new("sh");
    command.args(["-c", r#"trap '' XFSZ; exec "$0" "$@""#]);
    command.arg(program.path()?).args(flags);
    command.args(["--listen", &disk.socket(program).to_string()]);
    Ok(Process::spawn(&mut command)?.named(program.name()))
}
