//! Passwords and ACLs, through real sockets.

mod changes;
mod configured;
mod random_rules;
mod strangers;
mod transcripts;

use anyhow::{Context, Result};
use vsockv_tests::{Address, Client, Server, Stack, ask};

const OK: &str = "+OK\r\n";
const PONG: &str = "+PONG\r\n";
const NOAUTH: &str = "-NOAUTH Authentication required.\r\n";

/// Sends an inline request, and fails unless its reply is `expected`.
fn check(client: &mut Client, request: &str, expected: &str) -> Result<()> {
    client.send_raw(format!("{request}\r\n"))?;
    client
        .expect(expected)
        .with_context(|| format!("in reply to {request}"))
}

/// Runs a test on clients that reach the server's Unix socket, and again on clients of a shim.
fn on_both_paths(flags: &[&str], test: fn(&Address) -> Result<()>) -> Result<()> {
    test(Server::start_with(flags)?.address()).context("directly")?;
    test(Stack::start_with(flags, &[])?.address()).context("through the shim")
}
