//! `deploy/run-enclave`, against a mock `nitro-cli`.

use std::fs;

use anyhow::Result;
use vsockv_tests::{PATIENCE, Process};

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
