//! What one client is owed, in order. It pairs the server's replies with their requests, takes the
//! notes out, and puts the hits in.

use std::collections::VecDeque;
use std::sync::Arc;

use vsockv_store::caching::{Note, Scope};

use super::RETAINED_BYTES;
use super::fill::Fill;
use super::flight::{Flight, Reply};
use super::scan::{Malformed, Scanner};

/// Beyond either, requests are only counted, and so none is answered here.
const DEBTS_MAX: usize = 1024;
const KEYS_MAX: usize = 512;
const NOTE_MAX_BYTES: usize = 128;
const PUSH: u8 = b'>';

enum Debt {
    /// The reply to a request with so many keys, which changes none.
    Read(usize),
    /// The same for one that may.
    Write(usize),
    /// So many replies, to requests that may touch any key.
    Sweeping(usize),
    Hit(Arc<[u8]>),
    /// Like `Read`, for the cache too, and with a note.
    Fill(Box<Fill>, usize),
    /// A note alone.
    Scope,
    /// Whatever comes from here on.
    Rest,
}

/// An unanswered request for one of a read's keys.
pub(super) enum Earlier<'a> {
    Nothing,
    Flight(&'a Arc<Flight>),
    Other,
}

#[derive(Default)]
pub(super) struct Owed {
    debts: VecDeque<Debt>,
    /// The keys of the debts, in their order.
    keys: VecDeque<(u64, Option<Arc<Flight>>)>,
    writes: usize,
    sweeping: usize,
    scopes: usize,
    /// What the latest note alone has said.
    scope: Option<Scope>,
    pub(super) hit_bytes: usize,
    scanner: Scanner,
    /// That of the value under way.
    first_byte: Option<u8>,
    note: Vec<u8>,
}

/// As requests leave.
impl Owed {
    pub(super) fn has_room(&self, keys: usize) -> bool {
        self.debts.len() < DEBTS_MAX && self.keys.len() + keys <= KEYS_MAX
    }

    pub(super) fn is_sweeping(&self) -> bool {
        self.sweeping > 0
    }

    pub(super) fn is_writing(&self) -> bool {
        self.writes > 0
    }

    /// `None` while the server has yet to say.
    pub(super) fn scope(&self) -> Option<Option<Scope>> {
        (self.scopes == 0).then_some(self.scope)
    }

    pub(super) fn earlier(&self, keys: &[u64]) -> Earlier<'_> {
        let shared = self.keys.iter().filter(|(key, _)| keys.contains(key));
        shared.fold(Earlier::Nothing, |earlier, (_, flight)| {
            match (earlier, flight) {
                (Earlier::Nothing, Some(flight)) => Earlier::Flight(flight),
                (Earlier::Flight(first), Some(it)) if Arc::ptr_eq(first, it) => Earlier::Flight(it),
                _ => Earlier::Other,
            }
        })
    }

    pub(super) fn add_keyed(&mut self, keys: &[u64], is_write: bool) {
        if !self.has_room(keys.len()) {
            return self.add_sweeping();
        }
        self.keys.extend(keys.iter().map(|&key| (key, None)));
        self.writes += usize::from(is_write);
        let debt = if is_write { Debt::Write } else { Debt::Read };
        self.debts.push_back(debt(keys.len()));
    }

    pub(super) fn add_sweeping(&mut self) {
        self.sweeping += 1;
        match self.debts.back_mut() {
            Some(Debt::Sweeping(count)) => *count += 1,
            _ => self.debts.push_back(Debt::Sweeping(1)),
        }
    }

    pub(super) fn add_hit(&mut self, reply: Reply, replies: &mut VecDeque<u8>) {
        if self.debts.is_empty() && self.first_byte.is_none() {
            return replies.extend(&*reply.bytes);
        }
        self.hit_bytes += reply.bytes.len();
        self.debts.push_back(Debt::Hit(reply.bytes));
    }

    pub(super) fn add_fill(&mut self, fill: Fill, keys: &[u64]) {
        (self.keys).extend(
            keys.iter()
                .map(|&key| (key, Some(Arc::clone(&fill.flight)))),
        );
        self.debts.push_back(Debt::Fill(Box::new(fill), keys.len()));
    }

    pub(super) fn add_scope(&mut self) {
        self.scopes += 1;
        self.debts.push_back(Debt::Scope);
    }

    pub(super) fn add_rest(&mut self) {
        self.debts.push_back(Debt::Rest);
    }
}

