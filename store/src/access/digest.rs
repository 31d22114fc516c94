//! SHA-256, the only form in which a user's password is kept.

use std::fmt;

use aws_lc_rs::digest::{SHA256, SHA256_OUTPUT_LEN, digest};
use subtle::{Choice, ConstantTimeEq};

/// The hash of a password or of a user's name. All comparisons take constant time.
#[derive(Clone, Copy)]
pub(crate) struct Digest([u8; SHA256_OUTPUT_LEN]);

impl Digest {
    pub(crate) fn of(text: &[u8]) -> Self {
        let mut bytes = [0; SHA256_OUTPUT_LEN];
        bytes.copy_from_slice(digest(&SHA256, text).as_ref());
        Self(bytes)
    }

    /// Reads exactly 64 hexadecimal digits in lower case.
    pub(crate) fn parse(text: &[u8]) -> Option<Self> {
        parse_hex(text).map(Self)
    }

    pub(crate) fn to_bytes(self) -> [u8; SHA256_OUTPUT_LEN] {
        self.0
    }

    pub(crate) fn to_hex(self) -> String {
        hex(&self.0)
    }

    pub(super) fn equals(&self, other: &Self) -> Choice {
        self.0.ct_eq(&other.0)
    }
}

impl PartialEq for Digest {
    fn eq(&self, other: &Self) -> bool {
        self.equals(other).into()
    }
}

/// Settings may be printed, and hashes must not be.
impl fmt::Debug for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Digest")
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Reads exactly two hexadecimal digits in lower case for each byte.
pub(crate) fn parse_hex<const LENGTH: usize>(text: &[u8]) -> Option<[u8; LENGTH]> {
    let value = |digit: u8| match digit {
        b'0'..=b'9' => Some(digit - b'0'),
        b'a'..=b'f' => Some(digit - b'a' + 10),
        _ => None,
    };
    let mut bytes = [0; LENGTH];
    for (byte, &[high, low]) in bytes.iter_mut().zip(text.as_chunks().0) {
        *byte = value(high)? << 4 | value(low)?;
    }
    (text.len() == 2 * LENGTH).then_some(bytes)
}
