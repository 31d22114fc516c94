//! The program's allocator.

use std::ffi::c_long;
use std::time::Duration;

use mimalloc::MiMalloc;

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

/// mimalloc keeps freed pages for four times this, in case they are wanted again.
const PURGE_DELAY_MILLISECONDS: c_long = 100;
const COLLECT_PAUSE: Duration = Duration::from_millis(200);

/// Gives freed memory back to the system. mimalloc does that only in the course of other work, so
/// a quiet server would keep every table that it has outgrown or flushed.
pub(crate) async fn return_freed_memory() {
    let purge_delay = mimalloc::sys::mi_option_purge_delay;
    mimalloc::option_set(purge_delay, PURGE_DELAY_MILLISECONDS);
    loop {
        tokio::time::sleep(COLLECT_PAUSE).await;
        mimalloc::collect(false);
    }
}
