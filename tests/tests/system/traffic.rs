//! Clients that are many, large, slow or abrupt.

use std::io::{Read, Write};
use std::time::Duration;

use anyhow::Result;
use vsockv_tests::server::WORKERS;
use vsockv_tests::{Client, Stack, bulk, encode, wait_until};

use crate::flood::Flood;
use crate::{
    MIB, OK, ONE_WORKER, greeted, on_both_paths, random_bytes, wait_for_info, wait_for_key,
};

#[test]
fn a_million_commands_may_be_written_before_any_reply_is_read() -> Result<()> {
    const COMMANDS: usize = 1_000_000;
    let replies: String = (1..=COMMANDS)
        .map(|count| format!(":{count}\r\n"))
        .collect();
    on_both_paths(&[], |address| {
        let mut client = Client::connect(address)?;
        client.send_raw(encode(&["INCR", "count"]).repeat(COMMANDS))?;
        client.half_close()?;
        let mut received = String::new();
        client.read_to_string(&mut received)?;
        assert!(received == replies, "{} bytes of replies", received.len());
        Ok(())
    })
}

#[test]
fn a_half_close_drops_only_an_unfinished_request() -> Result<()> {
    on_both_paths(&[], |address| {
        let mut client = Client::connect(address)?;
        client.send_raw("SET a 1\r\n*3\r\n$3\r\nSET\r\n$1\r\na\r\n$2\r\n2")?;
        client.half_close()?;
        client.expect(OK)?;
        client.expect_eof()?;
        Client::connect(address)?.check(&["GET", "a"], bulk("1"))
    })
}

#[test]
fn a_value_of_512_mb_passes_both_ways() -> Result<()> {
    const PIECES: usize = 512;
    let mut piece = random_bytes(MIB);
    let mut numbered = |index: usize| {
        piece[..8].copy_from_slice(&index.to_le_bytes());
        piece.clone()
    };
    let stack = Stack::start()?;
    let mut client = stack.client()?;
    let length_line = format!("${}\r\n", PIECES * MIB);
    client.send_raw(format!("*3\r\n$3\r\nSET\r\n$4\r\nhuge\r\n{length_line}"))?;
    (0..PIECES).try_for_each(|index| client.send_raw(numbered(index)))?;
    client.send_raw("\r\nGET huge\r\nPING\r\n")?;
    client.expect(OK)?;

    let mut take = |expected: &[u8]| {
        let mut received = vec![0; expected.len()];
        client
            .read_exact(&mut received)
            .map(|()| received == expected)
    };
    assert!(take(length_line.as_bytes())?);
    for index in 0..PIECES {
        assert!(take(&numbered(index))?, "piece {index} differs");
    }
    assert!(take(b"\r\n+PONG\r\n")?);
    assert!(stack.shim.process.peak_rss_bytes()? < 32 * MIB as u64);
    Ok(())
}

#[test]
fn a_client_that_does_not_read_holds_up_nobody_and_loses_nothing() -> Result<()> {
    const REPLIES: usize = 100;
    let value = random_bytes(MIB);
    on_both_paths(&ONE_WORKER, |address| {
        let (mut sleeper, mut other) = (greeted(address)?, greeted(address)?);
        other.check(&[b"SET", &b"large"[..], &value], OK)?;
        sleeper.send_raw("GET large\r\n".repeat(REPLIES) + "SET asked yes\r\n")?;
        wait_for_key(&mut other, "asked")?;
        for _ in 0..20 {
            other.check(&["GET", "large"], bulk(&value))?;
        }
        (0..REPLIES).try_for_each(|_| sleeper.expect(bulk(&value)))?;
        sleeper.expect(OK)
    })
}

#[test]
fn clients_that_never_stop_writing_share_the_link_and_starve_nobody() -> Result<()> {
    const KEYS: [&str; 3] = ["a", "b", "c"];
    on_both_paths(&ONE_WORKER, |address| {
        let mut quiet = greeted(address)?;
        let floods = KEYS.map(|key| Flood::start(address, key));
        let _floods = floods.into_iter().collect::<Result<Vec<_>>>()?;
        let mut count = |key| quiet.query(&["INCRBY", key, "0"])?.integer();
        for key in KEYS {
            wait_until("each flood to flow", || Ok(count(key)? > 100_000))?;
        }
        // While one request waits for its turn, the floods get only a few turns of their own.
        for _ in 0..20 {
            let (before, after) = (count("a")?, count("a")?);
            assert!(after - before < 2_000_000, "{before} to {after}");
        }
        Ok(())
    })
}

