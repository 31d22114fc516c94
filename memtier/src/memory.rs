//! Measures a server's memory, idle and with keys, and its time to start.

use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use vsockv_tests::peer::IN_MEMORY;
use vsockv_tests::{Address, Client, PATIENCE, Process, Program, encode};

use crate::collections::{self, DataType};
use crate::deployment::Contender;
use crate::options::MemoryPlan;
use crate::report::{self, Output};

/// The size of every key and every value.
pub(crate) const ITEM_BYTES: usize = 16;
pub(crate) const PIPELINE_LENGTH: u32 = 1000;
/// Lets a server finish background work, such as moving its keys to a larger table.
pub(crate) const SETTLE_TIME: Duration = Duration::from_secs(1);

const CONTENDERS: [Contender; 3] = [Contender::Vsockv, Contender::Redis, Contender::Valkey];
const TTL: [&str; 2] = ["EX", "86400"];
const CONNECT_PAUSE: Duration = Duration::from_micros(100);

/// One life of a server.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Footprint {
    pub(crate) start_milliseconds: f64,
    pub(crate) idle_bytes: f64,
    pub(crate) loaded_bytes: f64,
}

/// All the lives of one server.
pub(crate) struct Footprints {
    pub(crate) contender: Contender,
    pub(crate) plain: Vec<Footprint>,
    pub(crate) with_ttl: Vec<Footprint>,
}

/// What one life of a server stores.
pub(crate) struct Load<'a> {
    pub(crate) keys: u32,
    pub(crate) pipeline_length: u32,
    /// The request that makes the key with a given number.
    pub(crate) request: &'a dyn Fn(u32) -> Vec<u8>,
    pub(crate) reply: &'a str,
}

impl Footprint {
    pub(crate) fn bytes_per_key(&self, keys: u32) -> f64 {
        (self.loaded_bytes - self.idle_bytes) / f64::from(keys)
    }
}

pub(crate) fn run(plan: &MemoryPlan) -> Result<()> {
    let contenders = plan.common.scope.contenders(&CONTENDERS)?;
    let contenders = plan.server.with_baseline(contenders);
    let software = report::software(&contenders)?;
    let output = Output::prepare(&plan.common.scope, "memory")?;
    let strings = match plan.types().contains(&DataType::Strings) {
        true => measure_strings(plan, &contenders)?,
        false => Vec::new(),
    };
    let growths = collections::measure(plan, &contenders)?;
    report::write_memory(&output, plan, &software, &strings, &growths)
}

fn measure_strings(plan: &MemoryPlan, contenders: &[Contender]) -> Result<Vec<Footprints>> {
    let empty = |&contender| Footprints {
        contender,
        plain: Vec::new(),
        with_ttl: Vec::new(),
    };
    let mut servers: Vec<Footprints> = contenders.iter().map(empty).collect();
    for round in 1..=plan.common.rounds.get() {
        for server in &mut servers {
            let contender = server.contender;
            let turn = format!("round {round}, {}", contender.label());
            eprintln!("{turn}");
            let life = |options: &[&str]| {
                let load = Load {
                    keys: plan.keys.get(),
                    pipeline_length: PIPELINE_LENGTH,
                    request: &|index| {
                        let [key, value] = ["key:", "val:"].map(|p| item(p, index, ITEM_BYTES));
                        encode(&[&["SET", &key, &value], options].concat())
                    },
                    reply: "+OK\r\n",
                };
                measure(plan, contender, &load).with_context(|| turn.clone())
            };
            server.plain.push(life(&[])?);
            server.with_ttl.push(life(&TTL)?);
        }
    }
    Ok(servers)
}

pub(crate) fn measure(
    plan: &MemoryPlan,
    contender: Contender,
    load: &Load<'_>,
) -> Result<Footprint> {
    let folder = TempDir::new()?;
    let socket = folder.path().join("server.sock");
    let address = Address::Unix(socket.clone());
    let mut command;
    if let Some(peer) = contender.peer() {
        command = Command::new(peer.server()?);
        command.current_dir(&folder).args(IN_MEMORY);
        command.args(["--port", "0", "--unixsocket"]).arg(socket);
    } else {
        command = (plan.server).launch(contender, || Program::Server.command())?;
        command
            .args(plan.server.words())
            .args(["--listen", &address.to_string()]);
    }

    let spawn = || Ok((Instant::now(), Process::spawn(&mut command)?));
    let (start, process) = plan.server.launch(contender, spawn)?;
    let mut client = connect_eagerly(&process, &address).with_context(|| process.log_tail())?;
    client.check(&["PING"], "+PONG\r\n")?;
    let start_milliseconds = start.elapsed().as_secs_f64() * 1000.0;

    plan.server.check(&process)?;
    sleep(SETTLE_TIME);
    let idle_bytes = process.rss_bytes()? as f64;
    store_keys(&mut client, load)?;
    sleep(SETTLE_TIME);
    let loaded_bytes = process.rss_bytes()? as f64;
    client.check(&["DBSIZE"], format!(":{}\r\n", load.keys))?;
    Ok(Footprint {
        start_milliseconds,
        idle_bytes,
        loaded_bytes,
    })
}

/// Polls far more often than the rig's waits, which would blur a start of a few milliseconds.
fn connect_eagerly(process: &Process, address: &Address) -> Result<Client> {
    let start = Instant::now();
    loop {
        match Client::connect(address) {
            Err(_) if start.elapsed() < PATIENCE => sleep(CONNECT_PAUSE),
            outcome => return outcome,
        }
        ensure!(process.exit_status()?.is_none(), "the server has ended");
    }
}

fn store_keys(client: &mut Client, load: &Load<'_>) -> Result<()> {
    for first in (0..load.keys).step_by(load.pipeline_length as usize) {
        let indexes = first..load.keys.min(first.saturating_add(load.pipeline_length));
        client.send_raw(Vec::from_iter(indexes.clone().map(load.request)).concat())?;
        for _ in indexes {
            client.expect(load.reply)?;
        }
    }
    Ok(())
}

/// The prefix keeps a server from storing the item as an integer.
pub(crate) fn item(prefix: &str, index: u32, bytes: usize) -> String {
    format!("{prefix}{index:0digits$}", digits = bytes - prefix.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_have_one_size() {
        assert_eq!(item("key:", 7, ITEM_BYTES), "key:000000000007");
        assert_eq!(item("key:", u32::MAX, ITEM_BYTES).len(), ITEM_BYTES);
    }
}
