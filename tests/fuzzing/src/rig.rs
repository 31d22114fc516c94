//! A store in this process, and its clients. The clock moves only when it is told to.

use std::sync::{Arc, LazyLock};
use std::task::Waker;
use std::time::Duration;

use vsockv_store::{Executor, Host, Peer, ProcessFacts, Session, Settings, Store, Time};

use crate::local_reply::{self, Frame, Reply};

const START: Duration = Duration::from_secs(1_700_000_000);

/// Low limits, so that whatever passes the fuzzer's own has ignored one of them.
const CONFIGURATION: &str = "
    workers 1
    databases 3
    proto-max-bulk-len 1mb
    client-output-buffer-limit normal 128kb 0 0
    maxmemory-ceiling 4mb
    lua-memory-limit 2mb
    busy-reply-threshold 1
    stream-node-max-entries 3";

/// The defaults ask the system for its processors, which is slow.
pub(crate) static DEFAULTS: LazyLock<Settings> = LazyLock::new(Settings::default);
static SETTINGS: LazyLock<Settings> = LazyLock::new(|| settings(""));
static IS_TRACING: LazyLock<bool> = LazyLock::new(|| std::env::var("VSOCKV_FUZZ_TRACE").is_ok());

pub(crate) fn settings(more: &str) -> Settings {
    let (mut settings, text) = (DEFAULTS.clone(), format!("{CONFIGURATION}\n{more}"));
    let loaded = (settings.load(text.as_bytes())).and_then(|()| settings.complete(false));
    loaded.expect("the rig's settings are valid");
    settings
}

pub(crate) fn encode(words: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut request = format!("*{}\r\n", words.len()).into_bytes();
    for word in words.iter().map(AsRef::as_ref) {
        request.extend([format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat());
    }
    request
}

struct NoHost;

impl Host for NoHost {
    fn process_facts(&self) -> ProcessFacts {
        ProcessFacts::default()
    }
}

pub(crate) struct Rig {
    pub(crate) executor: Executor,
    pub(crate) clock: Duration,
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::with(SETTINGS.clone())
    }

    pub(crate) fn with(settings: Settings) -> Self {
        let store = Store::new(settings, Box::new(NoHost), Time::since_epoch(START));
        Self {
            executor: Executor::new(Arc::new(store)),
            clock: START,
        }
    }

    /// From now on, long work of new clients runs in slices, which end by the real clock.
    pub(crate) fn reside(&mut self) {
        self.executor.reside();
    }

    pub(crate) fn connect(&mut self) -> Session {
        let peer = Peer {
            is_local: true,
            ..Peer::default()
        };
        (self.executor).connect(peer, Waker::noop().clone(), self.now())
    }

    /// A session that may do everything, for [`Self::ask`].
    pub(crate) fn connect_owner(&mut self) -> Session {
        (self.executor).connect_in_process(Waker::noop().clone(), self.now())
    }

    pub(crate) fn feed(&mut self, session: &mut Session, input: &[u8]) {
        self.executor.announce(session, input);
        self.executor.execute(session, input, self.now());
    }

    pub(crate) fn send(&mut self, session: &mut Session, words: &[impl AsRef<[u8]>]) {
        if *IS_TRACING {
            let quote = |word: &[u8]| format!(" \"{}\"", word.escape_ascii());
            let quoted = words.iter().map(AsRef::as_ref).map(quote);
            eprintln!("{}:{}", session.id(), String::from_iter(quoted));
        }
        self.feed(session, &encode(words));
    }

    pub(crate) fn wake(&mut self, session: &mut Session) {
        self.executor.wake(session, self.now());
    }

    /// The replies that wait.
    pub(crate) fn take(&mut self, session: &mut Session) -> Vec<u8> {
        let output = Vec::from_iter(session.replies().chunks_up_to(usize::MAX)).concat();
        self.executor.sent(session, output.len());
        output
    }

    /// The owner's reply, or `None` if it passed the output limit. The owner is then a new one.
    pub(crate) fn ask(&mut self, owner: &mut Session, words: &[impl AsRef<[u8]>]) -> Option<Reply> {
        self.send(owner, words);
        let output = self.take(owner);
        if owner.ended().is_some() {
            *owner = self.connect_owner();
            return None;
        }
        let mut rest = output.as_slice();
        match local_reply::decode(&mut rest) {
            Some(Frame::Reply(reply)) if rest.is_empty() => Some(reply),
            _ => panic!("not one reply: {}", output.escape_ascii()),
        }
    }

    pub(crate) fn pass(&mut self, time: Duration) {
        self.clock += time;
    }

    pub(crate) fn maintain(&mut self) {
        self.executor.maintain(self.now());
    }

    fn now(&self) -> Time {
        Time::since_epoch(self.clock)
    }
}