#[test]
fn unread_replies_wait_in_the_server_and_not_in_the_shim() -> Result<()> {
    let stack = Stack::start()?;
    let mut observer = stack.client()?;
    observer.check(&[b"SET", &b"large"[..], &random_bytes(MIB)], OK)?;
    let mut sleeper = stack.client()?;
    sleeper.send_raw("GET large\r\n".repeat(200) + "SET asked yes\r\n")?;
    wait_for_key(&mut observer, "asked")?;
    let mut sent = 0;
    wait_until("the link to fall still", || {
        let before = std::mem::replace(&mut sent, observer.info("link", "link_full_writes")?);
        Ok(before == sent && sent > 0_u64)
    })?;
    assert!(stack.shim.process.peak_rss_bytes()? < 32 * MIB as u64);
    Ok(())
}

#[test]
fn the_last_reply_arrives_although_the_client_goes_on_writing() -> Result<()> {
    let value = random_bytes(8 * MIB);
    on_both_paths(&[], |address| {
        let mut client = Client::connect(address)?;
        client.check(&[b"SET", &b"large"[..], &value], OK)?;
        client.send_raw("GET large\r\nQUIT\r\n")?;
        client.send_raw("DEL large\r\n".repeat(MIB))?;
        client.expect(bulk(&value))?;
        client.expect(OK)?;
        client.expect_eof()?;
        Client::connect(address)?.check(&["EXISTS", "large"], ":1\r\n")
    })
}

#[test]
fn a_client_that_leaves_in_any_way_frees_its_state() -> Result<()> {
    let stack = Stack::start()?;
    let mut observer = greeted(stack.address())?;
    observer.check(&[b"SET", &b"large"[..], &random_bytes(MIB)], OK)?;
    let descriptors = stack.shim.process.descriptor_count()?;
    let unread = "GET large\r\n".repeat(20);
    for last_words in ["", "*2\r\n$3\r\nGET\r\n$5\r\nla", "PING\r\n", &unread] {
        for linger in [None, Some(Duration::ZERO)] {
            let mut client = greeted(stack.address())?;
            wait_for_info(&mut observer, "clients", "connected_clients", 2)?;
            client.send_raw(last_words)?;
            client.socket().set_linger(linger)?;
            drop(client);
            wait_for_info(&mut observer, "clients", "connected_clients", 1)?;
        }
    }
    wait_until("the shim to close their sockets", || {
        Ok(stack.shim.process.descriptor_count()? == descriptors)
    })
}

#[test]
fn streams_are_reused_without_mixing_up_their_clients() -> Result<()> {
    let stack = Stack::start_with(&ONE_WORKER, &[])?;
    for round in 0..300 {
        stack.client()?.socket().write_all(b"ECHO stale\r\n")?;
        let text = round.to_string();
        stack.client()?.check(&["ECHO", &text], bulk(&text))?;
    }
    Ok(())
}

#[test]
fn bulk_traffic_leaves_in_writes_of_exactly_32_kib() -> Result<()> {
    let (stack, value) = (Stack::start()?, random_bytes(16 * MIB));
    let (mut client, mut observer) = (stack.client()?, stack.server.client()?);
    client.check(&[b"SET", &b"large"[..], &value], OK)?;
    client.check(&["GET", "large"], bulk(&value))?;
    let full_writes: usize = observer.info("link", "link_full_writes")?;
    let full_bytes = full_writes * 32 * 1024;
    assert!(full_bytes > value.len() / 2, "{full_writes} full writes");
    assert!(full_bytes <= observer.info("link", "link_bytes_written")?);
    Ok(())
}

#[test]
fn links_are_spread_evenly_over_the_workers() -> Result<()> {
    for (shim_flags, each) in [(&[][..], 1), (&["--links", "8"], 2)] {
        let stack = Stack::start_with(&[], shim_flags)?;
        let mut observer = stack.server.client()?;
        wait_for_info(&mut observer, "link", "links", each * WORKERS)?;
        for worker in 0..WORKERS {
            let (server, line) = (&stack.server.process, format!("on worker {worker}"));
            let links = server.wait_for_log_lines(&line, each, vsockv_tests::PATIENCE)?;
            assert_eq!(links.len(), each);
        }
    }
    Ok(())
}
