//! Exact replies, played to vsockv and to the Redis that they were recorded from.
//!
//! A line is `REQUEST => REPLY`: an inline request, and its reply without the final CRLF.

use anyhow::{Context, Result};
use vsockv_tests::{Address, Client, Peer, PeerKind};

use crate::{check, on_both_paths};

const TRANSCRIPT: &str = include_str!("transcript.txt");

#[test]
fn the_server_gives_the_recorded_replies() -> Result<()> {
    on_both_paths(&["--auth-timeout", "0"], play)
}

#[test]
#[ignore = "needs Redis 7.4"]
fn redis_gives_the_same_bytes() -> Result<()> {
    play(Peer::start(PeerKind::Redis74)?.address())
}

fn play(address: &Address) -> Result<()> {
    let mut client = Client::connect(address)?;
    for line in TRANSCRIPT
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let (request, reply) = line.split_once(" => ").context("a line lacks its arrow")?;
        check(
            &mut client,
            request,
            &(reply.replace(r"\r\n", "\r\n") + "\r\n"),
        )?;
    }
    Ok(())
}
