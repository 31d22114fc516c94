//! How the server starts where `/dev/nsm` exists. A plain file in an ordinary guest plays that part.

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use vsockv_tests::guest::{GUEST_PATIENCE, Guest, quote};
use vsockv_tests::{Address, Shim};

use crate::traffic::connect;
use crate::{VSOCK_PORT, boot_with_device, with_log};

const PASSWORD: &str = "planted-password";
const REFUSED: &str = "the server cannot run: ";

/// Each configuration, and what the refusal must say about it.
fn cases() -> [(String, &'static str); 9] {
    let user = format!("user default on #{} ~* &* +@all", "5a".repeat(32));
    [
        (String::new(), "needs credentials"),
        ("user default off".into(), "no user could log in"),
        (format!("requirepass {PASSWORD}"), "password in clear"),
        (format!("user default on >{PASSWORD}"), "password in clear"),
        (format!("{user}\ntls-required no"), "`tls-required no`"),
        (format!("{user}\nattestation off"), "`attestation off`"),
        (
            format!("{user}\nattestation simulated:/tmp/root"),
            "simulated attestation is refused",
        ),
        (format!("{user}\nrequirepass \"{PASSWORD}"), "line 2"),
        // These settings are sound, but this guest's entropy does not come from an NSM.
        (user, "not nsm-hwrng"),
    ]
}

#[test]
#[ignore = "needs QEMU, BusyBox and vhost-device-vsock"]
fn an_enclave_fails_closed_and_tells_the_shim_why() -> Result<()> {
    let folder = TempDir::new()?;
    let socket = folder.path().join("device.sock");
    let upstream = Address::Hybrid(socket.clone(), VSOCK_PORT);
    let guest = boot_with_device(&socket)?;
    guest.run("touch /dev/nsm")?;

    for (configuration, reason) in cases() {
        is_refused(&guest, &upstream, &configuration, reason)
            .with_context(|| format!("with the configuration {configuration:?}"))?;
    }

    let server = guest.spawn("vsockv-server --insecure-enclave yes --attestation off")?;
    server.wait_for_log_lines(&format!("listening on vsock:{VSOCK_PORT}"), 1)?;
    let shim = Shim::start(&upstream, &[])?;
    shim.wait_for_links(1)?;
    let pinged = connect(shim.address())?.check(&["PING"], "+PONG\r\n");
    with_log(pinged, &server)
}

fn is_refused(guest: &Guest, upstream: &Address, configuration: &str, reason: &str) -> Result<()> {
    let shim = Shim::start(upstream, &[])?;
    let script = format!(
        "printf '%s\\n' {} >/tmp/conf; vsockv-server /tmp/conf 2>&1",
        quote(configuration)
    );
    let mut console = String::new();
    let status = guest.stream(&script, GUEST_PATIENCE, |text| console.push_str(text))?;
    ensure!(status == 1, "status {status} after: {console}");

    let line = shim.process.wait_for_log(REFUSED)?;
    ensure!(line.contains(reason), "expected {reason:?} in: {line}");
    let logs = console + &shim.process.log()?;
    ensure!(!logs.contains(PASSWORD), "the password is in: {logs}");
    Ok(())
}
