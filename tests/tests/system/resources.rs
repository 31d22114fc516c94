//! Descriptors, the listen backlog and idle memory.

use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;
use vsockv_tests::address::ANY_PORT;
use vsockv_tests::usage::size_bytes;
use vsockv_tests::{Address, Client, Process, Program, Server, Signal, wait_until};

use crate::{OK, PONG, greeted};

/// More than the descriptors that the programs start with here, and than tokio-vsock's backlog.
const CLIENTS: usize = 300;

fn start_with_few_descriptors(program: Program, flags: &[&str]) -> Result<(Process, Address)> {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -S -n 64 && exec "$0" "$@""#]);
    let process = Process::spawn(shell.arg(program.path()?).args(flags))?;
    let address = Address::logged_by(&process, 1)?.swap_remove(0);
    Ok((process, address))
}

/// They all connect while the program is frozen, so they all wait in its backlog.
fn assert_serves_a_crowd(process: &Process, address: &Address) -> Result<()> {
    process.freeze()?;
    let clients = (0..CLIENTS).map(|_| Client::connect(address));
    let mut clients = clients.collect::<Result<Vec<_>>>()?;
    process.signal(Signal::CONT)?;
    (clients.iter_mut()).try_for_each(|client| client.check(&["PING"], PONG))
}

#[test]
fn both_programs_raise_their_descriptor_limit_and_backlog() -> Result<()> {
    let folder = TempDir::new()?;
    let listen = Address::Unix(folder.path().join("server.sock")).to_string();
    let flags = ["--listen", &listen, "--workers", "1"];
    let (server, upstream) = start_with_few_descriptors(Program::Server, &flags)?;
    assert_serves_a_crowd(&server, &upstream)?;

    let flags = ["--listen", ANY_PORT, "--upstream", &listen];
    let (shim, address) = start_with_few_descriptors(Program::Shim, &flags)?;
    shim.wait_for_log("link is up")?;
    assert_serves_a_crowd(&shim, &address)
}

#[test]
fn the_server_has_one_worker_for_each_processor() -> Result<()> {
    let server = Process::spawn(Program::Server.command()?.args(["--listen", ANY_PORT]))?;
    let processors = std::thread::available_parallelism()?;
    let line = server.wait_for_log("is ready")?;
    assert!(line.contains(&format!("workers: {processors},")), "{line}");
    Ok(())
}

/// The program's own pages do not count here, as a debug build has many more of them.
#[test]
fn an_idle_server_allocates_under_4_mb() -> Result<()> {
    let server = Server::start()?;
    let _client = greeted(server.address())?;
    let allocated = size_bytes(&server.process.proc_file("status")?, "RssAnon")?;
    assert!(allocated < 4_000_000, "{allocated} bytes");
    Ok(())
}

#[test]
fn a_quiet_server_gives_flushed_memory_back() -> Result<()> {
    const KEYS: usize = 100_000;
    let (server, value) = (Server::start()?, "v".repeat(1000));
    let mut client = server.client()?;
    (0..KEYS).try_for_each(|key| client.send(&["SET", &key.to_string(), &value]))?;
    (0..KEYS).try_for_each(|_| client.expect(OK))?;
    let loaded = server.process.rss_bytes()?;
    client.check(&["FLUSHALL", "SYNC"], OK)?;
    wait_until("RSS to fall", || {
        Ok(server.process.rss_bytes()? < loaded / 4)
    })
}
