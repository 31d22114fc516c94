//! Guards the speed by what requests cost in link writes, system calls and allocations.
//!
//! No test here asserts a time. A busy machine can spoil a round, so each bound must hold in one of
//! several, and what timers add is allowed for by the time that a round took.

mod allocations;
mod bound;
mod link_writes;
mod load;
mod system_calls;
mod trace;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Allocations are counted for the whole process, so every test holds this while it runs.
fn run_alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}
