//! What an allocation really takes.

const SMALLEST_BLOCK_BYTES: usize = 8;
/// A larger allocation gets pages of its own.
const SHARED_BLOCK_MAX_BYTES: usize = 80 * 1024;
const PAGE_BYTES: usize = 4096;

/// What the allocator sets aside when asked for `bytes`: it has four sizes in each doubling.
#[inline]
pub(crate) fn block_bytes(bytes: usize) -> usize {
    let step = match bytes {
        ..=SHARED_BLOCK_MAX_BYTES => (bytes.next_power_of_two() / 8).max(SMALLEST_BLOCK_BYTES),
        _ => PAGE_BYTES,
    };
    // A step is a power of two, so this needs no division.
    (bytes + step - 1) & !(step - 1)
}

/// Whether a block of this size lies among others, and so can keep their page from being freed.
pub(crate) fn shares_its_page(bytes: usize) -> bool {
    bytes <= SHARED_BLOCK_MAX_BYTES
}
