//! The server's side of the shim's egress service, which docs/kms.md specifies.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use super::KmsError;
use super::wire::answer::{self, ANSWER_MAX_BYTES, Credentials};
use crate::parent::Parent;

const SHIM_PATIENCE: Duration = Duration::from_secs(2);
const PIPE_LIFETIME: Duration = Duration::from_secs(20);

/// A pipe with one deadline for all its use, so that a trickle of bytes cannot hold the thread.
pub(super) struct Pipe {
    socket: UnixStream,
    deadline: Instant,
}

pub(super) fn credentials(parent: &Parent) -> Result<Credentials, KmsError> {
    let (_, words) = ask(parent, "CREDENTIALS")?;
    Credentials::read(&words).ok_or_else(|| KmsError::Shim("its credentials are malformed".into()))
}

pub(super) fn connect(parent: &Parent, destination: &str) -> Result<Pipe, KmsError> {
    Ok(ask(parent, &format!("CONNECT {destination}"))?.0)
}

fn ask(parent: &Parent, request: &str) -> Result<(Pipe, String), KmsError> {
    let exchange = || {
        let mut pipe = Pipe {
            socket: parent.egress(SHIM_PATIENCE)?,
            deadline: Instant::now() + PIPE_LIFETIME,
        };
        pipe.write_all(format!("{request}\n").as_bytes())?;
        // A TLS client speaks first, so the buffer swallows nothing.
        let mut line = Vec::new();
        BufReader::new((&mut pipe).take(ANSWER_MAX_BYTES)).read_until(b'\n', &mut line)?;
        Ok((pipe, line))
    };
    let (pipe, line) = exchange().map_err(KmsError::NoShim)?;
    Ok((pipe, answer::read(&line).map_err(KmsError::Shim)?.into()))
}

impl Pipe {
    fn in_time<T>(&self, step: impl FnOnce(&UnixStream) -> io::Result<T>) -> io::Result<T> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Err(ErrorKind::TimedOut.into());
        }
        self.socket.set_read_timeout(Some(left))?;
        self.socket.set_write_timeout(Some(left))?;
        step(&self.socket).map_err(|cause| match cause.kind() {
            ErrorKind::WouldBlock => ErrorKind::TimedOut.into(),
            _ => cause,
        })
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.in_time(|mut socket| socket.read(buffer))
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.in_time(|mut socket| socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
