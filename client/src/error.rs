//! Puts this crate's failures into a [`RedisError`], which is all that a command can return.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use redis::RedisError;

use crate::dial::DialError;
use crate::resp::Nonsense;

impl DialError {
    /// The failure to connect, to prove or to keep TLS that caused `error`, if one did.
    ///
    /// ```
    /// use vsockv_client::Client;
    /// use vsockv_client::dial::{DialError, Dialer};
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let dialer = Dialer::plain("unix:/no/such/socket".parse()?);
    /// let error = Client::connect(dialer).await.unwrap_err();
    /// assert!(error.is_connection_refusal());
    /// assert!(matches!(DialError::behind(&error), Some(DialError::Connect { .. })));
    /// # Ok(()) }
    /// ```
    pub fn behind(error: &RedisError) -> Option<&Self> {
        let source = error.source()?;
        let io_error = match source.downcast_ref::<Arc<dyn Error + Send + Sync>>() {
            Some(shared) => shared.downcast_ref::<io::Error>(),
            None => source.downcast_ref(),
        };
        io_error?.get_ref()?.downcast_ref()
    }
}

impl From<DialError> for RedisError {
    fn from(error: DialError) -> Self {
        let kind = match &error {
            DialError::Connect { cause, .. } | DialError::Io(cause) => cause.kind(),
            DialError::TimedOut { .. } => ErrorKind::TimedOut,
            DialError::Loading => ErrorKind::ResourceBusy,
            DialError::Closed => ErrorKind::UnexpectedEof,
            _ => ErrorKind::PermissionDenied,
        };
        io::Error::new(kind, error).into()
    }
}

impl From<Nonsense> for RedisError {
    fn from(cause: Nonsense) -> Self {
        (redis::ErrorKind::Parse, "bad reply", cause.to_string()).into()
    }
}

impl From<Nonsense> for io::Error {
    fn from(cause: Nonsense) -> Self {
        Self::new(ErrorKind::InvalidData, cause)
    }
}

pub(crate) fn timed_out(limit: Duration) -> io::Error {
    let message = format!("no reply within {limit:?}; the command may have run");
    io::Error::new(ErrorKind::TimedOut, message)
}

pub(crate) fn closed() -> io::Error {
    let message = "the server closed the connection; the command may have run";
    io::Error::new(ErrorKind::UnexpectedEof, message)
}
