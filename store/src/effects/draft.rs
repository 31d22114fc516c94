//! The effects of what this thread is doing, until they become a record of the journal.
//!
//! That happens just before the first of the locks that hide them opens. So records are in the
//! order in which others can see their changes, and each is all of a command, a transaction or a
//! script.

use std::cell::{Cell, RefCell};

use super::Field;

/// What a thread keeps allocated between records.
const RETAINED_BYTES: usize = 64 * 1024;

thread_local! {
    static DRAFT: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    /// While this thread has shut the gate, a shard's lock is not the last that hides a change.
    static EXTENSIONS: Cell<u32> = const { Cell::new(0) };
}

#[inline]
pub(crate) fn with<T>(work: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    DRAFT.with_borrow_mut(work)
}

#[inline(never)]
pub(crate) fn put<'a>(field: &impl Field<'a>) {
    with(|draft| field.put(draft));
}

pub(crate) fn len() -> usize {
    with(|draft| draft.len())
}

/// Keeps the draft open until [`end_extension`] is called on this thread.
pub(crate) fn extend() {
    EXTENSIONS.set(EXTENSIONS.get() + 1);
}

pub(crate) fn end_extension() {
    EXTENSIONS.set(EXTENSIONS.get() - 1);
}

/// Hands over the draft and empties it, unless it is empty or kept open.
#[inline]
pub(crate) fn finish(take: impl FnOnce(&[u8])) {
    if EXTENSIONS.get() > 0 {
        return;
    }
    // A thread that is ending has no draft.
    let _ = DRAFT.try_with(|draft| {
        let mut draft = draft.borrow_mut();
        if !draft.is_empty() {
            take(&draft);
            draft.clear();
            draft.shrink_to(RETAINED_BYTES);
        }
    });
}
