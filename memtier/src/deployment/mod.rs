//! The stacks that compete, and the sites where they run.

mod emulated;
mod enclave;
mod native;
pub(crate) mod relay;
mod secured;
mod tunnelled;

use std::time::Duration;

use anyhow::{Result, bail};
use clap::ValueEnum;
use vsockv_tests::shim::LINK_DOWN;
use vsockv_tests::tls::Pinned;
use vsockv_tests::{Address, Client, PeerKind, Process};

pub(crate) use self::emulated::Emulated;
pub(crate) use self::enclave::Enclave;
pub(crate) use self::native::Native;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(crate) enum Contender {
    /// vsockv-server behind vsockv-shim
    Vsockv,
    /// The same, from the programs in the folder of --baseline
    #[value(skip)]
    VsockvBaseline,
    /// Redis behind one socat on each side of the link
    RedisSocat,
    /// Redis with no proxy, which no enclave can offer
    Redis,
    /// Valkey with no proxy, which no enclave can offer
    Valkey,
    /// vsockv behind its shim, with TLS under its attested CA
    VsockvTls,
    /// Redis with TLS and no proxy
    RedisTls,
    /// vsockv behind its shim, with plain clients of an attested tunnel
    VsockvTunnel,
}

impl Contender {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Vsockv => "vsockv",
            Self::VsockvBaseline => "vsockv, baseline",
            Self::RedisSocat => "Redis + socat",
            Self::Redis => "Redis",
            Self::Valkey => "Valkey",
            Self::VsockvTls => "vsockv, TLS",
            Self::RedisTls => "Redis, TLS",
            Self::VsockvTunnel => "vsockv, tunnel",
        }
    }

    /// The two stacks whose ratio its row of a report shows.
    pub(crate) fn comparison(self) -> Option<(Self, Self)> {
        match self {
            Self::Vsockv => None,
            Self::VsockvTls => Some((self, Self::Vsockv)),
            Self::RedisTls => Some((Self::VsockvTls, self)),
            Self::VsockvTunnel => Some((self, Self::VsockvTls)),
            Self::VsockvBaseline | Self::RedisSocat | Self::Redis | Self::Valkey => {
                Some((Self::Vsockv, self))
            }
        }
    }

    /// The server that it runs, unless that is vsockv's.
    pub(crate) fn peer(self) -> Option<PeerKind> {
        match self {
            Self::Vsockv | Self::VsockvBaseline | Self::VsockvTls | Self::VsockvTunnel => None,
            Self::RedisSocat | Self::Redis | Self::RedisTls => Some(PeerKind::Redis),
            Self::Valkey => Some(PeerKind::Valkey),
        }
    }
}

/// A place where stacks run.
pub(crate) trait Site {
    /// The name of its mode.
    const NAME: &str;
    /// What heads its report and its chart.
    const TITLE: &str;
    /// The stacks that can exist there.
    const CONTENDERS: &[Contender];

    /// What the report says about the site, and about whose CPU time counts.
    fn method(&self) -> String;

    /// The CPU that the load is pinned to, if any.
    fn load_cpu(&self) -> Option<usize> {
        None
    }

    /// Starts a stack for one turn.
    fn deploy(&self, contender: Contender) -> Result<Box<dyn Deployment + '_>>;
}

/// A stack that is ready for clients.
pub(crate) trait Deployment {
    /// Its front door, a loopback port.
    fn address(&self) -> &Address;

    /// Its door for clients without TLS.
    fn plain_address(&self) -> &Address {
        self.address()
    }

    /// The CA that its clients trust, if they speak TLS.
    fn ca(&self) -> Option<&Pinned> {
        None
    }

    /// A client like those of the load.
    fn client(&self) -> Result<Client> {
        match self.ca() {
            Some(ca) => ca.client(self.address()),
            None => Client::connect(self.address()),
        }
    }

    /// The server, if it is a child of this program.
    fn server(&self) -> Result<&Process> {
        bail!("this stack does not show its server's process")
    }

    fn shim(&self) -> Option<&Process> {
        None
    }

    /// The CPU time so far. No client may be connected.
    fn cpu_times(&self) -> Result<CpuTimes>;

    /// The same of the tunnel on the clients' side, if there is one.
    fn tunnel_cpu_time(&self) -> Result<Option<Duration>> {
        Ok(None)
    }

    /// Fails if the turn was spoilt, and stops what dropping would not.
    fn finish(&self) -> Result<()> {
        Ok(())
    }
}

pub(crate) struct CpuTimes {
    /// Of what would run inside the enclave.
    pub(crate) inside: Duration,
    /// Of the shim or the outer relay.
    pub(crate) outside: Option<Duration>,
}

pub(crate) fn check_no_link_was_lost(dialer: &Process) -> Result<()> {
    match dialer.log_lines(LINK_DOWN)?.first() {
        Some(line) => bail!("a link was lost: {line}"),
        None => Ok(()),
    }
}
