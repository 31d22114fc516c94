//! A read that is on its way to fill an entry, and the clients that wait for its reply.

use std::sync::Arc;
use std::task::{Poll, Waker};

use parking_lot::Mutex;

use super::Moment;

/// A reply, as the server sent it.
#[derive(Clone)]
pub(super) struct Reply {
    pub(super) bytes: Arc<[u8]>,
    /// No read from this moment on may get it.
    pub(super) expires: Moment,
}

enum Stage {
    Flying(Vec<Waker>),
    Landed(Option<Reply>),
}

pub(super) struct Flight {
    /// That of its entry.
    pub(super) hash: u64,
    /// No later than its request left.
    pub(super) sent: Moment,
    stage: Mutex<Stage>,
}

impl Flight {
    pub(super) fn new(hash: u64, sent: Moment) -> Arc<Self> {
        let stage = Mutex::new(Stage::Flying(Vec::new()));
        Arc::new(Self { hash, sent, stage })
    }

    /// It has no reply if that is fit for its own client alone, or will never come.
    pub(super) fn land(&self, reply: Option<Reply>) {
        let stage = std::mem::replace(&mut *self.stage.lock(), Stage::Landed(reply));
        if let Stage::Flying(waiters) = stage {
            waiters.into_iter().for_each(Waker::wake);
        }
    }

    /// Give a `waker` only once, since each is kept.
    pub(super) fn poll(&self, waker: Option<&Waker>) -> Poll<Option<Reply>> {
        match &mut *self.stage.lock() {
            Stage::Landed(reply) => Poll::Ready(reply.clone()),
            Stage::Flying(waiters) => {
                waiters.extend(waker.cloned());
                Poll::Pending
            }
        }
    }
}
