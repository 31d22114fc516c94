//! A running `vsockv-shim`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::address::{ANY_PORT, Address, LISTENING};
use crate::client::Client;
use crate::process::Process;
use crate::programs::Program;
use crate::wait::PATIENCE;

/// What the shim logs for each link that comes up.
pub const LINK_UP: &str = "link is up to";
/// What the shim logs for each link that it loses.
pub const LINK_DOWN: &str = "link is down to";
/// What precedes each line of the server's log in the shim's.
pub const RELAYED: &str = "server: ";

/// A shim that listens. It may have no link yet.
#[derive(Debug)]
pub struct Shim {
    /// Its log, signals, exit and usage.
    pub process: Process,
    address: Address,
    flags: Vec<String>,
}

impl Shim {
    /// Starts a shim on a free loopback port.
    pub fn start(upstream: impl ToString, flags: &[&str]) -> Result<Self> {
        Self::start_at(ANY_PORT, upstream, flags)
    }

    /// Starts a shim on a given address.
    pub fn start_at(
        listen: impl ToString,
        upstream: impl ToString,
        flags: &[&str],
    ) -> Result<Self> {
        let mut all_flags = vec!["--upstream".to_owned(), upstream.to_string()];
        all_flags.extend(flags.iter().map(|&flag| flag.to_owned()));
        let (process, address) = launch(&listen.to_string(), &all_flags)?;
        Ok(Self {
            process,
            address,
            flags: all_flags,
        })
    }

    /// Where it listens.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// A client that reaches the server through it.
    pub fn client(&self) -> Result<Client> {
        Client::connect(&self.address)
    }

    /// How many links have come up since it started, lost ones included.
    pub fn links_opened(&self) -> Result<usize> {
        Ok(self.process.log_lines(LINK_UP)?.len())
    }

    /// Waits until [`Self::links_opened`] reaches `count`.
    pub fn wait_for_links(&self, count: usize) -> Result<()> {
        self.process.wait_for_log_lines(LINK_UP, count, PATIENCE)?;
        Ok(())
    }

    /// Kills it if it still runs, and starts another with the same addresses and flags.
    pub fn restart(&mut self) -> Result<()> {
        self.process.kill()?;
        (self.process, _) = launch(&self.address.to_string(), &self.flags)?;
        Ok(())
    }
}

fn launch(listen: &str, flags: &[String]) -> Result<(Process, Address)> {
    let process = Process::spawn(
        Program::Shim
            .command()?
            .args(["--listen", listen])
            .args(flags),
    )?;
    let address = Address::logged_by(&process, 1)?.swap_remove(0);
    Ok((process, address))
}

/// One route of a [`RoutedShim`].
#[derive(Clone, Debug)]
pub struct ShimRoute {
    name: String,
    listen: String,
    lines: Vec<String>,
}

impl ShimRoute {
    /// A route from a free loopback port.
    pub fn new(name: &str, upstream: impl ToString) -> Self {
        Self {
            name: name.to_owned(),
            listen: ANY_PORT.to_owned(),
            lines: vec![format!("upstream {}", upstream.to_string())],
        }
    }

    /// Makes it listen on a given address.
    pub fn at(mut self, listen: impl ToString) -> Self {
        self.listen = listen.to_string();
        self
    }

    /// Adds a line such as `links 2`.
    pub fn with(mut self, line: impl ToString) -> Self {
        self.lines.push(line.to_string());
        self
    }
}

/// A shim that runs from a file, all of whose routes listen. They may have no link yet.
#[derive(Debug)]
pub struct RoutedShim {
    /// Its log, signals, exit and usage.
    pub process: Process,
    file: NamedTempFile,
    addresses: Vec<(String, Address)>,
}

impl RoutedShim {
    /// `common` has the lines that come before the routes, such as `metrics ADDR`.
    pub fn start(common: &[&str], routes: &[ShimRoute]) -> Result<Self> {
        let file = NamedTempFile::new()?;
        fs::write(&file, routes_text(common, routes))?;
        let process = spawn_with_file(file.path())?;
        let (mut addresses, mut bound) = (Vec::new(), Vec::new());
        for route in routes {
            let address = route_address(&process, &route.name)?;
            bound.push(route.clone().at(&address));
            addresses.push((route.name.clone(), address));
        }
        // A restart takes the same ports.
        fs::write(&file, routes_text(common, &bound))?;
        Ok(Self {
            process,
            file,
            addresses,
        })
    }

    /// The file that it was given.
    pub fn file(&self) -> &Path {
        self.file.path()
    }

    /// Where a route listens.
    pub fn address(&self, route: &str) -> Result<&Address> {
        let found = self.addresses.iter().find(|(name, _)| name == route);
        Ok(&found.with_context(|| format!("no route is {route}"))?.1)
    }

    /// A client that reaches a route's server.
    pub fn client(&self, route: &str) -> Result<Client> {
        Client::connect(self.address(route)?)
    }

    /// Waits until `count` links of a route have come up since the start, lost ones included.
    pub fn wait_for_links(&self, route: &str, count: usize) -> Result<()> {
        let line = format!("route {route}: {LINK_UP}");
        self.process.wait_for_log_lines(&line, count, PATIENCE)?;
        Ok(())
    }

    /// Kills it if it still runs, and starts another with the same routes and ports.
    pub fn restart(&mut self) -> Result<()> {
        self.process.kill()?;
        self.process = spawn_with_file(self.file.path())?;
        for (name, _) in &self.addresses {
            route_address(&self.process, name)?;
        }
        Ok(())
    }
}

/// The text of a file for `--config`.
pub fn routes_text(common: &[&str], routes: &[ShimRoute]) -> String {
    let mut text: String = common.iter().map(|line| format!("{line}\n")).collect();
    for route in routes {
        text += &format!("route {}\n  listen {}\n", route.name, route.listen);
        text.extend(route.lines.iter().map(|line| format!("  {line}\n")));
    }
    text
}

/// Starts a shim with `--config`, and does not wait for it.
pub fn spawn_with_file(file: &Path) -> Result<Process> {
    Process::spawn(Program::Shim.command()?.arg("--config").arg(file))
}

/// Waits until a shim, whose log is text, says where a route listens.
pub fn route_address(shim: &Process, route: &str) -> Result<Address> {
    let start = format!("route {route}: {LISTENING}");
    let line = shim.wait_for_log(&start)?;
    line.split_once(&start).unwrap_or_default().1.parse()
}
