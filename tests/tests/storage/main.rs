//! Sealed storage, seen from outside: by clients, in the files, and after a kill.
//!
//! | Module | What it shows |
//! |---|---|
//! | `settings`, `saving`, `stopping` | the directives and commands work as in Redis |
//! | `instant` | a snapshot is one instant, whatever writers do meanwhile |
//! | `replay`, `users` | the log gives back exactly what happened |
//! | `durability`, `torn` | what is acknowledged survives, and a crash leaves whole records |
//! | `tampering`, `secrecy` | the keeper of the files can neither change nor read them |
//! | `disks` | a full or stalled disk stops writes, and nothing else |
//! | `edges` | rare turns of events lose nothing |
//! | `backup` | copies of the files restore a server elsewhere |

mod backup;
mod disks;
mod durability;
mod edges;
mod instant;
mod parts;
mod replay;
mod sample;
mod saving;
mod secrecy;
mod settings;
mod stopping;
mod tampering;
mod torn;
mod users;

use std::ops::Range;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use vsockv_tests::storage::{Disk, Keeper, Sealed, State};
use vsockv_tests::{Client, PATIENCE, ask, show, wait_for, wait_until};

const OK: &str = "+OK\r\n";
const SAVE_STARTED: &str = "+Background saving started\r\n";
const REWRITE_STARTED: &str = "+Background append only file rewriting started\r\n";
/// WAITAOF's reply once the log holds the client's writes.
const LOGGED: &str = "*2\r\n:1\r\n:0\r\n";
const KEEPERS: [Keeper; 2] = [Keeper::Server, Keeper::Shim];

/// Only a command starts a snapshot, and there is no log.
const MANUAL: [&str; 2] = ["--save", ""];
/// There is a rule, which no test lasts long enough to meet.
const RULED: [&str; 2] = ["--save", "3600 1"];
const EVERY_SECOND: [&str; 4] = ["--appendonly", "yes", "--save", ""];
/// A frozen shim then counts as slow, and not as stalled.
const PATIENT: [&str; 2] = ["--storage-timeout", "600"];
/// For a server that is started hundreds of times.
const ONE_WORKER: [&str; 2] = ["--workers", "1"];

/// Sends inline requests that are separated by semicolons, and fails at an error reply.
fn run(client: &mut Client, requests: &str) -> Result<()> {
    run_for(client, 0..1, requests)
}

/// Like `run`, once for each number, which takes the place of `{}`.
fn run_for(client: &mut Client, numbers: Range<usize>, requests: &str) -> Result<()> {
    let spell = |number: usize| {
        let each = move |request: &str| request.replace("{}", &number.to_string()) + "\r\n";
        requests.split("; ").map(each).map(String::into_bytes)
    };
    let (requests, mut replies) = (Vec::from_iter(numbers.flat_map(spell)), Vec::new());
    client.pipeline(&requests, &mut replies)?;
    for (request, reply) in requests.iter().zip(&replies) {
        ensure!(reply[0] != b'-', "{} gave {}", show(request), show(reply));
    }
    Ok(())
}

/// Sends an inline request, and fails unless its reply starts with `start`.
fn check_start(client: &mut Client, request: &str, start: &str) -> Result<()> {
    client.send_raw(format!("{request}\r\n"))?;
    let reply = client.read_raw().context(request.to_owned())?;
    let is_right = reply.starts_with(start.as_bytes());
    ensure!(is_right, "{request} gave {}, not {start:?}", show(&reply));
    Ok(())
}

fn number(client: &mut Client, request: &str) -> Result<usize> {
    Ok(ask(client, request)?.integer()?.try_into()?)
}

fn persistence<T: FromStr>(client: &mut Client, field: &str) -> Result<T> {
    client.info("persistence", field)
}

fn wait_for_persistence(client: &mut Client, field: &str, value: &str) -> Result<()> {
    wait_until(&format!("{field} to be {value}"), || {
        Ok(persistence::<String>(client, field)? == value)
    })
}

fn wait_for_log(client: &mut Client) -> Result<()> {
    client.check(&["WAITAOF", "1", "0", "0"], LOGGED)
}

/// What a new server finds on `disk`.
fn stored(disk: Disk) -> Result<State> {
    Sealed::open(disk, Keeper::Server, &ONE_WORKER)?.state()
}

/// Kills and restarts the server, and fails unless it holds what it held.
fn check_restart(sealed: &mut Sealed) -> Result<()> {
    let before = sealed.state()?;
    sealed.restart_server()?;
    sealed.state()?.check_equals(&before)
}

/// Fails unless the server ends with failure and has served nobody. Gives its log.
fn refusal(sealed: &Sealed) -> Result<String> {
    let status = wait_for("the server to give up", PATIENCE, || {
        let client = sealed.direct_client();
        if let Ok(reply) = client.and_then(|mut client| client.call(&["DBSIZE"])) {
            ensure!(reply.starts_with(b"-LOADING"), "it serves");
        }
        sealed.server.exit_status()
    })?;
    let log = sealed.server.log()?;
    ensure!(status.code() == Some(1), "it ended with {status}:\n{log}");
    Ok(log)
}

fn random_bytes(count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    fastrand::fill(&mut bytes);
    bytes
}
