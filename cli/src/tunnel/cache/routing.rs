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
    Scope,
    Flight(Arc<Flight>),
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
        let conduct = match conduct {
            Conduct::Cacheable | Conduct::Keyed if self.keys.len() > KEYS_MAX => Conduct::Sweeping,
            conduct => conduct,
        };
        if conduct == Conduct::Cacheable && self.may_look(request, now, replies) {
            if self.standing == Standing::Unknown {
                self.ask_for_scope();
            }
            match self.owed.scope() {
                None if may_wait => return Some(Awaited::Scope),
                Some(Some(scope)) if self.standing == Standing::Asked => {
                    let (cache, keys) = (&self.session.cache, &self.keys);
                    let hash = cache.hash((scope, request));
                    let read = Read {
                        scope,
                        request,
                        hash,
                        keys,
                    };
                    let advice = match self.owed.earlier(keys) {
                        Earlier::Nothing => cache.advise(read, None, now),
                        Earlier::Flight(own) => cache.advise(read, Some(own), now),
                        Earlier::Other => Advice::Pass,
                    };
                    match advice {
                        Advice::Hit(reply) => return self.answer(reply, now, replies),
                        Advice::Join(flight) if may_wait => return Some(Awaited::Flight(flight)),
                        Advice::Lead(flight) => {
                            self.owed.add_fill(Fill::new(cache, flight, scope), keys);
                            encode(&mut self.outgoing, READ, words.iter());
                            self.last_sent = now;
                            return None;
                        }
                        Advice::Join(_) | Advice::Pass => {}
                    }
                }
                _ => {}
            }
        }
        self.outgoing.extend(request);
        self.last_sent = now;
        self.expect_reply(conduct);
        None
    }

    pub(super) fn answer(
        &mut self,
        reply: Reply,
        now: Moment,
        replies: &mut VecDeque<u8>,
    ) -> Option<Awaited> {
        self.owed.add_hit(reply, replies);
        if now.saturating_sub(self.last_sent) >= SILENCE_MAX {
            self.outgoing.extend(EMPTY_REQUEST);
            self.last_sent = now;
        }
        None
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
            Conduct::Cacheable | Conduct::Keyed => self.owed.add_keyed(&self.keys),
            Conduct::Sweeping => self.owed.add_sweeping(),
            Conduct::Transacting => {
                self.owed.add_sweeping();
                self.standing = Standing::Transacting;
            }
            Conduct::Rescoping => {
                self.owed.add_keyed(&[]);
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
