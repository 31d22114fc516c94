//! The kinds of address, and mistakes on the command line. Only the guest tests use `vsock:`.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::{fs, io, thread};

use anyhow::Result;
use tempfile::TempDir;
use vsockv_tests::address::ANY_PORT;
use vsockv_tests::shim::LINK_DOWN;
use vsockv_tests::{Address, PATIENCE, Process, Program, Server, Shim};

use crate::{ONE_WORKER, PONG};

fn refusal(program: Program, arguments: &str) -> Result<String> {
    let process = Process::spawn(program.command()?.args(arguments.split(' ')))?;
    assert!(!process.wait_for_exit(PATIENCE)?.success());
    process.log()
}

#[test]
fn the_shim_joins_a_unix_listener_to_a_tcp_upstream() -> Result<()> {
    let (folder, server) = (TempDir::new()?, Server::start_at(ANY_PORT, &[])?);
    let listen = Address::Unix(folder.path().join("shim.sock"));
    let shim = Shim::start_at(listen, server.address(), &[])?;
    shim.wait_for_links(1)?;
    shim.client()?.check(&["PING"], PONG)
}

/// The test plays the hypervisor: it refuses once, and then connects the shim to the server.
#[test]
fn a_hybrid_upstream_asks_the_hypervisor_for_its_port() -> Result<()> {
    let (folder, server) = (TempDir::new()?, Server::start_with(&ONE_WORKER)?);
    let path = folder.path().join("hypervisor.sock");
    let hypervisor = UnixListener::bind(&path)?;
    let shim = Shim::start(Address::Hybrid(path, 5005), &[])?;
    let accept = || {
        let (near, mut line) = (hypervisor.accept()?.0, String::new());
        BufReader::new(&near).read_line(&mut line)?;
        assert_eq!(line, "CONNECT 5005\n");
        io::Result::Ok(near)
    };

    drop(accept()?);
    let line = shim.process.wait_for_log(LINK_DOWN)?;
    assert!(line.contains("nothing listens on port 5005"), "{line}");

    let (mut near, far) = (accept()?, UnixStream::from(server.address().connect()?));
    near.write_all(b"OK 1073741824\n")?;
    for (mut from, mut to) in [(near.try_clone()?, far.try_clone()?), (far, near)] {
        thread::spawn(move || io::copy(&mut from, &mut to));
    }
    shim.wait_for_links(1)?;
    shim.client()?.check(&["PING"], PONG)
}

#[test]
fn a_wrong_flag_of_the_shim_names_the_mistake_and_the_right_form() -> Result<()> {
    for (arguments, mistake, form) in [
        ("--listen tcp:127.0.0.1:0", "required", "--upstream <ADDR>"),
        (
            "--listen 6379 --upstream unix:a",
            "known kind",
            "tcp:HOST:PORT",
        ),
        (
            "--listen hybrid:a:1 --upstream unix:a",
            "only be connected to",
            "unix:PATH",
        ),
        (
            "--listen unix:a --upstream tcp:127.0.0.1",
            "needs a host and a port",
            "tcp:HOST:PORT",
        ),
        (
            "--listen unix:a --upsteram unix:b",
            "--upsteram",
            "--upstream",
        ),
        (
            "--listen unix:a --upstream unix:b --links 0",
            "--links",
            "1..=256",
        ),
        (
            "--listen unix:/no/such/a --upstream unix:b",
            "unix:/no/such/a",
            "create its directory",
        ),
    ] {
        let message = refusal(Program::Shim, arguments)?;
        assert!(
            message.contains(mistake) && message.contains(form),
            "{message}"
        );
    }
    Ok(())
}

#[test]
fn a_flag_with_one_dash_is_named_without_its_value() -> Result<()> {
    let message = refusal(Program::Server, "-requirepass=hunter2")?;
    assert!(message.contains("'-requirepass' is not a flag") && !message.contains("hunter2"));
    Ok(())
}

#[test]
fn an_address_in_use_is_refused_and_its_owner_keeps_it() -> Result<()> {
    for server in [Server::start()?, Server::start_at(ANY_PORT, &[])?] {
        let message = refusal(Program::Server, &format!("--listen {}", server.address()))?;
        assert!(message.contains("stop what is using it"), "{message}");
        server.client()?.check(&["PING"], PONG)?;
    }
    Ok(())
}

#[test]
fn a_file_that_is_no_socket_is_never_replaced() -> Result<()> {
    let folder = TempDir::new()?;
    let path = folder.path().join("notes");
    fs::write(&path, "precious")?;
    refusal(
        Program::Server,
        &format!("--listen unix:{}", path.display()),
    )?;
    assert_eq!(fs::read_to_string(path)?, "precious");
    Ok(())
}
