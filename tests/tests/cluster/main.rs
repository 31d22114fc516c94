//! Cluster mode from outside: real servers behind shims, and a real Redis Cluster beside them.

mod against_redis;
mod counting;
mod describing;
mod dev;
mod owner;
mod refusals;
mod stages;
mod storage;
mod transcripts;
mod usage;

use anyhow::{Context, Result, ensure};
use vsockv_tests::cluster::{Node, slot_of};
use vsockv_tests::{Address, Client, PATIENCE, Process, ask, show, wait_until};

const OK: &str = "+OK\r\n";
const NOT_SERVED: &str = "-CLUSTERDOWN Hash slot not served\r\n";

/// Translates between the ports that nodes were given, and 7000, 7001 and so on.
struct Ports(Vec<[String; 2]>);

impl Ports {
    fn of<'a>(addresses: impl Iterator<Item = &'a Address>) -> Result<Self> {
        let pair = |(address, fixed): (&Address, u16)| {
            Ok([address.port()?, fixed].map(|port| format!("127.0.0.1:{port}")))
        };
        Ok(Self(
            addresses.zip(7000..).map(pair).collect::<Result<_>>()?,
        ))
    }

    fn real(&self, text: &str) -> String {
        (self.0.iter()).fold(text.into(), |text, [real, fixed]| text.replace(fixed, real))
    }

    fn fixed(&self, text: &str) -> String {
        (self.0.iter()).fold(text.into(), |text, [real, fixed]| text.replace(real, fixed))
    }
}

fn moved(key: &str, node: &Node) -> String {
    format!("-MOVED {} {}\r\n", slot_of(key), node.host_and_port())
}

/// Sends inline requests that are separated by semicolons, and fails at an error reply.
fn run(client: &mut Client, requests: &str) -> Result<()> {
    for request in requests.split("; ") {
        client.send_raw(format!("{request}\r\n"))?;
        let reply = client.read_raw().context(request.to_owned())?;
        ensure!(reply[0] != b'-', "{request} gave {}", show(&reply));
    }
    Ok(())
}

/// Reads a reply, and fails unless it is an error with all these words.
fn expect_error(client: &mut Client, words: &[&str]) -> Result<()> {
    let reply = String::from_utf8(client.read_raw()?)?;
    let is_told = reply.starts_with('-') && words.iter().all(|word| reply.contains(word));
    ensure!(is_told, "expected an error with {words:?}, got {reply:?}");
    Ok(())
}

fn check_error(client: &mut Client, request: &str, words: &[&str]) -> Result<()> {
    client.send_raw(format!("{request}\r\n"))?;
    expect_error(client, words).with_context(|| format!("in reply to {request}"))
}

/// Fails unless the program does, with all these words.
fn check_refused(program: &Process, words: &[&str]) -> Result<()> {
    let (status, log) = (program.wait_for_exit(PATIENCE)?, program.log()?);
    let is_told = words.iter().all(|word| log.contains(word));
    ensure!(
        matches!(status.code(), Some(1 | 2)) && is_told,
        "expected a refusal with {words:?}, got {status} and {log}"
    );
    Ok(())
}

fn cluster_info(client: &mut Client, field: &str) -> Result<String> {
    vsockv_tests::client::info_field(ask(client, "CLUSTER INFO")?.text()?, field)
}

fn purge(owner: &mut Client) -> Result<()> {
    wait_until("the copies to be gone", || {
        Ok(ask(owner, "CLUSTER PURGE")?.integer()? == 0)
    })
}

/// Takes one node through a whole move, and copies no key.
fn place(owner: &mut Client, name: &str, [from, to]: [&str; 2]) -> Result<()> {
    owner.check(&["CLUSTER", "PREPARE", name, from, to], OK)?;
    run(owner, "CLUSTER STEP released; CLUSTER STEP switched")?;
    purge(owner)?;
    run(owner, "CLUSTER STEP settled")
}
