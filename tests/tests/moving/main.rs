//! DUMP and RESTORE, SYNC, `vsockv import` and `vsockv export`. Values are compared by their
//! content, and what Redis or Valkey would write is written by them during the test.

mod build;
mod content;
mod encodings;
mod exchange;
mod exporting;
mod hostile;
mod importing;
mod live;
mod samples;
mod syncing;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;
use vsockv_tests::tls::Simulation;
use vsockv_tests::{Client, PATIENCE, Peer, PeerKind, Process, Program, Reply, Stack, ask};

const OK: &str = "+OK\r\n";
const MIB: usize = 1024 * 1024;
const PEERS: [PeerKind; 3] = [PeerKind::Redis74, PeerKind::Redis, PeerKind::Valkey];

/// A server that attests, its shim, and a folder for files.
struct Enclave {
    stack: Stack,
    simulation: Simulation,
    folder: TempDir,
}

impl Enclave {
    fn start(flags: &[&str]) -> Result<Self> {
        let simulation = Simulation::new()?;
        let stack = Stack::start_with(&[flags, &[simulation.flag()]].concat(), &[])?;
        Ok(Self {
            stack,
            simulation,
            folder: TempDir::new()?,
        })
    }

    fn client(&self) -> Result<Client> {
        self.stack.client()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `vsockv` with these words, in the folder and aimed at the shim.
    fn command(&self, words: &str) -> Result<Command> {
        let mut command = Program::Cli.command()?;
        command.current_dir(self.folder.path());
        (self.simulation).aim(command.args(words.split(' ')), self.stack.address())?;
        Ok(command)
    }

    fn run(&self, words: &str) -> Result<String> {
        Process::run(&mut self.command(words)?, PATIENCE)
    }

    /// Fails unless the command does, with all of `parts` in its message.
    fn refuses(&self, words: &str, parts: &[&str]) -> Result<()> {
        let process = Process::spawn(&mut self.command(words)?)?;
        let (status, log) = (process.wait_for_exit(PATIENCE)?, process.log()?);
        let is_told = status.code() == Some(1) && parts.iter().all(|part| log.contains(part));
        ensure!(is_told, "{words}: expected {parts:?}, got {status}: {log}");
        Ok(())
    }
}

/// A peer that checks every payload in depth, and answers SYNC at once.
fn strict_peer(kind: PeerKind, flags: &[&str]) -> Result<Peer> {
    let strict = "--sanitize-dump-payload yes --repl-diskless-sync-delay 0";
    Peer::start_with(kind, &[&Vec::from_iter(strict.split(' ')), flags].concat())
}

/// A peer that has loaded `file`.
fn peer_loading(kind: PeerKind, file: &Path) -> Result<Peer> {
    let [folder, name] = [file.parent(), file.file_name().map(Path::new)]
        .map(|part| part.map(|it| it.display().to_string()).unwrap_or_default());
    strict_peer(kind, &["--dir", &folder, "--dbfilename", &name])
}

/// Sends inline requests, of which none may fail.
fn run_all(client: &mut Client, requests: &str) -> Result<()> {
    for request in requests.lines().map(str::trim).filter(|it| !it.is_empty()) {
        let reply = ask(client, request)?;
        ensure!(
            !matches!(reply, Reply::Error(_)),
            "{request:.99}: {reply:?}"
        );
    }
    Ok(())
}

fn dump(client: &mut Client, key: &[u8]) -> Result<Vec<u8>> {
    Ok(client.query(&[b"DUMP", key])?.bytes()?.into())
}

fn restore(client: &mut Client, key: &[u8], payload: &[u8]) -> Result<Reply> {
    client.query(&[b"RESTORE", key, b"0", payload, b"REPLACE"])
}

fn ok() -> Reply {
    Reply::Simple("OK".into())
}
