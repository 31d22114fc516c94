//! One route is overloaded or lost, and the other goes on serving old clients and new ones.

use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;
use vsockv_tests::shim::{LINK_DOWN, ShimRoute, route_address, routes_text};
use vsockv_tests::storage::{Disk, is_loaded};
use vsockv_tests::{Address, Client, PATIENCE, Process, Program, Signal, bulk, wait_until};

use crate::{OK, PONG, linked, served, server};

/// A client of the route that nothing must harm.
struct Bystander(Address, Client);

impl Bystander {
    fn at(address: &Address) -> Result<Self> {
        Ok(Self(address.clone(), served(address)?))
    }

    /// Its own connection works, and so does a new one at the first try.
    fn check(&mut self) -> Result<()> {
        let count = self.1.query(&["INCR", "checks"])?.integer()?;
        Client::connect(&self.0)?.check(&["GET", "checks"], bulk(count.to_string()))
    }
}

/// Runs a shell's `line`, in which `"$@"` is a shim with these routes.
fn in_shell(line: &str, folder: &TempDir, routes: &[ShimRoute]) -> Result<Command> {
    let (file, mut shell) = (folder.path().join("shim.conf"), Command::new("sh"));
    fs::write(&file, routes_text(&[], routes))?;
    shell.args(["-c", line, "sh"]).arg(Program::Shim.path()?);
    shell.arg("--config").arg(file);
    Ok(shell)
}

#[test]
fn a_server_that_is_frozen_killed_and_restarted_costs_only_its_own_clients() -> Result<()> {
    let (mut frail, sound) = (server(&[])?, server(&[])?);
    let shim = linked(&[("frail", &frail, &[]), ("sound", &sound, &[])])?;
    let mut bystander = Bystander::at(shim.address("sound")?)?;
    let mut victim = served(shim.address("frail")?)?;

    frail.process.freeze()?;
    // Requests pile up until the route takes no more.
    victim.send_raw("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$500000000\r\n")?;
    victim.socket().set_nonblocking(true)?;
    while victim.socket().send(&[b'x'; 1 << 16]).is_ok() {}
    victim.socket().set_nonblocking(false)?;
    shim.process.wait_for_log("has missed a heartbeat")?;
    bystander.check()?;

    frail.process.kill()?;
    victim.expect_closed()?;
    shim.process
        .wait_for_log(&format!("route frail: {LINK_DOWN}"))?;
    assert!(shim.client("frail")?.call(&["PING"]).is_err());
    bystander.check()?;

    frail.restart()?;
    served(shim.address("frail")?)?.check(&["DBSIZE"], ":0\r\n")?;
    bystander.check()?;
    assert_eq!(
        shim.process
            .log_lines(&format!("route sound: {LINK_DOWN}"))?,
        [""; 0]
    );
    Ok(())
}

#[test]
fn a_flood_of_clients_leaves_the_other_route_its_descriptors() -> Result<()> {
    const LIMIT: usize = 400;
    let (disk, folder) = (Disk::new()?, TempDir::new()?);
    let key = format!("--seal-key={}", disk.seal_key());
    let (busy, calm) = (server(&[])?, server(&[&key])?);
    let routes = [
        ShimRoute::new("busy", busy.address()).with("links 100"),
        ShimRoute::new("calm", calm.address()).with(format!("dir {}", disk.directory().display())),
    ];
    let line = format!("ulimit -n {LIMIT}; exec \"$@\"");
    let shim = Process::spawn(&mut in_shell(&line, &folder, &routes)?)?;
    shim.wait_for_log(
        "route busy: its share of the open files is enough for only 29 clients and 4 links",
    )?;
    let (busy_port, calm_port) = (route_address(&shim, "busy")?, route_address(&shim, "calm")?);
    let (mut bystander, mut first) = (Bystander::at(&calm_port)?, served(&busy_port)?);
    wait_until("the data to be loaded", || is_loaded(&mut bystander.1))?;

    let mut flood = Vec::new();
    for count in 0..LIMIT + 100 {
        flood.push(busy_port.connect()?);
        if count % 50 == 0 {
            bystander.check()?;
        }
    }
    // The shim has come to the last of them once it has closed that.
    let last = flood.last_mut().expect("there is a flood");
    last.read_to_end(&mut Vec::new())?;
    shim.wait_for_log("route busy: closed 1 new client(s), as its share of the open files")?;
    let crowd: Result<Vec<_>> = (0..12).map(|_| Client::connect(&calm_port)).collect();
    (crowd?.iter_mut()).try_for_each(|client| client.check(&["PING"], PONG))?;
    bystander.1.check(&["SAVE"], OK)?;
    first.check(&["PING"], PONG)?;
    assert_eq!(shim.log_lines("Too many open files")?, [""; 0]);

    drop(flood);
    served(&busy_port).map(drop)
}

