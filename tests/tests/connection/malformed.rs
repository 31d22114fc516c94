//! Requests that cannot be parsed. Each gets Redis's error, and closes its own client only.

use anyhow::{Context, Result};
use vsockv_tests::{Address, Client, Peer, PeerKind, Server, show};

use crate::{PONG, on_both_paths};

const LINE_MAX_BYTES: usize = 64 * 1024;

const REQUESTS: [(&str, &str); 17] = [
    ("*\r\n", "invalid multibulk length"),
    ("*x\r\n", "invalid multibulk length"),
    ("*01\r\n", "invalid multibulk length"),
    ("*2147483648\r\n", "invalid multibulk length"),
    ("*18446744073709551617\r\n", "invalid multibulk length"),
    ("*1\r\n$\r\n", "invalid bulk length"),
    ("*1\r\n$-1\r\n", "invalid bulk length"),
    ("*1\r\n$+4\r\n", "invalid bulk length"),
    ("*1\r\n$536870913\r\n", "invalid bulk length"),
    ("*1\r\n$18446744073709551620\r\n", "invalid bulk length"),
    ("*1\r\n:1\r\n", "expected '$', got ':'"),
    ("*1\r\n*1\r\n", "expected '$', got '*'"),
    ("*1\r\n\r\n", "expected '$', got ' '"),
    ("*2\r\n$1\r\nabcd\r\n", "expected '$', got 'd'"),
    ("ECHO \"a\r\n", "unbalanced quotes in request"),
    ("ECHO 'a'b\r\n", "unbalanced quotes in request"),
    ("ECHO \"a\\\"\n", "unbalanced quotes in request"),
];

/// What comes before a line that never ends, its first byte, and the error.
const ENDLESS_LINES: [(&str, &str, &str); 3] = [
    ("", "x", "too big inline request"),
    ("", "*", "too big mbulk count string"),
    ("*1\r\n", "$", "too big bulk count string"),
];

#[test]
fn vsockv_gives_each_its_error() -> Result<()> {
    on_both_paths(&[], send_each)
}

#[test]
#[ignore = "needs Redis 7.4"]
fn redis_gives_the_same_errors() -> Result<()> {
    send_each(Peer::start(PeerKind::Redis74)?.address())
}

#[test]
fn the_body_of_an_http_request_never_runs() -> Result<()> {
    let server = Server::start()?;
    for head in ["POST / HTTP/1.1", "PUT / HTTP/1.1\r\nHost: localhost"] {
        let mut client = server.client()?;
        client.send_raw(format!("{head}\r\n\r\nSET posted 1\r\n"))?;
        client.expect_closed()?;
    }
    server.client()?.check(&["EXISTS", "posted"], ":0\r\n")
}

fn send_each(address: &Address) -> Result<()> {
    let mut bystander = Client::connect(address)?;
    let followed = REQUESTS.map(|(request, error)| (format!("{request}SET late 1\r\n"), error));
    let digits = "1".repeat(LINE_MAX_BYTES);
    let endless =
        ENDLESS_LINES.map(|(start, first, error)| ([start, first, &digits].concat(), error));
    for (request, error) in followed.into_iter().chain(endless) {
        provoke(address, &request, error).with_context(|| show(request.as_bytes()))?;
        bystander.check(&["EXISTS", "late"], ":0\r\n")?;
    }
    Ok(())
}

fn provoke(address: &Address, request: &str, error: &str) -> Result<()> {
    let mut client = Client::connect(address)?;
    client.send_raw(format!("PING\r\n{request}"))?;
    client.expect(PONG)?;
    client.expect(format!("-ERR Protocol error: {error}\r\n"))?;
    client.expect_eof()
}
