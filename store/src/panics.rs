//! What a panic costs: one client, or else the whole store.
//!
//! A thread is *changing* from its first change to a key until the keys agree with each other
//! again: the end of the command, or of the transaction or script around it. A panic at any other
//! time leaves the keys sound. One while it is changing halts the store.
//!
//! Unwinding releases locks long before the panic is caught. So every lock that hides a change
//! halts the store before it opens, and whoever gets a shard's lock after that
//! unwinds too. A request pays two stores to a thread-local flag, and two loads for each lock.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use crate::shutdown::Shutdown;
use crate::store::Store;

thread_local! {
    static IS_CHANGING: Cell<bool> = const { Cell::new(false) };
    /// The store was called from a destructor, during a panic that is not its own.
    static CAME_UNWINDING: Cell<bool> = const { Cell::new(false) };
}

/// A panic that has been caught. Its message is gone, since it may quote a key.
#[derive(Debug)]
#[must_use = "pass it to `Session::abort` or `Store::recover`"]
pub struct Panic {
    was_changing: bool,
}

/// Runs `work`, which may call into a store, and catches its panic.
#[inline]
pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T, Panic> {
    let outer = IS_CHANGING.replace(false);
    CAME_UNWINDING.set(thread::panicking());
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    let was_changing = IS_CHANGING.replace(outer);
    outcome.map_err(|_| Panic { was_changing })
}

/// Call this before a change, with the locks that hide it.
#[inline]
pub(crate) fn begin_change() {
    IS_CHANGING.set(true);
}

#[inline]
pub(crate) fn end_change() {
    IS_CHANGING.set(false);
}

pub(crate) fn is_changing() -> bool {
    IS_CHANGING.get()
}

/// Runs a change that is whole in itself, such as an expiry, and so no part of the request's.
pub(crate) fn change_apart<T>(work: impl FnOnce() -> T) -> T {
    let outer = IS_CHANGING.replace(true);
    let outcome = work();
    IS_CHANGING.set(outer);
    outcome
}

/// Whether the keys of one store can be trusted. The locks order every access to it.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Integrity {
    is_lost: AtomicBool,
}

impl Integrity {
    #[inline]
    pub(crate) fn is_lost(&self) -> bool {
        self.is_lost.load(Relaxed)
    }

    /// Call this after taking a lock, and before looking at what it guards.
    #[inline]
    pub(crate) fn check(&self) {
        if self.is_lost() {
            // This passes the panic hook by, so the log shows only the cause.
            panic::resume_unwind(Box::new("the store has halted"));
        }
    }

    /// Call this while unwinding, before a lock opens.
    #[cold]
    pub(crate) fn judge_unwinding(&self) {
        if is_changing() && !CAME_UNWINDING.get() {
            self.is_lost.store(true, Relaxed);
        }
    }
}

impl Store {
    /// Whether a panic has interrupted a change. No key can be reached after that.
    pub fn has_halted(&self) -> bool {
        self.keyspace.journal.integrity.is_lost()
    }

    /// Tidies up after a panic, and asks for a stop if the store has halted.
    #[cold]
    pub fn recover(&self, panic: Panic) {
        if panic.was_changing {
            self.keyspace.journal.integrity.is_lost.store(true, Relaxed);
        }
        if self.has_halted() {
            self.shutdown.raise(Shutdown::Orderly);
        }
        // A long script is listed after it has put up its bar, which unwinding has lifted.
        #[cfg(feature = "scripting")]
        (self.scripts.running.lock()).take_if(|_| !self.gate.is_barred());
    }
}
