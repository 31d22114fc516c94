//! Where documents come from.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use aws_nitro_enclaves_nsm_api::api::{Request, Response};
use aws_nitro_enclaves_nsm_api::driver::nsm_process_request;

const DEVICE: &str = "/dev/nsm";
/// The lower of the two limits that AWS documents.
const FIELD_MAX_BYTES: usize = 512;

/// Whether this process runs in an enclave, that is, whether `/dev/nsm` exists.
pub fn is_enclave() -> bool {
    // An enclave has the stricter rules, so doubt counts as yes.
    Path::new(DEVICE).try_exists().unwrap_or(true)
}

/// A source of attestation documents.
pub trait Attester: Send {
    /// Returns a signed document that holds `nonce` and `user_data`, each of at most 512 bytes.
    ///
    /// This blocks, with the real device for up to two minutes.
    fn attest(&mut self, nonce: &[u8], user_data: &[u8]) -> Result<Vec<u8>, AttesterError>;

    /// Like [`Self::attest`], for a document that holds `public_key` and neither of the others.
    ///
    /// KMS sends the enclave's secrets to that key, so it must never come from outside.
    fn attest_key(&mut self, public_key: &[u8]) -> Result<Vec<u8>, AttesterError>;
}

/// Why there is no attester, or no document.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum AttesterError {
    #[error("cannot open {DEVICE}: {0}; outside an enclave, use the simulated attester or none")]
    NoDevice(io::Error),
    #[error("the NSM gave no document: {0}")]
    Device(String),
    #[error("the {field} has {found} bytes, and a document takes at most {FIELD_MAX_BYTES}")]
    TooLong { field: &'static str, found: usize },
    #[error("simulated attestation is refused where {DEVICE} exists; use the NSM")]
    SimulatedInEnclave,
    #[error("the simulated attester cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("the simulated attester cannot sign: {0}")]
    Signing(String),
}

/// The Nitro Secure Module.
#[derive(Debug)]
pub struct Nsm {
    device: File,
}

impl Nsm {
    /// Opens `/dev/nsm`.
    pub fn open() -> Result<Self, AttesterError> {
        // `nsm_init` does the same, but loses the cause of a failure.
        let device = File::options().read(true).write(true).open(DEVICE);
        Ok(Self {
            device: device.map_err(AttesterError::NoDevice)?,
        })
    }

    fn ask(&mut self, claims: Claims<'_>) -> Result<Vec<u8>, AttesterError> {
        claims.check_lengths()?;
        let owned = |bytes: &[u8]| bytes.to_vec().into();
        let request = Request::Attestation {
            user_data: claims.user_data.map(owned),
            nonce: claims.nonce.map(owned),
            public_key: claims.public_key.map(owned),
        };
        match nsm_process_request(self.device.as_raw_fd(), request) {
            Response::Attestation { document } => Ok(document),
            Response::Error(code) => Err(AttesterError::Device(format!("{code:?}"))),
            _ => Err(AttesterError::Device("it answered another question".into())),
        }
    }
}

impl Attester for Nsm {
    fn attest(&mut self, nonce: &[u8], user_data: &[u8]) -> Result<Vec<u8>, AttesterError> {
        self.ask(Claims::of_session(nonce, user_data))
    }

    fn attest_key(&mut self, public_key: &[u8]) -> Result<Vec<u8>, AttesterError> {
        self.ask(Claims::of_key(public_key))
    }
}

/// The fields of a document that the enclave chooses.
#[derive(Clone, Copy)]
pub(crate) struct Claims<'a> {
    pub(crate) nonce: Option<&'a [u8]>,
    pub(crate) user_data: Option<&'a [u8]>,
    pub(crate) public_key: Option<&'a [u8]>,
}

impl<'a> Claims<'a> {
    pub(crate) fn of_session(nonce: &'a [u8], user_data: &'a [u8]) -> Self {
        Self {
            nonce: Some(nonce),
            user_data: Some(user_data),
            public_key: None,
        }
    }

    pub(crate) fn of_key(public_key: &'a [u8]) -> Self {
        Self {
            nonce: None,
            user_data: None,
            public_key: Some(public_key),
        }
    }

    pub(crate) fn check_lengths(self) -> Result<(), AttesterError> {
        for (field, bytes) in [
            ("nonce", self.nonce),
            ("user data", self.user_data),
            ("public key", self.public_key),
        ] {
            let found = bytes.map_or(0, <[u8]>::len);
            if found > FIELD_MAX_BYTES {
                return Err(AttesterError::TooLong { field, found });
            }
        }
        Ok(())
    }
}
