//! Protected mode for the clients of a shim. The test plays the shim, so that nothing has to
//! listen beyond loopback.

use std::io::Read;

use anyhow::{Result, ensure};
use vsockv_link::{Endpoints, Event, Inbox, Link, Preface, Role};
use vsockv_tests::{PATIENCE, Server};

use crate::PONG;

/// The reply to a PING from a client that the shim says is on loopback.
fn ping(server: &Server, has_only_local_clients: bool) -> Result<String> {
    let (mut socket, mut ours) = (server.client()?, Preface::new(0));
    ours.has_only_local_clients = has_only_local_clients;
    socket.send_raw(ours.encode())?;
    socket.read_exact(&mut [0; Preface::BYTES])?;
    let mut link = Link::new(Role::Dialer, ours, Preface::new(1), PATIENCE);
    let stream = link.open(&Endpoints::new("127.0.0.1:1", "127.0.0.1:2"));
    link.send(stream.expect("the link is empty"), b"PING\r\n");
    link.flush();
    socket.send_raw(link.next_write())?;

    let mut inbox = Inbox::default();
    loop {
        let count = socket.read(inbox.space())?;
        ensure!(count > 0, "the server closed the link");
        inbox.fill(count);
        while let Some(batch) = inbox.next_batch()? {
            for frame in batch {
                if let Some(Event::Data(_, reply)) = link.handle(frame?)? {
                    return Ok(String::from_utf8(reply.into())?);
                }
            }
        }
    }
}

#[test]
fn no_client_of_a_shim_that_listens_beyond_loopback_is_local() -> Result<()> {
    let protected = Server::start()?;
    assert_eq!(ping(&protected, true)?, PONG);
    assert!(ping(&protected, false)?.starts_with("-DENIED"));

    let open = Server::start_with(&["--protected-mode", "no"])?;
    assert_eq!(ping(&open, false)?, PONG);
    let locked = Server::start_with(&["--requirepass", "secret"])?;
    assert!(ping(&locked, true)?.starts_with("-NOAUTH"));
    Ok(())
}
