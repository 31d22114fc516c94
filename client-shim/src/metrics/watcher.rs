//! Keeps a lane's meter up to date while a link is up. There is no I/O here.
//!
//! Nothing is done for each request. A batch costs two additions, and a timed round trip two
//! readings of the clock.

use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use tracing::warn;
use vsockv_link::{
    Event, Figures, FiguresError, Health, Link, MESSAGE_MAX_BYTES, StreamId, Traffic,
};

use super::meter::{Meter, Question};

pub(crate) struct Watcher {
    meter: Arc<Meter>,
    has_given_waker: bool,
    /// The number of the latest [`Question`] of each kind that has gone to the server.
    taken: [u64; 2],
    /// The link's number for the ping whose pong answers that question.
    awaited_pong: Option<u64>,
    /// The number of the latest ping that has left.
    last_ping: u64,
    /// One ping at a time is timed: its number, and when it left.
    stopwatch: Option<(u64, Instant)>,
    /// Partial batches since the last count of all.
    partial_batches: usize,
    stream: Option<StreamId>,
    /// What has arrived of a report that has been asked for.
    report: Option<Vec<u8>>,
}

impl Watcher {
    pub(crate) fn new(meter: Arc<Meter>, link: &mut Link) -> Self {
        meter.links_opened.add(1);
        let taken = meter.state.borrow().answered;
        let watcher = Self {
            meter,
            has_given_waker: false,
            taken,
            awaited_pong: None,
            last_ping: 0,
            stopwatch: None,
            partial_batches: 0,
            stream: link.open_metrics(),
            report: None,
        };
        watcher.show_health(Some(link.health()));
        watcher
    }

    pub(crate) fn show_health(&self, health: Option<Health>) {
        self.meter.state.send_modify(|state| state.health = health);
    }

    #[inline]
    pub(crate) fn count_received(&self, batch_bytes: usize) {
        self.meter.received.add(batch_bytes as u64, 1);
    }

    /// Flushes the link, and notes what that sends.
    #[inline]
    pub(crate) fn flush(&mut self, link: &mut Link) {
        if let batch_bytes @ 1.. = link.flush() {
            self.meter.sent.add(batch_bytes as u64, 1);
            self.partial_batches += 1;
        }
        let latest = link.pings_sent();
        if std::mem::replace(&mut self.last_ping, latest) < latest && self.stopwatch.is_none() {
            self.stopwatch = Some((latest, Instant::now()));
        }
    }

    /// Of the batches sealed since the last call, those that no flush has made were full.
    #[inline]
    pub(crate) fn count_sent(&mut self, traffic: Traffic) {
        self.meter.writes.add(traffic.writes as u64);
        self.meter.full_writes.add(traffic.full_writes as u64);
        let partial = std::mem::take(&mut self.partial_batches);
        if let full @ 1.. = traffic.batches_written.saturating_sub(partial) {
            self.meter.sent.add(MESSAGE_MAX_BYTES as u64, full as u64);
        }
    }

    /// Notes the pongs that have come, and passes new questions on. `task` is woken for the next.
    #[inline]
    pub(crate) fn attend(&mut self, link: &mut Link, task: &Waker) {
        if !std::mem::replace(&mut self.has_given_waker, true) {
            (self.meter.state).send_modify(|state| state.link_task = Some(task.clone()));
        }
        let answered = link.pings_answered();
        if let Some((_, left)) = self.stopwatch.take_if(|(ping, _)| *ping <= answered) {
            let micros = left.elapsed().as_micros().try_into().unwrap_or(u64::MAX);
            self.meter.round_trips.add(micros, 1);
        }
        if self
            .awaited_pong
            .take_if(|ping| *ping <= answered)
            .is_some()
        {
            self.answer(Question::Ping, None);
        }
        if self.is_due(Question::Ping) && self.awaited_pong.is_none() {
            self.take_on(Question::Ping);
            link.ping();
            self.awaited_pong = Some(link.pings_sent());
        }
        if self.is_due(Question::Figures) && self.report.is_none() {
            self.ask_for_figures(link);
        }
    }

    /// Deals with an event of the metrics stream, and returns whether it was one.
    #[inline]
    pub(crate) fn claim(&mut self, event: &Event<'_>, link: &mut Link) -> bool {
        match *event {
            Event::Data(id, bytes) if self.stream == Some(id) => self.receive(id, bytes, link),
            Event::Closed(id) if self.stream == Some(id) => self.give_up(),
            _ => return false,
        }
        true
    }

    #[inline]
    fn is_due(&self, question: Question) -> bool {
        self.meter.asked(question) > self.taken[question as usize]
    }

    fn take_on(&mut self, question: Question) {
        self.taken[question as usize] = self.meter.asked(question);
    }

    #[cold]
    fn ask_for_figures(&mut self, link: &mut Link) {
        match self.stream {
            None => {
                self.take_on(Question::Figures);
                self.answer(Question::Figures, None);
            }
            Some(id) if link.sendable(id) > 0 => {
                self.take_on(Question::Figures);
                link.send(id, &[0]);
                self.report = Some(Vec::new());
            }
            // Room comes with a write or a frame, and the link's task runs for either.
            Some(_) => {}
        }
    }

    #[cold]
    fn receive(&mut self, id: StreamId, bytes: &[u8], link: &mut Link) {
        link.release(id, bytes.len());
        let decoded = (self.report.as_mut()).map_or(Err(FiguresError::Surplus), |report| {
            report.extend(bytes);
            Figures::decode(report)
        });
        match decoded {
            Ok(None) => {}
            Ok(figures) => {
                self.report = None;
                self.answer(Question::Figures, figures);
            }
            Err(cause) => {
                warn!("takes no more of the server's figures on this link: {cause}");
                link.close(id);
                self.give_up();
            }
        }
    }

    fn give_up(&mut self) {
        (self.stream, self.report) = (None, None);
        self.answer(Question::Figures, None);
    }

    #[cold]
    fn answer(&self, question: Question, figures: Option<Figures>) {
        self.meter.state.send_modify(|state| {
            state.answered[question as usize] = self.taken[question as usize];
            if let Question::Figures = question {
                state.figures = figures;
            }
        });
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.show_health(None);
    }
}
