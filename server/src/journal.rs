//! The log lines that wait for a shim to fetch them, since a production enclave has no console.
//!
//! The parent reads these lines. Nothing that is logged may hold a key, a value, a secret or any
//! other text that came from a client.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::Waker;

const KEPT_MAX_BYTES: usize = 64 * 1024;
const GAP_NOTICE: &[u8] = b"(some lines were lost, as they came faster than they were fetched)\n";

/// One for the process, as its log is.
static JOURNAL: Mutex<Journal> = Mutex::new(Journal::new());

/// Keeps one line of the log, with its line feed, for the shims.
pub fn relay_log_line(line: &[u8]) {
    journal().record(line);
}

fn journal() -> MutexGuard<'static, Journal> {
    JOURNAL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Lines are numbered from the start of the process.
struct Journal {
    lines: VecDeque<Box<[u8]>>,
    kept_bytes: usize,
    first_kept: usize,
    first_unsent: usize,
    readers: Vec<Weak<Waker>>,
}

impl Journal {
    const fn new() -> Self {
        Self {
            lines: VecDeque::new(),
            kept_bytes: 0,
            first_kept: 0,
            first_unsent: 0,
            readers: Vec::new(),
        }
    }

    fn record(&mut self, line: &[u8]) {
        self.lines.push_back(line.into());
        self.kept_bytes += line.len();
        while let Some(oldest) = self
            .lines
            .pop_front_if(|_| self.kept_bytes > KEPT_MAX_BYTES)
        {
            self.kept_bytes -= oldest.len();
            self.first_kept += 1;
        }
        for reader in self.readers.iter().filter_map(Weak::upgrade) {
            reader.wake_by_ref();
        }
    }

    /// The line numbered `next`, which then moves on.
    fn read(&mut self, next: &mut usize) -> Option<&[u8]> {
        let Some(index) = next.checked_sub(self.first_kept) else {
            *next = self.first_kept;
            return Some(GAP_NOTICE);
        };
        let line = self.lines.get(index)?;
        *next += 1;
        self.first_unsent = self.first_unsent.max(*next);
        Some(line)
    }
}

/// Follows the journal for one shim, from the first line that no shim has had.
pub(crate) struct Reader {
    next_line: usize,
    rest_of_line: Vec<u8>,
    _waker: Arc<Waker>,
}

impl Reader {
    /// `waker` is woken for each new line.
    pub(crate) fn new(waker: Waker) -> Self {
        let (mut journal, waker) = (journal(), Arc::new(waker));
        journal.readers.retain(|reader| reader.strong_count() > 0);
        journal.readers.push(Arc::downgrade(&waker));
        Self {
            next_line: journal.first_unsent,
            rest_of_line: Vec::new(),
            _waker: waker,
        }
    }

    /// Takes up to `room` bytes of one line, and none if there is no new line.
    pub(crate) fn take(&mut self, room: usize) -> Vec<u8> {
        if self.rest_of_line.is_empty() && room > 0 {
            let mut journal = journal();
            self.rest_of_line = journal.read(&mut self.next_line).unwrap_or_default().into();
        }
        let count = self.rest_of_line.len().min(room);
        self.rest_of_line.drain(..count).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_that_falls_behind_is_told_and_goes_on_with_whole_lines() {
        let (mut journal, mut next) = (Journal::new(), 0);
        let line = |number: usize| format!("{number:01023}\n").into_bytes();
        (0..100).for_each(|number| journal.record(&line(number)));
        assert_eq!(journal.read(&mut next), Some(GAP_NOTICE));
        for number in 36..100 {
            assert_eq!(journal.read(&mut next), Some(line(number).as_slice()));
        }
        assert_eq!(journal.read(&mut next), None);
        assert_eq!(journal.first_unsent, 100);
    }
}
