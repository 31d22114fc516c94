//! Stream sockets of every address kind, behind one type.

mod connect;
mod listener;
mod registration;
mod shortage;
mod vsock;

use std::future::poll_fn;
use std::io::{self, ErrorKind, Read};
use std::net::Shutdown;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use socket2::Domain;
use tokio::time::timeout;

pub use self::listener::{Accepted, Listener};
use self::registration::Registration;
use crate::{MESSAGE_MAX_BYTES, Pulse};

/// How long a closing connection goes on discarding its peer's input.
const LINGER_MAX: Duration = Duration::from_secs(5);
/// The pause in that input which ends it sooner.
const LINGER_QUIET: Duration = Duration::from_millis(500);
const DISCARD_BYTES: usize = 4096;

/// A connected socket, used by one task. No call moves more than [`MESSAGE_MAX_BYTES`], but for
/// a write to TCP.
pub struct Socket {
    registration: Registration,
    write_max_bytes: usize,
    /// A read has found the end of the peer's input.
    has_peer_finished: bool,
    /// After that, a write that waits is tried again at each beat.
    retries: Option<Box<Pulse>>,
}

impl Socket {
    /// Attaches a non-blocking socket to the current thread's runtime.
    pub fn new(socket: socket2::Socket) -> io::Result<Self> {
        // Either of the others may be VSOCK, or lead to it.
        let is_tcp = matches!(socket.domain(), Ok(Domain::IPV4 | Domain::IPV6));
        Ok(Self {
            write_max_bytes: if is_tcp {
                usize::MAX
            } else {
                MESSAGE_MAX_BYTES
            },
            registration: Registration::new(socket)?,
            has_peer_finished: false,
            retries: None,
        })
    }

    /// Detaches the socket, so that another thread's runtime can take it.
    pub fn detach(self) -> io::Result<socket2::Socket> {
        self.registration.into_socket()
    }

    /// Reads into `buffer`. Zero means that the peer has finished sending.
    pub fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let room = buffer.len().min(MESSAGE_MAX_BYTES);
        let count = loop {
            let mut readiness = ready!(self.registration.poll_readable(cx))?;
            match readiness.get_inner().read(&mut buffer[..room]) {
                Ok(count) => {
                    // A short read has emptied the socket; asking again would waste a call.
                    if 0 < count && count < room {
                        readiness.clear_ready();
                    }
                    break count;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => readiness.clear_ready(),
                // VSOCK on Linux 4.14 reports a peer's close this way.
                Err(error) if error.kind() == ErrorKind::NotConnected => break 0,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Poll::Ready(Err(error)),
            }
        };
        self.has_peer_finished |= count == 0;
        Poll::Ready(Ok(count))
    }

    /// Writes the start of `bytes`.
    ///
    /// A VSOCK writer that is waiting may never hear of its peer's close, so whoever waits here
    /// must read up to the end of the input too, or have a deadline.
    pub fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let bytes = &bytes[..bytes.len().min(self.write_max_bytes)];
        let send = |socket: &socket2::Socket| socket.send_with_flags(bytes, libc::MSG_NOSIGNAL);
        let written = self.registration.poll_write_with(cx, send);
        if written.is_ready() || !self.has_peer_finished {
            return written;
        }
        // No event may tell a half-close from a close, but a write fails after the second.
        let retries = self.retries.get_or_insert_with(|| Pulse::start().into());
        while retries.is_due(cx) {
            match send(self.registration.socket()?) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                written => return Poll::Ready(written),
            }
        }
        Poll::Pending
    }

    /// Reads into `buffer`, waiting for at least one byte or the end.
    pub async fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        poll_fn(|cx| self.poll_read(cx, buffer)).await
    }

    /// How many bytes have arrived and are not read yet. VSOCK may not tell, which gives zero.
    pub fn unread_bytes(&self) -> usize {
        let count = (self.registration.socket()).map(rustix::io::ioctl_fionread);
        count
            .into_iter()
            .flatten()
            .sum::<u64>()
            .try_into()
            .unwrap_or(0)
    }

    /// Writes all of `bytes`.
    pub async fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        crate::connection::send(self, bytes).await
    }

    /// Tells the peer that nothing more will come. Reading goes on.
    pub fn finish_sending(&self) -> io::Result<()> {
        self.registration.socket()?.shutdown(Shutdown::Write)
    }

    /// Closes without losing what has been written.
    ///
    /// Closing a socket that has unread input resets the connection, which can destroy the last
    /// reply on its way. So this says that nothing more will come, and discards input until the
    /// peer closes too or falls quiet.
    pub async fn close_gently(mut self) {
        if self.finish_sending().is_ok() {
            let mut buffer = vec![0; DISCARD_BYTES];
            let discarding = async {
                while let Ok(Ok(1..)) = timeout(LINGER_QUIET, self.read(&mut buffer)).await {}
            };
            let _ = timeout(LINGER_MAX, discarding).await;
        }
    }

    /// Throws input away, and is ready once there will be no more.
    pub fn poll_discard(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        // The runtime's budget for one task ends this loop.
        while let Ok(1..) = ready!(self.poll_read(cx, &mut [0; DISCARD_BYTES])) {}
        Poll::Ready(())
    }
}
