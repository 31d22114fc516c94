//! The server with only the system calls of Linux 4.14, which a stock enclave has.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;
use vsockv_tests::server::WORKERS;
use vsockv_tests::{Address, PATIENCE, Process, Program, Shim, bulk, wait_until};

use crate::OLD_KERNEL;
use crate::built::Image;
use crate::session::connect;

#[test]
fn the_server_needs_nothing_newer() -> Result<()> {
    let folder = TempDir::new()?;
    let attestation = format!("simulated:{}", folder.path().display());
    let (server, shim) = start(&Program::Server.path()?, &attestation, folder.path())?;

    let mut attest = Program::Cli.command()?;
    attest.args(["attest", "--upstream", &shim.address().to_string()]);
    attest.arg("--policy").arg(folder.path().join("pcr0"));
    attest.arg("--root").arg(folder.path().join("root.pem"));
    Process::run(&mut attest, PATIENCE)?;
    serves_and_stops(&server, &shim)
}

/// Its C library is linked in, so it makes other calls. Its only attester needs an enclave.
#[test]
#[ignore = "needs the image, which .ci/image builds"]
fn the_image_needs_nothing_newer() -> Result<()> {
    let folder = TempDir::new()?;
    let program = Image::locate()?.root().join("vsockv-server");
    let (server, shim) = start(&program, "off", folder.path())?;
    assert!(
        !server.proc_file("maps")?.contains(".so"),
        "it is not static"
    );
    serves_and_stops(&server, &shim)?;

    let simulated = format!("simulated:{}", folder.path().display());
    let refusal = start(&program, &simulated, folder.path()).unwrap_err();
    assert!(format!("{refusal:#}").contains("no simulated attester"));
    Ok(())
}

fn start(program: &Path, attestation: &str, folder: &Path) -> Result<(Process, Shim)> {
    let address = Address::Unix(folder.join("server.sock"));
    let mut command = Command::new(OLD_KERNEL);
    command
        .arg(program)
        .args(["--listen", &address.to_string()]);
    command.args([
        "--attestation",
        attestation,
        "--workers",
        &WORKERS.to_string(),
    ]);
    let server = Process::spawn(&mut command)?;
    server.wait_for_log("is ready")?;
    let shim = Shim::start(&address, &[])?;
    shim.wait_for_links(WORKERS)?;
    Ok((server, shim))
}

fn serves_and_stops(server: &Process, shim: &Shim) -> Result<()> {
    is_filtered(server)?;
    let value = "v".repeat(3 << 20);
    let (mut plain, mut tls) = (shim.client()?, connect(shim.address())?);
    plain.check(&["SET", "plain", &value], "+OK\r\n")?;
    tls.check(&["GET", "plain"], bulk(&value))?;
    tls.check(&["SET", "tls", &value], "+OK\r\n")?;
    plain.check(&["GET", "tls"], bulk(&value))?;

    // Nothing touches the key again, so only the server's own timer can remove it.
    plain.check(&["SET", "brief", "value", "PX", "20"], "+OK\r\n")?;
    wait_until("the key to expire", || {
        Ok(plain.info::<u64>("stats", "expired_keys")? == 1)
    })?;
    assert!(plain.info::<u64>("everything", "used_memory_rss")? > 0);
    plain.check(&["FLUSHALL", "ASYNC"], "+OK\r\n")?;

    assert!(server.terminate()?.success());
    assert!(!server.log()?.contains("panic"));
    Ok(())
}

fn is_filtered(server: &Process) -> Result<()> {
    // The launcher runs nothing unless the same call fails with ENOSYS afterwards.
    server.wait_for_log("pidfd_open worked before the filter: true")?;
    // A container may have filters of its own.
    let inherited = filter_count(Path::new("/proc/self"))?;
    let threads: Vec<_> = fs::read_dir(format!("/proc/{}/task", server.id()))?.collect();
    assert!(threads.len() > WORKERS);
    for thread in threads {
        assert_eq!(filter_count(&thread?.path())?, inherited + 1);
    }
    Ok(())
}

fn filter_count(thread: &Path) -> Result<u32> {
    let status = fs::read_to_string(thread.join("status"))?;
    let count = status
        .lines()
        .find_map(|line| line.strip_prefix("Seccomp_filters:"));
    Ok(count.context("this test needs Linux 5.9")?.trim().parse()?)
}
