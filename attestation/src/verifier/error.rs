//! One variant for each refusal. Whatever a message quotes from a peer is hex or escaped.
#![allow(missing_docs, reason = "the messages say it")]

use crate::FormatError;

/// What is wrong with something that the verifier's user supplied.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InputError {
    #[error(
        "the policy names no PCR, so any image would pass; name the image, or allow an empty policy"
    )]
    EmptyPolicy,
    #[error("expected a PCR index from 0 to 31, found {found:?}")]
    PcrIndex { found: String },
    #[error("PCR{index}: expected 96 hex digits (or 64 or 128), found {found}")]
    PcrValue { index: u8, found: String },
    #[error("expected PCR0 values in hex, one a line, or the JSON that nitro-cli prints: {0}")]
    PolicyFile(String),
    #[error("expected one root certificate in PEM or DER: {0}")]
    Root(String),
    #[error("expected a document in binary, base64 or hex: {0}")]
    Encoding(String),
}

/// Why a document is refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VerifyError {
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error(
        "untrusted root: expected the SHA-256 fingerprint {expected}, found {found}; a simulated attester's root has to be named"
    )]
    Root { expected: String, found: String },
    #[error("certificate {position} of {count}, counting from the root, {fault}")]
    Certificate {
        position: usize,
        count: usize,
        fault: CertificateFault,
    },
    #[error("the document's signature does not match its certificate: it was altered or forged")]
    Signature,
    #[error(
        "the enclave runs in debug mode: expected a measured PCR0, found zeros; start it without --debug-mode, or allow debug mode"
    )]
    Debug,
    #[error(
        "the image says `insecure-enclave yes`, so it may serve without TLS or credentials; rebuild it without that, or allow insecure images"
    )]
    Insecure,
    #[error("PCR{index} is not allowed: expected {}, found {}", expected.join(" or "), found.as_deref().unwrap_or("no such PCR"))]
    Pcr {
        index: u8,
        expected: Vec<String>,
        found: Option<String>,
    },
}

/// What is wrong with one certificate of a document's chain. Times are in Unix seconds.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CertificateFault {
    #[error("is malformed: {0}")]
    Malformed(String),
    #[error("uses another algorithm: expected ECDSA with P-384 and SHA-384, found {found}")]
    Algorithm { found: String },
    #[error("names another issuer: expected {expected:?}, found {found:?}")]
    Issuer { expected: String, found: String },
    #[error("is not signed by the certificate before it")]
    Signature,
    #[error("is not valid before Unix time {not_before}, and the time is {at}; check the clock")]
    NotYetValid { not_before: u64, at: u64 },
    #[error(
        "expired at Unix time {not_after}, and the time is {at}; get a new document, or check this one as of its own time"
    )]
    Expired { not_after: u64, at: u64 },
    #[error("signs a certificate, but is not a CA")]
    NotCa,
    #[error("signs the document, but is a CA")]
    LeafIsCa,
    #[error("allows {allowed} CAs below it, and has {found}")]
    PathLength { allowed: usize, found: usize },
    #[error("lacks the key usage {expected}")]
    KeyUsage { expected: &'static str },
    #[error("has the extension {oid} twice")]
    DuplicateExtension { oid: String },
    #[error("has the critical extension {oid}, which this verifier does not know")]
    CriticalExtension { oid: String },
}

/// Why a TLS session is refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    #[error(transparent)]
    Document(#[from] VerifyError),
    #[error("the system gives no randomness for a nonce")]
    Randomness,
    #[error("expected a finished, full TLS 1.3 handshake; use `client_config` and complete it")]
    Handshake,
    #[error("expected the server to send 2 certificates, its own and its CA's, found {found}")]
    ChainLength { found: usize },
    #[error(
        "the document answers another request, so it may be replayed: expected the nonce {expected}, found {found}"
    )]
    Nonce { expected: String, found: String },
    #[error("the document's user data is not a vsockv binding, so it is tied to no session")]
    NoBinding,
    #[error(
        "the document belongs to another TLS session, so a relay may be ending TLS: expected the exporter {expected}, found {found}"
    )]
    Exporter { expected: String, found: String },
    #[error(
        "the peer's certificate is not the attested one: expected the SHA-256 {expected}, found {found}"
    )]
    Leaf { expected: String, found: String },
    #[error(
        "the peer's CA is not the attested one: expected the SHA-256 {expected}, found {found}"
    )]
    Ca { expected: String, found: String },
    #[error("the peer's certificate is not valid under the attested CA: {0}")]
    LeafNotUnderCa(rustls::Error),
}
