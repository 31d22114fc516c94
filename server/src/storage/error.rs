//! Why stored data cannot be read or written. The parent sees these messages, so none quotes data.

use std::io::{self, ErrorKind};

use vsockv_store::LoadError;

use crate::kms::KmsError;

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Kms(#[from] KmsError),
    #[error("{0}")]
    Load(#[from] LoadError),
    #[error(
        "it is no file of vsockv's, or its start has been changed; `vsockv import` reads an RDB"
    )]
    NotOurs,
    #[error("it has format version {0}, which this release does not know; use a later one")]
    Version(u16),
    #[error("its header has been changed or damaged")]
    Header,
    #[error("it is sealed under another key; give the key that it was written with")]
    WrongKey,
    #[error("it belongs to another store")]
    Foreign,
    #[error("it was written under another name; the files have been renamed or reordered")]
    Misnamed,
    #[error(
        "the chunk at byte {0} fails authentication: it has been changed, reordered or spliced in, or one before it is missing"
    )]
    Chunk(u64),
    #[error("it is cut short at byte {0}")]
    Cut(u64),
    #[error("bytes follow its end, so it has been changed")]
    Overlong,
    #[error("it is missing, though a log that goes on from it is there, which leaves a gap")]
    Missing,
    /// The whole reply.
    #[error("{0}")]
    Rollback(String),
    #[error("{name}: {cause}")]
    InFile { name: String, cause: Box<Fault> },
}

impl Fault {
    pub(super) fn in_file(self, name: &str) -> Self {
        let (name, cause) = (name.into(), Box::new(self));
        Self::InFile { name, cause }
    }

    pub(super) fn root(&self) -> &Self {
        match self {
            Self::InFile { cause, .. } => cause.root(),
            root => root,
        }
    }

    /// Why a load has failed.
    pub(super) fn verdict(&self) -> String {
        match self.root() {
            Self::Io(_) | Self::Kms(_) => format!("cannot open the storage: {self}"),
            _ => format!("the stored data is refused: {self}"),
        }
    }

    /// Whether it says nothing about the data, and may well be gone at the next try.
    pub(super) fn may_pass(&self) -> bool {
        match self.root() {
            Self::Io(cause) => is_out_of_reach(cause),
            Self::Kms(cause) => cause.may_pass(),
            _ => false,
        }
    }
}

/// Whether the storage has given no answer, rather than a refusal.
pub(super) fn is_out_of_reach(cause: &io::Error) -> bool {
    matches!(
        cause.kind(),
        ErrorKind::TimedOut | ErrorKind::ConnectionAborted
    )
}
