//! Runs GET and SET as a worker runs one batch of a link, on keys picked at random.
//!
//! | Delivery | The batch | Prefetching |
//! |---|---|---|
//! | `unannounced` | one request from each of many clients | none |
//! | `announced` | the same, shown to `Executor::announce` first | across the clients |
//! | `pipelined` | all requests from one client | along the pipeline |

use std::cell::{LazyCell, RefCell};
use std::hint::black_box;
use std::sync::{Arc, Once};
use std::task::Waker;
use std::time::Duration;

use criterion::{BatchSize, Criterion, Throughput};
use fastrand::Rng;
use vsockv_benches::{bulk, key, request};
use vsockv_store::{Executor, Host, Peer, ProcessFacts, Session, Settings, Store, Time};

#[global_allocator]
static ALLOCATOR: vsockv_server::Allocator = vsockv_server::Allocator;

const BATCH_REQUESTS: usize = 128;
const SMALL_KEYS: usize = 1000;
/// Their keys and values alone take 384 MB, and the index is larger than most last-level caches.
const LARGE_KEYS: usize = 8_000_000;
/// Stands in for that when nothing is timed.
const SMOKE_KEYS: usize = 20_000;

#[derive(Clone, Copy)]
enum Operation {
    GetHit,
    GetMiss,
    /// It replaces a value, so the table keeps its size.
    SetHit,
    /// It adds a key, which is deleted again outside the timing.
    SetMiss,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Delivery {
    Unannounced,
    Announced,
    Pipelined,
}

const OPERATIONS: [(&str, Operation); 4] = [
    ("get-hit", Operation::GetHit),
    ("get-miss", Operation::GetMiss),
    ("set-hit", Operation::SetHit),
    ("set-miss", Operation::SetMiss),
];
const DELIVERIES: [(&str, Delivery); 3] = [
    ("unannounced", Delivery::Unannounced),
    ("announced", Delivery::Announced),
    ("pipelined", Delivery::Pipelined),
];

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    // Criterion's own rule for when it measures.
    let has_flag = |flag| std::env::args().any(|argument| argument == flag);
    let timed = has_flag("--bench") && !has_flag("--test");
    let large_keys = if timed { LARGE_KEYS } else { SMOKE_KEYS };
    for (size, keys) in [("small", SMALL_KEYS), ("large", large_keys)] {
        // Filled on first use, so that a filter which skips a table does not wait for it.
        let table = LazyCell::new(|| RefCell::new(Table::filled(keys)));
        for (name, operation) in OPERATIONS {
            let mut group = criterion.benchmark_group(format!("keyspace/{size}/{name}"));
            group.throughput(Throughput::Elements(BATCH_REQUESTS as u64));
            for (name, delivery) in DELIVERIES {
                let checked = Once::new();
                group.bench_function(name, |bencher| {
                    checked.call_once(|| table.borrow_mut().check(operation, delivery));
                    // One batch at a time, so that it is in the cache like bytes just read.
                    bencher.iter_batched_ref(
                        || table.borrow_mut().prepare(operation, delivery),
                        |inputs| {
                            table
                                .borrow_mut()
                                .run(inputs, delivery, |bytes| _ = black_box(bytes))
                        },
                        BatchSize::PerIteration,
                    );
                });
            }
        }
    }
    criterion.final_summary();
}

struct NoHost;

impl Host for NoHost {
    fn process_facts(&self) -> ProcessFacts {
        ProcessFacts::default()
    }
}

/// A store that holds the keys numbered below `keys`, and its clients.
struct Table {
    executor: Executor,
    sessions: Vec<Session>,
    now: Time,
    keys: usize,
    rng: Rng,
    /// The keys of the latest batch, and whether it adds them.
    picked: Vec<usize>,
    adds: bool,
}

