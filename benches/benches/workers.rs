//! Runs memtier's `pipelined` workload in this process, on one worker and on two.
//!
//! A worker is a thread that does what a server's worker does between its reads and its writes.
//! No load generator or kernel competes for the CPUs, so two of them are enough.

use std::num::NonZero;
use std::sync::Arc;
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use fastrand::Rng;
use vsockv_benches::{bulk, request};
use vsockv_server::{Allocator, Server};
use vsockv_store::{Executor, Host, Peer, ProcessFacts, Session, Settings, Store, Time};
use vsockv_tests::speculation;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

const CLIENTS: usize = 8;
const PIPELINE_LENGTH: usize = 128;
const VALUE: [u8; 32] = [b'x'; 32];
/// For each worker. The keys of four million requests outgrow a last-level cache.
const PIPELINES: usize = 32 * 1024;
const WORKERS_GOAL: f64 = 1.8;
const KEPT_GOAL: f64 = 0.6;

#[derive(Parser)]
struct Options {
    /// The numbers of keys, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "3000000")]
    keys: Vec<NonZero<usize>>,
    /// How many turns each number of workers gets
    #[arg(long, default_value = "5")]
    rounds: NonZero<usize>,
    /// The length of a turn
    #[arg(long, default_value_t = 1000)]
    milliseconds: u64,
    /// Run with the kernel's mitigation of speculative store bypass
    #[arg(long)]
    disable_store_bypass: bool,
    /// Cargo passes this. Without it, a small run checks the replies and prints nothing
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    let _entered = runtime.enter();
    let idle_server = Server::without_listeners(settings(NonZero::<u16>::MIN))?;
    Allocator::serve(&idle_server);
    match (options.bench, options.disable_store_bypass) {
        (false, _) => measure(1000, CLIENTS, 1, Duration::ZERO).map(drop),
        (true, false) => report(&options),
        (true, true) => speculation::without_store_bypass(|| report(&options)),
    }
}

fn report(options: &Options) -> Result<()> {
    let turn = Duration::from_millis(options.milliseconds);
    let against = |ratio: f64, goal: f64| {
        let verdict = if ratio >= goal { "met" } else { "missed" };
        format!("{ratio:.2}x (goal {goal}x, {verdict})")
    };
    println!(
        "| Keys | One worker, ops/s | Two workers | Two to one | One worker, to the first row |"
    );
    println!("|--:|--:|--:|--:|--:|");
    let mut first = None;
    for keys in &options.keys {
        let [one, two] = measure(keys.get(), PIPELINES, options.rounds.get(), turn)?;
        let gain = against(two / one, WORKERS_GOAL);
        let kept = first.map_or(String::new(), |first| against(one / first, KEPT_GOAL));
        println!("| {keys} | {one:.0} | {two:.0} | {gain} | {kept} |");
        first.get_or_insert(one);
    }
    Ok(())
}

/// The median operations a second of one worker and of two, which take turns.
fn measure(keys: usize, pipelines: usize, rounds: usize, turn: Duration) -> Result<[f64; 2]> {
    let loads = [1, 2].map(|seed| Load::new(keys, pipelines, seed));
    let mut pools = [Worker::pool(1, keys)?, Worker::pool(2, keys)?];
    let mut rates = [Vec::new(), Vec::new()];
    for _ in 0..rounds {
        for (pool, rates) in pools.iter_mut().zip(&mut rates) {
            let threads = pool.iter_mut().zip(&loads);
            rates.push(thread::scope(|scope| {
                let running = threads.map(|(it, load)| scope.spawn(move || it.run(load, turn)));
                let running = Vec::from_iter(running).into_iter();
                running
                    .map(|thread| thread.join().expect("a worker panicked"))
                    .sum::<Result<f64>>()
            })?);
        }
    }
    Ok(rates.map(|mut rates| {
        rates.sort_by(f64::total_cmp);
        rates[rates.len() / 2]
    }))
}

