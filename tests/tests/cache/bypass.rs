//! What the cache must leave to the server, and the modes in which a read is no plain read.

use anyhow::Result;
use vsockv_tests::Client;

use crate::rig::{Rig, run, say, send, text};
use crate::{OK, ONE_WORKER};

/// With a client for which `GET k` is cached.
fn warmed(greeting: &str) -> Result<(Rig, Client)> {
    let mut rig = Rig::start(ONE_WORKER)?;
    let mut client = rig.client(&format!("{greeting}; SET k v"))?;
    rig.warm(&mut client, "GET k")?;
    Ok((rig, client))
}

#[test]
fn transactions_and_scripts_read_from_the_server_every_time() -> Result<()> {
    const LIBRARY: &str = "#!lua name=reads\nredis.register_function{function_name = 'get', \
        flags = {'no-writes'}, callback = function(keys) return redis.call('get', keys[1]) end}";
    let (mut rig, mut client) = warmed("PING")?;
    client.check(&["FUNCTION", "LOAD", LIBRARY], text("reads"))?;
    let script = "return(redis.call('get',KEYS[1]))";
    let hash = client.query(&["SCRIPT", "LOAD", script])?;
    for _ in 0..3 {
        for call in [
            format!("EVAL {script}"),
            format!("EVAL_RO {script}"),
            format!("EVALSHA_RO {}", hash.text()?),
            "FCALL_RO get".into(),
        ] {
            let outcome = rig.read(&mut client, &format!("{call} 1 k"))?;
            assert_eq!(outcome, (text("v"), true), "{call}");
        }
        rig.warm(&mut client, "GET k")?;
        client.check(&["MULTI"], OK)?;
        client.check(&["GET", "k"], "+QUEUED\r\n")?;
        client.check(&["GET", "k"], "+QUEUED\r\n")?;
        let both = format!("*2\r\n{}", text("v").repeat(2));
        assert_eq!(rig.read(&mut client, "EXEC")?, (both, true));
    }
    Ok(())
}

#[test]
fn every_write_reaches_the_server_although_it_repeats() -> Result<()> {
    let (mut rig, mut client) = warmed("PING")?;
    for write in [
        "SET k v",
        "GETSET k v",
        "GETEX k PERSIST",
        "BITFIELD k GET u8 0",
    ] {
        (0..5).try_for_each(|_| run(&mut client, write))?;
    }
    for (command, calls) in [("set", 6), ("getset", 5), ("getex", 5), ("bitfield", 5)] {
        let line: String = (rig.outsider).info("commandstats", &format!("cmdstat_{command}"))?;
        assert!(
            line.starts_with(&format!("calls={calls},")),
            "{command}: {line}"
        );
    }
    Ok(())
}

#[test]
fn a_resp2_subscriber_gets_its_messages_and_may_not_read() -> Result<()> {
    let (mut rig, mut client) = warmed("PING")?;
    let mut oracle = rig.stack.client()?;
    for subscriber in [&mut client, &mut oracle] {
        send(subscriber, "SUBSCRIBE a b")?;
        (0..2).try_for_each(|_| subscriber.read_raw().map(drop))?;
    }
    rig.outside("PUBLISH b hello")?;
    client.expect(oracle.read_raw()?)?;
    for request in [
        "GET k",
        "GET k",
        "UNSUBSCRIBE a",
        "GET k",
        "UNSUBSCRIBE",
        "GET k",
    ] {
        assert_eq!(say(&mut client, request)?, say(&mut oracle, request)?);
    }
    Ok(())
}

#[test]
fn a_resp3_subscriber_gets_its_messages_between_whole_replies() -> Result<()> {
    let (mut rig, mut client) = warmed("HELLO 3")?;
    run(&mut client, "SUBSCRIBE news")?;
    for number in 0..100 {
        rig.outside(&format!("PUBLISH news {number}"))?;
        send(&mut client, "GET k")?;
        let mut both = [client.read_raw()?, client.read_raw()?];
        both.sort();
        let message = format!(">3\r\n{}{}{}", text("message"), text("news"), text(number));
        assert_eq!(both, [text("v").into_bytes(), message.into_bytes()]);
    }
    Ok(())
}

#[test]
fn a_monitor_sees_what_crosses_and_may_not_read() -> Result<()> {
    let (rig, mut monitor) = warmed("PING")?;
    let mut client = rig.client("PING")?;
    monitor.check(&["MONITOR"], OK)?;
    run(&mut client, "GET other")?;
    assert!(monitor.read_reply()?.text()?.ends_with(r#""GET" "other""#));
    let mut oracle = rig.stack.client()?;
    oracle.check(&["MONITOR"], OK)?;
    assert_eq!(say(&mut monitor, "GET k")?, say(&mut oracle, "GET k")?);
    Ok(())
}

#[test]
fn a_read_that_asks_for_no_reply_gets_none() -> Result<()> {
    let mut rig = Rig::start(ONE_WORKER)?;
    for (requests, replies) in [
        ("CLIENT REPLY SKIP; GET k", &[][..]),
        ("CLIENT REPLY OFF; GET k; GET k; CLIENT REPLY ON", &[OK]),
        ("CLIENT REPLY OFF; GET k; RESET", &["+RESET\r\n"]),
    ] {
        let mut client = rig.client("SET k v")?;
        rig.warm(&mut client, "GET k")?;
        // One at a time, so that a tunnel might take the client for idle.
        for request in requests.split(';') {
            send(&mut client, request)?;
            rig.release_later();
        }
        replies.iter().try_for_each(|reply| client.expect(reply))?;
        client.check(&["STRLEN", "k"], ":1\r\n")?;
        client.check(&["GET", "k"], text("v"))?;
    }
    Ok(())
}

#[test]
fn a_client_that_tracks_hears_of_a_key_that_the_tunnel_had_cached() -> Result<()> {
    let (mut rig, mut client) = warmed("HELLO 3")?;
    let mut bystander = rig.client("HELLO 3")?;
    run(&mut client, "CLIENT TRACKING ON")?;
    for round in 0..3 {
        run(&mut bystander, "PING")?;
        rig.warm(&mut bystander, "GET k")?;
        run(&mut client, "GET k")?;
        rig.outside(&format!("SET k {round}"))?;
        client.expect(format!(">2\r\n{}*1\r\n{}", text("invalidate"), text("k")))?;
        client.check(&["GET", "k"], text(round))?;
        // The tunnel's own invalidations are none of a client's business.
        bystander.check(&["PING"], "+PONG\r\n")?;
    }
    Ok(())
}

#[test]
fn a_hit_waits_behind_a_command_that_blocks_and_sees_what_happened_meanwhile() -> Result<()> {
    let (mut rig, mut client) = warmed("PING")?;
    send(&mut client, "BRPOPLPUSH jobs done 0; GET k")?;
    rig.wait_for_blocked_client()?;
    send(&mut client, "GET k")?;
    rig.outside("SET k later; LPUSH jobs job")?;
    ["job", "later", "later"]
        .into_iter()
        .try_for_each(|reply| client.expect(text(reply)))
}
