//! TLS to a server whose certificate nothing vouches for yet.

use anyhow::{Result, ensure};
use vsockv_attestation::client_config;
use vsockv_tests::{Address, Client, show};

pub(crate) fn connect(address: &Address) -> Result<Client> {
    Client::connect_tls(address, client_config(None)?.into(), "localhost")
}

/// Fails unless the reply is an error that starts with `start`.
pub(crate) fn refuses(client: &mut Client, command: &[&str], start: &str) -> Result<()> {
    let reply = client.call(command)?;
    let is_expected = reply.starts_with(format!("-{start}").as_bytes());
    ensure!(
        is_expected,
        "{}: expected {start}, got {}",
        command[0],
        show(&reply)
    );
    Ok(())
}
