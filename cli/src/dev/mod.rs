//! `vsockv dev`: the whole system on one machine, with a Unix socket in place of VSOCK.

mod cluster;
mod directories;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::pin::pin;

use anyhow::Context;
use clap::Args;
use tokio::sync::Notify;
use vsockv_link::Address;
use vsockv_server::{Server, Settings};
use vsockv_shim::{Options, Shim};

#[derive(Args)]
pub(crate) struct Flags {
    /// Where clients connect: tcp:HOST:PORT or unix:PATH
    #[arg(long, value_name = "ADDR", value_parser = Address::to_listen_on)]
    #[arg(default_value = "tcp:127.0.0.1:6379")]
    listen: Address,
    /// Run a cluster of N nodes, from the port of --listen upwards
    #[arg(long, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=i64::from(cluster::NODES_MAX)))]
    nodes: Option<u8>,
    /// Keep the data in this directory, sealed
    #[arg(long, value_name = "DIR", requires = "seal_key")]
    dir: Option<PathBuf>,
    /// The key for that: file:PATH, with 32 bytes or 64 hex digits
    #[arg(long, value_name = "KEY", requires = "dir")]
    seal_key: Option<String>,
}

pub(crate) async fn run(flags: Flags, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
    let folder = tempfile::Builder::new().prefix("vsockv-").tempdir();
    let folder = folder.context("cannot make a folder for the server's socket; check TMPDIR")?;
    if let Some(dir) = &flags.dir {
        directories::check(dir, flags.nodes.unwrap_or(0))?;
    }
    if let Some(count) = flags.nodes {
        return cluster::run(&flags, count, folder.path(), stop).await;
    }
    let upstream = Address::Unix(folder.path().join("server.sock"));
    let server = Server::bind(flags.settings(&upstream, flags.dir.as_deref())?)?;
    let shim = bind_shim(flags.listen.clone(), upstream)?;
    greet(&welcome(shim.address(), flags.what_is_saved()));
    serve(server, shim, stop).await
}

impl Flags {
    fn settings(&self, listen: &Address, dir: Option<&Path>) -> anyhow::Result<Settings> {
        let mut settings = Settings::default();
        settings.apply("listen", &[&listen.to_string()])?;
        if let (Some(dir), Some(key)) = (dir, &self.seal_key) {
            settings.apply("dir", &[as_text(dir)?])?;
            settings.apply("seal-key", &[key])?;
        }
        Ok(settings)
    }

    fn what_is_saved(&self) -> &'static str {
        match self.dir {
            Some(_) => "the data is saved",
            None => "nothing is saved",
        }
    }
}

fn as_text(path: &Path) -> anyhow::Result<&str> {
    (path.to_str()).with_context(|| format!("{} is not UTF-8", path.display()))
}

fn bind_shim(listen: Address, upstream: Address) -> anyhow::Result<Shim> {
    Shim::bind(Options::new(listen, upstream))
        .context("the shim cannot start; --listen chooses its address")
}

fn greet(welcome: &str) {
    // Nobody may be reading, which is no reason to stop.
    let _ = std::io::stdout().write_all(welcome.as_bytes());
}

/// Whichever stops first, both deliver their last replies: after `stop` the shim goes first, and
/// after SHUTDOWN the server.
async fn serve(server: Server, shim: Shim, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
    let server_gone = Notify::new();
    let mut shim = pin!(shim.run(async {
        tokio::select! {
            () = stop => {}
            () = server_gone.notified() => {}
        }
    }));
    let mut has_shim_stopped = false;
    let shim_stopped = async {
        shim.as_mut().await;
        has_shim_stopped = true;
    };
    let outcome = server.run(shim_stopped).await;
    if !has_shim_stopped {
        server_gone.notify_one();
        shim.await;
    }
    Ok(outcome?)
}

fn welcome(address: &Address, saved: &str) -> String {
    let target = match address {
        Address::Tcp { host, port } => format!("-h {host} -p {port}"),
        Address::Unix(path) => format!("-s {}", path.display()),
        _ => return format!("vsockv is ready on {address}. Ctrl-C stops it.\n"),
    };
    format!(
        "
vsockv is ready on {address}: a shim in front of a server, joined by a Unix socket.
There is no enclave here, so nothing is secret, and {saved}. Try any Redis client:

  redis-cli {target} set greeting hello
  redis-cli {target} get greeting
  redis-benchmark {target} -t set,get -c 200 -q
  redis-cli {target} info link      # how many requests each crossing carried

Ctrl-C stops it.

"
    )
}
