//! Carries a [`Link`] over a [`Connection`]: the handshake, reads, writes and the heartbeat's timer.

use std::future::poll_fn;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::LazyLock;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::time::timeout;

use crate::connection::send;
use crate::{
    Address, Batch, Connection, Inbox, Link, LinkError, MESSAGE_MAX_BYTES, Preface, Pulse, Role,
    Socket,
};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);

/// Lets a benchmark measure what large writes are worth. Nothing else should set it.
static WRITE_BYTES_MAX: LazyLock<usize> = LazyLock::new(|| {
    let given = std::env::var("VSOCKV_BENCHMARK_WRITE_BYTES").ok();
    (given.and_then(|bytes| bytes.parse().ok())).map_or(usize::MAX, std::num::NonZero::get)
});

/// Why a link did not come up, or went down.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TransportError {
    /// The protocol was broken, or the peer said why it left.
    #[error(transparent)]
    Link(#[from] LinkError),
    /// The socket failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The peer left without a word.
    #[error("the peer closed the connection")]
    Closed,
    /// The handshake took too long.
    #[error("the peer did not finish the handshake within {HANDSHAKE_TIMEOUT:?}")]
    HandshakeTimeout,
}

/// What has crossed a link.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Traffic {
    /// Reads that returned bytes.
    pub reads: usize,
    /// Writes that took bytes.
    pub writes: usize,
    /// Writes of exactly [`MESSAGE_MAX_BYTES`].
    pub full_writes: usize,
    /// Bytes read.
    pub bytes_read: usize,
    /// Bytes written.
    pub bytes_written: usize,
    /// Batches received.
    pub batches_read: usize,
    /// Batches sent.
    pub batches_written: usize,
}

/// The I/O of one link. The [`Link`] is kept apart, so that it can be used while a received batch
/// is being read.
pub struct Transport<C = Socket> {
    connection: C,
    inbox: Inbox,
    pulse: Pulse,
    traffic: Traffic,
}

impl Transport {
    /// Connects, and brings a link up that is dropped after `silence`.
    pub async fn dial(
        address: &Address,
        ours: Preface,
        silence: Duration,
    ) -> Result<(Self, Link), TransportError> {
        in_time(async { Self::start(Socket::connect(address).await?, ours, silence).await }).await
    }

    /// Gives up the socket of a link that has only just come up, for another thread's runtime.
    pub fn detach(self) -> io::Result<OwnedFd> {
        self.connection.detach().map(OwnedFd::from)
    }

    /// Takes such a socket into the current runtime.
    pub fn attach(socket: OwnedFd) -> io::Result<Self> {
        Socket::new(socket.into()).map(Self::new)
    }
}

impl<C: Connection> Transport<C> {
    /// Brings a link up, as its dialer, on a connection that has been made already.
    pub async fn start(
        mut connection: C,
        ours: Preface,
        silence: Duration,
    ) -> Result<(Self, Link), TransportError> {
        in_time(async {
            send(&mut connection, &ours.encode()).await?;
            let theirs = read_preface(&mut connection, Vec::new()).await?;
            let link = Link::new(Role::Dialer, ours, theirs, silence);
            Ok((Self::new(connection), link))
        })
        .await
    }

    /// Brings a link up on a connection from which `received` has been read already.
    pub async fn accept(
        mut connection: C,
        received: Vec<u8>,
        ours: Preface,
        silence: Duration,
    ) -> Result<(Self, Link), TransportError> {
        in_time(async {
            let theirs = read_preface(&mut connection, received).await;
            // Even a dialer that is refused learns our versions.
            send(&mut connection, &ours.encode()).await?;
            let link = Link::new(Role::Acceptor, ours, theirs?, silence);
            Ok((Self::new(connection), link))
        })
        .await
    }

    fn new(connection: C) -> Self {
        Self {
            connection,
            inbox: Inbox::default(),
            pulse: Pulse::start(),
            traffic: Traffic::default(),
        }
    }

    /// Reads once; then take the batches. Returns whether more is likely to be waiting.
    pub fn poll_read(&mut self, cx: &mut Context<'_>) -> Poll<Result<bool, TransportError>> {
        let count = ready!(self.connection.poll_read(cx, self.inbox.space()))?;
        if count == 0 {
            return Poll::Ready(Err(TransportError::Closed));
        }
        self.inbox.fill(count);
        self.traffic.reads += 1;
        self.traffic.bytes_read += count;
        Poll::Ready(Ok(count == MESSAGE_MAX_BYTES))
    }

    /// The next batch that has been read whole.
    pub fn next_batch(&mut self) -> Result<Option<Batch<'_>>, LinkError> {
        let batch = self.inbox.next_batch()?;
        self.traffic.batches_read += usize::from(batch.is_some());
        Ok(batch)
    }

    /// Writes the link's sealed batches, and is ready when none is left.
    pub fn poll_write(&mut self, cx: &mut Context<'_>, link: &mut Link) -> Poll<io::Result<()>> {
        self.traffic.batches_written += link.take_batch_count();
        while let bytes @ [_, ..] = link.next_write() {
            let bytes = &bytes[..bytes.len().min(*WRITE_BYTES_MAX)];
            let count = ready!(self.connection.poll_write(cx, bytes))?;
            link.mark_written(count);
            self.traffic.writes += 1;
            self.traffic.full_writes += usize::from(count == MESSAGE_MAX_BYTES);
            self.traffic.bytes_written += count;
        }
        self.connection.poll_flush(cx)
    }

    /// Runs the link's heartbeat if a tick is due, and has the task woken for the next.
    pub fn keep_alive(&mut self, cx: &mut Context<'_>, link: &mut Link) -> Result<(), LinkError> {
        while self.pulse.is_due(cx) {
            link.handle_tick()?;
        }
        Ok(())
    }

    /// What has crossed since the last call.
    pub fn take_traffic(&mut self) -> Traffic {
        std::mem::take(&mut self.traffic)
    }

    /// Sends what is left and the reason for leaving, if the peer still listens, and closes.
    pub fn leave(mut self, link: &mut Link, reason: &str) -> impl Future<Output = ()> + use<C> {
        link.say_farewell(reason);
        link.flush();
        let mut rest = Vec::new();
        while let bytes @ [_, ..] = link.next_write() {
            rest.extend_from_slice(bytes);
            link.mark_written(bytes.len());
        }
        let leaving = async move {
            if send(&mut self.connection, &rest).await.is_ok() {
                self.connection.close_gently().await;
            }
        };
        async { drop(timeout(FAREWELL_TIMEOUT, leaving).await) }
    }
}

async fn in_time<T>(
    handshake: impl Future<Output = Result<T, TransportError>>,
) -> Result<T, TransportError> {
    let finished = timeout(HANDSHAKE_TIMEOUT, handshake).await;
    finished.unwrap_or(Err(TransportError::HandshakeTimeout))
}

async fn read_preface(
    connection: &mut impl Connection,
    mut received: Vec<u8>,
) -> Result<Preface, TransportError> {
    loop {
        if let Some(preface) = Preface::decode_alone(&received)? {
            return Ok(preface);
        }
        let mut buffer = vec![0; Preface::BYTES - received.len()];
        match poll_fn(|cx| connection.poll_read(cx, &mut buffer)).await? {
            0 => return Err(TransportError::Closed),
            count => received.extend(&buffer[..count]),
        }
    }
}
