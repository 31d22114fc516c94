//! Several servers as one cluster, each behind a shim on a loopback port.
//!
//! ```no_run
//! # use vsockv_tests::cluster::Cluster;
//! # fn main() -> anyhow::Result<()> {
//! let mut cluster = Cluster::of(3).sealed().start()?;
//! cluster.router().check(&["SET", "colour", "teal"], "+OK\r\n")?;
//! cluster.nodes[0].restart()?;
//! cluster.router().check(&["GET", "colour"], "$4\r\nteal\r\n")
//! # }
//! ```

mod node;
mod peers;
mod router;
mod slots;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use aws_lc_rs::digest::{SHA256, digest};
use tempfile::TempDir;

pub use self::node::Node;
pub use self::peers::start_peers;
pub use self::router::Router;
pub use self::slots::{SLOT_COUNT, key_in, share, slot_of};
use crate::address::Address;
use crate::process::Process;
use crate::programs::Program;
use crate::shim::{RoutedShim, Shim, ShimRoute};
use crate::storage::{ALWAYS, Disk};
use crate::tls::Simulation;
use crate::wait::PATIENCE;

/// The owner's credential, which every node knows by its hash.
pub const CREDENTIAL: &str = "the-cluster-owners-long-random-credential";

/// What a cluster is to be made of. [`Cluster::of`] begins one.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Layout {
    nodes: usize,
    placed: usize,
    is_sealed: bool,
    is_attested: bool,
    has_one_shim: bool,
    flags: Vec<String>,
}

impl Layout {
    /// Only the first `count` nodes are in the configured map. The others wait for the owner.
    pub fn placed(mut self, count: usize) -> Self {
        self.placed = count;
        self
    }

    /// Each node's shim keeps its sealed files, and a write is durable before its reply.
    pub fn sealed(mut self) -> Self {
        self.is_sealed = true;
        self
    }

    /// All nodes run one image under the simulated attester, and so offer TLS.
    pub fn attested(mut self) -> Self {
        self.is_attested = true;
        self
    }

    /// One shim has a route for each node, by the node's name.
    pub fn behind_one_shim(mut self) -> Self {
        self.has_one_shim = true;
        self
    }

    /// More flags for every server. They win over the rig's.
    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(|&flag| flag.to_owned()));
        self
    }

    /// Starts all nodes, and waits until each has loaded its data.
    pub fn start(self) -> Result<Cluster> {
        let cluster = self.launch()?;
        cluster.nodes.iter().try_for_each(Node::wait_for_service)?;
        Ok(cluster)
    }

    /// Starts all nodes, and waits only until they listen.
    pub fn launch(self) -> Result<Cluster> {
        let disks: Vec<Disk> = (0..self.nodes)
            .map(|_| Disk::new())
            .collect::<Result<_>>()?;
        let mut cluster = Cluster {
            nodes: Vec::new(),
            shims: Vec::new(),
            one_shim: None,
            simulation: Simulation::new()?,
            folder: TempDir::new()?,
        };
        // The shims come first, since the map names the ports that they are given.
        let addresses = match self.has_one_shim {
            true => self.start_one_shim(&disks, &mut cluster)?,
            false => self.start_shims(&disks, &mut cluster)?,
        };
        let placed: Vec<_> = addresses.iter().enumerate().take(self.placed).collect();
        let map = cluster.write("configured.map", map_of(&placed))?;
        cluster.write("owner", CREDENTIAL)?;
        for (index, (disk, address)) in disks.into_iter().zip(addresses).enumerate() {
            let mut flags = self.common_flags(&cluster.simulation, &disk);
            if index < self.placed {
                flags.push(format!("--cluster-map={}", map.display()));
                flags.push(format!("--cluster-myself={}", name_of(index)));
            }
            flags.extend(self.flags.iter().cloned());
            (cluster.nodes).push(Node::start(name_of(index), address, disk, flags)?);
        }
        Ok(cluster)
    }

    fn start_shims(&self, disks: &[Disk], cluster: &mut Cluster) -> Result<Vec<Address>> {
        for disk in disks {
            let directory = format!("--dir={}", disk.directory().display());
            let flags = self.is_sealed.then_some(directory.as_str());
            (cluster.shims).push(Shim::start(disk.socket(Program::Server), flags.as_slice())?);
        }
        Ok(cluster.shims.iter().map(Shim::address).cloned().collect())
    }

    fn start_one_shim(&self, disks: &[Disk], cluster: &mut Cluster) -> Result<Vec<Address>> {
        let route = |(index, disk): (usize, &Disk)| {
            let route = ShimRoute::new(&name_of(index), disk.socket(Program::Server));
            match self.is_sealed {
                true => route.with(format!("dir {}", disk.directory().display())),
                false => route,
            }
        };
        let routes = Vec::from_iter(disks.iter().enumerate().map(route));
        let shim = cluster.one_shim.insert(RoutedShim::start(&[], &routes)?);
        let address = |index| shim.address(&name_of(index)).cloned();
        (0..disks.len()).map(address).collect()
    }

    fn common_flags(&self, simulation: &Simulation, disk: &Disk) -> Vec<String> {
        let mut flags = vec![
            "--workers=2".to_owned(),
            "--cluster-enabled=yes".to_owned(),
            owner_flag(),
        ];
        if self.is_sealed {
            flags.push(format!("--seal-key={}", disk.seal_key()));
            flags.extend(ALWAYS.map(String::from));
        }
        if self.is_attested {
            flags.push(simulation.flag().to_owned());
        }
        flags
    }
}

