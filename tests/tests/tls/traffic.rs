//! TLS carries whatever plain text does, over a link and directly.

use std::io::{Read, Write};

use anyhow::Result;
use rustls::{ClientConnection, HandshakeKind, NamedGroup, ProtocolVersion, StreamOwned};
use vsockv_tests::{Client, Direction, Relay, bulk, encode, wait_until};

use crate::{Attested, OK, PONG};

#[test]
fn values_of_every_size_pass_and_plain_clients_share_the_listener() -> Result<()> {
    let server = Attested::start(&[])?;
    server.on_both_paths(|address| {
        let mut client = server.ca.client(address)?;
        for size in [0, 1, 4096, 16_384, 32_700, 32_768, 5_000_001] {
            let value: Vec<u8> = (0..size).map(|_| fastrand::u8(..)).collect();
            client.check(&[b"SET", &b"key"[..], &value], OK)?;
            client.check(&["GET", "key"], bulk(&value))?;
            Client::connect(address)?.check(&["GET", "key"], bulk(&value))?;
        }
        Ok(())
    })
}

#[test]
fn a_long_pipeline_and_a_goodbye_get_every_reply_and_a_goodbye() -> Result<()> {
    const COMMANDS: usize = 300_000;
    let server = Attested::start(&[])?;
    server.on_both_paths(|address| {
        let mut client = server.ca.client(address)?;
        client.send_raw(encode(&["PING"]).repeat(COMMANDS))?;
        client.half_close()?;
        // Without the server's close_notify this is an error.
        let mut replies = String::new();
        client.read_to_string(&mut replies)?;
        assert!(replies == PONG.repeat(COMMANDS));
        Ok(())
    })
}

/// They reach the server while another thread still has the handshake.
#[test]
fn requests_and_a_half_close_may_follow_the_handshake_in_the_same_write() -> Result<()> {
    const COMMANDS: usize = 100_000;
    let server = Attested::start(&[])?;
    server.on_both_paths(|address| {
        for commands in [1, COMMANDS] {
            let mut tls = ClientConnection::new(server.ca.config(None)?, "localhost".try_into()?)?;
            let mut socket = address.connect()?;
            tls.set_buffer_limit(None);
            tls.writer().write_all(&b"PING\r\n".repeat(commands))?;
            tls.write_tls(&mut socket)?;
            while tls.is_handshaking() {
                assert!(tls.read_tls(&mut socket)? > 0);
                tls.process_new_packets()?;
            }
            let mut flight = Vec::new();
            while tls.write_tls(&mut flight)? > 0 {}
            socket.write_all(&flight)?;
            socket.shutdown(std::net::Shutdown::Write)?;
            let mut replies = String::new();
            StreamOwned::new(tls, socket).read_to_string(&mut replies)?;
            assert!(replies == PONG.repeat(commands));
        }
        Ok(())
    })
}

#[test]
fn a_last_error_arrives_and_a_killed_client_is_closed() -> Result<()> {
    let server = Attested::start(&[])?;
    server.on_both_paths(|address| {
        let mut client = server.ca.client(address)?;
        client.send_raw("*x\r\n")?;
        client.expect("-ERR Protocol error: invalid multibulk length\r\n")?;
        client.expect_eof()?;

        let (mut victim, mut killer) = (server.ca.client(address)?, server.client()?);
        let id = victim.query(&["CLIENT", "ID"])?.integer()?.to_string();
        killer.check(&["CLIENT", "KILL", "ID", &id], ":1\r\n")?;
        assert_eq!(victim.socket().read(&mut [0])?, 0);
        Ok(())
    })
}

#[test]
fn the_output_limit_closes_a_client_that_does_not_read() -> Result<()> {
    let server = Attested::start(&["--client-output-buffer-limit", "normal 16mb 0 0"])?;
    let mut observer = server.client()?;
    observer.check(&["SET", "large", &"v".repeat(1 << 20)], OK)?;
    let mut sleeper = server.client()?;
    wait_until("the sleeper to be closed", || {
        // Slowly, so that records are waiting when the limit is reached.
        let _ = sleeper.send(&["GET", "large"]);
        Ok(observer.info::<usize>("clients", "connected_clients")? == 1)
    })
}

