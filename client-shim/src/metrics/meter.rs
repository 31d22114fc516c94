//! What one lane shows of itself, through all the links that it has in turn.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use tokio::sync::watch;
use vsockv_link::{Figures, Health};

use super::histogram::{Count, Histogram};

/// Bytes, from 64 to a full batch.
pub(super) type BatchSizes = Histogram<6, 11>;
/// Microseconds, from 16 to about two seconds.
pub(super) type RoundTrips = Histogram<4, 19>;

/// What a link can be asked. Questions are numbered, and one answer serves all asked before it.
#[derive(Clone, Copy)]
pub(super) enum Question {
    Ping,
    Figures,
}

/// Lanes run on different cores, so each meter has cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Meter {
    /// Each of the lane's clients holds a clone.
    pub(crate) seats: Arc<()>,
    pub(super) sent: BatchSizes,
    pub(super) received: BatchSizes,
    pub(super) round_trips: RoundTrips,
    pub(super) links_opened: Count,
    pub(super) writes: Count,
    pub(super) full_writes: Count,
    /// The number of the latest [`Question`] of each kind.
    asked: [AtomicU64; 2],
    pub(super) state: watch::Sender<State>,
}

#[derive(Default)]
pub(super) struct State {
    /// `None` while there is no link.
    pub(super) health: Option<Health>,
    pub(super) link_task: Option<Waker>,
    /// The number of the latest answered [`Question`] of each kind.
    pub(super) answered: [u64; 2],
    /// The latest answer about them. `None` means that the server gives none.
    pub(super) figures: Option<Figures>,
}

impl Meter {
    pub(crate) fn client_count(&self) -> usize {
        Arc::strong_count(&self.seats) - 1
    }

    pub(super) fn health(&self) -> Option<Health> {
        self.state.borrow().health
    }

    pub(super) fn figures(&self) -> Option<Figures> {
        self.state.borrow().figures.clone()
    }

    #[inline]
    pub(super) fn asked(&self, question: Question) -> u64 {
        self.asked[question as usize].load(Relaxed)
    }

    /// Asks at once. The future gives true at the answer, or false if the link goes down first.
    pub(super) fn ask(&self, question: Question) -> impl Future<Output = bool> + use<> {
        let number = self.asked[question as usize].fetch_add(1, Relaxed) + 1;
        let mut state = self.state.subscribe();
        if let Some(task) = &state.borrow().link_task {
            task.wake_by_ref();
        }
        async move {
            let is_answered = |state: &State| state.answered[question as usize] >= number;
            let settled = state.wait_for(|state| is_answered(state) || state.health.is_none());
            settled.await.is_ok_and(|state| is_answered(&state))
        }
    }
}
