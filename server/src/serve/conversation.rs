//! One client's session and, if its first byte asks for that, its TLS. There is no I/O here, so
//! this serves a direct client and a stream of a link alike.

use std::task::Waker;

use tracing::{debug, warn};
use vsockv_link::Endpoints;
use vsockv_store::{Ending, Executor, Peer, Session, Time};

use crate::clock::Clock;
use crate::tls::{self, Channel};
use crate::worker::Common;

enum Wire {
    /// Nothing has arrived yet.
    Unknown(Waker),
    Plain,
    Tls(Box<Channel>),
}

pub(super) struct Conversation {
    session: Session,
    wire: Wire,
}

impl Conversation {
    /// `waker` is woken when it is time to call `resume`, and to see whether it has ended.
    pub(super) fn new(
        endpoints: &Endpoints,
        is_local: bool,
        waker: Waker,
        executor: &mut Executor,
        now: Time,
    ) -> Self {
        let peer = Peer {
            address: endpoints.peer().into(),
            local_address: endpoints.local().into(),
            is_local,
        };
        let session = executor.connect(peer, waker.clone(), now);
        // A full server spends no handshake on saying so.
        let wire = if session.is_refused() {
            Wire::Plain
        } else {
            Wire::Unknown(waker)
        };
        Self { session, wire }
    }

    pub(super) fn session(&self) -> &Session {
        &self.session
    }

    /// See [`Executor::announce`].
    #[inline]
    pub(super) fn announce(&self, input: &[u8], executor: &mut Executor) {
        if let Wire::Plain = self.wire {
            executor.announce(&self.session, input);
        }
    }

    /// Returns the number of requests that it ran.
    #[inline]
    pub(super) fn receive(
        &mut self,
        input: &[u8],
        common: &Common,
        executor: &mut Executor,
        now: Time,
    ) -> usize {
        if let Wire::Unknown(waker) = &self.wire {
            self.wire = match input.first() {
                Some(&tls::FIRST_BYTE) => {
                    Wire::Tls(Channel::new(&common.tls, waker.clone(), &mut self.session).into())
                }
                _ => Wire::Plain,
            };
        }
        match &mut self.wire {
            Wire::Tls(channel) => channel.receive(input, &mut self.session, executor, now),
            _ => executor.execute(&mut self.session, input, now),
        }
    }

    /// Goes on after another thread's work, and returns the number of requests that it ran.
    pub(super) fn resume(&mut self, executor: &mut Executor, clock: &Clock) -> usize {
        match &mut self.wire {
            Wire::Tls(channel) => channel.resume(&mut self.session, executor, clock),
            _ => 0,
        }
    }

    /// Whether it only piles up what it receives, so that no more should be asked for.
    #[inline]
    pub(super) fn is_busy(&self) -> bool {
        matches!(&self.wire, Wire::Tls(channel) if channel.is_busy())
    }

    /// Takes no more input.
    pub(super) fn finish(&mut self) {
        match &mut self.wire {
            Wire::Tls(channel) => channel.finish(&mut self.session),
            _ => self.session.finish(),
        }
    }

    #[inline]
    pub(super) fn has_output(&self) -> bool {
        match &self.wire {
            Wire::Tls(channel) => channel.has_output(&self.session),
            _ => !self.session.replies().is_empty(),
        }
    }

    /// Passes up to `room` of the bytes to send to `sink`, in pieces, and returns their number.
    /// They stay until they are reported to `sent`.
    #[inline]
    pub(super) fn output(
        &mut self,
        room: usize,
        executor: &Executor,
        mut sink: impl FnMut(&[u8]),
    ) -> usize {
        if let Wire::Tls(channel) = &mut self.wire {
            let records = channel.output(&mut self.session, executor);
            let count = records.len().min(room);
            sink(&records[..count]);
            return count;
        }
        let count = self.session.replies().len().min(room);
        self.session.replies().chunks_up_to(count).for_each(sink);
        count
    }

    /// Like `output`, in one piece. Only replies that lie in several are gathered into `scratch`.
    pub(super) fn message<'a>(
        &'a mut self,
        scratch: &'a mut [u8],
        executor: &Executor,
    ) -> &'a [u8] {
        if let Wire::Tls(channel) = &mut self.wire {
            return channel.output(&mut self.session, executor);
        }
        let replies = self.session.replies();
        let (wanted, mut gathered) = (replies.len().min(scratch.len()), 0);
        for chunk in replies.chunks_up_to(wanted) {
            if chunk.len() == wanted {
                return chunk;
            }
            scratch[gathered..][..chunk.len()].copy_from_slice(chunk);
            gathered += chunk.len();
        }
        &scratch[..gathered]
    }

    #[inline]
    pub(super) fn sent(&mut self, count: usize, executor: &Executor) {
        match &mut self.wire {
            Wire::Tls(channel) => channel.sent(count, &self.session),
            _ => executor.sent(&mut self.session, count),
        }
    }

    /// Whether it is over and has nothing more to send. If so, it logs why: close the client then.
    #[inline]
    pub(super) fn conclude(&self) -> bool {
        let ending = match &self.wire {
            Wire::Tls(channel) => channel.ended(&self.session),
            _ => self.session.ended(),
        };
        ending.inspect(|&ending| self.log(ending)).is_some()
    }

    fn log(&self, ending: Ending) {
        let id = self.session.id();
        match ending {
            Ending::Finished => {}
            Ending::QueryLimit | Ending::OutputLimit => warn!("closed client {id}: {ending}"),
            _ => debug!("closed client {id}: {ending}"),
        }
    }
}
