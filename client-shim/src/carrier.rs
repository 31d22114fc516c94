//! Reads and writes one link while it is up.
//!
//! Its task is woken by the first client that has sent something, and so runs after all the
//! others that were ready at the same time. It then has the sockets polled again for as long as
//! the [gathering](crate::gathering) goes on, and what all have added leaves as one batch.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::task::yield_now;
use vsockv_link::{Connection, Health, Link, Transport, TransportError};

use crate::Tap;
use crate::exchange::{Exchange, Shared};
use crate::gathering::{Gathering, NAP, Verdict};
use crate::metrics::{Meter, Watcher};
use crate::stalls::Allowance;

/// What the lane needs to hear about.
pub(crate) enum News {
    Health(Health),
    /// After `drain`, every stream has been closed.
    Drained,
}

pub(crate) struct Carrier<C, T: Tap> {
    transport: Transport<C>,
    exchange: Shared<Exchange<T>>,
    watcher: Watcher,
    health: Health,
}

impl<C: Connection, T: Tap> Carrier<C, T> {
    pub(crate) fn new(
        transport: Transport<C>,
        mut link: Link,
        tap: Option<T>,
        meter: Arc<Meter>,
        allowance: Arc<Allowance>,
        gathering: Gathering,
    ) -> Self {
        Self {
            transport,
            watcher: Watcher::new(meter, &mut link),
            health: link.health(),
            exchange: Rc::new(RefCell::new(Exchange::new(link, tap, allowance, gathering))),
        }
    }

    pub(crate) fn exchange(&self) -> &Shared<Exchange<T>> {
        &self.exchange
    }

    pub(crate) fn drain(&self) {
        self.exchange.borrow_mut().drain();
    }

    /// Carries traffic until there is news. It may be cancelled at any point.
    pub(crate) async fn next_news(&mut self) -> Result<News, TransportError> {
        poll_fn(|cx| self.poll_news(cx)).await
    }

    /// Closes the clients that are left at once, and tells the server why the link ends.
    pub(crate) async fn leave(self, reason: &str) {
        drop(self.watcher);
        let farewell = {
            let mut exchange = self.exchange.borrow_mut();
            exchange.lose_all();
            self.transport.leave(&mut exchange.link, reason)
        };
        farewell.await;
    }

    fn poll_news(&mut self, cx: &mut Context<'_>) -> Poll<Result<News, TransportError>> {
        let exchange = &mut *self.exchange.borrow_mut();
        self.transport.keep_alive(cx, &mut exchange.link)?;
        // The runtime's budget for one task ends this loop, if the link's window does not.
        while self.transport.poll_read(cx)?.is_ready() {
            while let Some(batch) = self.transport.next_batch()? {
                self.watcher.count_received(batch.wire_bytes());
                exchange.gathering.note_replies(batch.wire_bytes());
                for frame in batch {
                    if let Some(event) = exchange.link.handle(frame?)?
                        && !self.watcher.claim(&event, &mut exchange.link)
                    {
                        exchange.handle(event);
                    }
                }
            }
        }
        self.watcher.attend(&mut exchange.link, cx.waker());
        exchange.link_task = Some(cx.waker().clone());
        // While the socket is blocked, the open batch may as well grow.
        if (self.transport.poll_write(cx, &mut exchange.link)?).is_ready() {
            if let Some(tap) = &mut exchange.tap {
                tap.attend(cx, &mut exchange.link);
            }
            if exchange.offer_room() {
                // More is ready, so come back for the open batch after that client has run.
                cx.waker().wake_by_ref();
            } else {
                match exchange.judge_batch() {
                    Verdict::AwaitAnswer => {}
                    verdict @ (Verdict::LookAgain | Verdict::Nap) => {
                        // The runtime's timers are too coarse, and each request would wake it.
                        if verdict == Verdict::Nap {
                            std::thread::sleep(NAP);
                        }
                        // A yield ends after the runtime has polled the sockets and run the ready clients.
                        let _ = pin!(yield_now()).poll(cx);
                        exchange.link_task = None;
                    }
                    Verdict::Send => {
                        self.watcher.flush(&mut exchange.link);
                        let _ = self.transport.poll_write(cx, &mut exchange.link)?;
                    }
                }
            }
        }
        (self.watcher).count_sent(self.transport.take_traffic());
        if exchange.is_drained() {
            return Poll::Ready(Ok(News::Drained));
        }
        let health = exchange.link.health();
        if std::mem::replace(&mut self.health, health) != health {
            self.watcher.show_health(Some(health));
            return Poll::Ready(Ok(News::Health(health)));
        }
        Poll::Pending
    }
}
