//! Asks the kernel for transparent huge pages, which many give only to regions that ask.
//!
//! mimalloc would ask for its own regions, but never once it has started without them.
//!
//! Invariant: the only advice given is `MADV_HUGEPAGE`, which changes neither what a region holds nor
//! whether it is mapped. So it is harmless for any range, even one that has gone meanwhile.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::mm::{Advice, madvise};
use rustix::thread::disable_transparent_huge_pages;

/// mimalloc's regions are at least so large, and stacks are smaller.
const REGION_MIN_BYTES: usize = 32 << 20;

/// Whether they may still be asked for.
static ARE_ALLOWED: Mutex<bool> = Mutex::new(true);

fn permission() -> MutexGuard<'static, bool> {
    ARE_ALLOWED.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn are_allowed() -> bool {
    *permission()
}

/// For the regions that the process has now. A kernel without huge pages refuses, at no harm.
pub(super) fn request() {
    let are_allowed = permission();
    if *are_allowed {
        let _ = disable_transparent_huge_pages(false);
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
        for region in maps.lines().filter_map(large_heap_region) {
            let start = std::ptr::without_provenance_mut(region.start);
            // SAFETY: see the invariant.
            let _ = unsafe { madvise(start, region.len(), Advice::LinuxHugepage) };
        }
    }
}

/// For good.
pub(super) fn forbid() {
    if std::mem::take(&mut *permission()) {
        let _ = disable_transparent_huge_pages(true);
    }
}

fn large_heap_region(line: &str) -> Option<Range<usize>> {
    let (range, _) = line.split_once(" rw-p 00000000 00:00 0")?;
    let (start, end) = range.split_once('-')?;
    let address = |text| usize::from_str_radix(text, 16).ok();
    Some(address(start)?..address(end)?).filter(|region| region.len() >= REGION_MIN_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_large_writable_regions_without_a_file_are_advised() {
        let heap = large_heap_region("10000000-18000000 rw-p 00000000 00:00 0 ");
        assert_eq!(heap, Some(0x1000_0000..0x1800_0000));
        for other in [
            "10000000-10800000 rw-p 00000000 00:00 0 ",
            "10000000-18000000 ---p 00000000 00:00 0 ",
            "10000000-18000000 rw-p 00000000 fe:00 77 /file",
        ] {
            assert_eq!(large_heap_region(other), None, "{other}");
        }
    }
}
