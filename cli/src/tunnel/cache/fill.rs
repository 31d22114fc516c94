//! Gathers the reply and the note that a flight brings, and decides what of them is kept.

use std::sync::Arc;
use std::time::Duration;

use vsockv_store::caching::{Note, Scope};

use super::Cache;
use super::flight::{Flight, Reply};
use super::table::Content;

/// A life is cut by one part in so many, since the server's clock may run faster.
const DRIFT_SHARE: u32 = 1000;

/// It lands its flight when it is dropped.
pub(super) struct Fill {
    cache: Arc<Cache>,
    pub(super) flight: Arc<Flight>,
    scope: Scope,
    /// The reply so far, unless it is not to be kept.
    pieces: Option<Vec<u8>>,
    arrived_bytes: usize,
    whole: Option<Arc<[u8]>>,
    pub(super) is_answered: bool,
    note: Option<Note>,
}

impl Fill {
    pub(super) fn new(cache: &Arc<Cache>, flight: Arc<Flight>, scope: Scope) -> Self {
        Self {
            cache: Arc::clone(cache),
            flight,
            scope,
            pieces: Some(Vec::new()),
            arrived_bytes: 0,
            whole: None,
            is_answered: false,
            note: None,
        }
    }

    /// Without a note that allows it, for the scope that was expected, nothing is kept.
    pub(super) fn take_note(&mut self, note: Option<Note>) {
        self.note = note.filter(|note| note.scope == self.scope && note.life_millis > 0);
    }

    pub(super) fn take(&mut self, piece: &[u8], is_error: bool, is_last: bool) {
        let is_whole = is_last && self.arrived_bytes == 0;
        self.arrived_bytes = self.arrived_bytes.saturating_add(piece.len());
        self.is_answered = is_last;
        match &mut self.pieces {
            _ if is_error || self.arrived_bytes > self.cache.reply_max_bytes() => {
                self.drop_pieces()
            }
            _ if is_whole => self.whole = Some(piece.into()),
            Some(pieces) if self.cache.reserve(piece.len()) => {
                pieces.extend(piece);
                self.whole = is_last.then(|| pieces.as_slice().into());
            }
            _ => self.drop_pieces(),
        }
    }

    fn drop_pieces(&mut self) {
        if let Some(pieces) = self.pieces.take().filter(|pieces| !pieces.is_empty()) {
            self.cache.release(pieces.len());
        }
    }
}

impl Drop for Fill {
    fn drop(&mut self) {
        self.drop_pieces();
        let content = match (self.note, self.whole.take()) {
            (Some(note), Some(bytes)) => {
                let life = Duration::from_millis(note.life_millis);
                let expires = self.flight.sent.saturating_add(life - life / DRIFT_SHARE);
                Content::Reply(Reply { bytes, expires })
            }
            (Some(_), None) if self.arrived_bytes > self.cache.reply_max_bytes() => {
                Content::TooLarge
            }
            _ => Content::Nothing,
        };
        let is_contested = self.note.is_none_or(|note| note.is_contested);
        self.cache.land(&self.flight, content, is_contested);
    }
}
