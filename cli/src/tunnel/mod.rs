//! `vsockv tunnel`: plain RESP beside the application, and attested TLS from there on.
//!
//! It is the shim's library with another route: each link runs inside a TLS session whose far end
//! has proved what it is, and no client is read before there is such a link.

mod cache;
mod refusal;
mod route;
mod tap;

use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZero;
use std::time::Duration;

use anyhow::Context;
use clap::value_parser;
use tracing::info;
use vsockv_link::Address;
use vsockv_link::log::Format;
use vsockv_shim::{Options, Shim};

use self::route::Attested;
use crate::upstream::Upstream;

pub(crate) const HELP: &str = "\
Examples:
  vsockv tunnel --listen tcp:127.0.0.1:6379 --upstream tcp:parent:6379 --pcr0 HEX
  vsockv tunnel --listen unix:/run/app/kv.sock --upstream tcp:parent:6379 --policy measurements.json
  vsockv tunnel --listen tcp:127.0.0.1:6380 --upstream tcp:127.0.0.1:6379 \\
      --policy DIR/pcr0 --root DIR/root.pem

The third checks a server that runs with --attestation simulated:DIR.

With --cache 64mb, repeated reads are answered here. Clients of this tunnel always see each other's
writes, and the writes of anyone else after --cache-staleness at the latest.

With --min-position, every session also checks that the server's stored data is no older than
that position, which `vsockv attest` prints.

The tunnel holds no password: each client sends its own AUTH. If --cert names a user of the
server, then whoever can connect to the tunnel is that user.";

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// Where clients connect, in plain text: tcp:HOST:PORT on loopback, or unix:PATH
    #[arg(long, value_name = "ADDR", value_parser = Address::to_listen_on)]
    listen: Address,
    /// Allow any other --listen, although plain text then leaves this machine
    #[arg(long)]
    allow_remote_clients: bool,
    /// The least number of TLS sessions; there is one for each of the server's first four workers
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    sessions: Option<u16>,
    /// How long a batch may wait for more, while many clients keep sending; not with --cache
    /// [default: 500]
    #[arg(long, value_name = "MICROSECONDS")]
    gather: Option<u16>,
    /// The silence after which a session is closed [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(3..))]
    link_timeout: Option<u32>,
    /// How long to wait for replies to be delivered after SIGTERM [default: 10]
    #[arg(long, value_name = "SECONDS")]
    shutdown_timeout: Option<u32>,
    /// The form of the log: text or json
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub(crate) log_format: Format,
    /// The most clients at once [default: 16384]
    #[arg(long, value_name = "N")]
    max_clients: Option<NonZero<usize>>,
    /// The most replies that may wait for all clients together [default: 256]
    #[arg(long, value_name = "MIB")]
    max_reply_memory: Option<NonZero<usize>>,
    #[command(flatten)]
    cache: tap::Flags,
    #[command(flatten)]
    upstream: Upstream,
}

pub(crate) async fn run(flags: Flags, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
    let listen = match flags.allow_remote_clients {
        true => flags.listen,
        false => on_this_machine(&flags.listen).with_context(|| {
            format!(
                "--listen {} is not known to be loopback or a Unix socket, and clients speak plain \
                 text to a tunnel; listen on tcp:127.0.0.1:PORT, or give --allow-remote-clients",
                flags.listen
            )
        })?,
    };
    let caching = flags.cache.start()?;
    let route = Attested::new(flags.upstream.dialer()?, caching.clone());
    let seconds = |count: u32| Duration::from_secs(count.into());
    let mut options = Options::new(listen, flags.upstream.address);
    options.links = flags.sessions.unwrap_or(options.links);
    options.gathering =
        (flags.gather).map_or(options.gathering, |it| Duration::from_micros(it.into()));
    options.link_timeout = flags.link_timeout.map_or(options.link_timeout, seconds);
    options.shutdown_timeout = (flags.shutdown_timeout).map_or(options.shutdown_timeout, seconds);
    options.max_clients = flags.max_clients.map_or(options.max_clients, NonZero::get);
    options.max_reply_bytes = (flags.max_reply_memory).map_or(options.max_reply_bytes, |mib| {
        mib.get().saturating_mul(1 << 20)
    });
    let tunnel = Shim::bind_with(options, route)?;
    info!("vsockv tunnel {} is ready", env!("CARGO_PKG_VERSION"));
    tunnel.run(stop).await;
    caching.iter().for_each(|caching| caching.report());
    Ok(())
}

/// The address to listen on, if it is out of a network's reach. It has no host name, which might
/// resolve otherwise the next time. VSOCK does not count: its other end is the parent, or a guest.
fn on_this_machine(address: &Address) -> Option<Address> {
    match address {
        Address::Unix(_) => Some(address.clone()),
        Address::Tcp { host, port } => {
            let found = (host.as_str(), *port).to_socket_addrs().ok()?;
            let ip = found.min_by_key(SocketAddr::is_ipv6)?.ip();
            let (host, port) = (ip.to_string(), *port);
            ip.is_loopback().then_some(Address::Tcp { host, port })
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_and_unix_sockets_need_no_flag() {
        let stays = |text: &str| on_this_machine(&text.parse().unwrap()).is_some();
        for near in [
            "unix:a",
            "tcp:127.0.0.1:1",
            "tcp:127.8.8.8:1",
            "tcp:[::1]:1",
        ] {
            assert!(stays(near), "{near}");
        }
        for far in ["tcp:0.0.0.0:1", "tcp:[::]:1", "tcp:192.0.2.1:1", "vsock:1"] {
            assert!(!stays(far), "{far}");
        }
    }

    #[test]
    fn a_name_gives_way_to_the_address_that_was_checked() {
        let checked = on_this_machine(&"tcp:localhost:1".parse().unwrap());
        assert_eq!(checked.unwrap().to_string(), "tcp:127.0.0.1:1");
    }
}
