//! One client's TLS, between its connection and its session. There is no I/O here.
//!
//! Replies wait in the session as plain text, where its limits count them, and are encrypted one
//! message at a time as the connection takes them.

use std::io::{self, BufRead, IoSlice, Read, Write};
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use rustls::ServerConnection;
use tokio::sync::oneshot;
use tracing::debug;
use vsockv_link::Preface;
use vsockv_store::{Ending, Executor, Session, Time};

use super::handshaker::Stepped;
use super::keys::Keys;
use super::records::{Outgoing, Records, SEALED_AT_ONCE_BYTES, TOO_LARGE, describe};
use super::{Tls, clients};
use crate::clock::Clock;
use crate::notary::{self, Answer};

enum Engine {
    Here(Box<ServerConnection>),
    /// It is with the handshaker.
    Away(oneshot::Receiver<Stepped>),
    /// Its text has turned into a link, and waits for `hand_over`.
    Link(Box<ServerConnection>),
    /// It has failed, or has said goodbye.
    Gone,
}

pub(crate) struct Channel {
    tls: Arc<Tls>,
    engine: Engine,
    /// What its handshake showed, which need not be what a new one would.
    keys: Option<Arc<Keys>>,
    /// Woken when another thread has an answer. Call `resume` then.
    waker: Waker,
    /// What arrived while the engine was away, and whether the end of the input follows it.
    held: Vec<u8>,
    finished: bool,
    /// What the engine has read since it last gave text, and so may still hold.
    undigested_bytes: usize,
    document: Option<oneshot::Receiver<Answer>>,
    /// It has run no request but ATTEST and SEAL POSITION, so it may still become a tunnel.
    is_fresh: bool,
    outgoing: Outgoing,
}

/// Receiving. A returned number counts the requests that ran.
impl Channel {
    pub(crate) fn new(tls: &Arc<Tls>, waker: Waker, session: &mut Session) -> Self {
        let (connection, keys) = tls.connect().unzip();
        if connection.is_none() {
            session.fail();
        }
        Self {
            tls: Arc::clone(tls),
            engine: connection.map_or(Engine::Gone, |c| Engine::Here(Box::new(c))),
            keys,
            waker,
            held: Vec::new(),
            finished: false,
            undigested_bytes: 0,
            document: None,
            is_fresh: true,
            outgoing: Outgoing::default(),
        }
    }

    pub(crate) fn waker(&self) -> &Waker {
        &self.waker
    }

    /// What its buffers take, beyond those of an idle session.
    #[inline]
    pub(crate) fn held_bytes(&self) -> usize {
        self.held.capacity() + self.undigested_bytes + self.outgoing.held_bytes()
    }

    /// While this holds, input is only kept. The caller bounds it, by asking for no more.
    pub(crate) fn is_busy(&self) -> bool {
        matches!(self.engine, Engine::Away(_) | Engine::Link(_))
    }

    pub(crate) fn receive(
        &mut self,
        mut input: &[u8],
        session: &mut Session,
        executor: &mut Executor,
        now: Time,
    ) -> usize {
        let mut requests = 0;
        while let Engine::Here(connection) = &mut self.engine {
            if self.is_fresh && requests == 0 && starts_link(connection, session) {
                if let Engine::Here(connection) = mem::replace(&mut self.engine, Engine::Gone) {
                    self.engine = Engine::Link(connection);
                }
                break;
            }
            requests += run_decrypted(connection, session, executor, now);
            if input.is_empty() {
                // The engine shrinks its buffer only when it is asked to read.
                let _ = connection.read_tls(&mut NoInput);
                break;
            }
            let read = connection.read_tls(&mut input);
            self.undigested_bytes += read.as_ref().unwrap_or(&0);
            match read {
                // The client has said goodbye.
                Ok(0) => break,
                Ok(_) if connection.is_handshaking() => self.send_away(),
                Ok(_) => match connection.process_new_packets() {
                    Ok(state) if state.plaintext_bytes_to_read() > 0 => self.undigested_bytes = 0,
                    Ok(_) => {}
                    Err(cause) => self.fail(describe(&cause), session),
                },
                Err(_) => self.fail(TOO_LARGE, session),
            }
        }
        if self.is_busy() {
            self.held.extend_from_slice(input);
        }
        self.request_document(session, requests);
        requests
    }

    /// Takes in what other threads have finished.
    pub(crate) fn resume(
        &mut self,
        session: &mut Session,
        executor: &mut Executor,
        clock: &Clock,
    ) -> usize {
        let mut requests = executor.wake(session, clock.now());
        self.request_document(session, requests);
        if let Engine::Away(step) = &mut self.engine
            && let Poll::Ready(stepped) = poll(step, &self.waker)
        {
            self.take_back(stepped, session, executor);
            let held = mem::take(&mut self.held);
            requests += self.receive(&held, session, executor, clock.now());
            if self.finished {
                self.finish(session);
            }
        }
        if let Some(document) = &mut self.document
            && let Poll::Ready(answer) = poll(document, &self.waker)
        {
            self.document = None;
            let answer = answer.unwrap_or(Err(notary::FAILED));
            let answer = answer.as_deref().map_err(|text| *text);
            let behind = executor.resume(session, answer, clock.now());
            self.request_document(session, behind);
            requests += behind;
        }
        requests
    }

    /// Takes no more input.
    pub(crate) fn finish(&mut self, session: &mut Session) {
        self.finished = true;
        if !self.is_busy() {
            session.finish();
        }
    }

