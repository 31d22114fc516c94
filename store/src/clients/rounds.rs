//! The limits that are given in seconds: `timeout`, and the soft limits on unread replies.
//!
//! A round visits every client once a second. Between two rounds, a client's worker only leaves
//! marks for the next.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use super::{ClientRecord, Clients, Kill, Rank};
use crate::config::Settings;
use crate::time::{Moment, SharedMoment, Time};

const ROUND_PERIOD: Duration = Duration::from_secs(1);

/// What the rounds know about one client.
pub(super) struct Marks {
    /// It has sent or been sent something since the last round.
    has_stirred: AtomicBool,
    /// Its request waits, so the silence is the server's.
    is_paused: AtomicBool,
    /// The fewest bytes of replies that have waited since the last round.
    least_output_bytes: AtomicUsize,
    quiet_since: SharedMoment,
    lagging_since: SharedMoment,
}

impl Marks {
    pub(super) fn new(now: Moment) -> Self {
        Self {
            has_stirred: AtomicBool::new(false),
            is_paused: AtomicBool::new(false),
            least_output_bytes: AtomicUsize::new(0),
            quiet_since: SharedMoment::new(now),
            lagging_since: SharedMoment::new(now),
        }
    }
}

impl ClientRecord {
    /// Its worker calls this after each turn and each write.
    #[inline]
    pub(crate) fn note_activity(&self, output_bytes: usize, is_paused: bool) {
        self.output_bytes.store(output_bytes, Relaxed);
        self.marks.has_stirred.store(true, Relaxed);
        self.marks.is_paused.store(is_paused, Relaxed);
        if output_bytes < self.marks.least_output_bytes.load(Relaxed) {
            self.marks.least_output_bytes.store(output_bytes, Relaxed);
        }
    }

    fn has_idled(&self, timeout: Duration, now: Time) -> bool {
        let listens = self.is_subscriber() || self.is_monitor();
        let marks = &self.marks;
        if marks.has_stirred.swap(false, Relaxed) || marks.is_paused.load(Relaxed) || listens {
            marks.quiet_since.set(now);
        }
        !timeout.is_zero()
            && now.since(marks.quiet_since.get()) >= timeout
            && self.rank() != Rank::InProcess
    }

    /// Whether it has stayed past its soft limit, without a break, for too long.
    fn keeps_lagging(&self, settings: &Settings, now: Time) -> bool {
        let (limit, marks) = (settings.output_limit(self.is_subscriber()), &self.marks);
        let least_bytes = (marks.least_output_bytes).swap(self.output_bytes.load(Relaxed), Relaxed);
        if limit.soft_bytes == 0 || least_bytes + self.mailbox.bytes() <= limit.soft_bytes {
            marks.lagging_since.set(now);
            return false;
        }
        now.since(marks.lagging_since.get()).as_secs() >= limit.soft_seconds.into()
    }
}

impl Clients {
    /// Closes the clients that lag or are idle, unless they may be, if a round is due.
    pub(crate) fn make_round(
        &self,
        settings: &Settings,
        now: Time,
        may_idle: impl Fn(u64) -> bool,
    ) {
        if !self.last_round.start_round(ROUND_PERIOD, now) {
            return;
        }
        for client in self.list() {
            if client.keeps_lagging(settings, now) {
                client.kill(Kill::SlowReader);
            } else if client.has_idled(settings.idle_timeout, now) && !may_idle(client.id) {
                client.kill(Kill::Idle);
            }
        }
    }
}
