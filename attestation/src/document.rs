//! The envelope of a document: a COSE_Sign1 array of protected header, unprotected header, payload
//! and signature, optionally under tag 18.

use ciborium::Value;

use crate::cbor::{self, DEPTH_MAX, Fields, unexpected};

/// The size of the largest document: AWS's limit on the payload, and room for the envelope.
pub const DOCUMENT_MAX_BYTES: usize = PAYLOAD_MAX_BYTES + 256;

const PAYLOAD_MAX_BYTES: usize = 16 * 1024;
const SIGN1_TAG: u64 = 18;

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
/// It is for documents that come straight from this enclave's own NSM. The headers and the
/// signature are not looked at, since QEMU's emulated NSM has placeholders there.
pub fn unverified_timestamp_ms(document: &[u8]) -> Result<u64, FormatError> {
    let value = untagged(document)?;
    let [_, _, payload, _] = parts(&value)?;
    fields(payload)?.unsigned("timestamp")
}

pub(crate) fn untagged(document: &[u8]) -> Result<Value, FormatError> {
    if document.len() > DOCUMENT_MAX_BYTES {
        return Err(FormatError::TooLarge {
            found: document.len(),
        });
    }
    Ok(match cbor::decode("document", document)? {
        Value::Tag(SIGN1_TAG, inner) => *inner,
        untagged => untagged,
    })
}

pub(crate) fn parts(envelope: &Value) -> Result<&[Value; 4], FormatError> {
    let parts = envelope.as_array().and_then(|parts| parts.as_array());
    parts.ok_or_else(|| unexpected("document", "a COSE_Sign1 array of 4", envelope))
}

pub(crate) fn fields(payload: &Value) -> Result<Fields, FormatError> {
    let payload = cbor::bytes("payload", payload.clone(), 1..=PAYLOAD_MAX_BYTES)?;
    Fields::decode("payload", &payload)
}
