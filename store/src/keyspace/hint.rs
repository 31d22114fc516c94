//! Asks the processor to start loading memory.
//!
//! Invariant: a prefetch is only a hint. It is allowed for any address, and changes no memory. The
//! table's tests give it addresses beyond their allocations.

#![allow(unsafe_code)]

#[inline]
pub(super) fn prefetch<T>(address: *const T) {
    // SAFETY: see the invariant.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    // SAFETY: see the invariant.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}
