//! A link inside TLS, which is one session of a tunnel. There is no I/O here, so it may come over a
//! connection of its own or over a stream of an outer link.
//!
//! Its streams are served as those of any link, but they are plain RESP whatever they send, and
//! none is a service. Anyone may open it, so it is kept small until somebody has logged in.

use std::mem;
use std::task::{Context, Waker};

use tracing::debug;
use vsockv_link::{Inbox, Link, LinkError, Preface, Pulse, Role};
use vsockv_store::{Carrier, Executor, Session, Time};

use super::STOPPING;
use super::conversation::Origin;
use super::streams::{Fault, Streams};
use crate::tls::Records;
use crate::worker::Common;

/// Before a login, stream ids stay below this, which bounds the streams and their tables.
const ANONYMOUS_STREAMS_MAX: usize = 1024;
/// Before a login, this much may wait to be sent. Data alone stays well below it.
const ANONYMOUS_BACKLOG_MAX_BYTES: usize = 192 * 1024;
const ANONYMOUS_LIMIT: &str =
    "too many clients were opened, or too little was read, before any client had logged in";
/// The heartbeats for which the last records of a link that has ended wait to be read.
const LEAVING_TICKS_MAX: u32 = 10;

/// What a link's inbox and the buffers of its TLS take.
const BUFFERS_BYTES: usize = 256 * 1024;

struct Up {
    streams: Streams,
    inbox: Inbox,
    carrier: Carrier,
}

enum Phase {
    /// This much of the dialer's preface has arrived.
    Greeting(Vec<u8>),
    Up(Box<Up>),
    /// The last records are sealed, and have waited for this many ticks.
    Leaving(u32),
}

pub(super) struct Tunnel {
    records: Records,
    phase: Phase,
    common: Common,
    /// Whether protected mode would have let the session in as a client.
    is_local: bool,
    /// Woken when it is time to call `resume`.
    waker: Waker,
    pulse: Pulse,
    /// No more input will come, and so no more credit.
    is_finished: bool,
}

/// Receiving. `session` is the carrier's own, and a returned number counts the requests that ran.
impl Tunnel {
    pub(super) fn new(records: Records, is_local: bool, common: &Common, waker: Waker) -> Self {
        // Only a poll leaves the waker with the timer.
        waker.wake_by_ref();
        Self {
            records,
            phase: Phase::Greeting(Vec::new()),
            common: common.clone(),
            is_local,
            waker,
            pulse: Pulse::start(),
            is_finished: false,
        }
    }

    pub(super) fn receive(
        &mut self,
        mut input: &[u8],
        session: &mut Session,
        executor: &mut Executor,
        now: Time,
    ) -> usize {
        let mut requests = 0;
        while !self.is_finished {
            match self.read(&mut input, session, executor, now) {
                Ok(Some(count)) => requests += count,
                Ok(None) => break,
                Err(fault) => self.fail(&fault, session),
            }
        }
        requests
    }

    /// Keeps the heartbeat going, and looks at the streams that have been woken.
    pub(super) fn resume(&mut self, session: &Session, executor: &mut Executor) -> usize {
        while self.pulse.is_due(&mut Context::from_waker(&self.waker)) {
            match &mut self.phase {
                Phase::Greeting(_) => {}
                Phase::Up(up) => match up.streams.link.handle_tick() {
                    Ok(()) => self.records.outgoing.trim(),
                    Err(cause) => self.fail(&cause.into(), session),
                },
                Phase::Leaving(ticks) => *ticks += 1,
            }
        }
        match &mut self.phase {
            Phase::Up(up) => up.streams.resume(executor),
            _ => 0,
        }
    }

    /// Takes no more requests, and ends once the replies are delivered.
    pub(super) fn drain(&mut self) {
        match &mut self.phase {
            Phase::Up(up) => up.streams.drain(),
            _ => self.leave(STOPPING),
        }
    }

    /// Takes no more input, and ends after the replies for which it has credit.
    pub(super) fn finish(&mut self) {
        self.is_finished = true;
        self.drain();
    }

    /// Decrypts one piece and runs it. Returns `None` if there is no more.
    fn read(
        &mut self,
        input: &mut &[u8],
        session: &mut Session,
        executor: &mut Executor,
        now: Time,
    ) -> Result<Option<usize>, Fault> {
        // A byte too many shows a dialer that did not wait for the answer.
        let mut greeting = [0; Preface::BYTES + 1];
        let space = match &mut self.phase {
            Phase::Greeting(_) => &mut greeting,
            Phase::Up(up) => up.inbox.space(),
            Phase::Leaving(_) => return Ok(None),
        };
        let Some(count) = self.records.open(input, space).map_err(Fault::Other)? else {
            return Ok(None);
        };
        match &mut self.phase {
            _ if count == 0 => self.finish(),
            Phase::Up(up) => return up.run(count, session, executor, now).map(Some),
            _ => self.greet(&greeting[..count], session, executor)?,
        }
        Ok(Some(0))
    }

