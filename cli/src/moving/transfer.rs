//! Receives an RDB file through SYNC. Either its length comes first, or a mark that also ends it.

use anyhow::{Context, Result};

use super::wire::{BUFFER_BYTES, Head, Wire, shown};

const MARK_BYTES: usize = 40;
/// A server that lacks one sends a file all the same. Without the last, Valkey 9 gives up midway at
/// a hash whose fields expire.
const OPTIONS: [[&str; 2]; 3] = [["capa", "eof"], ["rdb-only", "1"], ["version", "9.0.0"]];

enum End {
    /// This many more bytes.
    After(usize),
    /// The mark, and the bytes that are held back since they may be its start.
    At(Vec<u8>, Vec<u8>),
}

pub(super) struct Transfer<'a> {
    wire: &'a mut Wire,
    end: End,
}

impl<'a> Transfer<'a> {
    /// Waits for the file to start. The inner error is the server's refusal.
    pub(super) async fn ask(wire: &'a mut Wire) -> Result<Result<Self, String>> {
        for [option, value] in OPTIONS {
            match wire.ask(&["REPLCONF", option, value]).await? {
                Head::Status | Head::Error(_) => {}
                other => return Err(wire.unexpected(other)),
            }
        }
        wire.send(&["SYNC"]).await?;
        wire.flush().await?;
        let mut line = Vec::new();
        while line.is_empty() {
            line = wire.line().await?;
        }
        let length = |digits| str::from_utf8(digits).ok()?.parse().ok();
        let end = match (&line[..], line.strip_prefix(b"$EOF:")) {
            (_, Some(mark)) if mark.len() == MARK_BYTES => Some(End::At(mark.into(), Vec::new())),
            ([b'$', digits @ ..], _) => length(digits).map(End::After),
            ([b'-', refusal @ ..], _) => return Ok(Err(shown(refusal))),
            _ => None,
        };
        let end = end.context("the answer to SYNC is no RDB file")?;
        Ok(Ok(Self { wire, end }))
    }

    /// How much is still to come, if that is known.
    pub(super) fn missing_bytes(&self) -> Option<u64> {
        match self.end {
            End::After(count) => Some(count as u64),
            End::At(..) => None,
        }
    }

    /// More of the file, or `None` after all of it.
    pub(super) async fn read(&mut self) -> Result<Option<Vec<u8>>> {
        const TRUNCATED: &str = "the file is truncated";
        match &mut self.end {
            End::After(0) => Ok(None),
            End::At(mark, held) if mark == held => Ok(None),
            End::After(missing) => {
                let mut bytes = Vec::new();
                let reading = self.wire.read_some(&mut bytes, *missing);
                reading.await.context(TRUNCATED)?;
                *missing -= bytes.len();
                Ok(Some(bytes))
            }
            End::At(_, held) => {
                let reading = self.wire.read_some(held, BUFFER_BYTES);
                reading.await.context(TRUNCATED)?;
                let last = held.split_off(held.len().saturating_sub(MARK_BYTES));
                Ok(Some(std::mem::replace(held, last)))
            }
        }
    }
}
