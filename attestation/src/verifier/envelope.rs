//! Accepts only the envelope that AWS signs: ES384, and no other header.

use coset::{AsCborValue, CoseSign1};

use crate::FormatError;
use crate::cbor::{Fields, unexpected};
use crate::document::{fields, parts, untagged};

/// The map `{algorithm: ES384}`.
const PROTECTED_HEADER: [u8; 4] = [0xa1, 0x01, 0x38, 0x22];
const SIGNATURE_BYTES: usize = 96;

/// Returns the envelope and the fields of its payload.
pub(super) fn open(document: &[u8]) -> Result<(CoseSign1, Fields), FormatError> {
    let value = untagged(document)?;
    let [protected, unprotected, payload, signature] = parts(&value)?;
    // The headers are pinned before coset sees them: it follows countersignatures to any depth.
    if protected
        .as_bytes()
        .is_none_or(|bytes| *bytes != PROTECTED_HEADER)
    {
        return Err(unexpected(
            "protected header",
            "the algorithm ES384 alone",
            protected,
        ));
    }
    if unprotected
        .as_map()
        .is_none_or(|entries| !entries.is_empty())
    {
        return Err(unexpected(
            "unprotected header",
            "an empty map",
            unprotected,
        ));
    }
    if signature
        .as_bytes()
        .is_none_or(|bytes| bytes.len() != SIGNATURE_BYTES)
    {
        return Err(unexpected("signature", "96 bytes", signature));
    }
    let fields = fields(payload)?;
    let envelope =
        CoseSign1::from_cbor_value(value).map_err(|_| FormatError::NotCbor { part: "document" })?;
    Ok((envelope, fields))
}
