//! Pausing and stopping the server, and the commands that it refuses.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use vsockv_tests::{PATIENCE, Reply, Server, Stack, wait_until};

use crate::{OK, PONG, ask};

#[test]
fn a_pause_of_all_ends_by_itself_and_not_early() -> Result<()> {
    let stack = Stack::start()?;
    let (mut pauser, mut other) = (stack.client()?, stack.client()?);
    let start = Instant::now();
    pauser.check(&["CLIENT", "PAUSE", "200"], OK)?;
    pauser.send(&["CLIENT", "UNPAUSE"])?;
    other.check(&["PING"], PONG)?;
    assert!(start.elapsed() >= Duration::from_millis(199));
    pauser.expect(OK)
}

#[test]
fn no_write_lands_during_a_pause_and_none_is_lost() -> Result<()> {
    const BATCHES: usize = 100;
    const BATCH: usize = 50;
    let stack = Stack::start()?;
    let mut pauser = stack.client()?;
    let write = || {
        let mut client = stack.client()?;
        (0..BATCHES).try_for_each(|_| {
            client.send_raw("INCR total\r\n".repeat(BATCH))?;
            (0..BATCH).try_for_each(|_| client.read_raw().map(drop))
        })
    };
    thread::scope(|scope| {
        let writers = [(); 3].map(|()| scope.spawn(write));
        while !writers.iter().all(|writer| writer.is_finished()) {
            pauser.check(&["CLIENT", "PAUSE", "60000", "WRITE"], OK)?;
            let total = pauser.call(&["GET", "total"])?;
            thread::sleep(Duration::from_millis(1));
            pauser.check(&["GET", "total"], total)?;
            pauser.check(&["CLIENT", "UNPAUSE"], OK)?;
            thread::sleep(Duration::from_millis(1));
        }
        writers.into_iter().try_for_each(|w| w.join().unwrap())
    })?;
    let total = (3 * BATCHES * BATCH).to_string();
    assert_eq!(ask(&mut pauser, "GET total")?.text()?, total);
    Ok(())
}

#[test]
fn shutdown_delivers_earlier_replies_and_waits_for_no_held_client() -> Result<()> {
    for request in ["SHUTDOWN", "SHUTDOWN NOSAVE NOW", "SHUTDOWN SAVE FORCE"] {
        let server = Server::start_with(&["--shutdown-timeout", "3600"])?;
        let (mut client, mut held) = (server.client()?, server.client()?);
        client.check(&["CLIENT", "PAUSE", "3600000", "WRITE"], OK)?;
        held.send(&["SET", "key", "value"])?;
        wait_until("the hold", || {
            Ok(client.info::<u32>("clients", "blocked_clients")? == 1)
        })?;
        client.send_raw(format!("PING\r\n{request}\r\nPING\r\n"))?;
        client.expect(PONG)?;
        client.expect_closed()?;
        held.expect_closed()?;
        server.process.wait_for_success(PATIENCE)?;
    }
    Ok(())
}

#[test]
fn only_shutdown_nosave_ends_a_busy_script_that_has_written() -> Result<()> {
    let flags = "--busy-reply-threshold 10 --shutdown-timeout 3600 --workers 1";
    let stack = Stack::start_with(&flags.split(' ').collect::<Vec<_>>(), &[])?;
    let (mut runner, mut other) = (stack.client()?, stack.client()?);
    runner.send(&["EVAL", "redis.call('set', 'a', 1) while true do end", "0"])?;
    wait_until("BUSY", || Ok(other.call(&["PING"])?.starts_with(b"-BUSY")))?;
    assert!(other.call(&["SHUTDOWN"])?.starts_with(b"-BUSY"));
    other.send(&["SHUTDOWN", "NOSAVE"])?;
    other.expect_closed()?;
    stack.server.process.wait_for_success(PATIENCE).map(drop)
}

#[test]
fn what_the_server_lacks_is_refused_by_name() -> Result<()> {
    let server = Server::start()?;
    let mut client = server.client()?;
    for (request, feature) in [
        ("SHUTDOWN SAVE", "seal-key"),
        ("SAVE", "seal-key"),
        ("BGSAVE", "seal-key"),
        ("BGREWRITEAOF", "seal-key"),
        ("MIGRATE host 1 key 0 1", "dialling other servers"),
        ("REPLICAOF host 1", "replication"),
        ("SLAVEOF host 1", "replication"),
        ("SYNC", "replication"),
        ("PSYNC ? -1", "replication"),
        ("REPLCONF listening-port 1", "replication"),
        ("FAILOVER", "replication"),
        ("MODULE LOAD path", "modules"),
    ] {
        let (reply, name) = (
            ask(&mut client, request)?,
            request.split(' ').next().unwrap(),
        );
        let explains = |text: &str| text.contains(name) && text.contains(feature);
        assert!(
            matches!(&reply, Reply::Error(text) if explains(text)),
            "{reply:?}"
        );
    }
    Ok(())
}

#[test]
fn debug_turns_the_expiry_sweep_off_and_on() -> Result<()> {
    let server = Server::start_with(&["--enable-debug-command", "yes"])?;
    let mut client = server.client()?;
    client.check(&["DEBUG", "SET-ACTIVE-EXPIRE", "0"], OK)?;
    client.check(&["SET", "key", "value", "PX", "1"], OK)?;
    thread::sleep(Duration::from_millis(250));
    client.check(&["DBSIZE"], ":1\r\n")?;
    client.check(&["DEBUG", "SET-ACTIVE-EXPIRE", "1"], OK)?;
    wait_until("the sweep", || Ok(client.call(&["DBSIZE"])? == b":0\r\n"))
}
