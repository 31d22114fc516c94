//! Drives a session without sockets, which lets a test choose every split and every instant.

mod clock_steps;
mod company;
mod exports;
mod panics;

use std::time::Duration;

use fastrand::Rng;

use super::*;
use crate::keyspace::Backlog;
use crate::store::{Host, ProcessFacts};

struct NoHost;

impl Host for NoHost {
    fn process_facts(&self) -> ProcessFacts {
        ProcessFacts::default()
    }
}

struct Fixture {
    executor: Executor,
    session: Session,
    now: Time,
}

impl Fixture {
    fn new() -> Self {
        let now = at(1000);
        let store = Store::new(Settings::default(), Box::new(NoHost), now);
        let mut executor = Executor::new(Arc::new(store));
        let peer = Peer {
            is_local: true,
            ..Peer::default()
        };
        let session = executor.connect(peer, Waker::noop().clone(), now);
        Self {
            executor,
            session,
            now,
        }
    }

    /// Passes `input` as one read, and takes the replies.
    fn feed(&mut self, input: impl AsRef<[u8]>) -> String {
        let (executor, session) = (&mut self.executor, &mut self.session);
        executor.announce(session, input.as_ref());
        executor.execute(session, input.as_ref(), self.now);
        take_replies(executor, session)
    }
}

fn take_replies(executor: &Executor, session: &mut Session) -> String {
    let chunks: Vec<_> = session.replies().chunks_up_to(usize::MAX).collect();
    let replies = String::from_utf8(chunks.concat()).unwrap();
    executor.sent(session, replies.len());
    replies
}

fn at(millis: u64) -> Time {
    Time::since_epoch(Duration::from_millis(millis))
}

#[test]
fn a_pipeline_gets_its_replies_up_to_a_malformed_request_however_it_is_split() {
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let (mut input, mut expected) = (String::new(), String::new());
        for _ in 0..30 {
            let length_max = 1 << random.u8(..15);
            let value = String::from(random.alphabetic()).repeat(random.usize(..length_max));
            let bulk = format!("${}\r\n{value}\r\n", value.len());
            input += &match random.bool() {
                true => format!("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n{bulk}*0\r\nGET k\n"),
                false => format!("SET k '{value}'\r\n\r\n*2\r\n$3\r\nGET\r\n$1\r\nk\r\n"),
            };
            expected += &format!("+OK\r\n{bulk}");
        }
        input += "*1\r\n$-1\r\nPING\r\n";
        expected += "-ERR Protocol error: invalid bulk length\r\n";

        let (mut fixture, mut replies, mut rest) = (Fixture::new(), String::new(), &input[..]);
        while !rest.is_empty() {
            let piece_max_bytes = rest.len().min(1 << random.u8(..16));
            let piece;
            (piece, rest) = rest.split_at(random.usize(1..=piece_max_bytes));
            replies += &fixture.feed(piece);
        }
        assert!(replies == expected, "seed {seed}");
        assert!(matches!(fixture.session.ended(), Some(Ending::Protocol(_))));
    }
}

#[test]
fn room_for_a_word_follows_what_has_arrived_and_not_what_is_claimed() {
    let mut fixture = Fixture::new();
    assert_eq!(fixture.feed("*2\r\n$4\r\nECHO\r\n$536870912\r\n"), "");
    for _ in 0..100 {
        let unfinished = &fixture.session.unfinished;
        assert!((1..=2 * unfinished.len()).contains(&unfinished.capacity()));
        assert_eq!(fixture.feed([b'v'; 1000]), "");
    }
}

#[test]
fn the_query_limit_also_bounds_the_index_of_many_empty_words() {
    const WORDS_MAX: usize = (1 << 20) / (2 * size_of::<usize>());
    const WORD: &str = "$0\r\n\r\n";
    let mut fixture = Fixture::new();
    fixture.feed("CONFIG SET client-query-buffer-limit 1mb\n*2147483647\r\n");
    fixture.feed(WORD.repeat(WORDS_MAX));
    assert_eq!(fixture.session.ended(), None);
    fixture.feed(WORD);
    assert_eq!(fixture.session.ended(), Some(Ending::QueryLimit));
}

