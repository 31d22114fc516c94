//! Decides where each of one client's requests goes.
//!
//! It does not work out who the client is. After whatever may have changed that, it asks the server.

use std::collections::VecDeque;
use std::io::Write;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use vsockv_store::Arguments;
use vsockv_store::caching::{Conduct, KEY_MAX_BYTES, READ, WHO};

use super::Moment;
use super::feed::Session;
use super::fill::Fill;
use super::flight::{Flight, Reply};
use super::owed::{Earlier, Owed};
use super::shared::Advice;
use super::table::Read;

/// A client with this much unread gets no more hits. The server holds its replies, as ever.
const UNREAD_MAX_BYTES: usize = 256 * 1024;
/// A request with more counts as one that may touch any key.
const KEYS_MAX: usize = 256;
/// A client that has only had hits for this long shows the server that it is not idle.
const SILENCE_MAX: Duration = Duration::from_millis(500);
const EMPTY_REQUEST: &[u8] = b"*0\r\n";

/// What a request must wait for.
pub(super) enum Awaited {
    /// Its client's scope, and the replies to its writes.
    Answers,
    Flight(Arc<Flight>),
}

/// What becomes of a cacheable read.
enum Choice {
    Answer(Reply),
    Wait(Awaited),
    Fill(Fill),
    Send,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    /// The scope must be asked for.
    Unknown,
    /// It has been, since the latest change.
    Asked,
    Transacting,
    /// Its bytes pass as they are, for good.
    Aside,
}

pub(super) struct Router {
    session: Rc<Session>,
    standing: Standing,
    pub(super) owed: Owed,
    pub(super) outgoing: Vec<u8>,
    last_sent: Moment,
    /// Those of the request at hand.
    keys: Vec<u64>,
}

impl Router {
    pub(super) fn new(session: Rc<Session>) -> Self {
        let mut router = Self {
            session,
            standing: Standing::Unknown,
            owed: Owed::default(),
            outgoing: Vec::new(),
            last_sent: Moment::ZERO,
            keys: Vec::new(),
        };
        router.ask_for_scope();
        router
    }

    pub(super) fn is_aside(&self) -> bool {
        self.standing == Standing::Aside
    }

    pub(super) fn stand_aside(&mut self) {
        if std::mem::replace(&mut self.standing, Standing::Aside) != Standing::Aside {
            self.owed.add_rest();
        }
    }

    /// Sends or answers a whole request, unless it `may_wait` and is better off so.
    pub(super) fn route(
        &mut self,
        (request, words): (&[u8], Arguments<'_>),
        may_wait: bool,
        now: Moment,
        replies: &mut VecDeque<u8>,
    ) -> Option<Awaited> {
        if words.iter().len() == 0 {
            self.outgoing.extend(request);
            return None;
        }
        self.keys.clear();
        let conduct = Conduct::of(words, |key| {
            if self.keys.len() <= KEYS_MAX {
                self.keys.push(self.session.cache.hash(key));
            }
        });
        let conduct = match self.keys.len() > KEYS_MAX {
            true => Conduct::Sweeping,
            false => conduct,
        };
        if conduct == Conduct::Cacheable {
            match self.choose(request, now, replies) {
                Choice::Answer(reply) => {
                    self.answer(reply, now, replies);
                    return None;
                }
                Choice::Wait(awaited) if may_wait => return Some(awaited),
                Choice::Fill(fill) => {
                    self.session.misses.update(|count| count + 1);
                    self.owed.add_fill(fill, &self.keys);
                    encode(&mut self.outgoing, READ, words.iter());
                    self.last_sent = now;
                    return None;
                }
                Choice::Wait(_) | Choice::Send => self.session.misses.update(|count| count + 1),
            }
        }
        self.outgoing.extend(request);
        self.last_sent = now;
        self.expect_reply(conduct);
        None
    }

    pub(super) fn answer(&mut self, reply: Reply, now: Moment, replies: &mut VecDeque<u8>) {
        self.session.hits.update(|count| count + 1);
        self.owed.add_hit(reply, replies);
        if now.saturating_sub(self.last_sent) >= SILENCE_MAX {
            self.outgoing.extend(EMPTY_REQUEST);
            self.last_sent = now;
        }
    }

    pub(super) fn has_answers(&self) -> bool {
        self.owed.scope().is_some() && !self.owed.is_writing()
    }

    fn choose(&mut self, request: &[u8], now: Moment, replies: &VecDeque<u8>) -> Choice {
        if !self.may_look(request, now, replies) {
            return Choice::Send;
        }
        if self.standing == Standing::Unknown {
            self.ask_for_scope();
        }
        let scope = match self.owed.scope() {
            None => return Choice::Wait(Awaited::Answers),
            Some(Some(scope)) if self.standing == Standing::Asked => scope,
            Some(_) => return Choice::Send,
        };
        let (cache, keys) = (&self.session.cache, &self.keys);
        let own = match self.owed.earlier(keys) {
            Earlier::Nothing => None,
            Earlier::Flight(own) => Some(own),
            Earlier::Other => return Choice::Send,
        };
        let hash = cache.hash((scope, request));
        let read = Read {
            scope,
            request,
            hash,
            keys,
        };
        match cache.advise(read, own, now) {
            // A write may take a lock that guards this key, or serve a client that changes it.
            Advice::Hit(_) | Advice::Join(_) if self.owed.is_writing() => {
                Choice::Wait(Awaited::Answers)
            }
            Advice::Hit(reply) => Choice::Answer(reply),
            Advice::Join(flight) => Choice::Wait(Awaited::Flight(flight)),
            Advice::Lead(flight) => Choice::Fill(Fill::new(cache, flight, scope)),
            Advice::Pass => Choice::Send,
        }
    }

    fn may_look(&self, request: &[u8], now: Moment, replies: &VecDeque<u8>) -> bool {
        request.len() <= KEY_MAX_BYTES
            && now < self.session.fresh_until.get()
            && self.standing != Standing::Transacting
            && !self.owed.is_sweeping()
            && self.owed.has_room(self.keys.len())
            && replies.len() + self.owed.hit_bytes < UNREAD_MAX_BYTES
    }

    fn expect_reply(&mut self, conduct: Conduct) {
        match conduct {
            Conduct::Cacheable | Conduct::Reading => self.owed.add_keyed(&self.keys, false),
            Conduct::Writing => self.owed.add_keyed(&self.keys, true),
            Conduct::Sweeping => self.owed.add_sweeping(),
            Conduct::Transacting => {
                self.owed.add_sweeping();
                self.standing = Standing::Transacting;
            }
            Conduct::Rescoping => {
                self.owed.add_keyed(&[], false);
                self.ask_for_scope();
            }
            Conduct::Concluding => {
                self.owed.add_sweeping();
                self.ask_for_scope();
            }
            _ => self.stand_aside(),
        }
    }

    fn ask_for_scope(&mut self) {
        self.standing = Standing::Unknown;
        if self.owed.has_room(0) {
            self.standing = Standing::Asked;
            self.owed.add_scope();
            encode(&mut self.outgoing, WHO, [].into_iter());
        }
    }
}

fn encode<'a>(bytes: &mut Vec<u8>, first: &'a [u8], rest: impl ExactSizeIterator<Item = &'a [u8]>) {
    // Writing to a vector cannot fail.
    let _ = write!(bytes, "*{}\r\n", 1 + rest.len());
    for word in [first].into_iter().chain(rest) {
        let _ = write!(bytes, "${}\r\n", word.len());
        bytes.extend(word);
        bytes.extend(b"\r\n");
    }
}