/// Requests that are made beforehand: making them would scale perfectly, and flatter the ratio.
struct Load {
    pipelines: Vec<Box<[u8]>>,
    /// The same for every pipeline, since every GET hits.
    replies: Vec<u8>,
}

impl Load {
    fn new(keys: usize, pipelines: usize, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut pair = || {
            let (written, read) = (key(rng.usize(..keys)), key(rng.usize(..keys)));
            [
                request(&[b"SET", &written, &VALUE]),
                request(&[b"GET", &read]),
            ]
            .concat()
        };
        let pairs = PIPELINE_LENGTH / 2;
        let pipeline = |_| Vec::from_iter((0..pairs).map(|_| pair())).concat().into();
        Self {
            pipelines: (0..pipelines).map(pipeline).collect(),
            replies: [b"+OK\r\n", &bulk(&VALUE)[..]].concat().repeat(pairs),
        }
    }
}

/// Aligned so that two of them share no cache line.
#[repr(align(128))]
struct Worker {
    executor: Executor,
    sessions: Vec<Session>,
    pipelines_run: usize,
}

impl Worker {
    /// The workers of a new store that holds all the keys.
    fn pool(workers: u16, keys: usize) -> Result<Vec<Self>> {
        let store = Store::new(settings(workers.try_into()?), Box::new(NoHost), now());
        let store = Arc::new(store);
        let peer = Peer {
            is_local: true,
            ..Peer::default()
        };
        let start = |_| {
            let mut executor = Executor::new(Arc::clone(&store));
            let connect = |_| executor.connect(peer.clone(), Waker::noop().clone(), now());
            Self {
                sessions: (0..CLIENTS / usize::from(workers)).map(connect).collect(),
                executor,
                pipelines_run: 0,
            }
        };
        let mut pool = Vec::from_iter((0..workers).map(start));
        let mut replies = Vec::new();
        for first in (0..keys).step_by(PIPELINE_LENGTH) {
            let numbers = first..keys.min(first + PIPELINE_LENGTH);
            let sets = numbers.map(|number| request(&[b"SET", &key(number), &VALUE]));
            pool[0].exchange(&Vec::from_iter(sets).concat(), &mut replies);
        }
        Ok(pool)
    }

    /// Returns its operations a second.
    fn run(&mut self, load: &Load, turn: Duration) -> Result<f64> {
        let (mut input, mut replies) = (Vec::new(), Vec::new());
        let (start, before) = (Instant::now(), self.pipelines_run);
        while self.pipelines_run < before + CLIENTS || start.elapsed() < turn {
            // The copy stands for the read, which leaves the requests in the cache.
            load.pipelines[self.pipelines_run % load.pipelines.len()][..].clone_into(&mut input);
            self.exchange(&input, &mut replies);
            ensure!(replies == load.replies, "a pipeline got wrong replies");
        }
        let operations = (self.pipelines_run - before) * PIPELINE_LENGTH;
        Ok(operations as f64 / start.elapsed().as_secs_f64())
    }

    fn exchange(&mut self, input: &[u8], replies: &mut Vec<u8>) {
        let client = self.pipelines_run % self.sessions.len();
        let session = &mut self.sessions[client];
        self.executor.execute(session, input, now());
        let count = session.replies().len();
        replies.clear();
        for chunk in session.replies().chunks_up_to(count) {
            replies.extend_from_slice(chunk);
        }
        self.executor.sent(session, count);
        self.pipelines_run += 1;
    }
}

struct NoHost;

impl Host for NoHost {
    fn process_facts(&self) -> ProcessFacts {
        ProcessFacts::default()
    }
}

fn settings(workers: NonZero<u16>) -> Settings {
    let mut settings = Settings::default();
    settings.workers = workers;
    settings
}

/// Nothing here expires, so the time may stand still.
fn now() -> Time {
    Time::since_epoch(Duration::from_secs(1_800_000_000))
}

/// As memtier names them.
fn key(number: usize) -> Vec<u8> {
    format!("memtier-{}", number + 1).into_bytes()
}
