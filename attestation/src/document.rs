//! The envelope of a document: a COSE_Sign1 array of protected header, unprotected header, payload
//! and signature, optionally under tag 18.

use ciborium::Value;
use coset::{AsCborValue, CoseSign1};

use crate::cbor::{self, DEPTH_MAX, Fields, unexpected};

/// The size of the largest document: AWS's limit on the payload, and room for the envelope.
pub const DOCUMENT_MAX_BYTES: usize = PAYLOAD_MAX_BYTES + 256;

const PAYLOAD_MAX_BYTES: usize = 16 * 1024;
const SIGN1_TAG: u64 = 18;
/// The map `{algorithm: ES384}`.
const PROTECTED_HEADER: [u8; 4] = [0xa1, 0x01, 0x38, 0x22];
const SIGNATURE_BYTES: usize = 96;

/// How a document or a binding departs from its format.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum FormatError {
    #[error(
        "the document is too large: expected at most {DOCUMENT_MAX_BYTES} bytes, found {found}"
    )]
    TooLarge { found: usize },
    #[error("the {part} is truncated; get a complete copy")]
    Truncated { part: &'static str },
    #[error("the {part} is not valid CBOR")]
    NotCbor { part: &'static str },
    #[error("the {part} nests deeper than {DEPTH_MAX} levels")]
    TooDeep { part: &'static str },
    #[error("expected nothing after the {part}, found {found} more bytes")]
    TrailingBytes { part: &'static str, found: usize },
    #[error("the key {key:?} appears twice")]
    Duplicate { key: String },
    #[error("the field {field} is missing")]
    Missing { field: &'static str },
    #[error("malformed {field}: expected {expected}, found {found}")]
    Unexpected {
        field: &'static str,
        expected: String,
        found: String,
    },
}

/// Reads a document's timestamp, in Unix milliseconds, **without verifying anything**.
///
/// It is for documents that come straight from this enclave's own NSM.
pub fn unverified_timestamp_ms(document: &[u8]) -> Result<u64, FormatError> {
    let (_, mut fields) = open(document)?;
    fields.unsigned("timestamp")
}

/// Returns the envelope and the fields of its payload.
pub(crate) fn open(document: &[u8]) -> Result<(CoseSign1, Fields), FormatError> {
    if document.len() > DOCUMENT_MAX_BYTES {
        return Err(FormatError::TooLarge {
            found: document.len(),
        });
    }
    let value = match cbor::decode("document", document)? {
        Value::Tag(SIGN1_TAG, inner) => *inner,
        untagged => untagged,
    };
    let Some([protected, unprotected, payload, signature]) = value.as_array().map(Vec::as_slice)
    else {
        return Err(unexpected("document", "a COSE_Sign1 array of 4", &value));
    };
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
    let payload = cbor::bytes("payload", payload.clone(), 1..=PAYLOAD_MAX_BYTES)?;
    let envelope =
        CoseSign1::from_cbor_value(value).map_err(|_| FormatError::NotCbor { part: "document" })?;
    Ok((envelope, Fields::decode("payload", &payload)?))
}
