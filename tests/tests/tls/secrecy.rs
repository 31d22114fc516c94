//! What the parent sees: every byte of the links, and both logs.

use anyhow::Result;
use tempfile::TempDir;
use vsockv_tests::shim::RELAYED;
use vsockv_tests::tls::Simulation;
use vsockv_tests::{Client, Direction, Process, Program, Relay, Server, Shim, bulk};

use crate::{OK, PONG, holds};

/// It is part of every key, value, name and password here.
const PLANTED: &str = "planted";
const FLAGS: &str = "--workers 1 --loglevel debug --enable-debug-command yes \
    --requirepass planted-password --client-query-buffer-limit 1mb";

/// A shim whose link passes through a recording relay.
struct Watched {
    server: Server,
    relay: Relay,
    shim: Shim,
    simulation: Simulation,
}

impl Watched {
    fn start() -> Result<Self> {
        let simulation = Simulation::new()?;
        let flags: Vec<&str> = FLAGS
            .split_whitespace()
            .chain([simulation.flag()])
            .collect();
        let server = Server::start_with(&flags)?;
        let relay = Relay::start(server.address())?;
        let shim = Shim::start(relay.address(), &["--verbose"])?;
        shim.wait_for_links(1)?;
        Ok(Self {
            server,
            relay,
            shim,
            simulation,
        })
    }

    /// The places that hold the planted text.
    fn leaks(&self) -> Result<Vec<&str>> {
        let places = [
            ("requests", self.relay.seen(Direction::Up)),
            ("replies", self.relay.seen(Direction::Down)),
            ("the shim's log", self.shim.process.log()?.into()),
            ("the server's log", self.server.process.log()?.into()),
        ];
        let leaking = places.into_iter().filter(|(_, seen)| holds(seen, PLANTED));
        Ok(leaking.map(|(place, _)| place).collect())
    }

    /// Makes every kind of trouble that quotes a client, and ends with a panic.
    fn misbehave(&self, connect: impl Fn() -> Result<Client>) -> Result<()> {
        let logged_in = || {
            let mut client = connect()?;
            assert!(
                client
                    .call(&["AUTH", "planted-user", "planted-guess"])?
                    .starts_with(b"-WRONGPASS")
            );
            client.check(&["AUTH", "planted-password"], OK)?;
            client.check(&["CLIENT", "SETNAME", "planted-name"], OK)?;
            anyhow::Ok(client)
        };
        let mut client = logged_in()?;
        client.check(&["SET", "planted-key", "planted-value"], OK)?;
        client.check(&["GET", "planted-key"], bulk("planted-value"))?;
        for mistake in [
            "planted-command planted-word",
            "INCR planted-key",
            "CONFIG SET maxclients planted",
            "CONFIG SET planted-directive 1",
            "ACL SETUSER planted-user >planted-password planted-rule",
        ] {
            client.send_raw(format!("{mistake}\r\n"))?;
            assert!(client.read_raw()?.starts_with(b"-ERR"), "{mistake}");
        }
        let endless = format!("*1\r\n$9000000\r\n{}", PLANTED.repeat(200_000));
        for fatal in [
            "*planted\r\n",
            "GET \"planted\r\n",
            "POST /planted\r\n",
            &endless,
        ] {
            let mut client = logged_in()?;
            client.send_raw(fatal)?;
            while client.read_raw().is_ok() {}
        }
        assert!(client.call(&["DEBUG", "PANIC", "planted-panic"]).is_err());
        let line = self.shim.process.wait_for_log("panic at")?;
        assert!(line.contains(RELAYED) && line.contains(".rs:"), "{line}");
        self.shim
            .process
            .wait_for_log("client-query-buffer-limit")?;
        Ok(())
    }
}

#[test]
fn with_tls_the_parent_sees_nothing_even_after_errors_and_a_panic() -> Result<()> {
    let watched = Watched::start()?;
    let ca = watched
        .simulation
        .attested_ca(watched.shim.address(), &[])?;
    watched.misbehave(|| ca.client(watched.shim.address()))?;
    assert_eq!(watched.leaks()?, [""; 0]);
    Ok(())
}

/// This also shows that the search finds what is there.
#[test]
fn without_tls_it_sees_the_traffic_but_the_logs_stay_clean() -> Result<()> {
    let watched = Watched::start()?;
    watched.misbehave(|| watched.shim.client())?;
    assert_eq!(watched.leaks()?, ["requests", "replies"]);
    Ok(())
}

#[test]
fn a_panic_reaches_the_shim_at_any_log_level() -> Result<()> {
    let folder = TempDir::new()?;
    let listen = format!("unix:{}", folder.path().join("server.sock").display());
    let flags = [
        "--listen",
        &listen,
        "--loglevel=nothing",
        "--enable-debug-command=yes",
    ];
    let _server = Process::spawn(Program::Server.command()?.args(flags))?;
    let shim = Shim::start(&listen, &[])?;
    shim.wait_for_links(1)?;
    assert!(shim.client()?.call(&["DEBUG", "PANIC"]).is_err());
    shim.process.wait_for_log("panic at")?;
    Ok(())
}

#[test]
fn a_late_shim_gets_the_log_from_its_start_and_its_successor_only_the_rest() -> Result<()> {
    let server = Server::start_with(&["--workers", "1"])?;
    let mut shim = Shim::start(server.address(), &[])?;
    let ready = server.process.wait_for_log("is ready")?;
    shim.process.wait_for_log(&format!("{RELAYED}{ready}"))?;
    shim.restart()?;
    shim.wait_for_links(1)?;
    // On the one link, this comes after the shim's request for the log.
    shim.client()?.check(&["PING"], PONG)?;
    assert!(server.process.terminate()?.success());
    shim.process.wait_for_log("delivering the last replies")?;
    assert!(!shim.process.log()?.contains(&ready));
    Ok(())
}
