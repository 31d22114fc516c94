//! Why a session ends.

use crate::resp::ProtocolError;

/// Why a session takes no more requests. The messages are fit for the log: they quote nothing
/// that the client sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Ending {
    /// QUIT, a half-close, or the server's stop.
    #[error("it is finished")]
    Finished,
    /// The server was at `maxclients`.
    #[error("maxclients is reached; raise that, or close idle clients")]
    Refused,
    /// A malformed request.
    #[error("it sent a malformed request")]
    Protocol(ProtocolError),
    /// The start of an HTTP request, as a web page can make a browser send.
    #[error("it spoke HTTP; check what can reach this port")]
    Http,
    /// CLIENT KILL, or its user was deleted or lost a channel that it subscribed to.
    #[error("it was killed")]
    Killed,
    /// An unfinished request grew too large.
    #[error("its request passed client-query-buffer-limit; raise that, or send less at once")]
    QueryLimit,
    /// Too many replies were waiting.
    #[error("its unread replies passed client-output-buffer-limit; raise that, or read sooner")]
    OutputLimit,
    /// Its SYNC held up writers or snapshots for too long.
    #[error("it read the file of its SYNC too slowly")]
    SlowExport,
    /// The TLS around the session broke.
    #[error("its TLS failed")]
    TlsFailed,
    /// Plain text, where `tls-required` is on.
    #[error("it did not speak TLS, which this server requires")]
    TlsRequired,
    /// A client that is not local, in protected mode.
    #[error("protected mode is on; set a password, or say `protected-mode no`")]
    Protected,
    /// It took too long to finish its TLS handshake or to log in.
    #[error("it had not finished TLS or logged in within auth-timeout")]
    AuthTimeout,
    /// Too much of its input or of its replies was waiting before it had logged in.
    #[error("it sent too much before it had logged in")]
    AnonymousLimit,
    /// It was silent for too long.
    #[error("it was idle for longer than timeout")]
    Idle,
    /// It was among the largest when all clients together held too much.
    #[error("all clients together passed maxmemory-clients; raise that, or send less at once")]
    Evicted,
    /// Under `appendfsync always`, the log failed before its write was durable.
    #[error("its write could not be stored")]
    Unsaved,
    /// A fault of the server's own.
    #[error("the server panicked while serving it")]
    Panicked,
}

impl Ending {
    /// Whether the client is thrown out, and so is owed nothing that is still on its way.
    pub fn is_abrupt(self) -> bool {
        match self {
            Self::Killed
            | Self::AuthTimeout
            | Self::Idle
            | Self::Evicted
            | Self::Panicked
            | Self::AnonymousLimit
            | Self::QueryLimit
            | Self::SlowExport
            | Self::OutputLimit => true,
            Self::Finished
            | Self::Refused
            | Self::Protocol(_)
            | Self::Http
            | Self::TlsFailed
            | Self::TlsRequired
            | Self::Unsaved
            | Self::Protected => false,
        }
    }
}
