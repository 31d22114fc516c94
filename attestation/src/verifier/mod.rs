//! Decides whether to trust a document: its form, chain and signature, and then the policy.

mod chain;
mod envelope;
mod error;
mod input;
mod payload;
mod policy;
mod policy_file;
mod session;
mod tls;

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use aws_lc_rs::signature::{ECDSA_P384_SHA384_FIXED, UnparsedPublicKey};

pub use self::error::{CertificateFault, InputError, SessionError, VerifyError};
pub use self::input::read_document;
use self::payload::Payload;
pub use self::policy::Policy;
pub use self::session::{Nonce, Proof};
pub use self::tls::client_config;
use crate::Binding;
use crate::binding::{VERSION_KEY, sha256};
use crate::cbor::Fields;

/// The SHA-256 of the DER of `CN=aws.nitro-enclaves`, which expires in October 2049.
const AWS_ROOT_SHA256: &str = "641a0321a3e244efe456463195d606317ed7cdcc3c1756e09893f3c68f79bb5b";

/// A policy and the one root that it trusts.
#[derive(Debug, Clone)]
pub struct Verifier {
    policy: Policy,
    root_sha256: String,
}

/// What a trusted document says.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Verified {
    /// The enclave's name. Escape it before printing.
    pub module_id: String,
    /// When the document was signed, in Unix milliseconds.
    pub timestamp_ms: u64,
    /// Every PCR, by index.
    pub pcrs: BTreeMap<u8, Vec<u8>>,
    /// Whether the enclave runs in debug mode, in which its image is not measured.
    pub debug: bool,
    /// The nonce that the enclave was given.
    pub nonce: Option<Vec<u8>>,
    /// What the enclave chose to state.
    pub user_data: Option<Vec<u8>>,
    /// A key that the enclave chose to state.
    pub public_key: Option<Vec<u8>>,
    /// `user_data`, if it is a vsockv server's.
    pub binding: Option<Binding>,
    /// The fingerprint of the root.
    pub root_sha256: [u8; 32],
}

impl Verified {
    /// Whether the root is AWS's. If it is not, nothing shows that there is an enclave.
    pub fn is_signed_by_aws(&self) -> bool {
        hex::encode(self.root_sha256) == AWS_ROOT_SHA256
    }
}

impl Verifier {
    /// Trusts AWS's root. It fails if the policy is empty and does not allow that.
    pub fn new(policy: Policy) -> Result<Self, InputError> {
        policy.check_not_empty()?;
        Ok(Self {
            policy,
            root_sha256: AWS_ROOT_SHA256.into(),
        })
    }

    /// Trusts one certificate, in PEM or DER, *instead of* AWS's root.
    pub fn with_root(mut self, certificate: &[u8]) -> Result<Self, InputError> {
        self.root_sha256 = hex::encode(sha256(&input::read_root(certificate)?));
        Ok(self)
    }

    /// Checks a binary document as of the time `at`.
    ///
    /// This says nothing about freshness, or about who sent it: [`Self::verify_session`] does.
    pub fn verify(&self, document: &[u8], at: SystemTime) -> Result<Verified, VerifyError> {
        let (envelope, fields) = envelope::open(document)?;
        let payload = Payload::read(fields)?;
        let root_sha256 = sha256(&payload.chain[0]);
        let found = hex::encode(root_sha256);
        if found != self.root_sha256 {
            return Err(VerifyError::Root {
                expected: self.root_sha256.clone(),
                found,
            });
        }
        let key = chain::leaf_key(&payload.chain, unix_seconds(at))?;
        let key = UnparsedPublicKey::new(&ECDSA_P384_SHA384_FIXED, key);
        envelope
            .verify_signature(&[], |signature, data| key.verify(data, signature))
            .map_err(|_| VerifyError::Signature)?;

        let binding = payload
            .user_data
            .as_deref()
            .filter(|data| claims_to_be_a_binding(data));
        let verified = Verified {
            binding: binding.map(Binding::decode).transpose()?,
            // PCR3 and PCR4 stay set in debug mode, so only PCR0 tells.
            debug: payload
                .pcrs
                .get(&0)
                .is_none_or(|pcr| pcr.iter().all(|&byte| byte == 0)),
            module_id: payload.module_id,
            timestamp_ms: payload.timestamp_ms,
            pcrs: payload.pcrs,
            nonce: payload.nonce,
            user_data: payload.user_data,
            public_key: payload.public_key,
            root_sha256,
        };
        self.policy.check(&verified)?;
        Ok(verified)
    }
}

/// Other programs' `user_data` is opaque, but a binding that cannot be read may hide `insecure`.
fn claims_to_be_a_binding(user_data: &[u8]) -> bool {
    Fields::decode("binding", user_data)
        .is_ok_and(|mut fields| fields.optional(VERSION_KEY).is_some())
}

fn unix_seconds(at: SystemTime) -> u64 {
    at.duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_secs())
}
