//! Unmodified clients, given the attested CA, reach that server and no other.

use std::process::Command;

use anyhow::Result;
use vsockv_tests::{PATIENCE, PeerKind, Process};

use crate::Attested;

const FLAGS: [&str; 4] = ["--tls-required", "yes", "--requirepass", "secret"];
const UNTRUSTED: &str = "certificate verify failed";

/// Runs a client against its own server, and then against another boot, with the first one's CA.
fn assert_pins(
    command: impl Fn(&str) -> Result<Command>,
    expected: &str,
    refusal: &str,
) -> Result<()> {
    let (server, other) = (Attested::start(&FLAGS)?, Attested::start(&FLAGS)?);
    let run = |target: &Attested| {
        let mut command = command(&target.stack.address().port()?.to_string())?;
        Process::run(command.env("CA", server.ca.path()), PATIENCE)
    };
    let output = run(&server)?;
    assert!(output.contains(expected), "{output}");
    let error = run(&other).expect_err("it trusts another boot").to_string();
    assert!(error.contains(refusal), "{error}");
    Ok(())
}

fn redis_tool(name: &str, port: &str, arguments: &str) -> Result<Command> {
    let script = format!(r#"exec "$0" -p {port} --tls --cacert "$CA" -a secret {arguments}"#);
    let mut shell = Command::new("sh");
    shell.args(["-c", &script]).arg(PeerKind::Redis.tool(name)?);
    Ok(shell)
}

#[test]
#[ignore = "needs Redis 8.8's tools"]
fn redis_cli() -> Result<()> {
    assert_pins(
        |port| redis_tool("redis-cli", port, "ECHO pinned"),
        "pinned",
        UNTRUSTED,
    )
}

#[test]
#[ignore = "needs Redis 8.8's tools"]
fn redis_benchmark() -> Result<()> {
    let arguments = "--csv -c 50 -n 2000 -d 1000 -t set,get";
    assert_pins(
        |port| redis_tool("redis-benchmark", port, arguments),
        "\"GET\"",
        "failed to fetch reply",
    )
}

/// Python 3.13 turns the strict flag on by itself. This sets it for older ones too.
#[test]
#[ignore = "needs Debian's python3-redis"]
fn redis_py_with_strict_verification() -> Result<()> {
    const SCRIPT: &str = "
import os, ssl, sys, redis
lenient = ssl.create_default_context
def strict(*arguments, **named):
    context = lenient(*arguments, **named)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    print('strict', end=' ')
    return context
ssl.create_default_context = strict
client = redis.Redis('localhost', int(sys.argv[1]), password='secret', ssl=True,
    ssl_ca_certs=os.environ['CA'], ssl_cert_reqs='required', ssl_check_hostname=True)
print(client.echo('pinned'))";
    let python = |port: &str| {
        let mut python = Command::new("/usr/bin/python3");
        python.args(["-c", SCRIPT, port]);
        Ok(python)
    };
    assert_pins(python, "strict b'pinned'", UNTRUSTED)
}
