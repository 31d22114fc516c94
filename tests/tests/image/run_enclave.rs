//! `deploy/run-enclave`, against a mock `nitro-cli` and a mock shim.

use std::fs;

use anyhow::{Context, Result};
use vsockv_tests::programs::output_of;
use vsockv_tests::{PATIENCE, Process, Program, Signal};

use crate::mocks::Mocks;

fn start(mocks: &Mocks) -> Result<Process> {
    fs::write(mocks.path("vsockv.eif"), "")?;
    mocks.spawn("run-enclave", &["vsockv.eif"])
}

#[test]
fn the_enclave_outlives_failed_queries_and_ends_with_the_script() -> Result<()> {
    let mocks = Mocks::new()?;
    fs::write(mocks.path("fail-describe-enclaves"), "")?;
    let script = start(&mocks)?;
    script.wait_for_log_lines("describe-enclaves failed", 2, PATIENCE)?;
    assert!(mocks.path("enclave").exists());
    assert!(script.terminate()?.success());
    assert!(!mocks.path("enclave").exists());
    assert!(!mocks.read("calls")?.contains("--debug-mode"));
    Ok(())
}

#[test]
fn the_script_fails_when_its_enclave_ends() -> Result<()> {
    let mocks = Mocks::new()?;
    let script = start(&mocks)?;
    script.wait_for_log("+ sleep")?;
    fs::remove_file(mocks.path("enclave"))?;
    assert!(!script.wait_for_exit(PATIENCE)?.success());
    assert!(script.log()?.contains("enclave i-0-enc1 has ended"));
    Ok(())
}

#[test]
fn the_script_fails_when_no_enclave_starts() -> Result<()> {
    let mocks = Mocks::new()?;
    fs::write(mocks.path("fail-run-enclave"), "")?;
    assert!(!start(&mocks)?.wait_for_exit(PATIENCE)?.success());
    assert!(mocks.read("calls")?.starts_with("nitro-cli run-enclave"));
    Ok(())
}

#[test]
fn the_server_is_asked_to_stop_until_it_has_saved_and_only_then_ended() -> Result<()> {
    let mocks = Mocks::new()?;
    fs::write(mocks.path("fail-stop"), "")?;
    fs::write(mocks.path("ends-by-itself"), "")?;
    let script = start(&mocks)?;
    script.wait_for_log("+ sleep")?;
    script.signal(Signal::TERM)?;
    script.wait_for_log("vsockv-shim stop failed")?;
    assert!(!mocks.read("calls")?.contains("terminate-enclave"));
    fs::remove_file(mocks.path("fail-stop"))?;
    script.wait_for_success(PATIENCE)?;
    let calls = mocks.read("calls")?;
    assert!(calls.contains("vsockv-shim stop --upstream vsock:16:6379 --timeout 300\n"));
    assert!(calls.matches("vsockv-shim stop").count() >= 2);
    Ok(())
}

#[test]
fn an_enclave_is_ended_if_nobody_answers_and_with_failure_if_it_never_saves() -> Result<()> {
    for (trouble, succeeds) in [("no-server", true), ("fail-stop", false)] {
        let mocks = Mocks::new()?;
        fs::write(mocks.path(trouble), "")?;
        fs::write(mocks.path("vsockv.eif"), "")?;
        let variables = [("VSOCKV_STOP_SECONDS", "1")];
        let script = mocks.spawn_with(&variables, "run-enclave", &["vsockv.eif"])?;
        script.wait_for_log("+ sleep")?;
        assert_eq!(script.terminate()?.success(), succeeds);
        assert_eq!(script.log()?.contains("had not saved"), !succeeds);
        assert!(!mocks.path("enclave").exists());
    }
    Ok(())
}

/// Starts the enclave of one route of the file in docs/deployment.md.
fn start_route(mocks: &Mocks, route: &str) -> Result<Process> {
    let manual = include_str!("../../../docs/deployment.md");
    let (_, rest) = (manual.split_once("# /etc/vsockv/shim.conf")).context("no example")?;
    let (text, _) = rest.split_once("```").context("no end")?;
    // The real shim makes the list that the mock prints, but never sees a VSOCK address.
    fs::write(
        mocks.path("shim.conf"),
        text.replace("vsock:", "unix:/none/"),
    )?;
    let mut check = Program::Shim.command()?;
    let routes = output_of(
        check
            .arg("--check")
            .arg("--config")
            .arg(mocks.path("shim.conf")),
    )?;
    fs::write(
        mocks.path("routes"),
        routes.replace("unix:/none/", "vsock:"),
    )?;
    fs::write(mocks.path("vsockv.eif"), "")?;
    let variables = [
        ("VSOCKV_ROUTE", route),
        ("VSOCKV_CID", "99"),
        ("VSOCKV_CPUS", "4"),
    ];
    mocks.spawn_with(&variables, "run-enclave", &["vsockv.eif"])
}

#[test]
fn the_enclave_of_a_route_starts_and_stops_at_the_cid_that_the_shim_dials() -> Result<()> {
    let mocks = Mocks::new()?;
    let script = start_route(&mocks, "b")?;
    script.wait_for_log("+ sleep")?;
    assert!(script.terminate()?.success());
    let calls = mocks.read("calls")?;
    assert!(calls.contains("--enclave-cid 17 --cpu-count 4 "), "{calls}");
    let (before, _) = calls.split_once("terminate-enclave").context("no end")?;
    assert!(before.contains("vsockv-shim stop --upstream vsock:17:6379 "));
    Ok(())
}

#[test]
fn no_enclave_starts_for_a_route_that_the_shim_lacks_or_a_file_that_it_refuses() -> Result<()> {
    for (route, is_refused, cause) in [
        ("e", false, "needs a `route e`"),
        (".", false, "needs a `route .`"),
        ("a", true, "mend /etc/vsockv/shim.conf first"),
    ] {
        let mocks = Mocks::new()?;
        if is_refused {
            fs::write(mocks.path("fail---config"), "")?;
        }
        let script = start_route(&mocks, route)?;
        assert!(!script.wait_for_exit(PATIENCE)?.success());
        script.wait_for_log(cause)?;
        assert!(!mocks.read("calls")?.contains("nitro-cli"));
    }
    Ok(())
}
