//! SIGTERM: each program delivers the replies that it owes, and then exits with success.

use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;
use vsockv_tests::{Address, Client, PATIENCE, Process, Program, Server, Signal, Stack, bulk};

use crate::flood::Flood;
use crate::{MIB, OK, ONE_WORKER, greeted, random_bytes, wait_for_key};

/// Together they are more than all the buffers between the server and a client hold.
const OWED_REPLIES: usize = 40;

fn owed_client(address: &Address) -> Result<Client> {
    let mut client = Client::connect(address)?;
    client.check(&[b"SET", &b"large"[..], &random_bytes(MIB)], OK)?;
    client.send_raw("GET large\r\n".repeat(OWED_REPLIES) + "SET asked yes\r\n")?;
    wait_for_key(&mut Client::connect(address)?, "asked")?;
    Ok(client)
}

fn assert_drains(program: &Process, address: &Address) -> Result<()> {
    let (mut owed, mut idle) = (owed_client(address)?, greeted(address)?);
    program.signal(Signal::TERM)?;
    idle.expect_eof()?;
    let latecomer = Client::connect(address).and_then(|mut client| client.call(&["PING"]));
    assert!(latecomer.is_err());
    assert_eq!(program.exit_status()?, None);

    // It writes before it reads, and none of this is answered.
    owed.send_raw("PING\r\n".repeat(4 * MIB))?;
    let reply = bulk(random_bytes(MIB));
    (0..OWED_REPLIES).try_for_each(|_| owed.expect(&reply))?;
    owed.expect(OK)?;
    owed.expect_eof()?;
    let log = program.wait_for_success(PATIENCE)?;
    assert!(!log.contains("had not taken their replies"), "{log}");
    Ok(())
}

fn assert_gives_up(program: &Process, address: &Address) -> Result<()> {
    let _sleeper = owed_client(address)?;
    assert!(program.terminate()?.success());
    program.wait_for_log("had not taken their replies")?;
    Ok(())
}

const PATIENT: [&str; 2] = ["--shutdown-timeout", "600"];
/// One thread then stops all clients at once.
const ALONE_AND_PATIENT: [&str; 4] = ["--workers", "1", "--shutdown-timeout", "600"];
const IMPATIENT: [&str; 2] = ["--shutdown-timeout", "1"];

#[test]
fn the_server_drains_its_direct_clients_and_removes_its_socket() -> Result<()> {
    let server = Server::start_with(&ALONE_AND_PATIENT)?;
    assert_drains(&server.process, server.address())?;
    assert!(matches!(server.address(), Address::Unix(path) if !path.exists()));
    Ok(())
}

#[test]
fn the_server_drains_its_links() -> Result<()> {
    let stack = Stack::start_with(&ALONE_AND_PATIENT, &[])?;
    assert_drains(&stack.server.process, stack.address())?;
    stack.shim.process.wait_for_log("the server is stopping")?;
    Ok(())
}

#[test]
fn the_shim_drains_and_the_server_stays() -> Result<()> {
    let stack = Stack::start_with(&ONE_WORKER, &PATIENT)?;
    assert_drains(&stack.shim.process, stack.address())?;
    stack.server.process.wait_for_log("the shim is stopping")?;
    let errors: usize = stack.server.client()?.info("link", "link_errors")?;
    assert_eq!(errors, 0);
    Ok(())
}

#[test]
fn a_client_that_never_stops_writing_gets_a_reply_for_all_that_ran() -> Result<()> {
    let stack = Stack::start_with(&ONE_WORKER, &PATIENT)?;
    let flood = Flood::start(stack.address(), "count")?;
    let mut observer = stack.server.client()?;
    wait_for_key(&mut observer, "count")?;
    assert!(stack.shim.process.terminate()?.success());
    let replies = flood.replies_until_closed();
    observer.check(&["GET", "count"], bulk(replies.to_string()))
}

#[test]
fn neither_waits_for_ever() -> Result<()> {
    let stack = Stack::start_with(&IMPATIENT, &[])?;
    assert_gives_up(&stack.server.process, stack.address())?;
    stack
        .shim
        .process
        .wait_for_log("had not taken their replies")?;
    let server = Server::start_with(&IMPATIENT)?;
    assert_gives_up(&server.process, server.address())?;
    let stack = Stack::start_with(&[], &IMPATIENT)?;
    assert_gives_up(&stack.shim.process, stack.address())
}

#[test]
fn a_shim_without_a_link_stops_too() -> Result<()> {
    let stack = Stack::start_with(&ONE_WORKER, &PATIENT)?;
    stack.server.process.kill()?;
    stack.shim.process.wait_for_log("link is down")?;
    assert!(stack.shim.process.terminate()?.success());
    Ok(())
}

/// Each thread is held up as it names itself, and the process after its destructors have run.
#[test]
#[ignore = "needs strace"]
fn a_server_that_ends_before_its_threads_have_begun_does_not_abort() -> Result<()> {
    let folder = TempDir::new()?;
    let mut command = Command::new("strace");
    command
        .args(["-f", "--trace=prctl,exit_group"])
        .arg("--inject=prctl:delay_enter=300ms")
        .arg("--inject=exit_group:delay_enter=1s")
        .arg(Program::Server.path()?)
        .args(["--attestation=simulated:.", "--listen=unix:missing/socket"])
        .current_dir(&folder);
    let traced = Process::spawn(&mut command)?;
    let (status, log) = (traced.wait_for_exit(PATIENCE)?, traced.log()?);
    assert_eq!(status.code(), Some(1), "{log}");
    for line in ["PR_SET_NAME, \"keys\"", "(DELAYED)", "cannot listen on"] {
        assert!(log.contains(line), "no {line} in {log}");
    }
    Ok(())
}
