//! Serves one link: reads batches, runs them where they lie, and writes the replies in batches.

use std::fmt::Display;
use std::io;
use std::task::{Context, Poll};

use tracing::{info, warn};
use vsockv_link::{Accepted, Link, LinkError, Preface, Role, Transport, TransportError};
use vsockv_store::{Counter, Executor};

use super::conversation::Origin;
use super::streams::{Fault, Streams};
use super::{STOPPING, Served, TURN_READS, Turn, adopt, see_off, take_turns};
use crate::worker::Worker;

const OVERDUE: &str = "the server is stopping, though some clients had not taken their replies within shutdown-timeout";

const FULL: &str = "maxlinks is reached; raise that, or give the shim fewer --links";

struct ServedLink<'a> {
    worker: &'a Worker,
    transport: Transport,
    streams: Streams,
}

/// Whether a link's first bytes already show that it asks for services that this server has.
pub(super) fn is_for_services(worker: &Worker, received: &[u8]) -> bool {
    let theirs = Preface::decode(received).ok().flatten();
    theirs.is_some_and(|theirs| theirs.shares_service_with(&preface(worker, true)))
}

fn preface(worker: &Worker, is_local: bool) -> Preface {
    let mut preface = Preface::new(worker.common.workers.get());
    if is_local {
        preface.offers_log = true;
        preface.offers_metrics = worker.settings.exports_metrics;
        worker.common.parent.advertise(&mut preface);
    }
    preface
}

pub(super) async fn serve(worker: &Worker, connection: Accepted, received: Vec<u8>) {
    let Some((socket, endpoints, is_local)) = adopt(connection) else {
        return;
    };
    let (peer, index) = (endpoints.peer(), worker.index);
    let count = |counter| worker.executor.borrow().count(counter, 1);
    let preface = preface(worker, is_local);
    let bounds = &worker.common.bounds;
    let fail = |what: &str, cause: &dyn Display| {
        count(Counter::LinkErrors);
        if bounds.link_errors.allows() {
            warn!("{what} from {peer}: {cause}");
        }
    };
    let Some(_place) = bounds.place_for_link(is_local) else {
        fail("refused a link", &FULL);
        return see_off(worker, socket, &refusal(preface)).await;
    };
    let accepting = Transport::accept(socket, received, preface, worker.common.link_timeout);
    let (transport, link) = match accepting.await {
        Ok(accepted) => accepted,
        Err(cause) => return fail("refused a link", &cause),
    };
    if preface.shares_service_with(link.peer()) {
        if let Err(cause) = worker.common.parent.take_link(transport, link, peer) {
            fail("refused a service link", &cause);
        }
        return;
    }
    count(Counter::LinksOpened);
    if bounds.link_news.allows() {
        info!("link is up from {peer}, on worker {index}");
    }
    let task = std::future::poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
    let mut served = ServedLink {
        worker,
        transport,
        streams: Streams::new(link, Origin::Outside, is_local, &worker.common, task),
    };
    let overdue = async {
        worker.stopped().await;
        tokio::time::sleep(worker.shutdown_timeout()).await;
    };
    let outcome = tokio::select! {
        outcome = take_turns(worker, &mut served) => outcome.map(|()| STOPPING),
        () = overdue => {
            warn!("{OVERDUE}");
            Ok(OVERDUE)
        }
    };
    let link = &mut served.streams.into_link();
    count(Counter::LinksClosed);
    match outcome {
        Ok(reason) => served.transport.leave(link, reason).await,
        Err(cause @ TransportError::Link(LinkError::Farewell(_))) => {
            if bounds.link_news.allows() {
                info!("link is down from {peer}: {cause}");
            }
        }
        Err(cause) => {
            fail("link is down", &cause);
            served.transport.leave(link, &cause.to_string()).await;
        }
    }
}

/// Our preface and a farewell. They do not depend on what the dialer says.
fn refusal(ours: Preface) -> Vec<u8> {
    let mut link = Link::new(Role::Acceptor, ours, ours, Link::TICK);
    link.say_farewell(FULL);
    link.flush();
    [&ours.encode(), link.next_write()].concat()
}

impl From<Fault> for TransportError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Link(cause) => cause.into(),
            Fault::Other(cause) => io::Error::other(cause).into(),
        }
    }
}

impl ServedLink<'_> {
    fn turn(
        &mut self,
        cx: &mut Context<'_>,
        executor: &mut Executor,
    ) -> Result<Poll<()>, TransportError> {
        self.transport.keep_alive(cx, &mut self.streams.link)?;
        let requests = self.streams.resume(executor);
        executor.count(Counter::LinkRequests, requests);
        for reads_left in (0..TURN_READS).rev() {
            let read = self.transport.poll_read(cx)?;
            if read.is_ready() {
                let now = self.worker.common.clock.now();
                while let Some(batch) = self.transport.next_batch()? {
                    let requests = self.streams.receive(batch, executor, now)?;
                    executor.count(Counter::LinkRequests, requests);
                }
            }
            let more_is_ready = read == Poll::Ready(true) && reads_left > 0;
            self.transmit(cx, executor, !more_is_ready)?;
            if read.is_pending() {
                return Ok(Poll::Pending);
            }
        }
        Ok(Poll::Ready(()))
    }

    /// Writes full batches for as long as there are replies and credit, and then the rest if
    /// `flush` is set. While the socket is blocked, the rest may as well grow.
    fn transmit(
        &mut self,
        cx: &mut Context<'_>,
        executor: &Executor,
        flush: bool,
    ) -> Result<(), TransportError> {
        loop {
            self.streams.send(executor);
            if (self.transport.poll_write(cx, &mut self.streams.link)?).is_pending() {
                return Ok(());
            }
            if !self.streams.can_send() {
                break;
            }
        }
        if flush {
            self.streams.link.flush();
            let _ = self.transport.poll_write(cx, &mut self.streams.link)?;
        }
        Ok(())
    }

    fn count_traffic(&mut self, executor: &Executor) {
        let traffic = self.transport.take_traffic();
        executor.count(Counter::LinkReads, traffic.reads);
        executor.count(Counter::LinkWrites, traffic.writes);
        executor.count(Counter::LinkFullWrites, traffic.full_writes);
        executor.count(Counter::LinkBytesRead, traffic.bytes_read);
        executor.count(Counter::LinkBytesWritten, traffic.bytes_written);
        executor.count(Counter::LinkBatchesRead, traffic.batches_read);
        executor.count(Counter::LinkBatchesWritten, traffic.batches_written);
    }
}

impl Served for ServedLink<'_> {
    type Outcome = Result<(), TransportError>;

    fn poll_turn(&mut self, cx: &mut Context<'_>) -> Poll<Turn<Self::Outcome>> {
        let mut executor = self.worker.executor.borrow_mut();
        let turn = self.turn(cx, &mut executor);
        self.count_traffic(&executor);
        match turn {
            Err(cause) => Poll::Ready(Turn::Over(Err(cause))),
            Ok(_) if self.streams.is_drained() => Poll::Ready(Turn::Over(Ok(()))),
            Ok(turn) => turn.map(|()| Turn::Spent),
        }
    }

    fn drain(&mut self) {
        self.streams.drain();
    }
}
