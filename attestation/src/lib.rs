//! Gets, checks and binds AWS Nitro Enclaves attestation documents.
//!
//! | Module | Its job | Feature |
//! |---|---|---|
//! | `attester` | gets documents from the Nitro Secure Module (NSM) | |
//! | `binding` | what a server states about a TLS session | |
//! | `document` | takes a document apart, without trusting it | |
//! | `cbor` | decodes CBOR within limits | |
//! | `pem_file`, `secret_file`, `text` | read files as people save them | |
//! | `simulated` | signs documents under a throwaway root | `simulated` |
//! | `verifier` | decides whether to trust a document or a TLS session | `verifier` |

mod attester;
mod binding;
mod cbor;
mod document;
mod pem_file;
mod secret_file;
#[cfg(feature = "simulated")]
mod simulated;
mod text;
#[cfg(feature = "verifier")]
mod verifier;

pub use attester::{Attester, AttesterError, Nsm, is_enclave};
pub use binding::{Binding, EXPORTER_LABEL, Place, Role};
pub use document::{DOCUMENT_MAX_BYTES, FormatError, unverified_timestamp_ms};
pub use pem_file::{PemBlock, PemError};
pub use secret_file::{SecretError, SecretFile};
#[cfg(feature = "simulated")]
pub use simulated::Simulated;
#[cfg(feature = "verifier")]
pub use verifier::{
    CertificateFault, InputError, Nonce, Policy, Proof, SessionError, Verified, Verifier,
    VerifyError, client_config, read_document,
};
