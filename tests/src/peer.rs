//! The real Redis and Valkey, which vsockv is compared with.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::address::Address;
use crate::client::Client;
use crate::process::Process;
use crate::programs::{find_tool, output_of};

/// Flags that keep a peer off the disk.
pub const IN_MEMORY: [&str; 4] = ["--save", "", "--appendonly", "no"];
/// What a peer logs once it serves.
pub const READY: &str = "Ready to accept connections";

/// Somebody else may take a free port before the peer binds it.
const START_ATTEMPTS: usize = 3;

/// A product and its version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PeerKind {
    /// Redis 8.8, in the folder `VSOCKV_REDIS` or else on `PATH`.
    Redis,
    /// Redis 7.4, in the folder `VSOCKV_REDIS_7_4` or else on `PATH`.
    Redis74,
    /// Valkey 9.1, in the folder `VSOCKV_VALKEY` or else on `PATH`.
    Valkey,
}

struct Facts {
    product: &'static str,
    series: &'static str,
    /// The name of the server's executable, and of its conda-forge package.
    server: &'static str,
    variable: &'static str,
}

impl PeerKind {
    /// The path of the server, whose version has been checked.
    pub fn server(self) -> Result<PathBuf> {
        self.tool(self.facts().server)
    }

    /// The path of a program that comes with the server, such as `redis-cli`.
    pub fn tool(self, name: &str) -> Result<PathBuf> {
        self.version()?;
        self.locate(name)
    }

    /// The product and its full version, such as `Redis 8.8.0`.
    pub fn version(self) -> Result<String> {
        let Facts {
            product,
            series,
            server,
            ..
        } = self.facts();
        let path = self.locate(server)?;
        let banner = output_of(Command::new(&path).arg("--version"))?;
        let version = banner
            .split_whitespace()
            .find_map(|word| word.strip_prefix("v="));
        let version = version.unwrap_or_default();
        ensure!(
            banner.starts_with(product) && version.starts_with(&format!("{series}.")),
            "{} is {:?}, not {product} {series}: {}",
            path.display(),
            banner.trim(),
            self.remedy()
        );
        Ok(format!("{product} {version}"))
    }

    fn locate(self, name: &str) -> Result<PathBuf> {
        let Some(folder) = env::var_os(self.facts().variable) else {
            return find_tool(name, &self.remedy());
        };
        let path = Path::new(&folder).join(name);
        ensure!(
            path.is_file(),
            "{} is missing: {}",
            path.display(),
            self.remedy()
        );
        Ok(path)
    }

    fn remedy(self) -> String {
        let Facts {
            series,
            server,
            variable,
            ..
        } = self.facts();
        format!(
            "run `micromamba create -p DIR -c conda-forge {server}={series}` \
             and set {variable} to DIR/bin"
        )
    }

    fn facts(self) -> Facts {
        let (product, series, server, variable) = match self {
            Self::Redis => ("Redis", "8.8", "redis-server", "VSOCKV_REDIS"),
            Self::Redis74 => ("Redis", "7.4", "redis-server", "VSOCKV_REDIS_7_4"),
            Self::Valkey => ("Valkey", "9.1", "valkey-server", "VSOCKV_VALKEY"),
        };
        Facts {
            product,
            series,
            server,
            variable,
        }
    }
}

/// A peer that is ready for clients on a loopback port and a Unix socket, and saves nothing.
#[derive(Debug)]
pub struct Peer {
    /// Its log, signals, exit and usage.
    pub process: Process,
    address: Address,
    unix_address: Address,
    _folder: TempDir,
}

impl Peer {
    /// Starts a peer with its default settings.
    pub fn start(kind: PeerKind) -> Result<Self> {
        Self::start_with(kind, &[])
    }

    /// Starts a peer with more flags.
    pub fn start_with(kind: PeerKind, flags: &[&str]) -> Result<Self> {
        let server = kind.server()?;
        let mut outcome = Self::launch(&server, flags);
        for _ in 1..START_ATTEMPTS {
            outcome = outcome.or_else(|_| Self::launch(&server, flags));
        }
        outcome
    }

    /// Its TCP address.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Its Unix socket.
    pub fn unix_address(&self) -> &Address {
        &self.unix_address
    }

    /// A client over TCP.
    pub fn client(&self) -> Result<Client> {
        Client::connect(&self.address)
    }

    fn launch(server: &Path, flags: &[&str]) -> Result<Self> {
        let folder = TempDir::new()?;
        let socket = folder.path().join("peer.sock");
        let address = Address::free_port()?;
        let mut command = Command::new(server);
        command.args([
            "--bind",
            "127.0.0.1",
            "--port",
            &address.port()?.to_string(),
        ]);
        command
            .arg("--unixsocket")
            .arg(&socket)
            .arg("--dir")
            .arg(folder.path());
        let process = Process::spawn(command.args(IN_MEMORY).args(flags))?;
        process.wait_for_log(READY)?;
        Ok(Self {
            process,
            address,
            unix_address: Address::Unix(socket),
            _folder: folder,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs Redis 8.8, Redis 7.4 and Valkey 9.1"]
    fn every_peer_serves_both_addresses() -> Result<()> {
        for kind in [PeerKind::Redis, PeerKind::Redis74, PeerKind::Valkey] {
            let peer = Peer::start(kind)?;
            peer.client()?.check(&["SET", "a", "b"], "+OK\r\n")?;
            let mut client = Client::connect(peer.unix_address())?;
            client.query(&["HELLO", "3"])?;
            assert_eq!(
                client.info::<u32>("server", "process_id")?,
                peer.process.id()
            );
            client.send(&["GET", "a"])?;
            client.half_close()?;
            client.expect("$1\r\nb\r\n")?;
            client.expect_eof()?;
        }
        Ok(())
    }
}
