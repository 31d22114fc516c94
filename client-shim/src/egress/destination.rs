//! A host and a port that the shim may dial.

use std::fmt::{self, Display};
use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::num::NonZero;
use std::str::FromStr;
use std::time::Duration;

const HOST_MAX_BYTES: usize = 253;
const ADDRESSES_TRIED_MAX: usize = 3;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

/// `HOST:PORT`, with an IPv6 address in brackets. Two are equal if they are spelt alike but for
/// case: comparing them resolves no name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination(String);

impl Destination {
    /// The connection's reads and writes fail after `silence_max`.
    pub(super) fn connect(&self, silence_max: Duration) -> io::Result<TcpStream> {
        let mut outcome = Err(io::Error::other("the name has no address"));
        for address in self.0.to_socket_addrs()?.take(ADDRESSES_TRIED_MAX) {
            outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
        }
        let socket = outcome?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(silence_max))?;
        socket.set_write_timeout(Some(silence_max))?;
        Ok(socket)
    }
}

impl FromStr for Destination {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (host, port) = text.rsplit_once(':').unwrap_or_default();
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
        let is_host = match host.strip_prefix('[').and_then(|h| h.strip_suffix(']')) {
            Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
            None => (1..=HOST_MAX_BYTES).contains(&host.len()) && host.bytes().all(is_plain),
        };
        match port.parse::<NonZero<u16>>() {
            Ok(port) if is_host => Ok(Self(format!("{}:{port}", host.to_ascii_lowercase()))),
            _ => Err("expected HOST:PORT, with no scheme and no wildcard".into()),
        }
    }
}

impl Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_one_exact_host_and_port() {
        let parse = |text: &str| text.parse::<Destination>().map(|it| it.to_string()).ok();
        assert_eq!(parse("LocalHost:0443").unwrap(), "localhost:443");
        assert_eq!(parse("[::1]:80").unwrap(), "[::1]:80");
        for text in [
            "", "a", ":1", "a:0", "a:65536", "*.a:1", "::1:1", "a b:1", "x://a:1",
        ] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
