//! Floods of handshakes and of attestation requests. The tests compare orders, never times.

use std::io::{ErrorKind, Read, Write};

use anyhow::Result;
use rustls::ClientConnection;
use vsockv_tests::{Client, Signal};

use crate::{Attested, NONCE, PONG};

const ONE_WORKER: [&str; 2] = ["--workers", "1"];

/// All hellos lie ahead of the request in one link. A worker that did the handshakes itself would
/// answer them all before it.
#[test]
fn an_established_client_overtakes_a_storm_of_handshakes() -> Result<()> {
    const HELLOS: usize = 800;
    let server = Attested::start(&ONE_WORKER)?;
    let mut hello = Vec::new();
    ClientConnection::new(server.ca.config(None)?, "localhost".try_into()?)?
        .write_tls(&mut hello)?;
    let storm = (0..HELLOS).map(|_| server.stack.address().connect());
    let mut storm = storm.collect::<Result<Vec<_>>>()?;
    let mut established = server.client()?;
    let sent_before: usize = established.info("link", "link_bytes_written")?;

    server.stack.server.process.freeze()?;
    (storm.iter_mut()).try_for_each(|socket| socket.write_all(&hello))?;
    established.send(&["INFO", "link"])?;
    server.stack.server.process.signal(Signal::CONT)?;
    let info = established.read_reply()?;
    let sent: usize = vsockv_tests::client::info_field(info.text()?, "link_bytes_written")?;

    let mut flight_bytes = 0;
    for socket in &mut storm {
        flight_bytes += socket.read(&mut [0; 8192])?;
    }
    assert!(flight_bytes > HELLOS * 1000, "the storm was not served");
    assert!(
        sent - sent_before < flight_bytes / 2,
        "{sent} bytes of {flight_bytes} came first"
    );
    Ok(())
}

#[test]
fn attestation_is_rationed_while_other_requests_go_on() -> Result<()> {
    const ASKERS: usize = 400;
    let server = Attested::start(&ONE_WORKER)?;
    let mut askers = (0..ASKERS)
        .map(|_| server.client())
        .collect::<Result<Vec<_>>>()?;
    let mut established = server.client()?;
    established.check(&["PING"], PONG)?;

    server.stack.shim.process.freeze()?;
    (askers.iter_mut()).try_for_each(|asker| asker.send(&[b"ATTEST", &NONCE[..]]))?;
    server.stack.shim.process.signal(Signal::CONT)?;
    established.check(&["PING"], PONG)?;
    assert!(
        askers.iter().any(is_waiting),
        "the PING waited for the storm"
    );

    let replies = askers.iter_mut().map(Client::read_raw);
    let replies = replies.collect::<Result<Vec<_>>>()?;
    let count = |start: &[u8]| replies.iter().filter(|r| r.starts_with(start)).count();
    let (documents, refusals) = (count(b"$"), count(b"-TRYAGAIN"));
    assert!(documents > 0 && refusals > 0, "{documents} and {refusals}");
    assert_eq!(documents + refusals, ASKERS);
    Ok(())
}

fn is_waiting(client: &Client) -> bool {
    let flags = rustix::net::RecvFlags::PEEK | rustix::net::RecvFlags::DONTWAIT;
    let peeked = rustix::net::recv(client.socket(), &mut [0], flags);
    peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}
