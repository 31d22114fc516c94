//! `vsockv dev`: the whole system on one machine, with a Unix socket in place of VSOCK.

use std::io::Write;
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
    /// Keep the data in this directory, sealed
    #[arg(long, value_name = "DIR", requires = "seal_key")]
    dir: Option<String>,
    /// The key for that: file:PATH, with 32 bytes or 64 hex digits
    #[arg(long, value_name = "KEY", requires = "dir")]
    seal_key: Option<String>,
}

pub(crate) async fn run(flags: Flags, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
    let folder = tempfile::Builder::new().prefix("vsockv-").tempdir();
    let folder = folder.context("cannot make a folder for the server's socket; check TMPDIR")?;
    let upstream = Address::Unix(folder.path().join("server.sock"));
    let mut settings = Settings::default();
    settings.apply("listen", &[&upstream.to_string()])?;
    let mut saved = "nothing is saved";
    if let (Some(dir), Some(key)) = (&flags.dir, &flags.seal_key) {
        settings.apply("dir", &[dir])?;
        settings.apply("seal-key", &[key])?;
        saved = "the data is saved";
    }
    let server = Server::bind(settings)?;
    let shim = Shim::bind(Options::new(flags.listen, upstream))
        .context("the shim cannot start; --listen chooses its address")?;
    // Nobody may be reading, which is no reason to stop.
    let _ = std::io::stdout().write_all(welcome(shim.address(), saved).as_bytes());
    serve(server, shim, stop).await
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
