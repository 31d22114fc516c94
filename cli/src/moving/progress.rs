//! A line of progress on standard error, if that is a terminal.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

const PERIOD: Duration = Duration::from_millis(100);
const BAR_COLUMNS: u64 = 30;
const ERASE_LINE: &str = "\r\x1b[K";

/// Dropping it erases the line.
pub(crate) struct Progress {
    verb: &'static str,
    /// In the unit of `done`, if it is known.
    total: Option<u64>,
    done: u64,
    bytes: u64,
    /// `None` without a terminal.
    next_drawing: Option<Instant>,
}

impl Progress {
    pub(crate) fn start(verb: &'static str, total: Option<u64>) -> Self {
        let mut progress = Self {
            verb,
            total,
            done: 0,
            bytes: 0,
            next_drawing: io::stderr().is_terminal().then(Instant::now),
        };
        progress.add(0, 0);
        progress
    }

    /// For a total in bytes.
    pub(crate) fn add_bytes(&mut self, bytes: usize) {
        self.add(bytes, bytes);
    }

    pub(crate) fn add(&mut self, done: usize, bytes: usize) {
        self.done += done as u64;
        self.bytes += bytes as u64;
        let Some(next) = (self.next_drawing.as_mut()).filter(|next| **next <= Instant::now())
        else {
            return;
        };
        *next = Instant::now() + PERIOD;
        let bar = self.total.map(|total| {
            let percent = (self.done.saturating_mul(100) / total.max(1)).min(100);
            let is_done = |column| column * 100 < percent * BAR_COLUMNS;
            let columns = (0..BAR_COLUMNS).map(|it| if is_done(it) { '#' } else { '-' });
            format!("[{}] {percent:3}% ", String::from_iter(columns))
        });
        let (verb, bar, size) = (self.verb, bar.unwrap_or_default(), size(self.bytes));
        draw(&format!("{verb:<11} {bar}{size}"));
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.next_drawing.inspect(|_| draw(""));
    }
}

/// A terminal that has gone is no reason to stop.
fn draw(line: &str) {
    let _ = io::stderr().write_all(format!("{ERASE_LINE}{line}").as_bytes());
}

pub(crate) fn size(bytes: u64) -> String {
    match bytes {
        ..1_000_000 => format!("{bytes} bytes"),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
