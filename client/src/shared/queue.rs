//! The calls that no connection has taken yet.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use redis::{RedisError, RedisResult, Value};
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

/// Once this much is queued, callers wait for room.
pub(super) const QUEUED_MAX_BYTES: usize = 1 << 20;

pub(super) struct Call {
    pub(super) expected: Expected,
    pub(super) reply: oneshot::Sender<RedisResult<Value>>,
}

/// With the time at which it was queued.
pub(super) type Queued = (Call, Instant);

#[derive(Clone, Copy)]
pub(super) enum Expected {
    One,
    /// One, which the caller does not wait for.
    Ignored,
    /// A pipeline's, which are handed over as an array.
    Several(usize),
}

#[derive(Default)]
pub(super) struct Queue {
    state: Mutex<State>,
    /// Lines up the callers that wait for room, so that making room wakes only one.
    turnstile: tokio::sync::Mutex<()>,
    room: Notify,
}

#[derive(Default)]
struct State {
    bytes: Vec<u8>,
    calls: Vec<Queued>,
    driver: Option<Waker>,
    is_closed: bool,
}

impl Call {
    pub(super) fn answer(self, outcome: RedisResult<Value>) {
        // The caller may have gone.
        let _ = self.reply.send(outcome);
    }
}

impl Expected {
    pub(super) fn count(self) -> usize {
        match self {
            Self::One | Self::Ignored => 1,
            Self::Several(count) => count,
        }
    }
}

impl Queue {
    /// Gives the call back if there is no room. A closed queue drops it, which its caller sees.
    pub(super) fn try_push(&self, call: Call, encode: &impl Fn(&mut Vec<u8>)) -> Result<(), Call> {
        let mut state = self.lock();
        if state.bytes.len() >= QUEUED_MAX_BYTES {
            return Err(call);
        }
        if !state.is_closed {
            encode(&mut state.bytes);
            state.calls.push((call, Instant::now()));
            wake_driver(state);
        }
        Ok(())
    }

    pub(super) async fn push(&self, mut call: Call, encode: &impl Fn(&mut Vec<u8>)) {
        let _turn = self.turnstile.lock().await;
        while let Err(refused) = self.try_push(call, encode) {
            call = refused;
            self.room.notified().await;
        }
    }

    /// Ready once a call waits, or with `false` once none ever will.
    pub(super) fn poll_has_calls(&self, cx: &Context<'_>) -> Poll<bool> {
        let mut state = self.lock();
        if state.calls.is_empty() && !state.is_closed {
            state.driver = Some(cx.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(!state.calls.is_empty())
    }

    /// Trades all that is queued for two empty buffers.
    pub(super) fn take(&self, bytes: &mut Vec<u8>, calls: &mut Vec<Queued>) {
        let mut state = self.lock();
        std::mem::swap(&mut state.bytes, bytes);
        std::mem::swap(&mut state.calls, calls);
        drop(state);
        if bytes.len() >= QUEUED_MAX_BYTES {
            self.room.notify_one();
        }
    }

    pub(super) fn fail_all(&self, cause: &RedisError) {
        let mut calls = Vec::new();
        self.take(&mut Vec::new(), &mut calls);
        for (call, _) in calls {
            call.answer(Err(cause.clone()));
        }
    }

    pub(super) fn close(&self) {
        let mut state = self.lock();
        state.is_closed = true;
        wake_driver(state);
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn wake_driver(mut state: MutexGuard<'_, State>) {
    let driver = state.driver.take();
    drop(state);
    if let Some(driver) = driver {
        driver.wake();
    }
}
