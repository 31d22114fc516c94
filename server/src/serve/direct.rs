//! Serves a client that speaks RESP or TLS on a connection of its own.

use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll};

use tokio::time::timeout;
use tracing::{debug, warn};
use vsockv_link::{Accepted, Preface, Socket};

use super::conversation::{Conversation, Origin};
use super::refusal::{self, Refusal};
use super::{Served, TURN_READS, Turn, adopt, see_off, take_turns};
use crate::worker::Worker;

const TURN_WRITES: usize = 8;

enum Outcome {
    Ended,
    Failed(io::Error),
    /// The connection is a link, which began with these bytes.
    Link(Vec<u8>),
}

#[derive(PartialEq, Eq)]
enum Input {
    Awaited,
    Flowing,
    Finished,
}

struct Direct<'a> {
    worker: &'a Worker,
    socket: Socket,
    conversation: Conversation,
    input: Input,
}

/// Until its first byte says otherwise a connection is a client, which CLIENT LIST shows. One that
/// turns out to be a link is returned, with its first bytes.
pub(super) async fn serve(worker: &Worker, connection: Accepted) -> Option<(Accepted, Vec<u8>)> {
    let (socket, endpoints, is_local) = adopt(connection)?;
    let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
    let now = worker.common.clock.now();
    let conversation = Conversation::new(
        &endpoints,
        &Origin::Outside,
        is_local,
        waker,
        &mut worker.executor.borrow_mut(),
        now,
    );
    let (socket, first_bytes) = match conversation {
        Ok(conversation) => converse(worker, socket, conversation).await,
        Err(refusal) => refuse(worker, socket, refusal).await,
    }?;
    let detached = socket.detach();
    let socket = (detached.inspect_err(|cause| warn!("cannot take over a link: {cause}"))).ok()?;
    let connection = Accepted {
        socket,
        endpoints,
        is_local,
    };
    Some((connection, first_bytes))
}

/// Serves a client to its end, or returns a link with its first bytes.
async fn converse(
    worker: &Worker,
    socket: Socket,
    conversation: Conversation,
) -> Option<(Socket, Vec<u8>)> {
    let mut direct = Direct {
        worker,
        socket,
        conversation,
        input: Input::Awaited,
    };
    let outcome = take_turns(worker, &mut direct).await;
    let (id, socket) = (direct.conversation.session().id(), direct.socket);
    drop(direct.conversation);
    match outcome {
        Outcome::Ended => see_off(worker, socket, &[]).await,
        Outcome::Failed(cause) => debug!("lost client {id}: {cause}"),
        Outcome::Link(first_bytes) => return Some((socket, first_bytes)),
    }
    None
}

/// Like `converse`, at `maxclients`. A link is no client, and so is still let in.
async fn refuse(
    worker: &Worker,
    mut socket: Socket,
    mut refusal: Refusal,
) -> Option<(Socket, Vec<u8>)> {
    if let Some(_place) = worker.common.bounds.place_to_leave() {
        let mut buffer = [0; Preface::BYTES];
        let read = timeout(refusal::GRACE, socket.read(&mut buffer)).await;
        let input = &buffer[..read.ok().and_then(Result::ok).unwrap_or(0)];
        if !input.is_empty() && Preface::may_start(input) {
            return Some((socket, input.to_vec()));
        }
        refusal.settle(input);
    }
    see_off(worker, socket, refusal.words()).await;
    None
}

impl Direct<'_> {
    /// Reads once, and runs what has arrived.
    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Outcome>> {
        if self.input == Input::Finished || self.conversation.is_busy() {
            return Poll::Pending;
        }
        let mut scratch = self.worker.scratch.borrow_mut();
        let read = std::task::ready!(self.socket.poll_read(cx, &mut scratch));
        match &scratch[..read.map_err(Outcome::Failed)?] {
            [] => {
                self.input = Input::Finished;
                self.conversation.finish();
            }
            bytes if self.input == Input::Awaited && Preface::may_start(bytes) => {
                return Poll::Ready(Err(Outcome::Link(bytes.to_vec())));
            }
            bytes => {
                self.input = Input::Flowing;
                let mut executor = self.worker.executor.borrow_mut();
                let common = &self.worker.common;
                let now = common.clock.now();
                (self.conversation).guarded(|it| it.receive(bytes, common, &mut executor, now));
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Writes replies, and returns whether the socket would take more of those that are left.
    fn send(&mut self, cx: &mut Context<'_>) -> Result<bool, Outcome> {
        for _ in 0..TURN_WRITES {
            if self.conversation.conclude(&self.worker.common) {
                return Err(Outcome::Ended);
            }
            if !self.conversation.has_output() {
                return Ok(false);
            }
            let executor = self.worker.executor.borrow();
            let mut scratch = self.worker.scratch.borrow_mut();
            let message = self.conversation.message(&mut scratch, &executor);
            if message.is_empty() {
                continue;
            }
            let Poll::Ready(written) = self.socket.poll_write(cx, message) else {
                return Ok(false);
            };
            let count = written.map_err(Outcome::Failed)?;
            self.conversation.sent(count, &executor);
        }
        Ok(true)
    }

    /// Returns whether there is more to do.
    fn turn(&mut self, cx: &mut Context<'_>) -> Result<bool, Outcome> {
        let common = &self.worker.common;
        (self.conversation).guarded(|it| it.resume(common, &mut self.worker.executor.borrow_mut()));
        for _ in 0..TURN_READS {
            let received = self.poll_receive(cx)?;
            let more_to_send = self.send(cx)?;
            if more_to_send || received.is_pending() {
                return Ok(more_to_send);
            }
        }
        Ok(true)
    }
}

impl Served for Direct<'_> {
    type Outcome = Outcome;

    fn poll_turn(&mut self, cx: &mut Context<'_>) -> Poll<Turn<Outcome>> {
        match self.turn(cx) {
            Ok(false) => Poll::Pending,
            Ok(true) => Poll::Ready(Turn::Spent),
            Err(outcome) => Poll::Ready(Turn::Over(outcome)),
        }
    }

    fn drain(&mut self) {
        self.conversation.drain();
    }
}
