//! The owner's side of sealed storage, against the real programs with the simulated attester.

mod identity;
mod positions;
mod rotating;
mod secrecy;
mod unlocking;

use std::fs;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use tempfile::TempDir;
use vsockv_client::dial::Dialer;
use vsockv_client::{Policy, Verifier};
use vsockv_tests::shim::LINK_UP;
use vsockv_tests::storage::{ALWAYS, Disk, Keeper, Sealed, is_loaded};
use vsockv_tests::tls::Simulation;
use vsockv_tests::{Address, Client, PATIENCE, Process, Program, bulk, show};

const OK: &str = "+OK\r\n";
const CREDENTIAL: &str = "the-owners-long-random-credential";
const KEY: [u8; 32] = *b"\x01the first key of the whole data";
const NEXT_KEY: [u8; 32] = *b"\x02the key that is to come next...";
const WORKERS: usize = 2;

/// The image that an owner trusts, and a folder with `credential`, `key` and `next-key`.
struct Owner {
    simulation: Simulation,
    folder: TempDir,
}

impl Owner {
    fn new() -> Result<Self> {
        let (simulation, folder) = (Simulation::new()?, TempDir::new()?);
        let owner = Self { simulation, folder };
        owner.write("credential", format!("{CREDENTIAL}\n"))?;
        owner.write("key", KEY)?;
        owner.write("next-key", hex::encode(NEXT_KEY))?;
        Ok(owner)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        Ok(fs::write(self.folder.path().join(name), bytes)?)
    }

    /// Starts a server on `disk`, under the disk's key file unless `flags` say otherwise.
    fn launch(&self, disk: Disk, keeper: Keeper, flags: &str) -> Result<Sealed> {
        let common = format!("--workers {WORKERS} --seal-owner {}", credential_hash());
        let mut all = [&ALWAYS[..], &[self.simulation.flag()]].concat();
        all.extend(common.split(' ').chain(flags.split_whitespace()));
        let sealed = Sealed::launch(disk, keeper, &all)?;
        Address::logged_by(&sealed.server, 1)?;
        if let Some(shim) = &sealed.shim {
            shim.wait_for_log_lines(LINK_UP, WORKERS, PATIENCE)?;
        }
        Ok(sealed)
    }

    /// Starts a server that waits for its key, behind a shim that keeps `disk`.
    fn locked(&self, disk: Disk, flags: &str) -> Result<Sealed> {
        self.launch(disk, Keeper::Shim, &format!("--seal-key owner {flags}"))
    }

    /// Like `locked`, and then unlocks it with `key`.
    fn unlocked(&self, disk: Disk, flags: &str) -> Result<Sealed> {
        let sealed = self.locked(disk, flags)?;
        position(self.unlock(&sealed, "key", "")?)?;
        Ok(sealed)
    }

    /// Starts `vsockv` in the owner's folder.
    fn run(&self, upstream: &Address, words: &str) -> Result<Process> {
        let mut command = Program::Cli.command()?;
        command.current_dir(&self.folder);
        (self.simulation).aim(command.args(words.split_whitespace()), upstream)?;
        Process::spawn(command.arg(format!("--timeout={}", PATIENCE.as_secs())))
    }

    fn unlock(&self, sealed: &Sealed, key: &str, flags: &str) -> Result<Process> {
        let words = format!("unlock --owner-file credential --key-file {key} {flags}");
        self.run(&sealed.address(), &words)
    }

    fn rotate(&self, sealed: &Sealed, flags: &str) -> Result<Process> {
        let words = format!("rotate --owner-file credential {flags}");
        self.run(&sealed.address(), &words)
    }

    fn attest(&self, sealed: &Sealed, flags: &str) -> Result<Process> {
        self.run(&sealed.address(), &format!("attest {flags}"))
    }

    /// A stock client, on the CA that the server has now.
    fn tls_client(&self, sealed: &Sealed) -> Result<Client> {
        let address = sealed.address();
        (self.simulation.attested_ca(&address, &[])?).client(&address)
    }

    fn verifier(&self) -> Result<Verifier> {
        let mut policy = Policy::default();
        policy.allow_images_in(&fs::read(self.simulation.path("pcr0"))?)?;
        Ok(Verifier::new(policy)?.with_root(&fs::read(self.simulation.path("root.pem"))?)?)
    }

    fn dialer(&self, address: &Address) -> Result<Dialer> {
        let dialer = Dialer::attested(address.to_string().parse()?, self.verifier()?, None);
        Ok(dialer.with_timeout(PATIENCE))
    }
}

fn credential_hash() -> String {
    hex::encode(digest(&SHA256, CREDENTIAL.as_bytes()))
}

/// What a command that succeeds prints after `name`.
fn printed(command: Process, name: &str) -> Result<String> {
    let output = command.wait_for_success(PATIENCE)?;
    let value = output.lines().find_map(|line| line.strip_prefix(name));
    let value = value.with_context(|| format!("no {name} in {output}"))?;
    Ok(value.trim().into())
}

fn position(command: Process) -> Result<String> {
    printed(command, "position")
}

/// Fails unless the command does, with all these words.
fn check_refused(command: Process, words: &[&str]) -> Result<()> {
    let (status, output) = (command.wait_for_exit(PATIENCE)?, command.log()?);
    let is_told = words.iter().all(|word| output.contains(word));
    ensure!(
        status.code() == Some(1) && is_told && !output.contains("verified"),
        "expected a refusal with {words:?}, got {status} and {output}"
    );
    Ok(())
}

fn check_error(client: &mut Client, request: &[&str], start: &str) -> Result<()> {
    let reply = client.call(request)?;
    let is_expected = reply.starts_with(format!("-{start}").as_bytes());
    ensure!(is_expected, "{request:?} got {}", show(&reply));
    Ok(())
}

fn check_locked(sealed: &Sealed) -> Result<()> {
    ensure!(!is_loaded(&mut sealed.client()?)?, "it is unlocked");
    Ok(())
}

fn write_keys(sealed: &Sealed, numbers: Range<usize>) -> Result<()> {
    let mut client = sealed.client()?;
    let mut names = numbers.map(|number| format!("key:{number}"));
    names.try_for_each(|name| client.check(&["SET", &name, &name], OK))
}

/// Fails unless the server holds the first `count` keys of `write_keys`, and no others.
fn check_keys(sealed: &Sealed, count: usize) -> Result<()> {
    let mut client = sealed.client()?;
    client.check(&["DBSIZE"], format!(":{count}\r\n"))?;
    let mut names = (0..count).map(|number| format!("key:{number}"));
    names.try_for_each(|name| client.check(&["GET", &name], bulk(&name)))
}
