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
}

impl Attester for Nsm {
    fn attest(&mut self, nonce: &[u8], user_data: &[u8]) -> Result<Vec<u8>, AttesterError> {
        check_lengths(nonce, user_data)?;
        let request = Request::Attestation {
            user_data: Some(user_data.to_vec().into()),
            nonce: Some(nonce.to_vec().into()),
            public_key: None,
        };
        match nsm_process_request(self.device.as_raw_fd(), request) {
            Response::Attestation { document } => Ok(document),
            Response::Error(code) => Err(AttesterError::Device(format!("{code:?}"))),
            _ => Err(AttesterError::Device("it answered another question".into())),
        }
    }
}

pub(crate) fn check_lengths(nonce: &[u8], user_data: &[u8]) -> Result<(), AttesterError> {
    for (field, found) in [("nonce", nonce.len()), ("user data", user_data.len())] {
        if found > FIELD_MAX_BYTES {
            return Err(AttesterError::TooLong { field, found });
        }
    }
    Ok(())
}
