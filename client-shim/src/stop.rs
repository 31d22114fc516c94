//! Asks a server to save and stop, since an enclave gets no signals.

use std::io;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::time::timeout;
use vsockv_link::service::{Service, ServiceLink, Verdict, pipe};
use vsockv_link::{Address, Preface, Transport, TransportError};

/// Why a server is not known to have saved and stopped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StopError {
    /// No link came up.
    #[error("no server answers: {0}")]
    NoServer(TransportError),
    /// The server does not offer the feature.
    #[error(
        "this server takes no stop request, as it is older, is not local, or is outside an enclave and keeps no files with a shim; send it SIGTERM or SHUTDOWN"
    )]
    NotOffered,
    /// The server has said why.
    #[error("the server has called the stop off: {0}")]
    CalledOff(String),
    /// The link or the stream ended first.
    #[error("the server gave no answer, so it may not have saved: {0}")]
    Unanswered(TransportError),
    /// The time ran out.
    #[error("the server has not answered within {0:?}, and may still be saving; raise --timeout")]
    TimedOut(Duration),
}

/// Returns once the server has saved, has delivered its last replies, and is about to exit.
pub async fn request_stop(upstream: &Address, patience: Duration) -> Result<(), StopError> {
    let asking = timeout(patience, ask(upstream, patience)).await;
    asking.unwrap_or(Err(StopError::TimedOut(patience)))
}

async fn ask(upstream: &Address, patience: Duration) -> Result<(), StopError> {
    let mut ours = Preface::new(0);
    ours.offers_control = true;
    // Only the caller's patience ends the wait for a server that is busy.
    let (transport, link) = loop {
        match Transport::dial(upstream, ours, patience.saturating_mul(2)).await {
            Err(TransportError::HandshakeTimeout) => {}
            // A server is there, and may have data to save.
            Err(cause @ TransportError::Link(_)) => return Err(StopError::Unanswered(cause)),
            dialed => break dialed.map_err(StopError::NoServer)?,
        }
    };
    let link = ServiceLink::new(transport, link);
    if !link.link().offers(Service::Stop) {
        link.leave("this server takes no stop request").await;
        return Err(StopError::NotOffered);
    }
    match await_verdict(link).await.map_err(StopError::Unanswered)? {
        Verdict::Stopping => Ok(()),
        Verdict::CalledOff(cause) => Err(StopError::CalledOff(cause)),
    }
}

async fn await_verdict(mut link: ServiceLink) -> Result<Verdict, TransportError> {
    let (near, far) = pipe()?;
    link.open(Service::Stop, far);
    near.set_nonblocking(true)?;
    let mut near = UnixStream::from_std(near)?.take(Verdict::MAX_BYTES as u64);
    let mut answer = Vec::new();
    let loss = tokio::select! {
        _ = near.read_to_end(&mut answer) => None,
        Err(cause) = link.carry() => Some(cause),
    };
    // The verdict may have come together with the server's farewell. This ends the pipe.
    link.leave("the stop request is over").await;
    near.read_to_end(&mut answer).await?;
    let unanswered = || io::Error::other("it has closed the stream").into();
    Verdict::decode(&answer).ok_or_else(|| loss.unwrap_or_else(unanswered))
}
