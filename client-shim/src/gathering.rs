//! Decides when a batch has gathered enough requests. There is no I/O here.
//!
//! A batch costs the server as much as dozens of small requests. So while many clients are busy, a
//! small one waits: for the answer to the batch before it, or else for as long as requests keep coming
//! fast. A lone request waits only if it is the first after such load, and then for one nap.

use std::time::Duration;

/// What the link's thread sleeps for. With the kernel's slack, that takes about [`NAP_TAKES`].
pub(crate) const NAP: Duration = Duration::from_micros(50);
const NAP_TAKES: Duration = Duration::from_micros(100);
/// Fewer requests at once are chance, and no sign of load.
const SENDERS_MIN: usize = 4;
/// With fewer on average, naps are not worth their time.
const SENDERS_PER_NAP_MIN: usize = 3;
/// A batch waits for this part of the busy clients at most, so that the others keep both ends at work.
const BUSY_CLIENTS_DIVISOR: usize = 4;
/// With this much traffic since the last batch, bytes cost more than batches do.
const BULK_BYTES: usize = 16 * 1024;
/// The clients that send within so many reads count as busy.
const CENSUS_READS: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Send,
    /// Ask again once the sockets have been polled.
    LookAgain,
    /// The same, after a [`NAP`].
    Nap,
    /// Ask again when the server or a client has sent something.
    AwaitAnswer,
}

/// The census in which a client was last counted.
#[derive(Default)]
pub(crate) struct Stamp(u64);

#[derive(Default)]
pub(crate) struct Gathering {
    patience: Duration,
    batch: Batch,
    /// The naps of the last batch were worth their time, so even one request is likely to get company.
    is_rush: bool,
    busy_clients: usize,
    census: Census,
}

#[derive(Default)]
struct Batch {
    /// The reads that it holds.
    senders: usize,
    /// In both directions.
    traffic_bytes: usize,
    naps: u32,
    senders_before_naps: usize,
    latest: Option<Verdict>,
}

#[derive(Default)]
struct Census {
    finished: u64,
    reads: usize,
    clients: usize,
}

impl Gathering {
    /// The naps of one batch take about `patience` at most. With none, no batch waits.
    pub(crate) fn new(patience: Duration) -> Self {
        Self {
            patience,
            ..Self::default()
        }
    }

    /// A client has added to the batch.
    #[inline]
    pub(crate) fn note_request(&mut self, stamp: &mut Stamp, bytes: usize) {
        self.batch.senders += 1;
        self.batch.traffic_bytes += bytes;
        let census = &mut self.census;
        let current = census.finished + 1;
        census.clients += usize::from(std::mem::replace(&mut stamp.0, current) != current);
        census.reads += 1;
        if census.reads == CENSUS_READS {
            self.busy_clients = census.clients;
            *census = Census {
                finished: current,
                ..Census::default()
            };
        }
    }

    pub(crate) fn note_replies(&mut self, bytes: usize) {
        self.batch.traffic_bytes += bytes;
    }

    /// For a batch that could leave. `is_server_busy` if that has yet to answer an earlier one.
    pub(crate) fn decide(&mut self, is_server_busy: bool) -> Verdict {
        let batch = &mut self.batch;
        let senders_min = if self.is_rush { 1 } else { SENDERS_MIN };
        let may_wait = (senders_min..self.busy_clients / BUSY_CLIENTS_DIVISOR)
            .contains(&batch.senders)
            && batch.traffic_bytes < BULK_BYTES
            && NAP_TAKES * (batch.naps + 1) <= self.patience;
        if batch.naps == 0 {
            batch.senders_before_naps = batch.senders;
        }
        let have_naps_paid =
            batch.senders - batch.senders_before_naps >= SENDERS_PER_NAP_MIN * batch.naps as usize;
        let verdict = match batch.latest {
            _ if may_wait && is_server_busy => Verdict::AwaitAnswer,
            // Even a few clients have often sent more while the first were read.
            None if self.busy_clients != 1 => Verdict::LookAgain,
            Some(Verdict::LookAgain | Verdict::Nap) if may_wait && have_naps_paid => Verdict::Nap,
            _ => Verdict::Send,
        };
        batch.latest = Some(verdict);
        batch.naps += u32::from(verdict == Verdict::Nap);
        if verdict == Verdict::Send {
            self.is_rush = batch.naps > 0 && have_naps_paid;
            *batch = Batch::default();
        }
        verdict
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A new batch with `senders` small requests, after `busy_clients` have each sent many.
    fn gathering(busy_clients: usize, senders: usize) -> Gathering {
        let mut gathering = Gathering::new(5 * NAP_TAKES);
        let mut stamps = Vec::from_iter((0..busy_clients).map(|_| Stamp::default()));
        (0..CENSUS_READS)
            .for_each(|read| gathering.note_request(&mut stamps[read % busy_clients], 1));
        gathering.batch = Batch {
            senders,
            ..Batch::default()
        };
        gathering
    }

    fn naps(gathering: &mut Gathering, senders_per_nap: usize) -> usize {
        let verdicts = std::iter::from_fn(|| {
            let verdict = gathering.decide(false);
            gathering.batch.senders += usize::from(verdict == Verdict::Nap) * senders_per_nap;
            (verdict != Verdict::Send).then_some(verdict)
        });
        verdicts.filter(|&verdict| verdict == Verdict::Nap).count()
    }

    #[test]
    fn a_batch_waits_only_while_a_crowd_keeps_sending_small_requests() {
        assert_eq!(
            naps(&mut gathering(200, 4), 23),
            2,
            "a quarter of the busy clients"
        );
        assert_eq!(
            naps(&mut gathering(2000, 4), 23),
            5,
            "until its patience ends"
        );
        assert_eq!(naps(&mut gathering(200, 4), 2), 1, "requests are rare");
        assert_eq!(naps(&mut gathering(200, 3), 23), 0, "few came together");
        assert_eq!(naps(&mut gathering(16, 4), 23), 0, "few clients are busy");
        let mut bulky = gathering(200, 4);
        bulky.note_replies(BULK_BYTES);
        assert_eq!(naps(&mut bulky, 23), 0);
        assert_eq!(gathering(1, 1).decide(true), Verdict::Send);
    }

    #[test]
    fn a_rush_lasts_until_a_nap_brings_too_little() {
        let mut gathering = gathering(200, 4);
        assert_eq!(naps(&mut gathering, 23), 2);
        for (senders_per_nap, expected) in [(3, 5), (0, 1), (23, 0)] {
            gathering.batch.senders = 1;
            assert_eq!(naps(&mut gathering, senders_per_nap), expected);
        }
    }

    #[test]
    fn a_batch_that_has_awaited_an_answer_leaves_with_it() {
        let mut gathering = gathering(200, 4);
        let verdicts = [true, true, false].map(|is_busy| gathering.decide(is_busy));
        assert_eq!(
            verdicts,
            [Verdict::AwaitAnswer, Verdict::AwaitAnswer, Verdict::Send]
        );
    }
}