#[test]
fn sessions_are_tls_1_3_with_a_post_quantum_exchange_and_never_resume() -> Result<()> {
    let server = Attested::start(&[])?;
    let config = server.ca.config(None)?;
    for _ in 0..2 {
        let mut client = Client::connect_tls(server.stack.address(), config.clone(), "127.0.0.1")?;
        client.check(&["PING"], PONG)?;
        let tls = client.tls()?;
        assert_eq!(tls.protocol_version(), Some(ProtocolVersion::TLSv1_3));
        let group = tls.negotiated_key_exchange_group().map(|g| g.name());
        assert_eq!(group, Some(NamedGroup::X25519MLKEM768));
        assert_eq!(tls.handshake_kind(), Some(HandshakeKind::Full));
        assert_eq!(tls.tls13_tickets_received(), 0);
    }
    Ok(())
}

#[test]
fn a_changed_or_repeated_record_ends_the_session_and_never_runs() -> Result<()> {
    let server = Attested::start(&[])?;
    let relay = Relay::start(server.stack.address())?;
    let change: fn(&mut Vec<u8>) = |record| record[10] ^= 1;
    let repeat: fn(&mut Vec<u8>) = |record| record.extend_from_within(..);
    for (damage, runs_max) in [(change, 0), (repeat, 1)] {
        let mut client = server.ca.client(relay.address())?;
        client.check(&["SET", "count", "0"], OK)?;
        relay.change_next(Direction::Up, damage);
        client.send(&["INCR", "count"])?;
        let alert = client.read_to_end(&mut Vec::new()).unwrap_err();
        assert!(alert.to_string().contains("BadRecordMac"), "{alert}");
        assert!(
            server
                .client()?
                .query(&["INCRBY", "count", "0"])?
                .integer()?
                <= runs_max
        );
    }
    Ok(())
}

#[test]
fn garbage_after_the_first_byte_of_tls_costs_only_its_sender() -> Result<()> {
    let server = Attested::start(&["--workers", "1"])?;
    server.on_both_paths(|address| {
        let mut bystander = server.ca.client(address)?;
        let mut hello = Vec::new();
        ClientConnection::new(server.ca.config(None)?, "localhost".try_into()?)?
            .write_tls(&mut hello)?;
        for seed in 0..200 {
            let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), hello.clone());
            bytes[random.usize(1..200)] = random.u8(..);
            bytes.resize_with(random.usize(1..3 * hello.len()), || random.u8(..));
            let mut client = Client::connect(address)?;
            client.send_raw(bytes)?;
            client.half_close()?;
            client.read_to_end(&mut Vec::new())?;
        }
        bystander.check(&["PING"], PONG)
    })?;
    assert!(!server.stack.server.process.log()?.contains("panic"));
    Ok(())
}

#[test]
fn a_handshake_that_stalls_is_closed_at_the_deadline() -> Result<()> {
    let server = Attested::start(&["--tls-required", "yes", "--auth-timeout", "3"])?;
    let mut established = server.client()?;
    server.on_both_paths(|address| {
        let mut stalled = Client::connect(address)?;
        stalled.send_raw([0x16, 3, 1])?;
        stalled.expect_closed()
    })?;
    established.check(&["PING"], PONG)
}

#[test]
fn a_stopping_server_delivers_its_replies_and_says_goodbye() -> Result<()> {
    let server = Attested::start(&[])?;
    let mut client = server.client()?;
    client.check(&["PING"], PONG)?;
    let _silent = server.ca.client(server.stack.server.address())?;
    assert!(server.stack.server.process.terminate()?.success());
    client.expect_eof()?;
    assert!(
        !server
            .stack
            .server
            .process
            .log()?
            .contains("shutdown-timeout")
    );
    Ok(())
}
