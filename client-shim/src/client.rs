//! Moves bytes between one client's socket and its stream.

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use tokio::task::yield_now;
use tokio::time::timeout;
use tracing::{debug, warn};
use vsockv_link::{Accepted, Socket, StreamId};

use crate::Tap;
use crate::exchange::{Exchange, Shared};
use crate::mailbox::{Fate, Mailbox};
use crate::shim::REFUSAL_LOG_PAUSE;
use crate::spares::RETAINED_BYTES;
use crate::stalls::Ticket;

/// How long a client that the server has closed may take to read its last replies.
const LAST_REPLIES_TIMEOUT: Duration = Duration::from_secs(60);
/// Requests that a filter answers need no room on the link, so that does not end their turn.
const FILTERED_READS_PER_TURN: usize = 2;

pub(crate) struct Client<T: Tap> {
    socket: Socket,
    exchange: Shared<Exchange<T>>,
    mailbox: Shared<Mailbox<T>>,
    /// The server has been told that no more requests will come.
    finished: bool,
    /// Its filter has been told so, and may still have some to send.
    has_read_all: bool,
    /// Once the shim is stopping: how much is left of what had arrived by then.
    last_bytes: Option<usize>,
    /// Its socket is full, and replies wait.
    stall: Option<Ticket>,
    _seat: Arc<()>,
}

impl<T: Tap> Client<T> {
    /// Opens a stream for a new connection, or closes the connection.
    pub(crate) fn open(
        exchange: &Shared<Exchange<T>>,
        accepted: Accepted,
        seat: Arc<()>,
    ) -> Option<Self> {
        let socket = Socket::new(accepted.socket)
            .inspect_err(|cause| warn!("closed a new client: {cause}"))
            .ok()?;
        let Some(mailbox) = exchange.borrow_mut().open(&accepted.endpoints) else {
            if is_warning_due() {
                warn!(
                    "closed a new client, as its link is full or stuck; more links (--links, or a tunnel's --sessions) carry more clients"
                );
            }
            return None;
        };
        Some(Self {
            socket,
            exchange: Rc::clone(exchange),
            mailbox,
            finished: false,
            has_read_all: false,
            last_bytes: None,
            stall: None,
            _seat: seat,
        })
    }

    pub(crate) async fn serve(mut self) {
        self.mailbox.borrow_mut().client_task = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
        let relayed = poll_fn(|cx| self.poll_relay(cx)).await;
        let fate = self.fate();
        if let Fate::Open(id) = fate {
            self.exchange.borrow_mut().close(id);
        }
        let is_whole = relayed
            .inspect_err(|cause| debug!("lost a client: {cause}"))
            .is_ok();
        let is_delivered = is_whole && fate == Fate::Closed && self.deliver_last_replies().await;
        if let Some(ticket) = self.stall {
            self.exchange.borrow_mut().stalls.remove(ticket);
        }
        if is_delivered {
            self.socket.close_gently().await;
        }
    }

    /// Is ready when the stream has ended.
    fn poll_relay(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if let Fate::Open(_) = self.fate() {
            let _ = self.poll_deliver(cx)?;
        }
        let Fate::Open(id) = self.fate() else {
            return Poll::Ready(Ok(()));
        };
        if self.mailbox.borrow().filter.is_some() {
            self.forward_filtered(cx, id)?;
        } else {
            self.forward(cx, id)?;
        }
        Poll::Pending
    }

    fn fate(&self) -> Fate {
        self.mailbox.borrow().fate
    }

    /// Like `poll_write_replies`, and counts what is left. That may close the stream.
    fn poll_deliver(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let delivered = self.poll_write_replies(cx);
        if delivered.is_pending() {
            let mut exchange = self.exchange.borrow_mut();
            let (mailbox, bytes) = (Rc::clone(&self.mailbox), self.mailbox.borrow().held_bytes());
            self.stall = Some(exchange.stalls.put(self.stall, mailbox, bytes));
            exchange.shed_stalled();
        }
        delivered
    }

    /// Writes replies, and is ready when none is left.
    fn poll_write_replies(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut mailbox = self.mailbox.borrow_mut();
        while !mailbox.replies.is_empty() {
            let count = ready!(self.socket.poll_write(cx, mailbox.replies.as_slices().0))?;
            mailbox.replies.drain(..count);
            if let Some(ticket) = self.stall.take() {
                self.exchange.borrow_mut().stalls.remove(ticket);
            }
            if let Fate::Open(id) = mailbox.fate {
                let mut exchange = self.exchange.borrow_mut();
                exchange.link.release(id, mailbox.credit_for(count));
                exchange.wake_link();
            }
        }
        mailbox.replies.clear();
        if mailbox.replies.capacity() > RETAINED_BYTES {
            (self.exchange.borrow_mut().spares).put(std::mem::take(&mut mailbox.replies));
        }
        Poll::Ready(Ok(()))
    }

