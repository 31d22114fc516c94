//! Cuts one client's bytes into requests, and holds them up while one waits.
//!
//! It uses the server's own parser, so the two agree on every request. Whatever that refuses goes
//! to the server as it is, for the server's own error.

use std::collections::VecDeque;
use std::mem;
use std::rc::Rc;
use std::task::{Poll, Waker};

use vsockv_store::caching::{Conduct, KEY_MAX_BYTES};
use vsockv_store::{Parsed, Parser};

use super::feed::Session;
use super::routing::{Awaited, Router};
use super::scan::{Malformed, Scanner};
use super::{Moment, RETAINED_BYTES};

/// A longer request is passed on as it arrives.
const GATHERED_MAX_BYTES: usize = KEY_MAX_BYTES;
/// Each wait may cost a round trip, so a deep pipeline must not have many.
const WAITS_PER_INPUT: u8 = 8;

/// The request at the start of the input waits.
struct Wait {
    awaited: Awaited,
    request_bytes: usize,
    since: Moment,
    has_left_waker: bool,
}

pub(crate) struct Conversation {
    router: Router,
    parser: Parser,
    input: Vec<u8>,
    /// It finds the end of a long request.
    passing: Option<Scanner>,
    wait: Option<Wait>,
    waits_left: u8,
}

impl Conversation {
    pub(super) fn new(session: Rc<Session>) -> Self {
        Self {
            router: Router::new(session),
            parser: Parser::default(),
            input: Vec::new(),
            passing: None,
            wait: None,
            waits_left: 0,
        }
    }

    /// They must have arrived by `now`, and no request may be waiting.
    pub(crate) fn take_requests(&mut self, bytes: &[u8], now: Moment, replies: &mut VecDeque<u8>) {
        self.waits_left = WAITS_PER_INPUT;
        if self.input.is_empty() {
            let rest = self.run(bytes, now, replies);
            self.input.extend(rest);
        } else {
            self.input.extend(bytes);
            self.run_input(0, now, replies);
        }
    }

    /// Passes on all that it holds, and all that follows.
    pub(crate) fn stand_aside(&mut self) {
        self.router.stand_aside();
        self.router.outgoing.append(&mut self.input);
    }

    pub(crate) fn outgoing(&self) -> &[u8] {
        &self.router.outgoing
    }

    pub(crate) fn sent(&mut self, count: usize) {
        self.router.outgoing.drain(..count);
        if self.router.outgoing.is_empty() {
            self.router.outgoing.shrink_to(RETAINED_BYTES);
        }
    }

    pub(crate) fn take_replies(
        &mut self,
        bytes: &[u8],
        replies: &mut VecDeque<u8>,
    ) -> Result<(), Malformed> {
        self.router.owed.take(bytes, replies)
    }

    pub(crate) fn held_bytes(&self) -> usize {
        self.router.owed.hit_bytes
    }

    pub(crate) fn waits_since(&self) -> Option<Moment> {
        self.wait.as_ref().map(|wait| wait.since)
    }

    /// Is ready when it is time to end the wait. Poll it again after any replies.
    pub(crate) fn poll_wait(&mut self, waker: &Waker) -> Poll<()> {
        let Some(wait) = &mut self.wait else {
            return Poll::Ready(());
        };
        let waker = (!mem::replace(&mut wait.has_left_waker, true)).then_some(waker);
        match &wait.awaited {
            Awaited::Flight(flight) => flight.poll(waker).map(drop),
            Awaited::Answers if self.router.has_answers() => Poll::Ready(()),
            Awaited::Answers => Poll::Pending,
        }
    }

    /// Goes on, also if what it has waited for has not come.
    pub(crate) fn end_wait(&mut self, now: Moment, replies: &mut VecDeque<u8>) {
        let Some(wait) = self.wait.take() else {
            return;
        };
        let mut answered_bytes = 0;
        match wait.awaited {
            Awaited::Answers if self.router.has_answers() => {}
            Awaited::Answers => self.waits_left = 0,
            // The entry was good when this read came, whatever has become of it since.
            Awaited::Flight(flight) => match flight.poll(None) {
                Poll::Ready(Some(reply)) if wait.since < reply.expires => {
                    self.router.answer(reply, now, replies);
                    answered_bytes = wait.request_bytes;
                }
                _ => self.waits_left = 0,
            },
        }
        self.run_input(answered_bytes, now, replies);
    }

    fn run_input(&mut self, start: usize, now: Moment, replies: &mut VecDeque<u8>) {
        let mut input = mem::take(&mut self.input);
        let rest_bytes = self.run(&input[start..], now, replies).len();
        input.drain(..input.len() - rest_bytes);
        if input.is_empty() {
            input.shrink_to(RETAINED_BYTES);
        }
        self.input = input;
    }

    /// Gives what must be kept: the start of a request, or one that waits and all behind it.
    fn run<'a>(
        &mut self,
        mut input: &'a [u8],
        now: Moment,
        replies: &mut VecDeque<u8>,
    ) -> &'a [u8] {
        while !input.is_empty() {
            if self.router.is_aside() || self.passing.is_some() {
                input = self.pass_on(input);
                continue;
            }
            match self.parser.parse(input, usize::MAX) {
                Ok(Parsed::Request { arguments, length }) => {
                    let (request, may_wait) = ((&input[..length], arguments), self.waits_left > 0);
                    if let Some(awaited) = self.router.route(request, may_wait, now, replies) {
                        self.waits_left -= 1;
                        self.wait = Some(Wait {
                            awaited,
                            request_bytes: length,
                            since: now,
                            has_left_waker: false,
                        });
                        break;
                    }
                    if length > RETAINED_BYTES {
                        self.parser = Parser::default();
                    }
                    input = &input[length..];
                }
                Ok(Parsed::Incomplete { awaited_length }) => {
                    if awaited_length.unwrap_or(input.len()) <= GATHERED_MAX_BYTES {
                        break;
                    }
                    self.begin_long_request(input);
                }
                Err(_) => self.router.stand_aside(),
            }
        }
        input
    }

    fn begin_long_request(&mut self, start: &[u8]) {
        self.parser = Parser::default();
        if first_word(start).is_some_and(|name| Conduct::of_name(name) == Conduct::Sweeping) {
            self.router.owed.add_sweeping();
            self.passing = Some(Scanner::default());
        } else {
            self.router.stand_aside();
        }
    }

    /// Gives what follows the long request under way.
    fn pass_on<'a>(&mut self, input: &'a [u8]) -> &'a [u8] {
        let mut count = input.len();
        match self.passing.as_mut().map(|scanner| scanner.scan(input)) {
            None | Some(Ok(None)) => {}
            Some(Ok(Some(end))) => (count, self.passing) = (end, None),
            Some(Err(Malformed)) => {
                self.passing = None;
                self.router.stand_aside();
            }
        }
        self.router.outgoing.extend(&input[..count]);
        &input[count..]
    }
}

/// That of an array which begins in the usual way.
fn first_word(start: &[u8]) -> Option<&[u8]> {
    let lines = start
        .strip_prefix(b"*")?
        .split_inclusive(|&byte| byte == b'\n');
    let mut lines = lines.map(|line| line.strip_suffix(b"\r\n").filter(|it| !it.contains(&b'\r')));
    let (_count, length, word) = (lines.next()??, lines.next()??, lines.next()??);
    (length == format!("${}", word.len()).as_bytes()).then_some(word)
}