/// As replies arrive.
impl Owed {
    pub(super) fn take(
        &mut self,
        mut bytes: &[u8],
        replies: &mut VecDeque<u8>,
    ) -> Result<(), Malformed> {
        while let [next, ..] = bytes {
            if let Some(Debt::Rest) = self.debts.front() {
                replies.extend(bytes);
                break;
            }
            let first_byte = *self.first_byte.get_or_insert(*next);
            let end = match first_byte {
                Note::MARKER => bytes.iter().position(|&it| it == b'\n').map(|at| at + 1),
                _ => self.scanner.scan(bytes)?,
            };
            let piece;
            (piece, bytes) = bytes.split_at(end.unwrap_or(bytes.len()));
            match first_byte {
                Note::MARKER => self.take_note(piece, end.is_some())?,
                PUSH => replies.extend(piece),
                _ => {
                    replies.extend(piece);
                    self.take_reply(piece, matches!(first_byte, b'-' | b'!'), end.is_some())?;
                }
            }
            if end.is_some() {
                self.first_byte = None;
                self.pay_hits(replies);
            }
        }
        Ok(())
    }

    fn take_reply(&mut self, piece: &[u8], is_error: bool, is_last: bool) -> Result<(), Malformed> {
        match self.debts.front_mut() {
            Some(Debt::Fill(fill, _)) if fill.is_answered => return Err(Malformed),
            Some(Debt::Fill(fill, _)) => fill.take(piece, is_error, is_last),
            _ if !is_last => {}
            Some(&mut Debt::Read(keys)) => self.settle(keys),
            Some(&mut Debt::Write(keys)) => {
                self.writes -= 1;
                self.settle(keys);
            }
            Some(Debt::Sweeping(count)) => {
                (*count, self.sweeping) = (*count - 1, self.sweeping - 1);
                if *count == 0 {
                    self.settle(0);
                }
            }
            // The server says why it closes a client, whatever that has asked.
            _ if is_error => {}
            _ => return Err(Malformed),
        }
        Ok(())
    }

    /// One that is out of place shows that replies have been paired wrongly. None of them is kept.
    fn take_note(&mut self, piece: &[u8], is_last: bool) -> Result<(), Malformed> {
        if self.note.len() + piece.len() > NOTE_MAX_BYTES {
            return Err(Malformed);
        }
        self.note.extend(piece);
        if !is_last {
            return Ok(());
        }
        let note = Note::parse(self.note[1..].trim_ascii_end());
        self.note.clear();
        let keys = match self.debts.front_mut() {
            Some(Debt::Fill(fill, keys)) if fill.is_answered => {
                fill.take_note(note);
                *keys
            }
            Some(Debt::Scope) => {
                (self.scopes, self.scope) = (self.scopes - 1, note.map(|note| note.scope));
                0
            }
            _ => return Err(Malformed),
        };
        self.settle(keys);
        Ok(())
    }

    fn settle(&mut self, keys: usize) {
        self.debts.pop_front();
        self.keys.drain(..keys);
    }

    fn pay_hits(&mut self, replies: &mut VecDeque<u8>) {
        while let Some(Debt::Hit(bytes)) = self.debts.pop_front_if(|it| matches!(it, Debt::Hit(_)))
        {
            self.hit_bytes -= bytes.len();
            replies.extend(&*bytes);
        }
        if self.debts.is_empty() {
            self.debts.shrink_to(RETAINED_BYTES / size_of::<Debt>());
            self.keys.shrink_to(RETAINED_BYTES / size_of::<Debt>());
        }
    }
}