    fn greet(
        &mut self,
        text: &[u8],
        session: &mut Session,
        executor: &Executor,
    ) -> Result<(), LinkError> {
        let Phase::Greeting(received) = &mut self.phase else {
            return Ok(());
        };
        received.extend(text);
        let Some(theirs) = Preface::decode_alone(received).transpose() else {
            return Ok(());
        };
        // It offers no other feature, so no service stream can be opened.
        let mut ours = Preface::new(self.common.workers.get());
        ours.offers_feed = true;
        self.records.seal(&ours.encode());
        let link = Link::new(Role::Acceptor, ours, theirs?, self.common.link_timeout);
        let origin = Origin::Tunnel(self.records.certificate_name());
        let waker = self.waker.clone();
        self.phase = Phase::Up(Box::new(Up {
            streams: Streams::new(link, origin, self.is_local, &self.common, waker),
            inbox: Inbox::default(),
            carrier: executor.carry(session),
        }));
        Ok(())
    }

    /// Only the tunnel is told of a link's error, which may quote what it sent under TLS.
    fn fail(&mut self, fault: &Fault, session: &Session) {
        let (told, logged) = match fault {
            Fault::Link(cause @ LinkError::Farewell(_)) => (cause.to_string(), "it has left"),
            Fault::Link(cause @ LinkError::Silent { .. }) => (cause.to_string(), "it fell silent"),
            Fault::Link(cause) => (cause.to_string(), "it broke the link protocol"),
            Fault::Other(cause) => ((*cause).to_owned(), *cause),
        };
        debug!("closed the tunnel of client {}: {logged}", session.id());
        self.leave(&told);
    }

    /// Drops all clients, and seals what is left with the reason for leaving.
    fn leave(&mut self, reason: &str) {
        match mem::replace(&mut self.phase, Phase::Leaving(0)) {
            Phase::Greeting(_) => {}
            Phase::Up(up) => {
                let link = &mut up.streams.into_link();
                link.say_farewell(reason);
                link.flush();
                while let count @ 1.. = self.records.seal(link.next_write()) {
                    link.mark_written(count);
                }
            }
            leaving @ Phase::Leaving(_) => return self.phase = leaving,
        }
        self.records.close();
    }
}

/// Sending.
impl Tunnel {
    pub(super) fn has_output(&self) -> bool {
        let has_more = |up: &Up| up.has_output() || up.streams.is_drained() || self.is_finished;
        !self.records.outgoing.is_empty() || matches!(&self.phase, Phase::Up(up) if has_more(up))
    }

    /// The bytes to send next, which may be none after all. Report what was sent to `sent`.
    pub(super) fn output(&mut self, executor: &Executor) -> &[u8] {
        if self.records.outgoing.is_empty()
            && let Phase::Up(up) = &mut self.phase
        {
            up.streams.send(executor);
            up.streams.link.flush();
            match self.records.seal(up.streams.link.next_write()) {
                0 => self.leave_if_over(),
                count => up.streams.link.mark_written(count),
            }
        }
        self.records.outgoing.unsent()
    }

    /// What it takes beside its clients.
    pub(super) fn held_bytes(&self) -> usize {
        let link_bytes = match &self.phase {
            Phase::Up(up) => up.streams.held_bytes(),
            _ => 0,
        };
        BUFFERS_BYTES + link_bytes + self.records.outgoing.held_bytes()
    }

    pub(super) fn sent(&mut self, count: usize) {
        self.records.outgoing.sent(count);
    }

    /// Whether it has nothing more to send, or has given up on that.
    pub(super) fn is_over(&self) -> bool {
        let is_flushed = self.records.outgoing.is_empty();
        matches!(self.phase, Phase::Leaving(ticks) if is_flushed || ticks >= LEAVING_TICKS_MAX)
    }

    /// Nothing could be sealed, which with text waiting means that TLS takes no more.
    fn leave_if_over(&mut self) {
        let Phase::Up(up) = &self.phase else {
            return;
        };
        if self.is_finished || up.has_output() {
            self.leave("the tunnel's connection is closing");
        } else if up.streams.is_drained() {
            self.leave(STOPPING);
        }
    }
}

impl Up {
    /// Runs the batches that `count` new bytes in the inbox complete.
    fn run(
        &mut self,
        count: usize,
        session: &mut Session,
        executor: &mut Executor,
        now: Time,
    ) -> Result<usize, Fault> {
        self.inbox.fill(count);
        let mut requests = 0;
        while let Some(batch) = self.inbox.next_batch()? {
            requests += self.streams.receive(batch.clone(), executor, now)?;
            if self.carrier.is_vouched_for() {
                continue;
            }
            let link = &self.streams.link;
            if self.streams.has_login_in(batch) {
                self.carrier.vouch(session);
            } else if link.id_span() > ANONYMOUS_STREAMS_MAX
                || link.backlog_bytes() > ANONYMOUS_BACKLOG_MAX_BYTES
            {
                return Err(Fault::Other(ANONYMOUS_LIMIT));
            }
        }
        Ok(requests)
    }

    fn has_output(&self) -> bool {
        self.streams.can_send() || self.streams.link.backlog_bytes() > 0
    }
}
