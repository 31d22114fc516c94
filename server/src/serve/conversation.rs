//! One client's session and, if its first byte asks for that, its TLS. There is no I/O here, so
//! this serves a direct client and a stream of a link alike. TLS that turns out to carry a link
//! makes it a tunnel, whose session runs no more requests of its own.

use std::task::Waker;

use tracing::{debug, warn};
use vsockv_link::Endpoints;
use vsockv_store::caching::Subscription;
use vsockv_store::{Ending, Executor, Peer, Session, Time, contain};

use super::refusal::Refusal;
use super::tunnel::Tunnel;
use crate::tls::{self, Channel};
use crate::worker::Common;

/// Where a client comes from.
pub(super) enum Origin {
    /// A connection of its own, or a link that has one.
    Outside,
    /// A tunnel, with the name in that tunnel's certificate.
    Tunnel(Option<String>),
}

enum Wire {
    /// Nothing has arrived yet.
    Unknown(Waker),
    Plain,
    Tls(Box<Channel>),
    Tunnel(Box<Tunnel>),
}

pub(super) struct Conversation {
    session: Session,
    wire: Wire,
    is_local: bool,
}

impl Conversation {
    /// `waker` is woken when it is time to call `resume`, and to see whether it has ended.
    pub(super) fn new(
        endpoints: &Endpoints,
        origin: &Origin,
        is_local: bool,
        waker: Waker,
        executor: &mut Executor,
        now: Time,
    ) -> Result<Self, Refusal> {
        let peer = Peer {
            address: endpoints.peer().into(),
            local_address: endpoints.local().into(),
            is_local,
        };
        let mut session = executor.connect(peer, waker.clone(), now);
        if session.is_refused() {
            let is_outside = matches!(origin, Origin::Outside);
            let mut refusal = Refusal::new(&session, is_outside && executor.requires_tls());
            if !is_outside {
                refusal.settle(&[]);
            }
            return Err(refusal);
        }
        let wire = match origin {
            Origin::Tunnel(certificate_name) => {
                executor.secure_carried(&mut session, certificate_name.as_deref());
                Wire::Plain
            }
            Origin::Outside => Wire::Unknown(waker),
        };
        Ok(Self {
            session,
            wire,
            is_local,
        })
    }

    pub(super) fn session(&self) -> &Session {
        &self.session
    }

    /// Lets the cache that has this subscription read through the client.
    pub(super) fn share(&mut self, subscription: &Subscription) {
        subscription.admit(&mut self.session);
    }

    /// Does `work`, in which a panic ends this client alone. The outcome is then the default.
    #[inline]
    pub(super) fn guarded<T: Default>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        contain(|| work(self)).unwrap_or_else(|panic| {
            self.session.abort(panic);
            self.wire = Wire::Plain;
            T::default()
        })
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
        let requests = match &mut self.wire {
            Wire::Tls(channel) => {
                let requests = channel.receive(input, &mut self.session, executor, now);
                requests + self.become_tunnel(common, executor)
            }
            Wire::Tunnel(tunnel) => tunnel.receive(input, &mut self.session, executor, now),
            _ => return executor.execute(&mut self.session, input, now),
        };
        self.charge_wire();
        requests
    }

    /// Goes on after another thread's work, and returns the number of requests that it ran.
    pub(super) fn resume(&mut self, common: &Common, executor: &mut Executor) -> usize {
        let requests = match &mut self.wire {
            Wire::Tls(channel) => {
                let requests = channel.resume(&mut self.session, executor, &common.clock);
                requests + self.become_tunnel(common, executor)
            }
            // Its own session must not run: the tunnel resumes those of its clients.
            Wire::Tunnel(tunnel) => tunnel.resume(&self.session, executor),
            _ => return executor.wake(&mut self.session, common.clock.now()),
        };
        self.charge_wire();
        requests
    }

    /// Counts the buffers of its TLS or its tunnel towards `maxmemory-clients`.
    #[inline]
    fn charge_wire(&mut self) {
        self.session.hold(match &self.wire {
            Wire::Tls(channel) => channel.held_bytes(),
            Wire::Tunnel(tunnel) => tunnel.held_bytes(),
            _ => 0,
        });
    }

    /// Does so if its TLS has begun to carry a link, and returns the number of requests that ran.
    fn become_tunnel(&mut self, common: &Common, executor: &mut Executor) -> usize {
        let Wire::Tls(channel) = &mut self.wire else {
            return 0;
        };
        let Some((records, input, is_last)) = channel.hand_over() else {
            return 0;
        };
        let mut tunnel = Tunnel::new(records, self.is_local, common, channel.waker().clone());
        let requests = tunnel.receive(&input, &mut self.session, executor, common.clock.now());
        if is_last {
            tunnel.finish();
        }
        self.wire = Wire::Tunnel(tunnel.into());
        requests
    }

    /// Whether it only piles up what it receives, so that no more should be asked for.
    #[inline]
    pub(super) fn is_busy(&self) -> bool {
        self.session.is_behind() || matches!(&self.wire, Wire::Tls(channel) if channel.is_busy())
    }

    /// Takes no more input.
    pub(super) fn finish(&mut self) {
        match &mut self.wire {
            Wire::Tls(channel) => channel.finish(&mut self.session),
            Wire::Tunnel(tunnel) => tunnel.finish(),
            _ => self.session.finish(),
        }
    }

    /// Takes no more requests, as the server is stopping. A tunnel still needs its credit.
    pub(super) fn drain(&mut self) {
        match &mut self.wire {
            Wire::Tunnel(tunnel) => tunnel.drain(),
            _ => self.finish(),
        }
    }

    #[inline]
    pub(super) fn has_output(&self) -> bool {
        match &self.wire {
            Wire::Tls(channel) => channel.has_output(&self.session),
            Wire::Tunnel(tunnel) => tunnel.has_output(),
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
        if let Wire::Tls(_) | Wire::Tunnel(_) = self.wire {
            let records = self.message(&mut [], executor);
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
        match &mut self.wire {
            Wire::Tls(channel) => return channel.output(&mut self.session, executor),
            Wire::Tunnel(tunnel) => return tunnel.output(executor),
            _ => {}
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
            Wire::Tunnel(tunnel) => tunnel.sent(count),
            _ => return executor.sent(&mut self.session, count),
        }
        self.charge_wire();
    }

    /// Whether it is over and has nothing more to send. If so, it logs why: close the client then.
    #[inline]
    pub(super) fn conclude(&self, common: &Common) -> bool {
        let ending = match &self.wire {
            Wire::Tls(channel) => channel.ended(&self.session),
            Wire::Tunnel(tunnel) if tunnel.is_over() => Some(Ending::Finished),
            _ => self.session.ended(),
        };
        ending.inspect(|&ending| self.log(ending, common)).is_some()
    }

    fn log(&self, ending: Ending, common: &Common) {
        let id = self.session.id();
        match ending {
            Ending::Finished => {}
            Ending::QueryLimit | Ending::OutputLimit | Ending::Evicted | Ending::SlowExport
                if common.bounds.closed_clients.allows() =>
            {
                warn!("closed client {id}: {ending}")
            }
            _ => debug!("closed client {id}: {ending}"),
        }
    }
}
