//! Which enclaves to trust.

use std::collections::{BTreeMap, BTreeSet};

use super::payload::{PCR_INDEX_MAX, PCR_LENGTHS_BYTES};
use super::{InputError, Verified, VerifyError, policy_file};

/// The allowed values of some PCRs, in lower-case hex.
pub(super) type Allowed = BTreeMap<u8, BTreeSet<String>>;

/// Which enclaves to trust: those that match one allowed image, if any is named, and every
/// required PCR.
///
/// An image matches as a whole. One image's kernel with another's application is neither of them.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    images: Vec<Allowed>,
    required: Allowed,
    /// Accept an enclave in debug mode, whose PCR0, PCR1 and PCR2 are zeros.
    pub allow_debug: bool,
    /// Accept a server whose image says `insecure-enclave yes`.
    pub allow_insecure: bool,
    /// Accept any image if no PCR is named.
    pub allow_empty: bool,
}

impl Policy {
    /// Allows the image with this PCR0, given in hex.
    pub fn allow_image(&mut self, pcr0: &str) -> Result<(), InputError> {
        self.images.push([(0, [pcr_value(0, pcr0)?].into())].into());
        Ok(())
    }

    /// Allows each image in a file: PCR0 values in hex, one a line, or JSON from nitro-cli.
    pub fn allow_images_in(&mut self, file: &[u8]) -> Result<(), InputError> {
        self.images.extend(policy_file::read(file)?);
        Ok(())
    }

    /// Requires of every image that a PCR has this value, or another that is given for its index.
    pub fn require_pcr(&mut self, index: u8, hex: &str) -> Result<(), InputError> {
        let value = pcr_value(index, hex)?;
        self.required.entry(index).or_default().insert(value);
        Ok(())
    }

    pub(super) fn check_not_empty(&self) -> Result<(), InputError> {
        if self.images.is_empty() && self.required.is_empty() && !self.allow_empty {
            return Err(InputError::EmptyPolicy);
        }
        Ok(())
    }

    pub(super) fn check(&self, document: &Verified) -> Result<(), VerifyError> {
        if document.debug && !self.allow_debug {
            return Err(VerifyError::Debug);
        }
        let found = |index| document.pcrs.get(&index).map(hex::encode);
        let first_mismatch = |allowed: &Allowed| {
            let mut pcrs = allowed.iter();
            let (&index, values) = pcrs.find(|&(&index, values)| {
                found(index).is_none_or(|value| !values.contains(&value))
            })?;
            Some((index, values.clone()))
        };
        let refusal = |index, values: BTreeSet<String>| VerifyError::Pcr {
            index,
            expected: values.into_iter().collect(),
            found: found(index),
        };
        // One image without a mismatch makes this `None`.
        let mismatches: Option<Vec<_>> = self.images.iter().map(first_mismatch).collect();
        let mismatches = mismatches.unwrap_or_default();
        // The images that matched furthest are the ones that the user meant.
        if let Some(index) = mismatches.iter().map(|(index, _)| *index).max() {
            let closest = mismatches.into_iter().filter(|(other, _)| *other == index);
            return Err(refusal(
                index,
                closest.flat_map(|(_, values)| values).collect(),
            ));
        }
        if let Some((index, values)) = first_mismatch(&self.required) {
            return Err(refusal(index, values));
        }
        if document
            .binding
            .as_ref()
            .is_some_and(|binding| binding.insecure)
            && !self.allow_insecure
        {
            return Err(VerifyError::Insecure);
        }
        Ok(())
    }
}

pub(super) fn pcr_value(index: u8, text: &str) -> Result<String, InputError> {
    if index > PCR_INDEX_MAX {
        return Err(InputError::PcrIndex {
            found: index.to_string(),
        });
    }
    let text = text.trim().to_ascii_lowercase();
    let digits = text.strip_prefix("0x").unwrap_or(&text);
    let found = match digits.chars().find(|digit| !digit.is_ascii_hexdigit()) {
        Some(other) => format!("the character {other:?}"),
        None if PCR_LENGTHS_BYTES
            .map(|bytes| 2 * bytes)
            .contains(&digits.len()) =>
        {
            return Ok(digits.into());
        }
        None => digits.len().to_string(),
    };
    Err(InputError::PcrValue { index, found })
}
