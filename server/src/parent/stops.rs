//! Stop requests, from their arrival to their verdict.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;
use vsockv_link::service::{Verdict, is_open};

/// Any further one is closed without a verdict.
const REQUESTS_MAX: usize = 64;
pub(crate) const OTHER_STOP: &str =
    "it was already stopping for another reason, and may not have saved";

#[derive(Default)]
pub(super) struct Stops {
    state: Mutex<State>,
    arrived: Notify,
}

#[derive(Default)]
struct State {
    /// The pipes of those who have asked. They all get the next verdict.
    askers: Vec<UnixStream>,
    /// The server is acting on a request.
    is_taken: bool,
}

impl Stops {
    pub(super) fn add(&self, asker: UnixStream) {
        let mut state = self.state();
        state.askers.retain(is_open);
        if state.askers.len() < REQUESTS_MAX {
            state.askers.push(asker);
            self.arrived.notify_one();
        }
    }

    /// Waits for a request that the server is not acting on, and whose sender has not given up.
    pub(super) async fn take(&self) {
        loop {
            {
                let mut state = self.state();
                state.askers.retain(is_open);
                if !state.is_taken && !state.askers.is_empty() {
                    state.is_taken = true;
                    return;
                }
            }
            self.arrived.notified().await;
        }
    }

    pub(super) fn call_off(&self, cause: &str) {
        self.state().answer(&Verdict::CalledOff(cause.into()));
    }

    /// The server has stopped. Only if a request made it do so is it known to have saved.
    pub(super) fn conclude(&self) {
        let mut state = self.state();
        let verdict = match state.is_taken {
            true => Verdict::Stopping,
            false => Verdict::CalledOff(OTHER_STOP.into()),
        };
        state.answer(&verdict);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// Nothing else is written to these pipes, so they have room.
    fn answer(&mut self, verdict: &Verdict) {
        self.is_taken = false;
        for mut asker in self.askers.drain(..) {
            let _ = asker.write_all(&verdict.encode());
        }
    }
}
