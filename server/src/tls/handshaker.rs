//! The thread that does the public-key work of handshakes.
//!
//! One handshake costs as much as hundreds of requests. On a worker, a storm of them would hold
//! up every established client.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rustls::ServerConnection;
use tokio::sync::{mpsc, oneshot};

use crate::seeding::seeded;

/// A client has one step waiting at most, so this covers the default `maxclients`.
const WAITING_STEPS_MAX: usize = 10_000;

/// A connection that comes back, and whether it has failed.
pub(super) type Stepped = (Box<ServerConnection>, Result<(), rustls::Error>);

/// The way to the thread, which ends when this is dropped.
pub(super) struct Handshaker(mpsc::Sender<(Box<ServerConnection>, oneshot::Sender<Stepped>)>);

impl Handshaker {
    pub(super) fn start() -> io::Result<Self> {
        let (sender, mut steps) = mpsc::channel(WAITING_STEPS_MAX);
        let handshaker = Self(sender);
        let thread = std::thread::Builder::new().name("handshaker".into());
        thread.spawn(seeded(move || {
            while let Some((mut connection, back)) = steps.blocking_recv() {
                if !back.is_closed() {
                    let step = AssertUnwindSafe(|| connection.process_new_packets().map(drop));
                    // A panic fails this handshake, and not all that come after it.
                    let panicked = |_| Err(rustls::Error::General("a panic".into()));
                    let outcome = catch_unwind(step).unwrap_or_else(panicked);
                    let _ = back.send((connection, outcome));
                }
            }
        }))?;
        Ok(handshaker)
    }

    /// Has a connection process what it has read. If too many wait, it never comes back.
    pub(super) fn step(&self, connection: Box<ServerConnection>) -> oneshot::Receiver<Stepped> {
        let (back, receiver) = oneshot::channel();
        let _ = self.0.try_send((connection, back));
        receiver
    }
}