/// Running nodes, called `a`, `b`, `c` and so on.
#[derive(Debug)]
pub struct Cluster {
    /// The servers.
    pub nodes: Vec<Node>,
    /// The shim of each node, unless one serves all.
    pub shims: Vec<Shim>,
    /// The shim that serves all.
    pub one_shim: Option<RoutedShim>,
    /// The root and the image to trust, if the layout was attested.
    pub simulation: Simulation,
    folder: TempDir,
}

impl Cluster {
    /// That many nodes, all placed by their configuration, in memory and without TLS.
    pub fn of(nodes: usize) -> Layout {
        Layout {
            nodes,
            placed: nodes,
            ..Layout::default()
        }
    }

    /// The text of a map that gives each of these nodes its [`share`], in their order.
    pub fn map(&self, indices: &[usize]) -> String {
        let member = |&index: &usize| (index, self.nodes[index].address());
        map_of(&indices.iter().map(member).collect::<Vec<_>>())
    }

    /// Writes a file that lasts as long as the cluster.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.folder.path().join(name);
        fs::write(&path, content)?;
        Ok(path)
    }

    /// A file that holds [`CREDENTIAL`].
    pub fn owner_file(&self) -> PathBuf {
        self.folder.path().join("owner")
    }

    /// A plain client that begins at the first node.
    pub fn router(&self) -> Router {
        Router::new(self.nodes[0].address(), None)
    }
}

/// Runs `vsockv cluster apply` to its end, and fails unless it succeeds.
pub fn apply(map: &Path, owner_file: &Path, simulation: &Simulation) -> Result<()> {
    let mut command = Program::Cli.command()?;
    command.args(["cluster", "apply", "--new"]).arg(map);
    command.arg(format!("--timeout={}", PATIENCE.as_secs()));
    simulation.trust(command.arg("--owner-file").arg(owner_file))?;
    Process::run(&mut command, 4 * PATIENCE).map(drop)
}

/// The server's flag that makes [`CREDENTIAL`] its owner's.
pub fn owner_flag() -> String {
    let hash = digest(&SHA256, CREDENTIAL.as_bytes());
    format!("--seal-owner={}", hex::encode(hash))
}

fn name_of(index: usize) -> String {
    ('a'..='z').skip(index).take(1).collect()
}

fn map_of(members: &[(usize, &Address)]) -> String {
    let line = |(place, &(index, address)): (usize, &(usize, &Address))| {
        let (slots, address) = (share(place, members.len()), node::host_and_port(address));
        format!(
            "{} {address} {}-{}\n",
            name_of(index),
            slots.start(),
            slots.end()
        )
    };
    members.iter().enumerate().map(line).collect()
}
