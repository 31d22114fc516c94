//! The server in a guest and the shim on the host, as an enclave and its parent.

use anyhow::Result;
use tempfile::TempDir;
use vsockv_tests::client::info_field;
use vsockv_tests::guest::{Daemon, Guest, GuestConfig};
use vsockv_tests::server::WORKERS;
use vsockv_tests::shim::LINK_DOWN;
use vsockv_tests::{Address, PATIENCE, Program, Shim, Signal};

use crate::traffic::{self, connect, connect_many};
use crate::{VSOCK_PORT, start_server, with_log};

const WRITE_BYTES_MAX: u64 = 32_768;

#[test]
#[ignore = "needs QEMU, BusyBox, vhost-device-vsock and Redis 8.8's tools"]
fn a_shim_on_the_host_serves_a_guest() -> Result<()> {
    let folder = TempDir::new()?;
    let socket = folder.path().join("device.sock");
    let upstream = Address::Hybrid(socket.clone(), VSOCK_PORT);

    // The shim comes first: before the device, the guest and the server.
    let shim = Shim::start(&upstream, &[])?;
    shim.client()?.expect_closed()?;
    let guest = Guest::boot(&GuestConfig {
        programs: vec![Program::Server.path()?],
        device_socket: Some(socket),
        cpus: 2,
        ..GuestConfig::default()
    })?;
    shim.client()?.expect_closed()?;
    let server = start_server(&guest)?;
    with_log(check_traffic(&shim, &upstream), &server)?;
    for worker in 0..WORKERS {
        server.wait_for_log_lines(&format!("on worker {worker}"), 1)?;
    }

    let server = the_shim_outlives(server, "TERM", 0, &guest, &shim)?;
    the_shim_outlives(server, "KILL", 128 + 9, &guest, &shim)?;
    assert!(shim.process.terminate()?.success());
    Ok(())
}

fn check_traffic(shim: &Shim, upstream: &Address) -> Result<()> {
    shim.wait_for_links(WORKERS)?;
    traffic::redis_cli_works(shim.address())?;
    traffic::redis_benchmark_works(shim.address())?;
    traffic::many_clients_get_their_own_replies(shim.address())?;
    traffic::a_half_closed_client_gets_every_reply(shim.address())?;
    one_read_carries_many_clients(shim)?;
    large_values_travel_in_full_writes(shim)?;
    plain_resp_needs_no_shim(shim, upstream)?;
    let errors: usize = connect(shim.address())?.info("link", "link_errors")?;
    assert_eq!(errors, 0);
    assert_eq!(shim.links_opened()?, WORKERS);
    Ok(())
}

/// Requests pile up while the shim is stopped, so the outcome does not depend on timing.
fn one_read_carries_many_clients(shim: &Shim) -> Result<()> {
    const CLIENTS: usize = 200;
    let mut clients = connect_many(shim.address(), CLIENTS)?;
    let [requests, reads] = growth(shim, ["link_requests", "link_reads"], || {
        shim.process.freeze()?;
        clients
            .iter_mut()
            .try_for_each(|client| client.send(&["PING"]))?;
        shim.process.signal(Signal::CONT)?;
        clients
            .iter_mut()
            .try_for_each(|client| client.expect("+PONG\r\n"))
    })?;
    assert!(requests >= CLIENTS as u64, "{requests} requests");
    assert!(
        requests >= 4 * reads,
        "{requests} requests took {reads} reads"
    );
    Ok(())
}

fn large_values_travel_in_full_writes(shim: &Shim) -> Result<()> {
    let fields = ["link_bytes_written", "link_writes", "link_full_writes"];
    let [bytes, writes, full_writes] = growth(shim, fields, || {
        traffic::large_values_cross_both_ways(shim.address(), 2 * WORKERS as u64)
    })?;
    assert!(
        bytes <= writes * WRITE_BYTES_MAX,
        "{bytes} bytes in {writes} writes"
    );
    let full_bytes = full_writes * WRITE_BYTES_MAX;
    assert!(
        2 * full_bytes > bytes,
        "only {full_bytes} of {bytes} bytes left in full writes"
    );
    Ok(())
}

fn plain_resp_needs_no_shim(shim: &Shim, upstream: &Address) -> Result<()> {
    connect(upstream)?.check(&["SET", "direct", "yes"], "+OK\r\n")?;
    connect(shim.address())?.check(&["GET", "direct"], "$3\r\nyes\r\n")?;
    traffic::large_values_cross_both_ways(upstream, 1)
}

/// Stops the server with a signal, and returns the one that replaces it.
fn the_shim_outlives<'a>(
    server: Daemon<'_>,
    signal: &str,
    status: u8,
    guest: &'a Guest,
    shim: &Shim,
) -> Result<Daemon<'a>> {
    let links = shim.links_opened()?;
    let losses = shim.process.log_lines(LINK_DOWN)?.len();
    let mut client = connect(shim.address())?;
    client.check(&["SET", "old", "value"], "+OK\r\n")?;

    assert_eq!(server.stop(signal)?, status, "{}", server.describe());
    client.expect_closed()?;
    shim.process
        .wait_for_log_lines(LINK_DOWN, losses + WORKERS, PATIENCE)?;
    shim.client()?.expect_closed()?;

    let server = start_server(guest)?;
    shim.wait_for_links(links + WORKERS)?;
    connect(shim.address())?.check(&["GET", "old"], "$-1\r\n")?;
    Ok(server)
}

/// How much some counters of `INFO link` grow during `action`.
fn growth<const N: usize>(
    shim: &Shim,
    fields: [&str; N],
    action: impl FnOnce() -> Result<()>,
) -> Result<[u64; N]> {
    let mut client = connect(shim.address())?;
    let before = client.query(&["INFO", "link"])?;
    action()?;
    let after = client.query(&["INFO", "link"])?;
    let mut growth = [0; N];
    for (grown, field) in growth.iter_mut().zip(fields) {
        *grown =
            info_field::<u64>(after.text()?, field)? - info_field::<u64>(before.text()?, field)?;
    }
    Ok(growth)
}
