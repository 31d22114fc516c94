//! Sends and receives messages on a pipe, blocking.

use std::io::{self, BufReader, ErrorKind, IoSlice, Read};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use socket2::SockRef;

use super::Header;

/// Enough for a usual append and its sync. Larger payloads are read straight into their place.
const READ_AHEAD_BYTES: usize = 16 * 1024;

pub(super) struct Wire {
    pipe: BufReader<UnixStream>,
    timeout: Option<Duration>,
    /// It only grows, so that it is not cleared for each message.
    payload: Vec<u8>,
}

impl Wire {
    /// With a `timeout`, a call fails after that long without progress.
    pub(super) fn new(pipe: UnixStream, timeout: Option<Duration>) -> io::Result<Self> {
        pipe.set_read_timeout(timeout)?;
        pipe.set_write_timeout(timeout)?;
        Ok(Self {
            pipe: BufReader::with_capacity(READ_AHEAD_BYTES, pipe),
            timeout,
            payload: Vec::new(),
        })
    }

    pub(super) fn send(&self, (start, rest): (Vec<u8>, &[u8])) -> io::Result<()> {
        let mut parts = &mut [IoSlice::new(&start), IoSlice::new(rest)][..];
        let (socket, started) = (SockRef::from(self.pipe.get_ref()), Instant::now());
        loop {
            match socket.send_vectored_with_flags(parts, libc::MSG_NOSIGNAL) {
                Ok(count) => IoSlice::advance_slices(&mut parts, count),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
            if parts.is_empty() {
                return Ok(());
            }
            // The timeout cuts a write short without an error, if any of it has left.
            if (self.timeout).is_some_and(|timeout| started.elapsed() >= timeout) {
                return Err(ErrorKind::TimedOut.into());
            }
        }
    }

    pub(super) fn header(&mut self) -> io::Result<Header> {
        let mut bytes = [0; Header::BYTES];
        self.pipe.read_exact(&mut bytes)?;
        Ok(Header::decode(bytes)?)
    }

    pub(super) fn payload(&mut self, count: usize) -> io::Result<&[u8]> {
        self.payload.resize(count.max(self.payload.len()), 0);
        self.pipe.read_exact(&mut self.payload[..count])?;
        Ok(&self.payload[..count])
    }

    /// Reads the start of a payload into `buffer`, which is not empty.
    pub(super) fn part_of_payload(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.pipe.read(buffer) {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                outcome => return outcome,
            }
        }
    }
}
