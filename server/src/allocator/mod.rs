//! The allocator for a program that does nothing but serve. The library never installs it.

mod aligned;
mod huge_pages;

use std::ffi::c_long;
use std::hint::black_box;
use std::time::Duration;

use mimalloc::sys;
use vsockv_store::Host;

pub use self::aligned::Allocator;
use crate::Server;
use crate::host::Process;

/// mimalloc keeps freed pages for four times this, in case they are wanted again.
const PURGE_DELAY_MILLISECONDS: c_long = 100;
/// Decades. With purging off, not even the server could ask for it.
const NO_PURGE_DELAY_MILLISECONDS: c_long = 1 << 40;
const COLLECT_PAUSE: Duration = Duration::from_millis(200);
/// The half-used pages that a thread may keep to itself, for each size. Others can neither fill
/// nor free those.
const OWN_PAGES_MAX: c_long = 8;
/// mimalloc sets a region aside for one kind of page until all of it is free, which another thread
/// can prevent. So the regions are to be of the kind that most keys need.
const PREFAULT_BLOCK_BYTES: usize = 4096;
/// Huge pages waste 10 MB or more, so a smaller process gets none.
const HUGE_PAGES_FROM_BYTES: usize = 128 << 20;
/// After so much growth, the allocator may have a new region.
const HUGE_PAGES_STEP_BYTES: usize = 32 << 20;

impl Allocator {
    /// Puts the process's memory at the server's disposal, as [`Server::own_process`] does, and
    /// tunes this allocator for it. Call it once, within a Tokio runtime.
    pub fn serve(server: &Server) {
        let settings = server.settings();
        mimalloc::option_set(sys::mi_option_page_max_reclaim, OWN_PAGES_MAX);
        if settings.disables_huge_pages {
            huge_pages::forbid();
        }
        server.own_process(release);
        match settings.prefault_bytes() {
            0 => drop(tokio::spawn(mind_memory())),
            bytes => prefault(bytes),
        }
    }
}

/// Gives freed memory back to the system. mimalloc does that only in the course of other work, so
/// a quiet server would keep every table that it has outgrown or flushed.
async fn mind_memory() {
    mimalloc::option_set(sys::mi_option_purge_delay, PURGE_DELAY_MILLISECONDS);
    let (process, mut next_request_bytes) = (Process::new(&[]), HUGE_PAGES_FROM_BYTES);
    loop {
        tokio::time::sleep(COLLECT_PAUSE).await;
        mimalloc::collect(false);
        if huge_pages::are_allowed()
            && let bytes = process.private_bytes()
            && bytes >= next_request_bytes
        {
            huge_pages::request();
            next_request_bytes = bytes + HUGE_PAGES_STEP_BYTES;
        }
    }
}

/// Memory is tight, and the kernel would fill the freed gaps again to make huge pages.
fn release() {
    huge_pages::forbid();
    mimalloc::collect(true);
}

/// Leaves the allocator with this many free bytes, all resident. It asks for no huge pages: what
/// they waste would take the process past its bound, and have all of this given back.
fn prefault(bytes: usize) {
    mimalloc::option_set(sys::mi_option_purge_delay, NO_PURGE_DELAY_MILLISECONDS);
    let blocks = (0..bytes / PREFAULT_BLOCK_BYTES).map(|_| vec![1u8; PREFAULT_BLOCK_BYTES]);
    black_box(Vec::from_iter(blocks));
}
