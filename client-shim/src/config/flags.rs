//! Each option's name, default and check. The command line and the file both go by these.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};
use vsockv_link::Address;
use vsockv_link::log::Format;

use crate::Options;
use crate::egress::{CredentialSource, Destination};
use crate::share::LINKS_MAX;

// What each route has for itself. A doc comment here would become the program's description.
#[allow(missing_docs)]
#[derive(Args)]
pub struct RouteFlags {
    /// Where clients connect
    #[arg(long, value_name = "ADDR", value_parser = Address::to_listen_on)]
    listen: Address,
    /// Where the server listens
    #[arg(long, value_name = "ADDR", value_parser = Address::to_connect_to)]
    upstream: Address,
    /// Where to keep the server's sealed files
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// The least number of links; there is always one for each of the server's workers
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=i64::from(LINKS_MAX)))]
    links: Option<u16>,
    /// How long a batch may wait for more, while many clients keep sending [default: 500]
    #[arg(long, value_name = "MICROSECONDS")]
    gather: Option<u16>,
    /// The silence after which a link is closed [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(3..))]
    link_timeout: Option<u32>,
    /// How long to wait for replies to be delivered after SIGTERM [default: 10]
    #[arg(long, value_name = "SECONDS")]
    shutdown_timeout: Option<u32>,
    /// The most clients at once [default: 16384]
    #[arg(long, value_name = "N")]
    max_clients: Option<NonZero<usize>>,
    /// The most replies that may wait for all clients together [default: 256]
    #[arg(long, value_name = "MIB")]
    max_reply_memory: Option<NonZero<usize>>,
    /// Let the server connect to this host, such as that of KMS; may be repeated
    #[arg(long, value_name = "HOST:PORT")]
    allow_egress: Vec<Destination>,
    /// Give the server AWS credentials, from imds[:HOST:PORT], file:PATH or env
    #[arg(long, value_name = "SOURCE")]
    aws_credentials: Option<CredentialSource>,
}

// What all routes of a process have in common.
#[allow(missing_docs)]
#[derive(Args, Debug)]
pub struct CommonFlags {
    /// Where to serve /metrics, /ready and /live over HTTP
    #[arg(long, value_name = "ADDR", value_parser = Address::to_listen_on)]
    pub metrics: Option<Address>,
    /// The form of the log: text or json
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log_format: Format,
    /// Also log why single clients were lost
    #[arg(long)]
    pub verbose: bool,
}

impl RouteFlags {
    /// Fills in the defaults.
    pub fn into_options(self) -> Options {
        let seconds = |count: u32| Duration::from_secs(count.into());
        let bytes = |mib: NonZero<usize>| mib.get().saturating_mul(1 << 20);
        let mut options = Options::new(self.listen, self.upstream);
        options.links = self.links.unwrap_or(options.links);
        options.gathering =
            (self.gather).map_or(options.gathering, |it| Duration::from_micros(it.into()));
        options.link_timeout = self.link_timeout.map_or(options.link_timeout, seconds);
        options.shutdown_timeout =
            (self.shutdown_timeout).map_or(options.shutdown_timeout, seconds);
        options.max_clients = self.max_clients.map_or(options.max_clients, NonZero::get);
        options.max_reply_bytes = self.max_reply_memory.map_or(options.max_reply_bytes, bytes);
        options.egress.allowed = self.allow_egress;
        options.egress.credentials = self.aws_credentials;
        options.directory = self.dir;
        options
    }
}