    /// Reads requests for as long as it has the turn and the link takes them.
    fn forward(&mut self, cx: &mut Context<'_>, id: StreamId) -> io::Result<()> {
        let exchange = &mut *self.exchange.borrow_mut();
        if exchange.draining && self.last_bytes.is_none() {
            self.last_bytes = Some(self.socket.unread_bytes());
        }
        while !self.finished && exchange.take_turn(&self.mailbox) {
            let room = exchange.link.sendable(id);
            let read = match self.last_bytes.unwrap_or(room) {
                0 if exchange.draining => Poll::Ready(0),
                _ if room == 0 => Poll::Pending,
                left => (self.socket).poll_read(cx, &mut exchange.scratch[..room.min(left)])?,
            };
            match read {
                Poll::Pending => break,
                Poll::Ready(0) => {
                    self.finished = true;
                    exchange.link.finish(id);
                }
                Poll::Ready(count) => {
                    exchange.link.send(id, &exchange.scratch[..count]);
                    (exchange.gathering).note_request(&mut self.mailbox.borrow_mut().stamp, count);
                    self.last_bytes = self.last_bytes.map(|left| left - count);
                }
            }
            exchange.wake_link();
        }
        if self.finished && exchange.draining {
            // It may not read before its writes are taken.
            let _ = self.socket.poll_discard(cx);
        }
        Ok(())
    }

    /// Like `forward`, through its filter. That may answer at once, so this delivers too.
    fn forward_filtered(&mut self, cx: &mut Context<'_>, id: StreamId) -> io::Result<()> {
        let is_draining = self.exchange.borrow().draining;
        if is_draining && self.last_bytes.is_none() {
            self.last_bytes = Some(self.socket.unread_bytes());
        }
        let mut reads_left = FILTERED_READS_PER_TURN;
        while !self.finished {
            let is_ready = self.mailbox.borrow_mut().poll_filter(cx).is_ready();
            let is_sent = self.exchange.borrow_mut().send_filtered(id, &self.mailbox);
            let _ = self.poll_deliver(cx)?;
            if !is_ready || !is_sent || self.fate() != Fate::Open(id) {
                return Ok(());
            }
            if reads_left == 0 {
                // It goes on after the runtime has polled the sockets.
                let _ = pin!(yield_now()).poll(cx);
                return Ok(());
            }
            reads_left -= 1;
            let exchange = &mut *self.exchange.borrow_mut();
            let room = exchange.scratch.len();
            let count = match self.last_bytes.map_or(room, |left| left.min(room)) {
                _ if self.has_read_all => 0,
                0 => 0,
                room => match self.socket.poll_read(cx, &mut exchange.scratch[..room])? {
                    Poll::Ready(count) => count,
                    Poll::Pending => return Ok(()),
                },
            };
            self.last_bytes = self.last_bytes.map(|left| left - count);
            self.finished = std::mem::replace(&mut self.has_read_all, count == 0);
            if self.finished {
                exchange.link.finish(id);
                exchange.wake_link();
            } else {
                (self.mailbox.borrow_mut()).take_requests(&exchange.scratch[..count]);
            }
        }
        if is_draining {
            let _ = self.socket.poll_discard(cx);
        }
        Ok(())
    }

    /// The client may still be writing, and might never read unless its writes are taken. Returns
    /// whether it got them all.
    async fn deliver_last_replies(&mut self) -> bool {
        let delivering = poll_fn(|cx| {
            let _ = self.socket.poll_discard(cx);
            self.poll_deliver(cx)
        });
        matches!(timeout(LAST_REPLIES_TIMEOUT, delivering).await, Ok(Ok(())))
    }
}

/// Clients retry in tight loops, so those of one link share a line of the log.
fn is_warning_due() -> bool {
    thread_local! {
        static WARNED_AT: Cell<Option<Instant>> = const { Cell::new(None) };
    }
    let is_due = (WARNED_AT.get()).is_none_or(|at| at.elapsed() >= REFUSAL_LOG_PAUSE);
    if is_due {
        WARNED_AT.set(Some(Instant::now()));
    }
    is_due
}
