//! Keeps the end of the process from overtaking a thread's first random number.
//!
//! aws-lc frees its root generator as the process exits, and aborts if a thread draws for the first
//! time after that. So a thread that a stop may leave behind draws as it starts, and the server waits
//! for that before it goes. Workers do not, so as to serve at once: `Server::run` waits for their end.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// The very first draw gathers entropy, which is slow under emulation.
const PATIENCE: Duration = Duration::from_secs(10);

/// The threads that have yet to draw.
static UNSEEDED: Mutex<usize> = Mutex::new(0);
static ONE_FEWER: Condvar = Condvar::new();

fn unseeded() -> MutexGuard<'static, usize> {
    UNSEEDED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Wraps the body of a thread that needs random numbers. In an enclave, the kernel's entropy source
/// must have been checked by now.
pub(crate) fn seeded<T>(body: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let counted = Counted::new();
    move || {
        let _ = aws_lc_rs::rand::fill(&mut [0]);
        drop(counted);
        body()
    }
}

/// Is dropped also if the thread cannot be started.
struct Counted;

impl Counted {
    fn new() -> Self {
        *unseeded() += 1;
        Self
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        *unseeded() -= 1;
        ONE_FEWER.notify_all();
    }
}

/// Dropping it waits until every [`seeded`] thread of the process has drawn, or for [`PATIENCE`].
pub(crate) struct SeedingGuard;

impl Drop for SeedingGuard {
    fn drop(&mut self) {
        drop(ONE_FEWER.wait_timeout_while(unseeded(), PATIENCE, |count| *count > 0));
    }
}
