//! Where a link may start inside TLS, and what its streams can never become.

use std::io::Read;

use anyhow::Result;
use vsockv_link::Preface;
use vsockv_tests::shim::RELAYED;
use vsockv_tests::{Client, Direction, Relay, Shim, bulk};

use crate::by_hand::{Session, boastful};
use crate::{Enclave, OK, PONG, greeted};

const UNKNOWN: &str = "-ERR unknown command";

#[test]
fn a_link_starts_at_once_or_after_attest_and_in_any_pieces() -> Result<()> {
    let enclave = Enclave::start("--tls-required yes")?;
    let mut expected = Preface::new(4);
    expected.offers_feed = true;
    for documents in 0..3 {
        let mut client = enclave.tls_client()?;
        for _ in 0..documents {
            client.query(&["ATTEST", "sixteen-bytes-long"])?.bytes()?;
        }
        let mut session = Session::start(client, boastful())?;
        assert_eq!(session.theirs, expected);
        assert_eq!(session.ask(b"PING\r\n")?, PONG);
    }
    let mut client = enclave.tls_client()?;
    for byte in boastful().encode() {
        client.send_raw([byte])?;
    }
    let mut answer = [0; Preface::BYTES];
    client.read_exact(&mut answer)?;
    assert_eq!(answer[..], expected.encode());
    Ok(())
}

#[test]
fn after_any_other_request_or_within_one_the_magic_is_only_text() -> Result<()> {
    let (enclave, preface) = (Enclave::start("")?, boastful().encode());
    let mut client = enclave.tls_client()?;
    client.check(&["PING"], PONG)?;
    client.query(&["ATTEST", "sixteen-bytes-long"])?.bytes()?;
    client.send_raw(&preface)?;
    assert!(client.read_raw()?.starts_with(UNKNOWN.as_bytes()));

    let mut client = enclave.tls_client()?;
    client.send_raw("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$32\r\n")?;
    client.send_raw(&preface)?;
    client.send_raw("\r\n")?;
    client.expect(OK)?;
    client.check(&["GET", "k"], bulk(preface))
}

#[test]
fn a_client_of_a_tunnel_gets_no_tls_no_link_and_no_document() -> Result<()> {
    let enclave = Enclave::start("")?;
    let tunnel = enclave.tunnel(&[])?;
    for start in [boastful().encode(), b"\x16\x03\x01\r\n".into()] {
        let mut client = tunnel.client()?;
        client.send_raw(start)?;
        assert!(client.read_raw()?.starts_with(UNKNOWN.as_bytes()));
    }
    let mut client = greeted(&tunnel)?;
    let reply = client.call(&["ATTEST", "sixteen-bytes-long"])?;
    assert!(reply.starts_with(b"-ERR ATTEST cannot pass through a tunnel"));
    client.check(&["PING"], PONG)
}

#[test]
fn no_service_stream_can_be_opened_and_a_farewell_does_not_reach_the_log() -> Result<()> {
    let enclave = Enclave::start("--loglevel debug")?;
    let mut prying = Session::start(enclave.tls_client()?, boastful())?;
    assert!(prying.link.open_log().is_some());
    assert!(prying.farewell()?.contains("unknown type 1"));
    let mut prying = Session::start(enclave.tls_client()?, boastful())?;
    assert!(prying.link.open_metrics().is_some());
    assert!(prying.farewell()?.contains("unknown type 2"));

    let mut leaving = Session::start(enclave.tls_client()?, boastful())?;
    leaving.link.say_farewell("planted");
    leaving.flush()?;
    let shim = &enclave.stack.shim.process;
    assert!(shim.wait_for_log("it has left")?.contains(RELAYED));
    assert!(!shim.log()?.contains("planted"));
    Ok(())
}

#[test]
fn nonsense_ends_its_own_session_and_no_other() -> Result<()> {
    let enclave = Enclave::start("--workers 1")?;
    let tunnel = enclave.tunnel(&[])?;
    let mut bystander = greeted(&tunnel)?;
    let mut session = Session::start(enclave.tls_client()?, boastful())?;
    session.client.send_raw("this is no batch")?;
    assert!(session.farewell()?.contains("length is corrupt"));
    session.client.expect_eof()?;

    let mut hasty = enclave.tls_client()?;
    hasty.send_raw([boastful().encode(), b"more".into()].concat())?;
    hasty.read_exact(&mut [0; Preface::BYTES])?;
    hasty.expect_eof()?;
    bystander.check(&["PING"], PONG)
}

#[test]
fn a_stream_is_local_only_if_its_session_is_and_its_tunnel_says_so() -> Result<()> {
    let enclave = Enclave::start("--workers 1")?;
    let ping = |client: Client, ours| Session::start(client, ours)?.ask(b"PING\r\n");
    assert_eq!(ping(enclave.tls_client()?, boastful())?, PONG);
    assert!(ping(enclave.tls_client()?, Preface::new(0))?.starts_with("-DENIED"));

    // A shim that listens beyond loopback differs only in this flag of its preface.
    let (mut remote, relay) = (boastful(), Relay::start(enclave.stack.server.address())?);
    remote.has_only_local_clients = false;
    relay.change_next(Direction::Up, move |preface| *preface = remote.encode());
    let shim = Shim::start(relay.address(), &[])?;
    shim.wait_for_links(1)?;
    let ca = (enclave.simulation).attested_ca(enclave.stack.address(), &[])?;
    assert!(ping(ca.client(shim.address())?, boastful())?.starts_with("-DENIED"));
    Ok(())
}
