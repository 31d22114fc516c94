//! Measures latency at a fixed rate, on a schedule that does not wait for replies.
//!
//! One thread spins on a CPU of its own, since waking from a sleep takes longer than a request.

use std::collections::VecDeque;
use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use rustls::{ClientConnection, StreamOwned};
use vsockv_tests::{PATIENCE, bulk, encode};

use crate::cache::case::{VALUE, key};
use crate::deployment::{Contender, Deployment, Native, Site};
use crate::keys::fill;
use crate::options::LatencyPlan;
use crate::report::{self, Output};
use crate::turns;

pub(crate) const KEYS: u64 = 10_000;
/// Requests that are due this soon after the start do not count.
pub(crate) const WARM_UP: Duration = Duration::from_millis(200);

/// What one turn met over one number of connections.
pub(crate) struct Waits {
    pub(crate) latencies: Vec<Duration>,
    pub(crate) server_microseconds: f64,
    pub(crate) outside_microseconds: Option<f64>,
}

pub(crate) fn run(plan: &LatencyPlan) -> Result<()> {
    let mut usual = Native::CONTENDERS.to_vec();
    usual.retain(|&stack| stack.write_bytes_max().is_none() && stack != Contender::VsockvRelays);
    let stacks = plan.common.scope.choose(Native::CONTENDERS, &usual)?;
    let software = report::software(&stacks)?;
    let output = Output::prepare(&plan.common.scope, "latency")?;
    let stacks = turns::take(stacks, (&plan.server, &plan.common), |site, contender| {
        let stack = site.deploy(contender)?;
        fill(&*stack, KEYS)?;
        stack.settle()?;
        let turn = |count: u32| site.as_load(|| measure(&*stack, count, plan));
        let turns = plan.connections.iter().map(|count| turn(count.get()));
        let waits = Result::<Vec<_>>::from_iter(turns).context(contender.label())?;
        stack.finish()?;
        Ok(waits)
    })?;
    report::write_latency(&output, plan, &software, &stacks)
}

fn measure(stack: &dyn Deployment, connections: u32, plan: &LatencyPlan) -> Result<Waits> {
    let spent = || -> Result<_> {
        let (cpu, tunnel) = (stack.cpu_times()?, stack.tunnel_cpu_time()?);
        Ok((
            cpu.inside,
            cpu.outside.map(|time| time + tunnel.unwrap_or_default()),
        ))
    };
    let before = spent()?;
    let callers = (0..connections).map(|_| Caller::connect(stack));
    let length = WARM_UP + Duration::from_secs(plan.seconds.get().into());
    let (latencies, sent) = drive(callers.collect::<Result<_>>()?, plan.rate.get(), length)?;
    let after = spent()?;
    let each = |time: Duration| time.as_secs_f64() * 1e6 / f64::from(sent);
    Ok(Waits {
        latencies,
        server_microseconds: each(after.0 - before.0),
        outside_microseconds: (after.1.zip(before.1)).map(|(after, before)| each(after - before)),
    })
}

/// Returns the latencies after the warm-up, and the number of all requests.
fn drive(mut callers: Vec<Caller>, rate: u32, length: Duration) -> Result<(Vec<Duration>, u32)> {
    let requests = Vec::from_iter((0..KEYS).map(|index| encode(&["GET", &key(index)])));
    let (reply, mut rng) = (bulk(VALUE), Rng::new());
    let (mut latencies, mut sent, mut waiting) = (Vec::new(), 0, Vec::new());
    let start = Instant::now();
    let mut due = start;
    while due < start + length || !waiting.is_empty() {
        let now = Instant::now();
        ensure!(now < start + length + PATIENCE, "replies are missing");
        while due <= now && due < start + length {
            let index = rng.usize(..callers.len());
            let caller = &mut callers[index];
            let request = &requests[rng.usize(..requests.len())];
            (caller.stream.write_all(request)).context("the stack cannot take this --rate")?;
            if caller.due.is_empty() {
                waiting.push(index);
            }
            caller.due.push_back(due);
            sent += 1;
            due += poisson_gap(&mut rng, rate);
        }
        for &index in &waiting {
            callers[index].receive(&reply, |due| {
                latencies.extend((due >= start + WARM_UP).then(|| due.elapsed()));
            })?;
        }
        waiting.retain(|&index| !callers[index].due.is_empty());
    }
    Ok((latencies, sent))
}

fn poisson_gap(rng: &mut Rng, rate: u32) -> Duration {
    Duration::from_secs_f64((1.0 - rng.f64()).ln().abs() / f64::from(rate))
}

trait Stream: Read + Write {}
impl<S: Read + Write> Stream for S {}

/// One connection, which never blocks.
struct Caller {
    stream: Box<dyn Stream>,
    /// When each unanswered request was due.
    due: VecDeque<Instant>,
    /// The start of a reply.
    received: Vec<u8>,
}

impl Caller {
    /// Returns once the server has answered, so that the whole path is open.
    fn connect(stack: &dyn Deployment) -> Result<Self> {
        let socket: TcpStream = stack.address().connect()?.into();
        let handle = socket.try_clone()?;
        let mut stream: Box<dyn Stream> = match stack.ca() {
            None => Box::new(socket),
            Some(ca) => {
                let tls = ClientConnection::new(ca.config(None)?, "localhost".try_into()?)?;
                Box::new(StreamOwned::new(tls, socket))
            }
        };
        let mut pong = [0; 7];
        stream.write_all(&encode(&["PING"]))?;
        stream.read_exact(&mut pong)?;
        ensure!(&pong == b"+PONG\r\n", "PING got no PONG");
        handle.set_nonblocking(true)?;
        Ok(Self {
            stream,
            due: VecDeque::new(),
            received: Vec::new(),
        })
    }

    fn receive(&mut self, expected: &[u8], mut answered: impl FnMut(Instant)) -> Result<()> {
        let mut buffer = [0; 4096];
        let count = match self.stream.read(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
            outcome => outcome?,
        };
        ensure!(count > 0, "the stack closed a connection");
        self.received.extend_from_slice(&buffer[..count]);
        for reply in self.received.chunks_exact(expected.len()) {
            ensure!(reply == expected, "a GET got a wrong reply");
            answered(self.due.pop_front().context("a reply came unasked")?);
        }
        let rest = self.received.len() % expected.len();
        self.received.drain(..self.received.len() - rest);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arrivals_have_the_rate_and_the_spread_of_a_poisson_process() {
        let mut rng = Rng::with_seed(1);
        let gaps = Vec::from_iter((0..100_000).map(|_| poisson_gap(&mut rng, 10_000)));
        let seconds = gaps.iter().sum::<Duration>().as_secs_f64();
        assert!((9.8..10.2).contains(&seconds), "{seconds}");
        // One gap in e is longer than the mean.
        let long = gaps.iter().filter(|gap| gap.as_nanos() > 100_000).count();
        assert!((36_000..37_600).contains(&long), "{long}");
    }
}
