//! Exact replies. Each transcript is played to vsockv, and to the Redis that it was recorded from.
//!
//! A line is `REQUEST => REPLY`: an inline request, and its reply without the final CRLF, or
//! nothing if none is due. `{id}` and `{version}` stand for what differs between servers.

use anyhow::{Context, Result};
use vsockv_tests::{Client, Peer, PeerKind, Server, Stack};

use crate::{PONG, ask};

/// How a transcript leaves its connection.
#[derive(Clone, Copy)]
enum End {
    Open,
    Closed,
}

const TRANSCRIPTS: [(&str, End); 4] = [
    (include_str!("transcripts/connection.txt"), End::Closed),
    (include_str!("transcripts/client.txt"), End::Closed),
    (include_str!("transcripts/command.txt"), End::Open),
    (include_str!("transcripts/config.txt"), End::Open),
];

#[test]
fn the_server_gives_the_recorded_replies() -> Result<()> {
    for transcript in TRANSCRIPTS {
        play(transcript, Server::start()?.client()?)?;
    }
    Ok(())
}

#[test]
fn the_shim_passes_them_on() -> Result<()> {
    for transcript in TRANSCRIPTS {
        play(transcript, Stack::start()?.client()?)?;
    }
    Ok(())
}

#[test]
#[ignore = "needs Redis 7.4"]
fn redis_gives_the_same_bytes() -> Result<()> {
    for transcript in TRANSCRIPTS {
        play(transcript, Peer::start(PeerKind::Redis74)?.client()?)?;
    }
    Ok(())
}

fn play((transcript, end): (&str, End), mut client: Client) -> Result<()> {
    let id = ask(&mut client, "CLIENT ID")?.integer()?.to_string();
    let version: String = client.info("server", "redis_version")?;
    let version = format!("${}\r\n{version}", version.len());
    for line in transcript
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let line = line.replace("{id}", &id).replace("{version}", &version);
        let (request, reply) = line.split_once(" =>").context("a line lacks its arrow")?;
        client.send_raw(format!("{request}\r\n"))?;
        if let Some(reply) = reply.strip_prefix(' ') {
            let reply = reply.replace(r"\r\n", "\r\n") + "\r\n";
            client
                .expect(reply)
                .with_context(|| format!("in reply to {request}"))?;
        }
    }
    match end {
        End::Open => client.check(&["PING"], PONG),
        End::Closed => client.expect_eof(),
    }
}
