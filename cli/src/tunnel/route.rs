//! Links inside attested TLS.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf, copy, sink};
use tokio::sync::Semaphore;
use tracing::info;
use vsockv_client::dial::{Dialer, Stream};
use vsockv_link::{Accepted, Address, Connection, Link, Preface, Transport, TransportError};
use vsockv_shim::Route;

use super::refusal;
use super::tap::{Caching, SessionTap};
use crate::upstream::with_remedy;

/// Beyond this many at once, refused clients are closed without a word.
const REFUSALS_MAX: usize = 4096;

/// Its clones share one dialer, and so one boot id.
#[derive(Clone)]
pub(super) struct Attested {
    dialer: Dialer,
    refusals: Arc<Semaphore>,
    caching: Option<Caching>,
}

impl Attested {
    pub(super) fn new(dialer: Dialer, caching: Option<Caching>) -> Self {
        let refusals = Arc::new(Semaphore::new(REFUSALS_MAX));
        Self {
            // A node would redirect clients to addresses that lead past the tunnel, passwords and all.
            dialer: dialer.without_cluster_nodes(),
            refusals,
            caching,
        }
    }
}

impl Route for Attested {
    type Connection = Session;
    type Tap = SessionTap;

    const NAME: &'static str = "tunnel";
    /// Every application host has a tunnel, and each session costs the enclave a document.
    const LINKS_FOR_WORKERS_MAX: u16 = 4;
    /// The attempt has a timeout of its own, and its outcome is what the client needs to hear.
    const FIRST_ATTEMPT_PATIENCE: Duration = Duration::MAX;

    async fn dial(
        &self,
        upstream: &Address,
        mut ours: Preface,
        silence: Duration,
    ) -> Result<(Transport<Session>, Link), TransportError> {
        let dialed = self.dialer.dial().await;
        let stream = dialed.map_err(|cause| io::Error::other(with_remedy(cause)))?;
        if let Some(proof) = stream.proof() {
            let boot_id = hex::encode(proof.boot_id);
            info!("{upstream} has proved that TLS ends in an allowed image, in boot {boot_id}");
        }
        (ours.offers_log, ours.offers_feed) = (false, self.caching.is_some());
        Transport::start(Session(stream), ours, silence).await
    }

    fn tap(&self, link: &mut Link) -> Option<SessionTap> {
        self.caching.as_ref()?.tap(link)
    }

    fn refuse(&self, client: Accepted, cause: &str) {
        let Ok(permit) = Arc::clone(&self.refusals).try_acquire_owned() else {
            return;
        };
        let reply = refusal::reply(self.dialer.address(), cause);
        tokio::spawn(async move {
            // A client that has gone needs no reason.
            let _ = refusal::tell(client, &reply).await;
            drop(permit);
        });
    }
}

/// One attested TLS session. Every call fails once its boot is retired.
pub(super) struct Session(Stream);

impl Connection for Session {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let mut buffer = ReadBuf::new(buffer);
        Poll::Ready(
            match ready!(Pin::new(&mut self.0).poll_read(cx, &mut buffer)) {
                // A link has a goodbye of its own, so the lack of TLS's needs no other name.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(0),
                read => read.map(|()| buffer.filled().len()),
            },
        )
    }

    fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    async fn close_gently(mut self) {
        if self.0.shutdown().await.is_ok() {
            let _ = copy(&mut self.0, &mut sink()).await;
        }
    }
}