#[test]
fn a_request_that_passes_the_query_limit_with_its_last_read_does_not_run() {
    let mut fixture = Fixture::new();
    fixture.feed("CONFIG SET client-query-buffer-limit 1mb\n");
    for (length, reply, ending) in [
        (1_048_000, "+OK\r\n", None),
        (1_048_570, "", Some(Ending::QueryLimit)),
    ] {
        let request = format!(
            "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n${length}\r\n{}\r\n",
            "v".repeat(length)
        );
        let (start, end) = request.split_at(1_040_000);
        assert_eq!(fixture.feed(start) + &fixture.feed(end), reply);
        assert_eq!(fixture.session.ended(), ending);
    }
}

#[test]
fn a_key_lasts_through_the_millisecond_of_its_deadline() {
    let mut fixture = Fixture::new();
    fixture.feed("SET read v PX 10\nSET unread v PX 10\n");
    fixture.now = at(1010);
    fixture.executor.maintain(fixture.now);
    assert_eq!(fixture.feed("PTTL read\nDBSIZE\n"), ":0\r\n:2\r\n");
    fixture.now = at(1011);
    assert_eq!(fixture.feed("PTTL read\nDBSIZE\n"), ":-2\r\n:1\r\n");
    fixture.executor.maintain(fixture.now);
    assert_eq!(fixture.feed("DBSIZE\n"), ":0\r\n");
}

#[test]
fn a_slow_sweep_is_an_event_of_latency() {
    let mut fixture = Fixture::new();
    fixture.feed("CONFIG SET latency-monitor-threshold 1\n");
    // Long names make it slow. They grow until they do so on this machine.
    let is_noted = (12..22).any(|power| {
        let name = "k".repeat(1 << power);
        for key in 0..100 {
            let key = format!("{name}{key}");
            fixture.feed(format!(
                "*4\r\n$6\r\nPSETEX\r\n${}\r\n{key}\r\n$1\r\n1\r\n$0\r\n\r\n",
                key.len()
            ));
        }
        fixture.executor.maintain(at(2000));
        fixture.feed("LATENCY LATEST\n").contains("expire-cycle")
    });
    assert!(is_noted);
}

#[test]
fn the_sweep_finds_a_deadline_however_the_key_came_by_it() {
    for requests in [
        "SET k v PX 9000\nPEXPIRE k 10\n",
        "SET k v PX 9000\nSET k w PX 10\n",
        "SET k v\nGETEX k PX 10\n",
        "SET j v PX 10\nRENAME j k\n",
        "SET j v PX 10\nCOPY j k\nDEL j\n",
        "SET k v PX 10\nMOVE k 3\nSELECT 3\n",
        "SET k v PX 10\nSWAPDB 0 3\nSELECT 3\n",
        "SET k v PX 10\nSETRANGE k 100000 v\n",
        "SET k v PX 10\nFLUSHALL ASYNC\nSET k v PX 10\n",
    ] {
        let mut fixture = Fixture::new();
        fixture.feed(requests);
        assert_eq!(fixture.feed("DBSIZE\n"), ":1\r\n", "{requests}");
        fixture.executor.maintain(at(1011));
        assert_eq!(fixture.feed("DBSIZE\n"), ":0\r\n", "{requests}");
    }
}

#[test]
fn a_sweep_goes_on_to_the_end_only_while_somebody_awaits_an_expiry() {
    const LASTING: usize = 20_000;
    for (listen, is_awaited) in [("PING", false), ("CLIENT TRACKING ON", true)] {
        let mut fixture = Fixture::new();
        let lasting = (0..LASTING).map(|key| format!("SET {key} v EX 1000\r\n"));
        let brief = (0..LASTING / 40).map(|key| format!("SET brief{key} v PX 1\r\n"));
        fixture.feed(lasting.chain(brief).collect::<String>() + listen + "\r\n");
        assert!((0..100).any(|_| fixture.executor.maintain(at(2000)) == Backlog::None));
        let is_swept = fixture.feed("DBSIZE\r\n") == format!(":{LASTING}\r\n");
        assert_eq!(is_swept, is_awaited);
    }
}

#[test]
fn nothing_is_evicted_while_writes_are_paused() {
    let mut fixture = Fixture::new();
    fixture.feed("SET k v\nCLIENT PAUSE 5000 WRITE\n");
    fixture.feed("CONFIG SET maxmemory-policy allkeys-lru maxmemory 1\nSORT_RO none\n");
    fixture.executor.maintain(at(5000));
    assert_eq!(fixture.feed("DBSIZE\n"), ":1\r\n");
    fixture.executor.maintain(at(7000));
    assert_eq!(fixture.feed("DBSIZE\n"), ":0\r\n");
}
