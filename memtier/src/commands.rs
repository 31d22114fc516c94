//! Runs each test of `redis-benchmark`, and sets its requests against the server's CPU time.

use std::io::Read;
use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use vsockv_tests::{Client, PeerKind, Process, encode};

use crate::affinity::on_cpu;
use crate::deployment::{Contender, Deployment, Site};
use crate::options::CommandsPlan;
use crate::report::{self, Output};
use crate::sample::ratio;
use crate::turns::{self, Rounds};

const CONTENDERS: &[Contender] = &[Contender::Vsockv, Contender::Redis, Contender::Valkey];
const TEST_TIME_MAX: Duration = Duration::from_secs(600);
/// The tests of ranges have long replies, and so get this many times fewer requests.
pub(crate) const RANGE_DISCOUNT: u32 = 20;
pub(crate) const SUBSCRIBERS: usize = 4;
/// A counter with a ceiling, as rate limiters have.
pub(crate) const SCRIPT: &str = "local n = redis.call('INCR', KEYS[1]) \
    if n > tonumber(ARGV[1]) then redis.call('DEL', KEYS[1]) end return n";
const SCRIPT_ARGUMENTS: [&str; 3] = ["1", "limit:__rand_int__", "10"];
const CHANNEL: &str = "news";
const MESSAGE: &str = "a message of thirty-two bytes...";

/// In the tool's own order, in which each pop follows the push that feeds it. The last three are
/// commands that the tool is given.
pub(crate) const TESTS: [&str; 23] = [
    "ping_inline",
    "ping_mbulk",
    "set",
    "get",
    "incr",
    "lpush",
    "rpush",
    "lpop",
    "rpop",
    "sadd",
    "hset",
    "spop",
    "zadd",
    "zpopmin",
    "lrange_100",
    "lrange_300",
    "lrange_500",
    "lrange_600",
    "mset",
    "xadd",
    "eval",
    "evalsha",
    "publish",
];

/// For each round of one stack, each test's requests per CPU-second of the server.
pub(crate) type Rates = Rounds<Vec<Option<f64>>>;

pub(crate) fn run(plan: &CommandsPlan) -> Result<()> {
    let contenders = plan.common.scope.contenders(CONTENDERS)?;
    let software = report::software(&contenders)?;
    let output = Output::prepare(&plan.common.scope, "commands")?;
    let stacks = turns::take(
        contenders,
        (&plan.server, &plan.common),
        |site, contender| {
            let deployment = site.deploy(contender)?;
            let measure = |test| {
                let run = || measure(plan, &*deployment, test).context(test.to_owned());
                site.load_cpu().map_or_else(run, |cpu| on_cpu(cpu, run))
            };
            let rates = plan
                .tests()
                .into_iter()
                .map(measure)
                .collect::<Result<_>>()?;
            deployment.finish()?;
            Ok(rates)
        },
    )?;
    report::write_commands(&output, plan, &software, &stacks)
}

fn measure(plan: &CommandsPlan, stack: &dyn Deployment, test: &str) -> Result<Option<f64>> {
    let discount = if test.starts_with("lrange") {
        RANGE_DISCOUNT
    } else {
        1
    };
    let requests = plan.requests.get().div_ceil(discount);
    let mut command = Command::new(PeerKind::Redis.tool("redis-benchmark")?);
    command.args([
        "-h",
        "127.0.0.1",
        "-p",
        &stack.address().port()?.to_string(),
    ]);
    command.args(["--csv", "-n", &requests.to_string()]);
    command.args(plan.benchmark_flags.split_whitespace());
    let mut subscribers = Vec::new();
    match test {
        "eval" => command.args([test, SCRIPT]).args(SCRIPT_ARGUMENTS),
        "evalsha" => {
            let digest = stack.client()?.query(&["SCRIPT", "LOAD", SCRIPT])?;
            command.args([test, digest.text()?]).args(SCRIPT_ARGUMENTS)
        }
        "publish" => {
            subscribers = (0..SUBSCRIBERS)
                .map(|_| subscribe(stack))
                .collect::<Result<_>>()?;
            command.args([test, CHANNEL, MESSAGE])
        }
        _ => command.args(["-t", test]),
    };
    stack.settle()?;
    let before = stack.cpu_times()?.inside;
    let log = thread::scope(|scope| {
        let listen = |client| scope.spawn(move || receive(client, requests));
        let listeners: Vec<_> = subscribers.iter_mut().map(listen).collect();
        // It stops with a failure at the first error reply, but ignores a test that it does not know.
        let log = Process::run(&mut command, TEST_TIME_MAX)?;
        listeners.into_iter().try_for_each(turns::join)?;
        anyhow::Ok(log)
    })?;
    let spent = stack.cpu_times()?.inside - before;
    ensure!(
        log.to_lowercase().contains(&format!("\"{test}")),
        "it did not run: {log}"
    );
    Ok(ratio(requests.into(), spent.as_secs_f64()))
}

fn subscribe(stack: &dyn Deployment) -> Result<Client> {
    let mut client = stack.client()?;
    client.query(&["SUBSCRIBE", CHANNEL])?.items()?;
    Ok(client)
}

/// Fails unless every message arrives.
fn receive(subscriber: &mut Client, messages: u32) -> Result<()> {
    const MESSAGES_PER_READ: usize = 1000;
    let message = encode(&["message", CHANNEL, MESSAGE]);
    let expected = message.repeat(MESSAGES_PER_READ);
    let mut received = expected.clone();
    for first in (0..messages as usize).step_by(MESSAGES_PER_READ) {
        let bytes = message.len() * MESSAGES_PER_READ.min(messages as usize - first);
        (subscriber.read_exact(&mut received[..bytes])).context("a subscriber missed messages")?;
        ensure!(received == expected, "a subscriber got another message");
    }
    Ok(())
}