#[test]
fn each_route_counts_only_its_own_clients() -> Result<()> {
    let (one, other) = (server(&[])?, server(&[])?);
    let limit: &[&str] = &["max-clients 2"];
    let shim = linked(&[("one", &one, limit), ("other", &other, limit)])?;
    let mut held = Vec::new();
    for route in ["one", "other"] {
        for _ in 0..2 {
            held.push(shim.client(route)?);
            held.last_mut().expect("pushed").check(&["PING"], PONG)?;
        }
        (shim.client(route)?).check(&["PING"], "-ERR max number of clients reached\r\n")?;
    }
    Ok(())
}

#[test]
fn clients_that_do_not_read_use_up_only_their_own_routes_memory() -> Result<()> {
    const BIG_BYTES: usize = 10_000_000;
    let (busy, calm) = (server(&[])?, server(&[])?);
    let limit: &[&str] = &["max-reply-memory 1"];
    let shim = linked(&[("busy", &busy, limit), ("calm", &calm, limit)])?;
    let mut bystander = Bystander::at(shim.address("calm")?)?;
    let sleeper = |route| -> Result<Client> {
        let mut client = shim.client(route)?;
        client.send(&["GET", "big"])?;
        Ok(client)
    };
    for server in [&busy, &calm] {
        let request = ["SETRANGE", "big", &(BIG_BYTES - 1).to_string(), "x"];
        server
            .client()?
            .check(&request, format!(":{BIG_BYTES}\r\n"))?;
    }
    // It has waited longest, so it would be the first to go if the routes had one allowance.
    let mut slow = sleeper("calm")?;
    let _sleepers: Vec<_> = (0..16).map(|_| sleeper("busy")).collect::<Result<_>>()?;
    let shedding = "passed --max-reply-memory";
    shim.process.wait_for_log(shedding)?;
    bystander.check()?;
    assert_eq!(slow.read_reply()?.bytes()?.len(), BIG_BYTES);
    let lines = shim.process.log_lines(shedding)?;
    assert!(
        lines.iter().all(|line| line.contains("route busy: ")),
        "{lines:?}"
    );
    Ok(())
}

#[test]
fn a_log_that_nobody_reads_holds_no_route_up() -> Result<()> {
    let (folder, only) = (TempDir::new()?, server(&[])?);
    let [port, dead_port, nobody] =
        ["a", "b", "c"].map(|name| Address::Unix(folder.path().join(name)));
    let routes = [
        ShimRoute::new("dead", nobody).at(dead_port),
        ShimRoute::new("live", only.address()).at(&port),
    ];
    let (mut reader, mut log) = UnixStream::pair()?;
    log.set_nonblocking(true)?;
    while !(log.write(b"\n")).is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {}
    log.set_nonblocking(false)?;
    let mut shell = in_shell("exec \"$@\" 2>&0", &folder, &routes)?;
    let shim = Process::spawn_with_input(&mut shell, OwnedFd::from(log))?;
    drop(shell);
    Bystander::at(&port)?.check()?;

    shim.signal(Signal::TERM)?;
    let mut text = String::new();
    reader.set_read_timeout(Some(PATIENCE))?;
    reader.read_to_string(&mut text)?;
    for line in ["route live: link is up", "route dead: the shim has stopped"] {
        assert!(text.contains(line), "{text}");
    }
    shim.wait_for_success(PATIENCE).map(drop)
}

#[test]
fn a_stopping_shim_delivers_the_replies_of_every_route() -> Result<()> {
    let (late, prompt) = (server(&[])?, server(&[])?);
    let shim = linked(&[
        ("late", &late, &["shutdown-timeout 60"]),
        ("prompt", &prompt, &[]),
    ])?;
    let mut waiting = served(shim.address("late")?)?;
    late.process.freeze()?;
    waiting.send(&["INCR", "last"])?;
    shim.process.signal(Signal::TERM)?;
    shim.process
        .wait_for_log("route prompt: the shim has stopped")?;
    assert_eq!(shim.process.exit_status()?, None);
    late.process.thaw()?;
    waiting.expect(":1\r\n")?;
    drop(waiting);
    shim.process.wait_for_success(PATIENCE).map(drop)
}
