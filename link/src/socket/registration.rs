//! Watches a socket for input always, and for room to write only while writes are blocking.
//!
//! Unix and VSOCK sockets announce room to write whenever the peer reads. Tokio's own socket types
//! listen for that all the time, so each batch would wake its sender once more, for nothing.
//!
//! Invariant: an `AsyncFd` here owns its socket and never lends it mutably, so the descriptor
//! stays open, and the same, for as long as it is registered.

#![allow(unsafe_code)]

use std::io::{self, ErrorKind};
use std::task::{Context, Poll, ready};

use socket2::Socket;
use tokio::io::Interest;
use tokio::io::unix::{AsyncFd, AsyncFdReadyGuard};

/// After this many writes in a row that did not block, room to write is no longer watched.
const CALM_WRITES: u32 = 256;

pub(super) struct Registration {
    /// `None` only after registering again has failed, which closed the socket.
    watched: Option<AsyncFd<Socket>>,
    /// Above zero while room to write is watched.
    writes_until_calm: u32,
}

impl Registration {
    pub(super) fn new(socket: Socket) -> io::Result<Self> {
        Ok(Self {
            watched: Some(register(socket, Interest::READABLE)?),
            writes_until_calm: 0,
        })
    }

    pub(super) fn into_socket(self) -> io::Result<Socket> {
        self.watched.map(AsyncFd::into_inner).ok_or_else(lost)
    }

    pub(super) fn socket(&self) -> io::Result<&Socket> {
        self.watched().map(AsyncFd::get_ref)
    }

    #[inline]
    pub(super) fn poll_readable(
        &self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<AsyncFdReadyGuard<'_, Socket>>> {
        self.watched()?.poll_read_ready(cx)
    }

    /// Tries `write` until it does not block.
    #[inline]
    pub(super) fn poll_write_with(
        &mut self,
        cx: &mut Context<'_>,
        write: impl Fn(&Socket) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        if self.writes_until_calm == 0 {
            match write(self.socket()?) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.watch(cx, Interest::READABLE | Interest::WRITABLE)?;
                }
                result => return Poll::Ready(result),
            }
        }
        let remaining = std::mem::replace(&mut self.writes_until_calm, CALM_WRITES);
        let result = loop {
            let mut readiness = ready!(self.watched()?.poll_write_ready(cx))?;
            if let Ok(result) = readiness.try_io(|watched| write(watched.get_ref())) {
                break result;
            }
        };
        self.writes_until_calm = remaining.saturating_sub(1);
        if self.writes_until_calm == 0 {
            self.watch(cx, Interest::READABLE)?;
        }
        Poll::Ready(result)
    }

    fn watch(&mut self, cx: &Context<'_>, interest: Interest) -> io::Result<()> {
        let socket = self.watched.take().ok_or_else(lost)?.into_inner();
        self.watched = Some(register(socket, interest)?);
        // The old registration may have held this task's wish to be woken for input.
        cx.waker().wake_by_ref();
        Ok(())
    }

    #[inline]
    fn watched(&self) -> io::Result<&AsyncFd<Socket>> {
        self.watched.as_ref().ok_or_else(lost)
    }
}

fn register(socket: Socket, interest: Interest) -> io::Result<AsyncFd<Socket>> {
    // SAFETY: see the invariant above.
    Ok(unsafe { AsyncFd::register_with_interest(socket, interest) }?)
}

fn lost() -> io::Error {
    ErrorKind::BrokenPipe.into()
}
