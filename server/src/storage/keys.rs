//! Where the seal key comes from. Each file's own key is derived from it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use vsockv_store::{SealKey, Settings};
use zeroize::Zeroizing;

use super::Fault;
use crate::key_file::read_seal_key;
use crate::kms::Kms;
use crate::worker::Common;

pub(super) type Secret = Zeroizing<[u8; 32]>;

pub(super) struct Key {
    pub(super) secret: Secret,
    /// What KMS needs to give it again, or nothing.
    pub(super) wrapped: Vec<u8>,
}

pub(super) enum Source {
    Kms(Box<Kms>),
    Owner,
    File(PathBuf),
}

impl Key {
    pub(super) fn bare(secret: Secret) -> Self {
        let wrapped = Vec::new();
        Self { secret, wrapped }
    }
}

impl Source {
    /// Finds the mistakes that can be found at once.
    pub(super) fn new(key: &SealKey, settings: &Settings, common: &Common) -> io::Result<Self> {
        Ok(match key {
            SealKey::Kms(arn) => {
                let kms = Kms::new(arn, settings, &common.parent, &common.tls, &common.clock)?;
                Self::Kms(Box::new(kms))
            }
            SealKey::Owner => Self::Owner,
            SealKey::File(path) => read_file(path.as_ref()).map(|_| Self::File(path.into()))?,
        })
    }

    /// The key for a snapshot that has `wrapped` in its header, or for a new store or a rotation if
    /// that is `None`. `given` is the owner's.
    pub(super) fn key(
        &self,
        wrapped: Option<&[u8]>,
        given: Option<&Secret>,
    ) -> Result<Arc<Key>, Fault> {
        let (secret, wrapped) = match (self, wrapped) {
            (Self::Kms(kms), None) => kms.generate()?,
            (Self::Kms(_), Some([])) => return Err(Fault::WrongKey),
            (Self::Kms(kms), Some(wrapped)) => (kms.decrypt(wrapped)?, wrapped.into()),
            (Self::Owner, _) => (given.ok_or(Fault::WrongKey)?.clone(), Vec::new()),
            (Self::File(path), _) => (read_file(path)?, Vec::new()),
        };
        Ok(Arc::new(Key { secret, wrapped }))
    }
}

/// The path is not quoted, since it may be the key itself by mistake.
fn read_file(path: &Path) -> io::Result<Secret> {
    read_seal_key(path)
        .map_err(|cause| io::Error::other(format!("cannot read the file of seal-key: {cause}")))
}

pub(super) fn random<const LENGTH: usize>() -> [u8; LENGTH] {
    let mut bytes = [0; LENGTH];
    aws_lc_rs::rand::fill(&mut bytes).expect("aws-lc aborts rather than fail");
    bytes
}
