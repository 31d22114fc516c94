//! Pipes that have been offered, until somebody needs one.

use std::os::unix::net::UnixStream;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Instant;

use vsockv_link::service::is_open;

pub(super) struct Shelf {
    pipes: Mutex<Vec<UnixStream>>,
    capacity: usize,
    filled: Condvar,
}

impl Shelf {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            pipes: Mutex::default(),
            capacity,
            filled: Condvar::new(),
        }
    }

    /// If it is full, the oldest pipe is closed.
    pub(super) fn put(&self, pipe: UnixStream) {
        let mut pipes = self.pipes.lock().unwrap_or_else(PoisonError::into_inner);
        pipes.retain(is_open);
        if pipes.len() == self.capacity {
            pipes.remove(0);
        }
        pipes.push(pipe);
        self.filled.notify_all();
    }

    /// The newest pipe that is still open. It blocks until there is one, or until `deadline`.
    pub(super) fn take(&self, deadline: Instant) -> Option<UnixStream> {
        let pipes = self.pipes.lock().unwrap_or_else(PoisonError::into_inner);
        let patience = deadline.saturating_duration_since(Instant::now());
        let waited = self.filled.wait_timeout_while(pipes, patience, |pipes| {
            pipes.retain(is_open);
            pipes.is_empty()
        });
        waited.unwrap_or_else(PoisonError::into_inner).0.pop()
    }
}
