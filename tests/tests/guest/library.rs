//! The client library's examples and the tunnel, straight over `AF_VSOCK`.

use std::fs;
use std::process::Command;

use anyhow::Result;
use vsockv_tests::guest::{Guest, GuestConfig};
use vsockv_tests::programs::example;
use vsockv_tests::tls::Simulation;
use vsockv_tests::{Address, PATIENCE, Process, Program, Tunnel};

use crate::{VSOCK_PORT, boot_with_device, start_server_with, with_log};

const ATTESTING: &str = "--attestation simulated:/tmp/proof";

#[test]
#[ignore = "needs QEMU and BusyBox"]
fn the_examples_need_no_shim() -> Result<()> {
    let guest = Guest::boot(&GuestConfig {
        programs: vec![
            Program::Server.path()?,
            example("direct")?,
            example("attested")?,
        ],
        ..GuestConfig::default()
    })?;
    let server = start_server_with(&guest, ATTESTING)?;
    let run = |script: String| with_log(guest.run(&script), &server);

    let output = run(format!("direct vsock:1:{VSOCK_PORT}"))?;
    assert!(output.contains("socket writes: 1\nvisits: 200"), "{output}");
    let output = run(format!(
        "attested vsock:1:{VSOCK_PORT} /tmp/proof/pcr0 /tmp/proof/root.pem"
    ))?;
    assert!(output.contains("holds: teal"), "{output}");
    Ok(())
}

#[test]
#[ignore = "needs QEMU, BusyBox and vhost-device-vsock"]
fn the_library_and_a_tunnel_on_the_host_attest_a_guest_through_its_device() -> Result<()> {
    let simulation = Simulation::new()?;
    let socket = simulation.path("device.sock");
    let upstream = Address::Hybrid(socket.clone(), VSOCK_PORT);
    let guest = boot_with_device(&socket)?;
    let server = start_server_with(&guest, ATTESTING)?;
    let mut attested = Command::new(example("attested")?);
    attested.arg(upstream.to_string());
    for name in ["pcr0", "root.pem"] {
        let content = guest.run(&format!("cat /tmp/proof/{name}"))?;
        fs::write(simulation.path(name), content)?;
        attested.arg(simulation.path(name));
    }
    with_log(Process::run(&mut attested, PATIENCE), &server)?;

    let tunnel = Tunnel::start(&upstream, &simulation, &[])?;
    with_log(tunnel.wait_for_sessions(1), &server)?;
    tunnel
        .client()?
        .check(&["GET", "example:secret"], "$4\r\nteal\r\n")
}
