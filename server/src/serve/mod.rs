//! Moves bytes between sockets and sessions.
//!
//! A connection's first byte tells whether it is a link or a direct client. Either is served by
//! one task, in bounded turns, and is read even while its replies wait: many clients write a
//! whole pipeline before they read.
//!
//! A client's TLS may in turn carry a link, which makes it a tunnel. Nothing nests deeper.

mod alarm;
mod bounds;
mod conversation;
mod direct;
mod feed;
mod link;
mod refusal;
mod streams;
mod tunnel;

use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use tokio::task::yield_now;
use tokio::time::timeout;
use tracing::warn;
use vsockv_link::{Accepted, Endpoints, Socket};

pub(crate) use self::bounds::{Bounds, Ration};
use crate::pool::{Arrival, Job};
use crate::worker::Worker;

/// The reads of one turn, of up to 32 KiB each.
const TURN_READS: usize = 4;
const LONG_TURN: Duration = Duration::from_millis(1);
/// A peer can refuse even those, by offering no room for them.
const LAST_WORDS_TIMEOUT: Duration = Duration::from_millis(100);
pub(crate) const STOPPING: &str = "the server is stopping";

/// How a turn ends when it does not end in waiting.
enum Turn<T> {
    /// There is more to do, after the worker's other connections have had their turns.
    Spent,
    Over(T),
}

/// A connection that is served in turns.
trait Served {
    type Outcome;

    fn poll_turn(&mut self, cx: &mut Context<'_>) -> Poll<Turn<Self::Outcome>>;

    /// Takes no more requests, and ends once the replies are delivered.
    fn drain(&mut self);
}

pub(crate) async fn connection(worker: Rc<Worker>, job: Job) {
    let _seat = job.seat;
    let (link, received) = match job.arrival {
        Arrival::Link(received) => (job.connection, received),
        Arrival::Unknown => match direct::serve(&worker, job.connection).await {
            // A service link only passes through, and must not count as a worker's meanwhile.
            Some((link, received)) if link::is_for_services(&worker, &received) => (link, received),
            Some((link, bytes)) => return worker.pool.assign(link, Arrival::Link(bytes)).await,
            None => return,
        },
    };
    // Boxed, so that the task of every direct client is not as large as a link's.
    Box::pin(link::serve(&worker, link, received)).await;
}

/// Takes a connection into this worker's runtime.
fn adopt(connection: Accepted) -> Option<(Socket, Endpoints, bool)> {
    let socket = Socket::new(connection.socket);
    let socket = socket.inspect_err(|cause| warn!("cannot serve a new connection: {cause}"));
    Some((socket.ok()?, connection.endpoints, connection.is_local))
}

/// Closes a connection that has no place, after `words`, which are too few to fill a socket.
async fn see_off(worker: &Worker, mut socket: Socket, words: &[u8]) {
    let _ = timeout(LAST_WORDS_TIMEOUT, socket.write_all(words)).await;
    if let Some(_place) = worker.common.bounds.place_to_leave() {
        socket.close_gently().await;
    }
}

async fn take_turns<S: Served>(worker: &Worker, served: &mut S) -> S::Outcome {
    let mut stopped = pin!(worker.stopped());
    let (mut draining, mut was_long) = (false, false);
    loop {
        let turn = poll_fn(|cx| {
            // What has already arrived is served before a stop takes effect.
            let started = Instant::now();
            let turn = served.poll_turn(cx);
            was_long = started.elapsed() >= LONG_TURN;
            if !draining
                && !matches!(turn, Poll::Ready(Turn::Over(_)))
                && stopped.as_mut().poll(cx).is_ready()
            {
                draining = true;
                served.drain();
                return Poll::Ready(Turn::Spent);
            }
            match turn {
                Poll::Pending if was_long => Poll::Ready(Turn::Spent),
                turn => turn,
            }
        });
        match turn.await {
            Turn::Spent => yield_now().await,
            Turn::Over(outcome) => return outcome,
        }
        // A session with more to do has woken this task, which ends the first yield before the
        // runtime has looked at its sockets and timers.
        if was_long {
            yield_now().await;
        }
    }
}
