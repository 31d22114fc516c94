//! HyperLogLogs, in strings that are byte for byte those of Redis.
//!
//! ```text
//! | "HYLL" | 0 dense, 1 sparse | 3 unused bytes | cached count, 8 bytes | registers |
//! ```
//!
//! The top bit of the little-endian count says that it is out of date. There are 16,384 registers.
//! The dense form gives each six bits, from the low end of each byte; see [`sparse`] for the other.
//! Clients can write these strings, so nothing about one is taken on trust.

mod estimate;
mod sparse;

pub(crate) use self::estimate::estimate;
pub(crate) use self::sparse::describe;

use std::ops::Range;

const MAGIC: &[u8] = b"HYLL";
const FORM_AT: usize = 4;
const DENSE: u8 = 0;
const SPARSE: u8 = 1;
const CACHE_AT: usize = 8;
const HEADER_BYTES: usize = 16;
/// Where the cached count lies, with the bit that says it is stale.
pub(crate) const CACHE_SPAN: Range<usize> = CACHE_AT..HEADER_BYTES;
const STALE: u8 = 0x80;

const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;
const REGISTER_BITS: usize = 6;
const REGISTER_MASK: u8 = (1 << REGISTER_BITS) - 1;
const DENSE_BYTES: usize = HEADER_BYTES + REGISTERS * REGISTER_BITS / 8;
/// A sparse form with a run of two bytes for each register. No longer string is sound.
pub(crate) const MAX_BYTES: usize = HEADER_BYTES + 2 * REGISTERS;

/// The runs of a sparse form do not cover the registers exactly.
pub(crate) struct Corrupt;

/// One byte for each register.
pub(crate) type Registers = Box<[u8; REGISTERS]>;

/// A register, and the value that an element raises it to.
pub(crate) type Mark = (usize, u8);

pub(crate) fn no_registers() -> Registers {
    Box::new([0; REGISTERS])
}

pub(crate) fn empty() -> Vec<u8> {
    let mut bytes = [MAGIC, &[SPARSE]].concat();
    bytes.resize(HEADER_BYTES, 0);
    sparse::push_run(&mut bytes, 0, REGISTERS);
    bytes
}

/// The other functions may be given only strings that pass this.
pub(crate) fn has_header(bytes: &[u8]) -> bool {
    bytes.len() >= HEADER_BYTES
        && bytes.starts_with(MAGIC)
        && (bytes[FORM_AT] == SPARSE || (is_dense(bytes) && bytes.len() == DENSE_BYTES))
}

pub(crate) fn is_dense(bytes: &[u8]) -> bool {
    bytes[FORM_AT] == DENSE
}

pub(crate) fn cached_count(bytes: &[u8]) -> Option<u64> {
    let count = i64::from_le_bytes(*bytes[CACHE_AT..].first_chunk()?);
    count.try_into().ok()
}

pub(crate) fn set_cached_count(bytes: &mut [u8], count: u64) {
    bytes[CACHE_SPAN].copy_from_slice(&count.to_le_bytes());
}

pub(crate) fn mark_stale(bytes: &mut [u8]) {
    bytes[HEADER_BYTES - 1] |= STALE;
}

/// The low bits of its hash choose the register, and the zeros above them count.
pub(crate) fn mark_of(element: &[u8]) -> Mark {
    let hash = estimate::hash(element);
    let zeros = (hash >> INDEX_BITS | 1 << (u64::BITS - INDEX_BITS)).trailing_zeros();
    (
        (hash % REGISTERS as u64).try_into().unwrap_or(0),
        zeros.to_le_bytes()[0] + 1,
    )
}

/// Raises `registers` to those of a string.
pub(crate) fn merge_into(registers: &mut Registers, bytes: &[u8]) -> Result<(), Corrupt> {
    if !is_dense(bytes) {
        return sparse::merge_into(registers, &bytes[HEADER_BYTES..]);
    }
    for (index, register) in registers.iter_mut().enumerate() {
        *register = dense_register(bytes, index).max(*register);
    }
    Ok(())
}

/// Returns whether a register rose. A sparse form turns dense rather than pass `sparse_max_bytes`.
pub(crate) fn raise(
    bytes: &mut Vec<u8>,
    mark: Mark,
    sparse_max_bytes: usize,
) -> Result<bool, Corrupt> {
    if !is_dense(bytes) {
        if let Some(has_risen) = sparse::raise(bytes, mark, sparse_max_bytes)? {
            return Ok(has_risen);
        }
        make_dense(bytes)?;
    }
    Ok(raise_dense(bytes, mark))
}

pub(crate) fn raise_dense(bytes: &mut [u8], (index, value): Mark) -> bool {
    let current = dense_register(bytes, index);
    if value > current {
        let bit = index * REGISTER_BITS;
        let flips = u16::from(value ^ current) << (bit % 8);
        let places = bytes[HEADER_BYTES + bit / 8..].iter_mut();
        places
            .zip(flips.to_le_bytes())
            .for_each(|(byte, flip)| *byte ^= flip);
    }
    value > current
}

/// The bytes that hold a register of the dense form. The last register has only the first.
pub(crate) fn dense_span((index, _): Mark) -> Range<usize> {
    let start = HEADER_BYTES + index * REGISTER_BITS / 8;
    start..start + 2
}

pub(crate) fn make_dense(bytes: &mut Vec<u8>) -> Result<(), Corrupt> {
    let mut registers = no_registers();
    merge_into(&mut registers, bytes)?;
    bytes.truncate(HEADER_BYTES);
    bytes.resize(DENSE_BYTES, 0);
    bytes[FORM_AT] = DENSE;
    for mark in registers.iter().copied().enumerate() {
        raise_dense(bytes, mark);
    }
    Ok(())
}

fn dense_register(bytes: &[u8], index: usize) -> u8 {
    let bit = index * REGISTER_BITS;
    let at = HEADER_BYTES + bit / 8;
    let pair = u16::from_le_bytes([bytes[at], bytes.get(at + 1).copied().unwrap_or(0)]);
    (pair >> (bit % 8)).to_le_bytes()[0] & REGISTER_MASK
}
