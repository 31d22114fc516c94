//! Decides from the settings where to listen.

use vsockv_attestation::is_enclave;
use vsockv_link::{Address, AddressError};
use vsockv_store::Settings;

const DEFAULT_PORT: u16 = 6379;
const LOOPBACK: &str = "127.0.0.1";

/// An address to listen on.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Wanted {
    pub(crate) address: Address,
    /// The machine may lack the address: Redis's `bind -HOST`.
    pub(crate) optional: bool,
}

pub(crate) fn wanted(settings: &Settings, in_enclave: bool) -> Result<Vec<Wanted>, AddressError> {
    let port = settings.port.unwrap_or(DEFAULT_PORT);
    let mut texts: Vec<_> = settings.listen.iter().map(|a| (a.clone(), false)).collect();
    texts.extend(
        settings
            .unix_socket
            .iter()
            .map(|path| (format!("unix:{path}"), false)),
    );
    let wants_default = settings.listen.is_empty() || settings.port.is_some();
    match settings.bind.as_slice() {
        _ if port == 0 => {}
        [] if !wants_default => {}
        [] if in_enclave && settings.listen.is_empty() => {
            texts.push((format!("vsock:{port}"), false))
        }
        [] => texts.push(bound(LOOPBACK, port)),
        hosts => texts.extend(hosts.iter().map(|host| bound(host, port))),
    }
    let parse = |(text, optional): (String, bool)| {
        Address::to_listen_on(&text).map(|address| Wanted { address, optional })
    };
    texts.into_iter().map(parse).collect()
}

/// Where a shim will look for a server whose settings may be wrong.
pub(crate) fn to_report_on(settings: &Settings) -> Vec<Address> {
    let usable = |settings: &Settings| {
        wanted(settings, is_enclave())
            .ok()
            .filter(|w| !w.is_empty())
    };
    let wanted = usable(settings).or_else(|| usable(&Settings::default()));
    wanted.into_iter().flatten().map(|w| w.address).collect()
}

/// One host of the `bind` directive.
fn bound(host: &str, port: u16) -> (String, bool) {
    let optional = host.strip_prefix('-');
    let host = match optional.unwrap_or(host) {
        "*" => "0.0.0.0",
        "::*" => "::",
        host => host,
    };
    let address = Address::Tcp {
        host: host.into(),
        port,
    };
    (address.to_string(), optional.is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn addresses(configuration: &str, in_enclave: bool) -> String {
        let mut settings = Settings::default();
        settings.load(configuration.as_bytes()).unwrap();
        let show = |w: &Wanted| format!("{}{}", w.address, if w.optional { "?" } else { "" });
        let wanted = wanted(&settings, in_enclave).unwrap();
        wanted.iter().map(show).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_default_is_vsock_only_in_an_enclave() {
        assert_eq!(addresses("", true), "vsock:6379");
        assert_eq!(addresses("port 7000", true), "vsock:7000");
        assert_eq!(addresses("", false), "tcp:127.0.0.1:6379");
        assert_eq!(addresses("port 7000", false), "tcp:127.0.0.1:7000");
    }

    #[test]
    fn listen_replaces_the_default_and_redis_directives_add_to_it() {
        for (configuration, expected) in [
            ("listen unix:a\nlisten vsock:5", "unix:a vsock:5"),
            ("listen unix:a\nport 7000", "unix:a tcp:127.0.0.1:7000"),
            ("unixsocket a", "unix:a tcp:127.0.0.1:6379"),
            ("unixsocket a\nport 0", "unix:a"),
            ("bind * -::1", "tcp:0.0.0.0:6379 tcp:[::1]:6379?"),
        ] {
            assert_eq!(addresses(configuration, false), expected);
        }
    }
}