impl Table {
    fn filled(keys: usize) -> Self {
        let now = Time::since_epoch(Duration::from_secs(1_800_000_000));
        let store = Store::new(Settings::default(), Box::new(NoHost), now);
        let mut executor = Executor::new(Arc::new(store));
        let peer = Peer {
            is_local: true,
            ..Peer::default()
        };
        let connect = |_| executor.connect(peer.clone(), Waker::noop().clone(), now);
        let mut table = Self {
            sessions: (0..BATCH_REQUESTS).map(connect).collect(),
            executor,
            now,
            keys,
            rng: Rng::with_seed(1),
            picked: Vec::new(),
            adds: false,
        };
        for number in 0..keys {
            assert_eq!(
                table.ask(&[b"SET", &key(number), &value(number)]),
                b"+OK\r\n"
            );
        }
        table
    }

    /// Undoes what the last batch added, and returns each client's input for the next.
    fn prepare(&mut self, operation: Operation, delivery: Delivery) -> Vec<Vec<u8>> {
        if self.adds {
            for number in std::mem::take(&mut self.picked) {
                self.ask(&[b"DEL", &key(number)]);
            }
        }
        self.adds = matches!(operation, Operation::SetMiss);
        let numbers = match operation {
            Operation::GetHit | Operation::SetHit => 0..self.keys,
            Operation::GetMiss | Operation::SetMiss => self.keys..1 << 39,
        };
        let pick = |_| self.rng.usize(numbers.clone());
        self.picked = (0..BATCH_REQUESTS).map(pick).collect();
        let requests = self.picked.iter().map(|&number| match operation {
            Operation::GetHit | Operation::GetMiss => request(&[b"GET", &key(number)]),
            Operation::SetHit | Operation::SetMiss => {
                request(&[b"SET", &key(number), &value(number)])
            }
        });
        match delivery {
            Delivery::Pipelined => vec![requests.flatten().collect()],
            Delivery::Unannounced | Delivery::Announced => requests.collect(),
        }
    }

    /// The timed work: executes the inputs, then takes the replies.
    fn run(&mut self, inputs: &[Vec<u8>], delivery: Delivery, mut visit: impl FnMut(&[u8])) {
        if delivery == Delivery::Announced {
            for (session, input) in self.sessions.iter().zip(inputs) {
                self.executor.announce(session, input);
            }
        }
        for (session, input) in self.sessions.iter_mut().zip(inputs) {
            self.executor.execute(session, input, self.now);
        }
        for session in &mut self.sessions[..inputs.len()] {
            let count = session.replies().len();
            session.replies().chunks_up_to(count).for_each(&mut visit);
            self.executor.sent(session, count);
        }
    }

    fn check(&mut self, operation: Operation, delivery: Delivery) {
        let inputs = self.prepare(operation, delivery);
        let picked = self.picked.clone();
        assert_eq!(
            self.ask(&[b"DBSIZE"]),
            format!(":{}\r\n", self.keys).as_bytes()
        );
        if let Operation::SetHit = operation {
            // Otherwise a SET that did nothing would pass.
            for &number in &picked {
                self.ask(&[b"SET", &key(number), &value(number + 1)]);
            }
        }
        let mut replies = Vec::new();
        self.run(&inputs, delivery, |bytes| replies.extend_from_slice(bytes));
        let expected = picked.iter().flat_map(|&number| match operation {
            Operation::GetHit => bulk(&value(number)),
            Operation::GetMiss => b"$-1\r\n".to_vec(),
            Operation::SetHit | Operation::SetMiss => b"+OK\r\n".to_vec(),
        });
        assert_eq!(replies, expected.collect::<Vec<_>>());
        if let Operation::SetHit | Operation::SetMiss = operation {
            for number in picked {
                assert_eq!(self.ask(&[b"GET", &key(number)]), bulk(&value(number)));
            }
        }
    }

    fn ask(&mut self, words: &[&[u8]]) -> Vec<u8> {
        let mut reply = Vec::new();
        self.run(&[request(words)], Delivery::Unannounced, |bytes| {
            reply.extend_from_slice(bytes)
        });
        reply
    }
}

/// A different 32-byte value for each key.
fn value(number: usize) -> Vec<u8> {
    format!("{number:032}").into_bytes()
}
