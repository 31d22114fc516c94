//! The stacks that compete: each is a server and a path to it.

use clap::ValueEnum;
use vsockv_tests::PeerKind;

use super::relay::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(crate) enum Contender {
    /// vsockv-server behind vsockv-shim
    Vsockv,
    /// The same, from the programs in the folder of --baseline
    #[value(skip)]
    VsockvBaseline,
    /// Redis behind one socat on each side of the link
    RedisSocat,
    /// Redis behind one event-driven relay on each side of the link
    RedisRelays,
    /// Redis with no proxy, which no enclave can offer
    Redis,
    /// Valkey with no proxy, which no enclave can offer
    Valkey,
    /// The same with I/O threads, which gain only with --unpinned
    ValkeyThreads,
    /// vsockv-server with no shim and no proxy, which no enclave can offer
    VsockvDirect,
    /// vsockv-server behind one event-driven relay on each side of the link
    VsockvRelays,
    /// vsockv-server on the link itself, behind one event-driven relay
    VsockvRelay,
    /// As vsockv, with at most 64 bytes in a write to the link
    #[value(name = "vsockv-64")]
    Vsockv64,
    /// As vsockv, with at most 512 bytes in a write to the link
    #[value(name = "vsockv-512")]
    Vsockv512,
    /// As vsockv, with at most 4 KiB in a write to the link
    #[value(name = "vsockv-4096")]
    Vsockv4096,
    /// vsockv behind its shim, with TLS under its attested CA
    VsockvTls,
    /// Redis with TLS and no proxy
    RedisTls,
    /// vsockv behind its shim, with plain clients of an attested tunnel
    VsockvTunnel,
}

/// What lies between a stack's door and its server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    Direct,
    Shim,
    /// The server listens on the link, where each client has a connection.
    Relay,
    /// The server listens on TCP, behind a second relay.
    Relays(Kind),
}

impl Contender {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Vsockv => "vsockv",
            Self::VsockvBaseline => "vsockv, baseline",
            Self::RedisSocat => "Redis + socat",
            Self::RedisRelays => "Redis + tuned relays",
            Self::Redis => "Redis",
            Self::Valkey => "Valkey",
            Self::ValkeyThreads => "Valkey, I/O threads",
            Self::VsockvDirect => "vsockv, no shim",
            Self::VsockvRelays => "vsockv + two relays",
            Self::VsockvRelay => "vsockv + one relay",
            Self::Vsockv64 => "vsockv, 64 B writes",
            Self::Vsockv512 => "vsockv, 512 B writes",
            Self::Vsockv4096 => "vsockv, 4 KiB writes",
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
            _ => Some((Self::Vsockv, self)),
        }
    }

    /// The server that it runs, unless that is vsockv's.
    pub(crate) fn peer(self) -> Option<PeerKind> {
        match self {
            Self::RedisSocat | Self::RedisRelays | Self::Redis | Self::RedisTls => {
                Some(PeerKind::Redis)
            }
            Self::Valkey | Self::ValkeyThreads => Some(PeerKind::Valkey),
            _ => None,
        }
    }

    pub(crate) fn route(self) -> Route {
        match self {
            Self::RedisSocat => Route::Relays(Kind::Socat),
            Self::RedisRelays | Self::VsockvRelays => Route::Relays(Kind::Tuned),
            Self::VsockvRelay => Route::Relay,
            _ if self == Self::VsockvDirect || self.peer().is_some() => Route::Direct,
            _ => Route::Shim,
        }
    }

    /// The most that its shim and its server write to the link at once, if that is held down.
    pub(crate) fn write_bytes_max(self) -> Option<u32> {
        match self {
            Self::Vsockv64 => Some(64),
            Self::Vsockv512 => Some(512),
            Self::Vsockv4096 => Some(4096),
            _ => None,
        }
    }

    /// The environment variable that tells both programs so.
    pub(crate) fn variable(self) -> Option<(&'static str, String)> {
        (self.write_bytes_max()).map(|bytes| ("VSOCKV_BENCHMARK_WRITE_BYTES", bytes.to_string()))
    }
}
