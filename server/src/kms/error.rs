//! Why KMS gave no key, what mends that, and whether to try again.

use std::io::{self, ErrorKind};

use vsockv_link::printable;

use super::wire::QUOTED_MAX_BYTES;
use super::wire::reply::Refusal;

/// Whatever it quotes from outside is clipped, and printable.
#[derive(Debug, thiserror::Error)]
pub(crate) enum KmsError {
    #[error(
        "KMS is out of reach: {}; run vsockv-shim with --allow-egress and --aws-credentials",
        quoted(.0)
    )]
    NoShim(io::Error),
    #[error("the shim gives no way to KMS: {0}")]
    Shim(String),
    #[error("the connection to KMS at {0} has failed: {cause}", cause = quoted(.1))]
    Connection(String, io::Error),
    #[error(
        "{0} has not proved that it is KMS: {cause}; check kms-ca-cert-file, and that no proxy \
         ends its TLS",
        cause = quoted(.1)
    )]
    Certificate(String, io::Error),
    #[error("KMS answers {0}; {remedy}", remedy = judge(.0).1)]
    Refused(Refusal),
    #[error("the reply of KMS is refused: {0}; check kms-endpoint")]
    Reply(&'static str),
    #[error("the attester gave no document for KMS")]
    Attester,
    #[error("cannot {0} for KMS")]
    Local(&'static str),
}

/// How long a failure is likely to last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outlook {
    /// The next try may work.
    Brief,
    /// Until something changes on the parent, or in the network.
    Passing,
    /// Until the image, the key or the stored files change.
    Lasting,
}

impl KmsError {
    pub(super) fn of_connection(destination: String, cause: io::Error) -> Self {
        match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => Self::Certificate(destination, cause),
            // The text that rustls has for it is meant for programmers.
            _ if cause.kind() == ErrorKind::UnexpectedEof => Self::Connection(
                destination,
                io::Error::other("it ended before a whole reply"),
            ),
            _ => Self::Connection(destination, cause),
        }
    }

    /// Whether it is worth waiting, and asking again.
    pub(crate) fn may_pass(&self) -> bool {
        self.outlook() != Outlook::Lasting
    }

    pub(super) fn is_brief(&self) -> bool {
        self.outlook() == Outlook::Brief
    }

    fn outlook(&self) -> Outlook {
        match self {
            // The caller has waited long enough for this one.
            Self::Connection(_, cause) if cause.kind() == ErrorKind::TimedOut => Outlook::Passing,
            Self::Connection(..) => Outlook::Brief,
            Self::NoShim(_) | Self::Shim(_) | Self::Attester => Outlook::Passing,
            Self::Refused(refusal) => judge(refusal).0,
            Self::Certificate(..) | Self::Reply(_) | Self::Local(_) => Outlook::Lasting,
        }
    }
}

fn judge(refusal: &Refusal) -> (Outlook, &'static str) {
    let name = refusal.name.trim_end_matches("Exception");
    match (name, refusal.status) {
        ("Throttling", _) | (_, 429) => (Outlook::Brief, "if that lasts, raise the request quota"),
        (_, 408 | 500..) => (Outlook::Brief, "the fault is at KMS"),
        ("ExpiredToken", _) => (Outlook::Passing, "renew the shim's AWS credentials"),
        ("UnrecognizedClient" | "InvalidClientTokenId", _)
        | ("InvalidSignature" | "IncompleteSignature" | "RequestExpired", _) => {
            (Outlook::Passing, "check the shim's AWS credentials")
        }
        ("AccessDenied", _) => (
            Outlook::Lasting,
            "the key's policy must list the parent's role, this image's PCR0 and its kms-context",
        ),
        ("IncorrectKey" | "InvalidCiphertext", _) => (
            Outlook::Lasting,
            "the stored data key is damaged, or was made under another seal-key or kms-context",
        ),
        ("Disabled" | "KMSInvalidState", _) => {
            (Outlook::Lasting, "enable the key, or cancel its deletion")
        }
        _ => (
            Outlook::Lasting,
            "check that seal-key names a symmetric encryption key",
        ),
    }
}

fn quoted(cause: &io::Error) -> String {
    printable(cause.to_string().as_bytes(), QUOTED_MAX_BYTES)
}
