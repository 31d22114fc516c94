//! The real programs over real `AF_VSOCK`, in emulated guests.
//!
//! A boot takes several seconds, so each test boots one guest and makes many checks in it.

mod cluster;
mod device;
mod library;
mod loopback;
mod refusals;
mod traffic;

use std::path::Path;

use anyhow::{Context, Result};
use vsockv_tests::Program;
use vsockv_tests::address::LISTENING;
use vsockv_tests::guest::{Daemon, Guest, GuestConfig};
use vsockv_tests::server::WORKERS;

const VSOCK_PORT: u32 = 6379;

/// A guest that holds the server, and that the host dials through `socket`.
fn boot_with_device(socket: &Path) -> Result<Guest> {
    Guest::boot(&GuestConfig {
        programs: vec![Program::Server.path()?],
        device_socket: Some(socket.into()),
        ..GuestConfig::default()
    })
}

fn start_server(guest: &Guest) -> Result<Daemon<'_>> {
    start_server_with(guest, &format!("--workers {WORKERS}"))
}

fn start_server_with<'a>(guest: &'a Guest, flags: &str) -> Result<Daemon<'a>> {
    let command = format!("vsockv-server --listen vsock:{VSOCK_PORT} {flags}");
    let server = guest.spawn(&command)?;
    server.wait_for_log_lines(LISTENING, 1)?;
    Ok(server)
}

/// Adds the server's log to a failure. Those of the host's processes appear by themselves.
fn with_log<T>(outcome: Result<T>, server: &Daemon<'_>) -> Result<T> {
    outcome.with_context(|| server.describe())
}
