//! The side of the storage protocol that answers.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::net::UnixStream;

use super::directory::{Appender, failed};
use super::message::{PIECE_MAX_BYTES, VERSION};
use super::wire::Wire;
use super::{Directory, Reply, Request};

impl Directory {
    /// Carries out the requests of one pipe, until it ends or fails. Failures go to its peer.
    pub fn serve(&self, pipe: UnixStream) {
        let Ok(mut wire) = Wire::new(pipe, None) else {
            return;
        };
        let mut session = Session {
            directory: self,
            is_greeted: false,
            source: None,
            target: None,
            piece: Vec::new(),
        };
        loop {
            if let Err(cause) = session.serve_one(&mut wire) {
                let _ = wire.send(refusal(&cause).encode());
                return;
            }
        }
    }
}

struct Session<'a> {
    directory: &'a Directory,
    is_greeted: bool,
    /// The file that is being read, until its end, and its name.
    source: Option<(File, String)>,
    target: Option<Appender<'a>>,
    piece: Vec<u8>,
}

impl Session<'_> {
    /// An error ends the pipe.
    fn serve_one(&mut self, wire: &mut Wire) -> io::Result<()> {
        let header = wire.header()?;
        let request = Request::decode(header, wire.payload(header.payload_bytes())?)?;
        let is_greeted = std::mem::replace(&mut self.is_greeted, true);
        let done = |()| Reply::Done;
        // What may fail without harm to the open file is only refused.
        let outcome = match (request, &mut self.target) {
            (Request::Hello(oldest, newest), _) if !is_greeted => Ok(agree(oldest, newest)?),
            _ if !is_greeted => return Err(header.out_of_turn().into()),
            (Request::List, _) => self.directory.list().map(Reply::Listing),
            (Request::Read(name), _) => {
                self.source = None;
                let file = self.directory.read(name);
                (file.map(|file| self.source = Some((file, name.to_string())))).map(done)
            }
            (Request::Next, _) => Ok(self.next_piece()?),
            (Request::Open(name, keep_bytes), target) => {
                *target = None;
                let file = self.directory.append_to(name, keep_bytes);
                file.map(|file| *target = Some(file)).map(done)
            }
            (Request::Append(bytes), Some(file)) => return file.append(bytes),
            (Request::Sync, Some(file)) => Ok(file.sync().map(done)?),
            (Request::Publish(name), Some(file)) => Ok(file.publish(name).map(done)?),
            (Request::Remove(name), _) => self.directory.remove(name).map(done),
            _ => return Err(header.out_of_turn().into()),
        };
        wire.send(outcome.unwrap_or_else(|cause| refusal(&cause)).encode())
    }

    fn next_piece(&mut self) -> io::Result<Reply<'_>> {
        let Some((file, name)) = &mut self.source else {
            return Ok(Reply::Piece(&[]));
        };
        self.piece.resize(PIECE_MAX_BYTES, 0);
        let count = file.read(&mut self.piece).map_err(failed("read", name))?;
        if count == 0 {
            // An open file would keep its room on the disk after it is deleted.
            self.source = None;
        }
        Ok(Reply::Piece(&self.piece[..count]))
    }
}

fn agree(oldest: u16, newest: u16) -> io::Result<Reply<'static>> {
    if (oldest..=newest).contains(&VERSION) {
        return Ok(Reply::Agreed(VERSION));
    }
    Err(io::Error::other(format!(
        "the directory speaks storage version {VERSION}, and not {oldest} to {newest}; upgrade the older side"
    )))
}

fn refusal(cause: &io::Error) -> Reply<'static> {
    Reply::Failed(cause.kind(), cause.to_string())
}
