//! The side of the storage protocol that asks.

use std::io::{self, ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use super::message::{PIECE_MAX_BYTES, VERSION};
use super::wire::Wire;
use super::{Header, Name, Reply, Request};

/// A reader asks for one more piece ahead with each that it gets, up to this many. So the disk
/// works while it does, and one that wants only the start of a file leaves little to skip.
const PIECES_AHEAD_MAX: usize = 8;

/// A directory at the other end of a pipe. Calls block, and fail with [`ErrorKind::TimedOut`]
/// after the timeout without progress. Drop it after any error.
pub struct Volume {
    wire: Wire,
    timeout: Duration,
    /// Pieces that were asked for, and whose replies have not begun.
    pieces_due: usize,
    /// What is left of the one that has.
    piece_bytes: usize,
    /// Once the pipe has failed, a late reply could be taken for that of another request.
    fault: Option<(ErrorKind, String)>,
}

impl Volume {
    /// Agrees on a version with the directory.
    pub fn new(pipe: UnixStream, timeout: Duration) -> io::Result<Self> {
        let mut volume = Self {
            wire: Wire::new(pipe, Some(timeout))?,
            timeout,
            pieces_due: 0,
            piece_bytes: 0,
            fault: None,
        };
        let is_agreed = |reply: Reply<'_>| (reply == Reply::Agreed(VERSION)).then_some(());
        volume.ask(Request::Hello(VERSION, VERSION), is_agreed)?;
        Ok(volume)
    }

    /// The names and sizes of the store's files, in the order of the names.
    pub fn list(&mut self) -> io::Result<Vec<(String, u64)>> {
        self.ask(Request::List, |reply| match reply {
            Reply::Listing(files) => Some(files),
            _ => None,
        })
    }

    /// Streams a whole file. The reader may be dropped early. A lost pipe is an error, and never
    /// looks like the end of the file.
    pub fn read<'a>(&'a mut self, name: &str) -> io::Result<impl Read + use<'a>> {
        self.order(Request::Read(checked(name)?))?;
        Ok(Reader {
            volume: self,
            pieces_ahead: 0,
            is_at_end: false,
        })
    }

    /// Creates a file, or cuts it to `keep_bytes`, for appending. If it has fewer, or is missing
    /// while any are to be kept, this fails with [`ErrorKind::InvalidData`] and changes nothing.
    pub fn open(&mut self, name: &str, keep_bytes: u64) -> io::Result<()> {
        self.order(Request::Open(checked(name)?, keep_bytes))
    }

    /// Sends bytes for the open file, and does not wait. A failure shows in a later call.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.guarded(|volume| {
            volume.skip_pieces()?;
            (bytes.chunks(PIECE_MAX_BYTES))
                .try_for_each(|piece| volume.send(Request::Append(piece)))
        })
    }

    /// Makes the open file, and its name, durable.
    pub fn sync(&mut self) -> io::Result<()> {
        self.order(Request::Sync)
    }

    /// Syncs the open file, and durably renames it to `name` in place of any other.
    pub fn publish(&mut self, name: &str) -> io::Result<()> {
        self.order(Request::Publish(checked(name)?))
    }

    /// Deletes a file, if it exists.
    pub fn remove(&mut self, name: &str) -> io::Result<()> {
        self.order(Request::Remove(checked(name)?))
    }

    fn order(&mut self, request: Request<'_>) -> io::Result<()> {
        self.ask(request, |reply| (reply == Reply::Done).then_some(()))
    }

    fn ask<T>(
        &mut self,
        request: Request<'_>,
        accept: impl FnOnce(Reply<'_>) -> Option<T>,
    ) -> io::Result<T> {
        // A refusal leaves both sides in step, so it is kept from the guard.
        self.guarded(|volume| {
            volume.skip_pieces()?;
            volume.send(request)?;
            let header = volume.wire.header()?;
            match volume.reply(header)? {
                Reply::Failed(kind, cause) => Ok(Err(io::Error::new(kind, cause))),
                reply => Ok(Ok(accept(reply).ok_or(header.out_of_turn())?)),
            }
        })?
    }

    fn send(&mut self, request: Request<'_>) -> io::Result<()> {
        match self.wire.send(request.encode()) {
            // A directory that ends the pipe says why.
            Err(error) if is_loss(&error) => {
                Err((self.wire.header()).map_or(error, |header| self.failure(header)))
            }
            outcome => outcome,
        }
    }

    fn reply(&mut self, header: Header) -> io::Result<Reply<'_>> {
        let payload = self.wire.payload(header.payload_bytes())?;
        Ok(Reply::decode(header, payload)?)
    }

    /// What to make of a reply that is not the one that was hoped for.
    fn failure(&mut self, header: Header) -> io::Error {
        match self.reply(header) {
            Ok(Reply::Failed(kind, cause)) => io::Error::new(kind, cause),
            Ok(_) => header.out_of_turn().into(),
            Err(error) => error,
        }
    }

    fn begin_piece(&mut self) -> io::Result<()> {
        let header = self.wire.header()?;
        if !header.is_piece() {
            return Err(self.failure(header));
        }
        self.pieces_due -= 1;
        self.piece_bytes = header.payload_bytes();
        Ok(())
    }

    /// Discards what a reader has asked for and not taken.
    fn skip_pieces(&mut self) -> io::Result<()> {
        loop {
            self.wire.payload(std::mem::take(&mut self.piece_bytes))?;
            if self.pieces_due == 0 {
                return Ok(());
            }
            self.begin_piece()?;
        }
    }

    /// Explains a failure of `work`, and repeats it for every later call.
    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> io::Result<T>) -> io::Result<T> {
        let (kind, cause) = match self.fault.take() {
            Some(fault) => fault,
            None => match work(self) {
                Ok(value) => return Ok(value),
                Err(error) => self.explain(&error),
            },
        };
        self.fault = Some((kind, cause.clone()));
        Err(io::Error::new(kind, cause))
    }

    fn explain(&self, error: &io::Error) -> (ErrorKind, String) {
        if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) {
            let cause = format!(
                "the storage has been silent for {:?}; check the disk, or raise storage-timeout",
                self.timeout
            );
            (ErrorKind::TimedOut, cause)
        } else if is_loss(error) {
            // Not `UnexpectedEof`, which callers take for a short file.
            let cause = "the connection to the storage is lost";
            (ErrorKind::ConnectionAborted, cause.into())
        } else {
            (error.kind(), error.to_string())
        }
    }
}

struct Reader<'a> {
    volume: &'a mut Volume,
    pieces_ahead: usize,
    is_at_end: bool,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_at_end || buffer.is_empty() {
            return Ok(0);
        }
        self.volume.guarded(|volume| {
            if volume.piece_bytes == 0 {
                self.pieces_ahead = PIECES_AHEAD_MAX.min(self.pieces_ahead + 1);
                while volume.pieces_due < self.pieces_ahead {
                    volume.send(Request::Next)?;
                    volume.pieces_due += 1;
                }
                volume.begin_piece()?;
                if volume.piece_bytes == 0 {
                    self.is_at_end = true;
                    return Ok(0);
                }
            }
            let room = buffer.len().min(volume.piece_bytes);
            let count = volume.wire.part_of_payload(&mut buffer[..room])?;
            volume.piece_bytes -= count;
            Ok(count)
        })
    }
}

fn is_loss(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof)
}

fn checked(name: &str) -> io::Result<Name<'_>> {
    let refuse = || {
        let cause = format!("{name:?} is not a name for one of a store's files");
        io::Error::new(ErrorKind::InvalidInput, cause)
    };
    Name::new(name.as_bytes()).ok_or_else(refuse)
}
