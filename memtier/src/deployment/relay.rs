//! Relays that give each client a connection of its own: socat, set up as well as it can be, and
//! the one in `tuned`. Both have 32 KiB buffers, no Nagle delay and a deep backlog.

use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, process};

use anyhow::{Context, Result, bail, ensure};
use vsockv_tests::client::info_field;
use vsockv_tests::programs::{find_tool, output_of};
use vsockv_tests::{Address, Process, wait_until};

use super::tuned;
use crate::traffic::Traffic;

/// The hidden subcommand that runs [`become_hybrid_relay`].
pub(crate) const HYBRID_SUBCOMMAND: &str = "hybrid-relay";
/// Carries the address to that subcommand, out of the reach of socat's quoting rules.
const HYBRID_VARIABLE: &str = "VSOCKV_RELAY_UPSTREAM";

pub(super) const FLAGS: [&str; 2] = ["-b", "32768"];
pub(super) const LISTEN_OPTIONS: &str = "fork,backlog=1024";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// It forks for each connection.
    Socat,
    Tuned,
}

/// A relay on this machine.
pub(super) struct Relay {
    kind: Kind,
    process: Process,
    address: Address,
}

impl Relay {
    /// Relays from a free loopback port.
    pub(super) fn outer(kind: Kind, upstream: &Address) -> Result<Self> {
        let address = Address::free_port()?;
        let options = "bind=127.0.0.1,reuseaddr,nodelay";
        let listen = format!("TCP4-LISTEN:{},{options}", address.port()?);
        Self::start(kind, address, &listen, upstream)
    }

    /// Relays from a Unix socket.
    pub(super) fn inner(kind: Kind, socket: &Path, upstream: &Address) -> Result<Self> {
        let listen = format!("UNIX-LISTEN:{}", socket.display());
        Self::start(kind, Address::Unix(socket.to_owned()), &listen, upstream)
    }

    pub(super) fn address(&self) -> &Address {
        &self.address
    }

    pub(super) fn cpu_time(&self) -> Result<Duration> {
        self.wait_until_idle()?;
        self.process.cpu_time()
    }

    pub(super) fn traffic(&self) -> Result<Traffic> {
        self.wait_until_idle()?;
        if self.kind == Kind::Socat {
            let io = self
                .process
                .proc_file("io")?
                .replace(' ', "")
                .replace('\n', "\r\n");
            return Ok(Traffic::of_relay(
                info_field(&io, "syscw")?,
                info_field(&io, "wchar")?,
            ));
        }
        let line = self
            .process
            .log_lines(tuned::IDLE)?
            .pop()
            .unwrap_or_default();
        let counts = line.trim_start_matches(tuned::IDLE).split_once(' ');
        let (writes, bytes) = counts.context("the relay logged no counts")?;
        Ok(Traffic::of_relay(writes.parse()?, bytes.parse()?))
    }

    /// What socat's children used is added to its own figures only when they end.
    fn wait_until_idle(&self) -> Result<()> {
        wait_until("the relay's connections to end", || {
            Ok(match self.kind {
                Kind::Socat => !has_children(self.process.id())?,
                Kind::Tuned => (self.process.log_lines("")?.last())
                    .is_some_and(|line| line.starts_with(tuned::IDLE)),
            })
        })
    }

    /// `listen` is the address in socat's spelling.
    fn start(kind: Kind, address: Address, listen: &str, upstream: &Address) -> Result<Self> {
        if kind == Kind::Tuned {
            let mut command = Command::new(env::current_exe()?);
            let ends = [&address, upstream].map(Address::to_string);
            let process = Process::spawn(command.arg(tuned::SUBCOMMAND).args(ends))?;
            process.wait_for_log(tuned::IDLE)?;
            return Ok(Self {
                kind,
                process,
                address,
            });
        }
        let mut command = Command::new(socat()?);
        command
            .args(FLAGS)
            .arg(format!("{listen},{LISTEN_OPTIONS}"));
        match upstream {
            Address::Tcp(address) => command.arg(connect_tcp(address.port())),
            Address::Unix(path) => command.arg(format!("UNIX-CONNECT:{}", path.display())),
            Address::Hybrid(..) => command
                .arg(format!(
                    "EXEC:/proc/{}/exe {HYBRID_SUBCOMMAND},nofork",
                    process::id()
                ))
                .env(HYBRID_VARIABLE, upstream.to_string()),
        };
        let process = Process::spawn(&mut command)?;
        wait_until("socat to listen", || {
            ensure!(process.exit_status()?.is_none(), "socat has ended");
            Ok(address.connect().is_ok())
        })
        .with_context(|| process.log_tail())?;
        Ok(Self {
            kind,
            process,
            address,
        })
    }
}

/// How socat spells a connection to a loopback port.
pub(super) fn connect_tcp(port: u16) -> String {
    format!("TCP4:127.0.0.1:{port},nodelay")
}

pub(super) fn socat() -> Result<PathBuf> {
    find_tool("socat", "install Debian's socat")
}

pub(crate) fn version() -> Result<String> {
    let banner = output_of(Command::new(socat()?).arg("-V"))?;
    let rest = banner
        .split_once("socat version ")
        .map_or("", |(_, rest)| rest);
    Ok(format!(
        "socat {}",
        rest.split(' ').next().unwrap_or_default()
    ))
}

/// Dials a hybrid address, which socat cannot, and then turns this process into a socat between
/// that socket and the client on its standard input. So the data passes through socat alone.
pub(crate) fn become_hybrid_relay() -> Result<()> {
    let upstream: Address = env::var(HYBRID_VARIABLE)
        .context(HYBRID_VARIABLE)?
        .parse()?;
    let socket = upstream.connect()?;
    socket.set_read_timeout(None)?;
    socket.set_write_timeout(None)?;
    let mut command = Command::new(socat()?);
    command
        .args(FLAGS)
        .args(["FD:0,shut-down", "FD:1,shut-down"]);
    bail!(
        "cannot run socat: {}",
        command.stdout(OwnedFd::from(socket)).exec()
    )
}

fn has_children(parent: u32) -> Result<bool> {
    let line = format!("\nPPid:\t{parent}\n");
    // Most entries that cannot be read are no processes; the rest have just ended.
    Ok(fs::read_dir("/proc")?.flatten().any(|entry| {
        fs::read_to_string(entry.path().join("status")).is_ok_and(|status| status.contains(&line))
    }))
}
