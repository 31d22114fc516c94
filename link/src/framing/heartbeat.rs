//! Tells a quiet peer from a dead one.
//!
//! Silence is counted in ticks and not read from a clock, so time in which this side was itself
//! stalled is not held against the peer.

use std::time::Duration;

use super::LinkError;

/// The time between two ticks.
pub(super) const TICK: Duration = Duration::from_secs(1);
/// The first silent tick sends a ping; by this one its pong is overdue.
const LATE_TICKS: u64 = 2;

/// Whether the peer is answering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// It has been heard from lately.
    Ready,
    /// It has missed a heartbeat. The link stays open.
    Late,
}

pub(super) struct Heartbeat {
    timeout: Duration,
    heard: bool,
    silent_ticks: u64,
}

impl Heartbeat {
    pub(super) fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            heard: true,
            silent_ticks: 0,
        }
    }

    #[inline]
    pub(super) fn hear(&mut self) {
        (self.heard, self.silent_ticks) = (true, 0);
    }

    /// Returns whether the peer should be asked for a sign of life.
    pub(super) fn tick(&mut self) -> Result<bool, LinkError> {
        if std::mem::take(&mut self.heard) {
            return Ok(false);
        }
        self.silent_ticks += 1;
        let seconds = self.silent_ticks * TICK.as_secs();
        if seconds >= self.timeout.as_secs() {
            return Err(LinkError::Silent { seconds });
        }
        Ok(true)
    }

    pub(super) fn health(&self) -> Health {
        if self.silent_ticks < LATE_TICKS {
            Health::Ready
        } else {
            Health::Late
        }
    }
}
