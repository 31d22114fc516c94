//! One program is absent, killed or frozen, and the other carries on.

use anyhow::Result;
use tempfile::TempDir;
use vsockv_tests::server::WORKERS;
use vsockv_tests::shim::LINK_DOWN;
use vsockv_tests::{Address, Server, Shim, Signal, Stack, bulk};

use crate::{LINK_LOST, OK, ONE_WORKER, PONG, greeted, wait_for_info};

#[test]
fn the_shim_may_start_first_and_says_why_it_closes_clients() -> Result<()> {
    let folder = TempDir::new()?;
    let upstream = Address::Unix(folder.path().join("server.sock"));
    let shim = Shim::start(&upstream, &[])?;
    shim.client()?.expect_closed()?;
    let line = shim.process.wait_for_log("as there is no link")?;
    assert!(line.contains(&upstream.to_string()) && line.contains("No such file"));

    let _server = Server::start_at(&upstream, &[])?;
    shim.wait_for_links(WORKERS)?;
    shim.client()?.check(&["PING"], PONG)?;
    // Attempts that fail alike share a line.
    assert_eq!(shim.process.log_lines(LINK_DOWN)?.len(), 1);
    Ok(())
}

#[test]
fn a_lost_link_closes_its_clients_and_nothing_is_sent_again() -> Result<()> {
    let mut stack = Stack::start()?;
    for _ in 0..3 {
        let clients = (0..2 * WORKERS).map(|_| greeted(stack.address()));
        let mut clients = clients.collect::<Result<Vec<_>>>()?;
        stack.server.process.freeze()?;
        (clients.iter_mut().skip(1)).try_for_each(|client| client.send(&["INCR", "count"]))?;
        stack.server.process.kill()?;
        clients.iter_mut().try_for_each(|c| c.expect_closed())?;
        stack.client()?.expect_closed()?;

        stack.restart_server()?;
        stack.client()?.check(&["DBSIZE"], ":0\r\n")?;
    }
    Ok(())
}

#[test]
fn the_server_forgets_the_clients_of_a_killed_shim_and_keeps_their_keys() -> Result<()> {
    let mut stack = Stack::start()?;
    let (mut client, mut observer) = (stack.client()?, stack.server.client()?);
    client.check(&["SET", "kept", "yes"], OK)?;
    wait_for_info(&mut observer, "clients", "connected_clients", 2)?;

    stack.shim.process.kill()?;
    wait_for_info(&mut observer, "clients", "connected_clients", 1)?;
    wait_for_info(&mut observer, "link", "links", 0)?;
    stack.restart_shim()?;
    stack.client()?.check(&["GET", "kept"], bulk("yes"))
}

#[test]
fn a_missed_heartbeat_closes_nothing() -> Result<()> {
    let stack = Stack::start_with(&ONE_WORKER, &[])?;
    let mut client = greeted(stack.address())?;
    stack.server.process.freeze()?;
    client.send(&["PING"])?;
    stack.shim.process.wait_for_log("has missed a heartbeat")?;
    stack.server.process.signal(Signal::CONT)?;
    client.expect(PONG)?;
    stack.shim.process.wait_for_log("answers again")?;
    assert_eq!(stack.shim.links_opened()?, 1);
    Ok(())
}

#[test]
fn the_shim_gives_up_on_a_long_silence_and_comes_back() -> Result<()> {
    let stack = Stack::start_with(&ONE_WORKER, &["--link-timeout", "3"])?;
    let mut client = greeted(stack.address())?;
    stack.server.process.freeze()?;
    client.expect_closed()?;
    let line = stack.shim.process.wait_for_log(LINK_DOWN)?;
    assert!(line.contains("silent for 3 s"), "{line}");
    stack.server.process.signal(Signal::CONT)?;
    stack.shim.wait_for_links(2)?;
    stack.client()?.check(&["PING"], PONG)
}

#[test]
fn the_server_gives_up_on_a_silent_shim_but_not_on_an_idle_one() -> Result<()> {
    let server = Server::start_with(&["--workers", "1", "--link-timeout", "4"])?;
    let idle = Shim::start(server.address(), &[])?;
    idle.wait_for_links(1)?;
    let mut patient = greeted(idle.address())?;
    let silent = Shim::start(server.address(), &[])?;
    silent.wait_for_links(1)?;
    let _lost = greeted(silent.address())?;

    silent.process.freeze()?;
    let line = server.process.wait_for_log(LINK_LOST)?;
    assert!(line.contains("silent for 4 s"), "{line}");
    wait_for_info(&mut patient, "clients", "connected_clients", 1)?;
    assert_eq!(idle.links_opened()?, 1);
    Ok(())
}
