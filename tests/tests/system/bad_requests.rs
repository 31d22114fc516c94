//! A malformed or greedy request costs only its own client.

use anyhow::{Context, Result};
use vsockv_tests::usage::size_bytes;
use vsockv_tests::{Client, Stack, show};

use crate::{MIB, ONE_WORKER, PONG, greeted, on_both_paths};

#[test]
fn a_malformed_request_gets_its_error_after_earlier_replies() -> Result<()> {
    let endless = "1".repeat(70_000);
    let cases = [
        ("*x\r\n".into(), "invalid multibulk length"),
        ("*2147483648\r\n".into(), "invalid multibulk length"),
        (
            "*99999999999999999999\r\n".into(),
            "invalid multibulk length",
        ),
        ("*1\r\n$-1\r\n".into(), "invalid bulk length"),
        ("*1\r\n$536870913\r\n".into(), "invalid bulk length"),
        (
            "*1\r\n$18446744073709551617\r\n".into(),
            "invalid bulk length",
        ),
        ("*1\r\n*1\r\n".into(), "expected '$', got '*'"),
        ("GET \"key\r\n".into(), "unbalanced quotes in request"),
        (format!("*{endless}"), "too big mbulk count string"),
        (format!("*1\r\n${endless}"), "too big bulk count string"),
        (endless, "too big inline request"),
    ];
    on_both_paths(&ONE_WORKER, |address| {
        let mut bystander = greeted(address)?;
        for (request, error) in &cases {
            let mut client = Client::connect(address)?;
            client.send_raw(format!("PING\r\n{request}"))?;
            client.expect(PONG)?;
            (client.expect(format!("-ERR Protocol error: {error}\r\n")))
                .and_then(|()| client.expect_eof())
                .with_context(|| show(request.as_bytes()))?;
            bystander.check(&["PING"], PONG)?;
        }
        Ok(())
    })
}

/// Address space counts here, because room that is reserved but untouched is not resident.
#[test]
fn a_claimed_length_reserves_nothing() -> Result<()> {
    let stack = Stack::start_with(&ONE_WORKER, &[])?;
    let reserved = || size_bytes(&stack.server.process.proc_file("status")?, "VmSize");
    let _first = greeted(stack.address())?;
    let before = reserved()?;
    let mut claimants = Vec::new();
    for claim in ["*2147483647\r\n$1\r\na\r\n", "*1\r\n$536870912\r\nabc"].repeat(20) {
        let mut client = stack.client()?;
        client.send_raw(format!("PING\r\n{claim}"))?;
        client.expect(PONG)?;
        claimants.push(client);
    }
    let growth = reserved()?.saturating_sub(before);
    assert!(growth < 256 * MIB as u64, "{growth} bytes");
    assert!(stack.server.process.rss_bytes()? < 32 * MIB as u64);
    Ok(())
}
