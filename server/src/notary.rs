//! The thread that talks to the attester, whose calls block and are served one at a time.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use tracing::warn;
use vsockv_attestation::{Attester, Binding, unverified_timestamp_ms};

use crate::clock::Clock;
use crate::seeding::seeded;

/// The rate limit: a hundred documents a second.
const REQUEST_INTERVAL: Duration = Duration::from_millis(10);
/// At that rate, the last one waits for under three seconds.
const WAITING_REQUESTS_MAX: usize = 256;
const CLOCK_CHECK_INTERVAL: Duration = Duration::from_secs(60);

const BUSY: &str = "TRYAGAIN too many attestation requests are waiting";
pub(crate) const FAILED: &str = "ERR the attester failed; the server's log has the cause";

/// A document, or the error reply that stands in for it.
pub(crate) type Answer = Result<Vec<u8>, &'static str>;

/// What a document is about. No document is about both, so a client never gets one with a key.
enum Subject {
    Session { nonce: Vec<u8>, binding: Vec<u8> },
    Key(Vec<u8>),
}

struct Request {
    subject: Subject,
    answer: oneshot::Sender<Answer>,
}

/// The way to the thread, which ends when this is dropped.
pub(crate) struct Notary(SyncSender<Request>);

impl Notary {
    /// Sets the clock, which also shows that the attester works, and starts the thread.
    pub(crate) fn start(mut attester: Box<dyn Attester>, clock: Arc<Clock>) -> io::Result<Self> {
        check_clock(&mut *attester, &clock)?;
        let (sender, requests) = mpsc::sync_channel(WAITING_REQUESTS_MAX);
        let thread = std::thread::Builder::new().name("notary".into());
        thread.spawn(seeded(move || {
            // A panic fails one request.
            while catch_unwind(AssertUnwindSafe(|| {
                serve(&mut *attester, &clock, &requests)
            }))
            .is_err()
            {
                warn!("the notary has panicked, and goes on");
            }
        }))?;
        Ok(Self(sender))
    }

    pub(crate) fn ask(&self, nonce: Vec<u8>, binding: Binding) -> oneshot::Receiver<Answer> {
        let (answer, receiver) = oneshot::channel();
        let binding = binding.encode();
        let subject = Subject::Session { nonce, binding };
        let request = Request { subject, answer };
        if let Err(mpsc::TrySendError::Full(request)) = self.0.try_send(request) {
            let _ = request.answer.send(Err(BUSY));
        }
        receiver
    }

    /// Blocks for a document that has KMS encrypt to `public_key`, which must have been made here.
    /// It waits for a place in the queue, which clients may have filled.
    pub(crate) fn attest_key(&self, public_key: Vec<u8>) -> Option<Vec<u8>> {
        let (answer, receiver) = oneshot::channel();
        let subject = Subject::Key(public_key);
        self.0.send(Request { subject, answer }).ok()?;
        receiver.blocking_recv().ok()?.ok()
    }
}

fn serve(attester: &mut dyn Attester, clock: &Clock, requests: &Receiver<Request>) {
    let mut clock_checked_at = Instant::now();
    loop {
        if clock_checked_at.elapsed() >= CLOCK_CHECK_INTERVAL {
            if let Err(cause) = check_clock(attester, clock) {
                warn!("cannot correct the clock: {cause}");
            }
            clock_checked_at = Instant::now();
        }
        let patience = CLOCK_CHECK_INTERVAL.saturating_sub(clock_checked_at.elapsed());
        match requests.recv_timeout(patience) {
            Ok(request) if !request.answer.is_closed() => {
                let started = Instant::now();
                let document = match &request.subject {
                    Subject::Session { nonce, binding } => attester.attest(nonce, binding),
                    Subject::Key(public_key) => attester.attest_key(public_key),
                };
                let document = document.inspect_err(|cause| warn!("cannot attest: {cause}"));
                let _ = request.answer.send(document.map_err(|_| FAILED));
                std::thread::sleep(REQUEST_INTERVAL.saturating_sub(started.elapsed()));
            }
            Ok(_) | Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

/// This document binds nothing, and never leaves the server.
fn check_clock(attester: &mut dyn Attester, clock: &Clock) -> io::Result<()> {
    let asked_at = Instant::now();
    let document = attester.attest(&[], &[]).map_err(io::Error::other)?;
    let timestamp = unverified_timestamp_ms(&document).map_err(io::Error::other)?;
    clock.correct(Duration::from_millis(timestamp), asked_at..Instant::now());
    Ok(())
}