    /// Gives up a session whose text has turned into a link, with the input that it has not read
    /// and whether that is the last.
    #[inline]
    pub(crate) fn hand_over(&mut self) -> Option<(Records, Vec<u8>, bool)> {
        if !matches!(self.engine, Engine::Link(_)) {
            return None;
        }
        let Engine::Link(connection) = mem::replace(&mut self.engine, Engine::Gone) else {
            return None;
        };
        let outgoing = mem::take(&mut self.outgoing);
        let records = Records {
            connection,
            outgoing,
        };
        Some((records, mem::take(&mut self.held), self.finished))
    }

    fn send_away(&mut self) {
        if let Engine::Here(connection) = mem::replace(&mut self.engine, Engine::Gone) {
            self.engine = Engine::Away(self.tls.handshaker.step(connection));
            // Only a poll leaves the waker with the answer's sender.
            self.waker.wake_by_ref();
        }
    }

    fn take_back(
        &mut self,
        stepped: Option<Stepped>,
        session: &mut Session,
        executor: &mut Executor,
    ) {
        let Some((connection, outcome)) = stepped else {
            return self.fail("too many handshakes are waiting", session);
        };
        if outcome.is_ok() && !connection.is_handshaking() {
            executor.secure(session, clients::common_name(&connection).as_deref());
        }
        self.engine = Engine::Here(connection);
        match outcome {
            Ok(()) => self.collect_records(),
            Err(cause) => self.fail(describe(&cause), session),
        }
    }

    /// Asks for a document if the last of the `requests` that have just run is ATTEST.
    fn request_document(&mut self, session: &mut Session, requests: usize) {
        let nonce = session.take_attestation_request();
        if self.is_fresh && requests > 0 {
            self.is_fresh = requests == 1 && (nonce.is_some() || session.has_asked_for_position());
        }
        if let Engine::Here(connection) = &self.engine
            && let Some((nonce, keys)) = nonce.zip(self.keys.as_deref())
        {
            self.document =
                (self.tls).attest(connection, keys, nonce, session.membership().as_deref());
            match self.document {
                Some(_) => self.waker.wake_by_ref(),
                None => self.fail("it cannot be attested", session),
            }
        }
    }

    /// The alert that says why is still sent.
    fn fail(&mut self, cause: &'static str, session: &mut Session) {
        debug!("the TLS of client {} has failed: {cause}", session.id());
        self.collect_records();
        self.engine = Engine::Gone;
        session.fail();
    }
}

/// Sending.
impl Channel {
    pub(crate) fn has_output(&self, session: &Session) -> bool {
        let has_more = |connection: &ServerConnection| {
            let has_replies = !connection.is_handshaking() && !session.replies().is_empty();
            has_replies || connection.wants_write() || session.ended().is_some()
        };
        !self.outgoing.is_empty() || matches!(&self.engine, Engine::Here(c) if has_more(c))
    }

    /// The bytes to send next. Report what was sent to `sent`.
    pub(crate) fn output(&mut self, session: &mut Session, executor: &Executor) -> &[u8] {
        if self.outgoing.is_empty() {
            self.seal(session, executor);
        }
        self.outgoing.unsent()
    }

    pub(crate) fn sent(&mut self, count: usize, session: &Session) {
        self.outgoing.sent(count);
        if session.replies().is_empty() {
            self.outgoing.trim();
        }
    }

    /// Like [`Session::ended`], once the last records have been sent too. A client that is thrown
    /// out gets none, since it may never read them.
    pub(crate) fn ended(&self, session: &Session) -> Option<Ending> {
        let is_flushed = matches!(self.engine, Engine::Gone) && self.outgoing.is_empty();
        session
            .ended()
            .filter(|ending| is_flushed || ending.is_abrupt())
    }

    fn seal(&mut self, session: &mut Session, executor: &Executor) {
        let Engine::Here(connection) = &mut self.engine else {
            return;
        };
        if !connection.is_handshaking() && !session.replies().is_empty() {
            let chunks = session.replies().chunks_up_to(SEALED_AT_ONCE_BYTES);
            let chunks: Vec<IoSlice<'_>> = chunks.map(IoSlice::new).collect();
            match connection.writer().write_vectored(&chunks) {
                Ok(count @ 1..) => executor.sent(session, count),
                _ => return self.fail("it takes no more replies", session),
            }
        }
        let is_over = session.ended().is_some();
        if is_over {
            connection.send_close_notify();
        }
        self.collect_records();
        if is_over {
            self.engine = Engine::Gone;
        }
    }

    fn collect_records(&mut self) {
        if let Engine::Here(connection) = &mut self.engine {
            self.outgoing.collect(connection);
        }
    }
}

struct NoInput;

impl Read for NoInput {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::ErrorKind::WouldBlock.into())
    }
}

fn starts_link(connection: &mut ServerConnection, session: &Session) -> bool {
    let is_link = |text: &[u8]| !text.is_empty() && Preface::may_start(text);
    connection.reader().fill_buf().is_ok_and(is_link) && session.is_at_rest()
}

fn run_decrypted(
    connection: &mut ServerConnection,
    session: &mut Session,
    executor: &mut Executor,
    now: Time,
) -> usize {
    let (mut reader, mut requests) = (connection.reader(), 0);
    while let Ok(text) = reader.fill_buf() {
        let length = text.len();
        if length == 0 {
            session.finish();
            break;
        }
        requests += executor.execute(session, text, now);
        reader.consume(length);
    }
    requests
}

/// `None` means that the answer will never come.
fn poll<T>(answer: &mut oneshot::Receiver<T>, waker: &Waker) -> Poll<Option<T>> {
    (Pin::new(answer).poll(&mut Context::from_waker(waker))).map(Result::ok)
}
