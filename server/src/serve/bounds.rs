//! The bounds on what anyone who reaches a listener can cause without being a client: links,
//! connections on their way out, and lines in the log.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, SemaphorePermit};
use tracing::warn;

/// Connections that are being refused or closed gently. Any further one is closed at once.
const LEAVING_MAX: usize = 1024;
/// A kind of line may come this often at once, and then once for each pause.
const LINES_BURST: u32 = 300;
const LINE_PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct Bounds {
    max_links: usize,
    links: Semaphore,
    leaving: Semaphore,
    pub(super) link_news: Ration,
    pub(super) link_errors: Ration,
    pub(super) closed_clients: Ration,
}

impl Bounds {
    pub(crate) fn new(max_links: usize) -> Self {
        let max_links = max_links.min(Semaphore::MAX_PERMITS);
        Self {
            max_links,
            links: Semaphore::new(max_links),
            leaving: Semaphore::new(LEAVING_MAX),
            link_news: Ration::new("links that came or went"),
            link_errors: Ration::new("links that failed"),
            closed_clients: Ration::new("clients that passed a limit"),
        }
    }

    /// Half the places are kept from the network, so that nobody there can lock a local shim out.
    pub(super) fn place_for_link(&self, is_local: bool) -> Option<SemaphorePermit<'_>> {
        let kept = if is_local { 0 } else { self.max_links / 2 };
        let place = self.links.try_acquire().ok();
        place.filter(|_| self.links.available_permits() >= kept)
    }

    pub(super) fn place_to_leave(&self) -> Option<SemaphorePermit<'_>> {
        self.leaving.try_acquire().ok()
    }
}

/// Keeps one kind of line from flooding the log, of which a shim gets only the end.
pub(crate) struct Ration {
    subject: &'static str,
    spent: Mutex<Spent>,
}

struct Spent {
    /// Each line moves this on by a pause.
    until: Instant,
    left_out: u64,
}

impl Ration {
    pub(crate) fn new(subject: &'static str) -> Self {
        let spent = Mutex::new(Spent {
            until: Instant::now(),
            left_out: 0,
        });
        Self { subject, spent }
    }

    /// Whether one more line may be logged. If so, it first says how many were not.
    pub(crate) fn allows(&self) -> bool {
        let left_out = self.spend(Instant::now());
        if let Some(count @ 1..) = left_out {
            warn!("left out {count} line(s) about {}", self.subject);
        }
        left_out.is_some()
    }

    fn spend(&self, now: Instant) -> Option<u64> {
        let mut spent = self.spent.lock().unwrap_or_else(PoisonError::into_inner);
        let until = spent.until.max(now) + LINE_PAUSE;
        if until > now + LINE_PAUSE * LINES_BURST {
            spent.left_out += 1;
            return None;
        }
        spent.until = until;
        Some(std::mem::take(&mut spent.left_out))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_burst_one_line_passes_for_each_pause_and_counts_the_rest() {
        let ration = Ration::new("tests");
        let now = Instant::now();
        let passed = (0..LINES_BURST + 7).filter_map(|_| ration.spend(now));
        assert_eq!(passed.count(), LINES_BURST as usize);
        let later = [now + LINE_PAUSE; 2].map(|later| ration.spend(later));
        assert_eq!(later, [Some(7), None]);
    }

    #[test]
    fn the_network_gets_half_the_places_for_links() {
        let bounds = Bounds::new(6);
        let take = |is_local| {
            (0..6)
                .filter_map(|_| bounds.place_for_link(is_local))
                .collect()
        };
        let (far, near): (Vec<_>, Vec<_>) = (take(false), take(true));
        assert_eq!((far.len(), near.len()), (3, 3));
    }
}
