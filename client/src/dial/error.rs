//! Why there is no stream.

use std::io;
use std::time::Duration;

use rustls::AlertDescription;
use vsockv_attestation::SessionError;
use vsockv_link::Address;

/// Why a dial failed, or a [`Stream`](super::Stream) did: its I/O errors carry one of these when
/// TLS fails or its boot is retired.
///
/// A message is one line of printable text, and includes its cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DialError {
    /// Nothing took the connection.
    #[error("cannot connect to {address}: {cause}")]
    Connect {
        /// What was dialled.
        address: Address,
        /// What the system said.
        cause: io::Error,
    },
    /// The connection, or its proof, took too long.
    #[error("no answer from {address} within {} s", limit.as_secs_f64())]
    TimedOut {
        /// What was dialled.
        address: Address,
        /// The timeout.
        limit: Duration,
    },
    /// The socket failed.
    #[error("the connection failed: {0}")]
    Io(io::Error),
    /// The peer left before the proof.
    #[error(
        "the peer closed the connection before it sent a document; is it a vsockv server with TLS?"
    )]
    Closed,
    /// The peer does not speak TLS. This holds its words.
    #[error("refused: the peer answered in plain text, not TLS: {0}")]
    PlainText(String),
    /// The server admits only clients with an [`Identity`](super::Identity).
    #[error("the peer demands a client certificate")]
    CertificateRequired,
    /// The handshake failed, or a record was changed on its way.
    #[error("TLS failed: {0}")]
    Tls(String),
    /// The peer answered `ATTEST` with this error.
    #[error("the peer gave no document, and said: {0}")]
    NoDocument(String),
    /// The peer answered `ATTEST` with something else, which this describes.
    #[error("expected a document, and the peer sent {0}")]
    BadReply(String),
    /// The document does not prove that this session ends in an enclave that the policy allows.
    #[error("refused: {0}")]
    Refused(Box<SessionError>),
    /// The server's history does not contain the minimum position. This holds its reason.
    #[error("refused: the server's data lacks the minimum position: {0}")]
    Rollback(String),
    /// The server cannot be held to the minimum position yet. Try again.
    #[error("the server has no position yet: it is loading its data, or waits to be unlocked")]
    Loading,
    /// There is no position to hold to the minimum, as without sealed storage. This says why.
    #[error("refused: a minimum position is set, and there is none to compare: {0}")]
    NoPosition(String),
    /// See [`Dialer::without_cluster_nodes`](super::Dialer::without_cluster_nodes).
    #[error("refused: it is a cluster node")]
    ClusterNode,
    /// The peer is a boot that another has replaced.
    #[error(
        "refused: boot {} was replaced by another; two copies of the server may be running",
        hex::encode(boot_id)
    )]
    RetiredBoot {
        /// Its id.
        boot_id: [u8; 16],
    },
    /// Other dials changed the boot during each attempt.
    #[error("the server's boot id keeps changing; several copies of it may be running")]
    BootKeepsChanging,
    /// There is no room to remember another retired boot.
    #[error(
        "refused: the boot id has changed {limit} times; find out why, and restart this client"
    )]
    TooManyBoots {
        /// How many are remembered.
        limit: usize,
    },
}

/// Why a certificate and a key make no [`Identity`](super::Identity). No message quotes the key.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum IdentityError {
    /// The chain is empty or unreadable.
    #[error("expected a certificate in PEM: {0}")]
    Certificate(String),
    /// The key is missing, encrypted or unreadable.
    #[error("expected an unencrypted private key in PEM: {0}")]
    Key(String),
    /// They do not belong together, or are of a kind that TLS 1.3 cannot use.
    #[error("the key cannot be used with the certificate: {0}")]
    Unusable(String),
}

impl From<rustls::Error> for DialError {
    fn from(cause: rustls::Error) -> Self {
        match cause {
            rustls::Error::AlertReceived(AlertDescription::CertificateRequired) => {
                Self::CertificateRequired
            }
            other => Self::Tls(other.to_string()),
        }
    }
}

impl From<SessionError> for DialError {
    fn from(cause: SessionError) -> Self {
        Self::Refused(Box::new(cause))
    }
}

/// Shortens a peer's words, and keeps them from steering a terminal.
pub(crate) fn escaped(bytes: &[u8]) -> String {
    const QUOTE_MAX_BYTES: usize = 200;
    bytes[..bytes.len().min(QUOTE_MAX_BYTES)]
        .trim_ascii_end()
        .escape_ascii()
        .to_string()
}
