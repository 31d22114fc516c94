//! mimalloc, for a build of it that aligns its blocks only to 8 bytes unless it is asked for more.
//!
//! Invariant: a layout that needs more goes to mimalloc's functions that take an alignment. Those are
//! right for any build, as is `MiMalloc` for the rest.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};

use mimalloc::{MiMalloc, sys};

const USUAL_ALIGNMENT: usize = 8;

/// The allocator of `vsockv-server`, for a program's `#[global_allocator]`.
#[derive(Clone, Copy, Debug)]
pub struct Allocator;

// SAFETY: see the invariant. A block's alignment never changes, so it is freed as it was made.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that both need.
        unsafe {
            match layout.align() {
                ..=USUAL_ALIGNMENT => MiMalloc.alloc(layout),
                align => sys::mi_malloc_aligned(layout.pad_to_align().size(), align).cast(),
            }
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        unsafe {
            match layout.align() {
                ..=USUAL_ALIGNMENT => MiMalloc.alloc_zeroed(layout),
                align => sys::mi_zalloc_aligned(layout.pad_to_align().size(), align).cast(),
            }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as in `alloc`.
        unsafe {
            match layout.align() {
                ..=USUAL_ALIGNMENT => MiMalloc.realloc(block, layout, size),
                align => sys::mi_realloc_aligned(block.cast(), size.next_multiple_of(align), align)
                    .cast(),
            }
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as in `alloc`.
        unsafe {
            match layout.align() {
                ..=USUAL_ALIGNMENT => MiMalloc.dealloc(block, layout),
                _ => sys::mi_free(block.cast()),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_block_is_aligned_as_asked_and_keeps_its_bytes_when_it_grows() {
        for align in [1, 8, 16, 64, 4096] {
            let mut blocks = Vec::new();
            for size in (1..300).chain((300..200_000).step_by(997)) {
                let layout = Layout::from_size_align(size, align).unwrap();
                // SAFETY: the sizes are not zero, and each block is used within its size.
                unsafe {
                    let (plain, zeroed) = (Allocator.alloc(layout), Allocator.alloc_zeroed(layout));
                    assert_eq!([plain.addr() % align, zeroed.addr() % align], [0, 0]);
                    assert_eq!(zeroed.add(size - 1).replace(7), 0);
                    let grown = Allocator.realloc(zeroed, layout, size + 24);
                    assert_eq!((grown.addr() % align, grown.add(size - 1).read()), (0, 7));
                    let larger = Layout::from_size_align(size + 24, align).unwrap();
                    blocks.extend([(plain, layout), (grown, larger)]);
                }
            }
            for (block, layout) in blocks {
                // SAFETY: each was made with that layout.
                unsafe { Allocator.dealloc(block, layout) };
            }
        }
    }
}
