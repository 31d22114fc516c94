//! Joins one stream to one pipe.
//!
//! The pipe is read only when the link takes the bytes at once. The peer's bytes get their credit
//! back only once the pipe has taken them, so no more than a window waits here.

use std::collections::VecDeque;
use std::io;
use std::os::unix::net::UnixStream;
use std::task::{Context, Poll};

use super::Service;
use crate::{Link, Socket, StreamId};

pub(super) struct Bridge {
    pub(super) service: Service,
    /// `None` once the stream is closed. What has arrived is still delivered.
    pub(super) stream: Option<StreamId>,
    pipe: Socket,
    undelivered: VecDeque<u8>,
    has_pipe_ended: bool,
}

impl Bridge {
    pub(super) fn new(service: Service, stream: StreamId, pipe: UnixStream) -> io::Result<Self> {
        pipe.set_nonblocking(true)?;
        Ok(Self {
            service,
            stream: Some(stream),
            pipe: Socket::new(pipe.into())?,
            undelivered: VecDeque::new(),
            has_pipe_ended: false,
        })
    }

    pub(super) fn is_over(&self) -> bool {
        self.has_pipe_ended || (self.stream.is_none() && self.undelivered.is_empty())
    }

    /// Takes the peer's bytes. They are copied only if the pipe is full.
    pub(super) fn receive(&mut self, cx: &mut Context<'_>, link: &mut Link, mut bytes: &[u8]) {
        if self.undelivered.is_empty() {
            let count = write(&mut self.pipe, cx, bytes);
            self.release(link, count);
            bytes = &bytes[count..];
        }
        self.undelivered.extend(bytes);
    }

    /// Writes to the pipe what it had no room for.
    pub(super) fn deliver(&mut self, cx: &mut Context<'_>, link: &mut Link) {
        while let (bytes @ [_, ..], _) = self.undelivered.as_slices()
            && let count @ 1.. = write(&mut self.pipe, cx, bytes)
        {
            self.undelivered.drain(..count);
            self.release(link, count);
        }
    }

    /// Reads the pipe once, if the link would take a whole `buffer`, so that bulk crosses in full
    /// batches. Returns whether there was anything.
    pub(super) fn forward(
        &mut self,
        cx: &mut Context<'_>,
        link: &mut Link,
        buffer: &mut [u8],
    ) -> bool {
        let Some(id) = self.stream else {
            // Whoever holds the pipe may write before it reads the rest.
            self.has_pipe_ended = self.has_pipe_ended || self.pipe.poll_discard(cx).is_ready();
            return false;
        };
        if link.sendable(id) < buffer.len() {
            return false;
        }
        match self.pipe.poll_read(cx, buffer) {
            Poll::Pending => return false,
            Poll::Ready(Ok(count @ 1..)) => link.send(id, &buffer[..count]),
            Poll::Ready(_) => {
                link.close(id);
                (self.stream, self.has_pipe_ended) = (None, true);
            }
        }
        true
    }

    fn release(&self, link: &mut Link, count: usize) {
        if let Some(id) = self.stream {
            link.release(id, count);
        }
    }
}

/// How many of `bytes` are dealt with. If the other end has gone they are discarded, but its last
/// words are still to be read.
fn write(pipe: &mut Socket, cx: &mut Context<'_>, bytes: &[u8]) -> usize {
    match pipe.poll_write(cx, bytes) {
        Poll::Ready(written) => written.unwrap_or(bytes.len()),
        Poll::Pending => 0,
    }
}
