//! A server that keeps its files on a disk: vsockv through its shim's `--dir`, or a peer.

use std::num::NonZero;
use std::process::Command;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use vsockv_tests::peer::IN_MEMORY;
use vsockv_tests::server::flag_value;
use vsockv_tests::storage::{Disk, Keeper, Sealed, is_loaded};
use vsockv_tests::{Address, Client, Process};

use crate::deployment::Contender;

/// For one save or load.
pub(super) const PATIENCE: Duration = Duration::from_secs(600);
/// Short against a load, and long enough to leave it the processor.
pub(super) const POLL_PAUSE: Duration = Duration::from_millis(5);

pub(super) enum Subject {
    Vsockv(Sealed),
    Peer(Process, Disk),
}

impl Subject {
    /// Starts on the files in `disk`, and gives the time until it served a request.
    pub(super) fn start(
        contender: Contender,
        disk: Disk,
        server_flags: &[&str],
    ) -> Result<(Self, Duration)> {
        let peer = contender.peer().map(|kind| kind.server()).transpose()?;
        let start = Instant::now();
        let subject = if let Some(peer) = peer {
            let mut command = Command::new(peer);
            command.current_dir(disk.directory()).args(IN_MEMORY);
            command.args(["--port", "0", "--unixsocket", "../socket"]);
            Self::Peer(Process::spawn(&mut command)?, disk)
        } else {
            let processors = thread::available_parallelism()
                .map_or(1, NonZero::get)
                .to_string();
            let mut flags = [&IN_MEMORY, server_flags].concat();
            if flag_value(&flags, "--workers").is_none() {
                flags.extend(["--workers", &processors]);
            }
            Self::Vsockv(Sealed::launch(disk, Keeper::Shim, &flags)?)
        };
        subject
            .wait_until_loaded()
            .with_context(|| subject.server().log_tail())?;
        Ok((subject, start.elapsed()))
    }

    pub(super) fn address(&self) -> Address {
        match self {
            Self::Vsockv(sealed) => sealed.address(),
            Self::Peer(_, disk) => Address::Unix(disk.directory().with_file_name("socket")),
        }
    }

    pub(super) fn client(&self) -> Result<Client> {
        let client = Client::connect(&self.address())?;
        client.set_timeout(PATIENCE).map(|()| client)
    }

    pub(super) fn server(&self) -> &Process {
        match self {
            Self::Vsockv(sealed) => &sealed.server,
            Self::Peer(process, _) => process,
        }
    }

    pub(super) fn kill(self) -> Result<Disk> {
        match self {
            Self::Vsockv(sealed) => sealed.crash(),
            Self::Peer(process, disk) => process.kill().map(|_| disk),
        }
    }

    fn wait_until_loaded(&self) -> Result<()> {
        let start = Instant::now();
        // The shim turns clients away until it has a link, and a peer has no socket at first.
        while !(self.client().and_then(|mut client| is_loaded(&mut client))).unwrap_or(false) {
            ensure!(self.server().exit_status()?.is_none(), "the server ended");
            ensure!(start.elapsed() < PATIENCE, "the server does not serve");
            sleep(POLL_PAUSE);
        }
        Ok(())
    }
}
