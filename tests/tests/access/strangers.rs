//! The limits of a client that has not logged in.

use anyhow::Result;
use vsockv_tests::{Address, Client, Peer, PeerKind, bulk, encode};

use crate::{NOAUTH, OK, PONG, check, on_both_paths};

/// Without a deadline, which a loaded machine could miss.
const LOCKED: &[&str] = &["--requirepass", "secret", "--auth-timeout", "0"];

#[test]
fn a_stranger_may_send_only_small_requests() -> Result<()> {
    on_both_paths(LOCKED, requests_are_bounded)
}

#[test]
#[ignore = "needs Redis 7.4"]
fn redis_has_the_same_bounds() -> Result<()> {
    requests_are_bounded(Peer::start_with(PeerKind::Redis74, &LOCKED[..2])?.address())
}

fn requests_are_bounded(address: &Address) -> Result<()> {
    let word = "w".repeat(16 * 1024);
    for (excess, what) in [("*11", "multibulk"), ("*1\r\n$16385", "bulk")] {
        let mut client = Client::connect(address)?;
        client.check(&[&["DEL"], &[word.as_str(); 9][..]].concat(), NOAUTH)?;
        check(
            &mut client,
            excess,
            &format!("-ERR Protocol error: unauthenticated {what} length\r\n"),
        )?;
        client.expect_closed()?;
    }
    Ok(())
}

#[test]
fn a_large_request_and_a_long_pipeline_may_follow_auth_in_one_write() -> Result<()> {
    const PINGS: usize = 50_000;
    on_both_paths(LOCKED, |address| {
        let (mut client, value) = (Client::connect(address)?, "v".repeat(2 << 20));
        let requests = [
            encode(&["AUTH", "secret"]),
            encode(&["ECHO", &value]),
            encode(&["PING"]).repeat(PINGS),
        ];
        client.send_raw(requests.concat())?;
        client.expect(OK)?;
        client.expect(bulk(value))?;
        (0..PINGS).try_for_each(|_| client.expect(PONG))
    })
}

#[test]
fn a_silent_stranger_is_closed() -> Result<()> {
    on_both_paths(&["--auth-timeout", "2"], |address| {
        // The password comes last, so that no slow link or client can miss the deadline.
        let mut member = Client::connect(address)?;
        check(&mut member, "CONFIG SET requirepass secret", OK)?;
        Client::connect(address)?.expect_closed()?;
        check(&mut member, "PING", PONG)
    })
}
