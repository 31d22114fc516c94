//! How far a group has read, as an ID and as a count.
//!
//! Nothing records an entry's ordinal. It is known only at the two ends of a stream, and by counting
//! on from there for as long as no deleted entry may lie ahead.

use super::{Id, Log};

#[derive(Clone, Copy)]
pub(crate) struct Progress {
    pub(crate) last_delivered: Id,
    /// How many entries had been added up to that ID, if that is known.
    pub(crate) entries_read: Option<i64>,
}

impl Progress {
    /// For a group of which only the ID is known.
    pub(crate) fn estimated(log: &Log, last_delivered: Id) -> Self {
        let entries_read = match log.added {
            0 => Some(0),
            _ => ordinal(log, log.first_id(), last_delivered),
        };
        Self {
            last_delivered,
            entries_read,
        }
    }

    /// Moves on to the next entry, `id`. `first` is the log's first ID.
    pub(super) fn advance(&mut self, log: &Log, first: Id, id: Id) {
        let is_adjacent = self.last_delivered >= first && !self.has_gap_ahead(log);
        match self.entries_read {
            Some(read) if is_adjacent => self.entries_read = Some(read.wrapping_add(1)),
            _ if log.added != 0 => self.entries_read = ordinal(log, first, id),
            _ => {}
        }
        self.last_delivered = id;
    }

    /// How many entries are still to be delivered, if that is known.
    pub(crate) fn lag(self, log: &Log) -> Option<i64> {
        let first = log.first_id();
        if log.added == 0 || log.len() == 0 {
            return Some(0);
        }
        if self.last_delivered.max(log.last_deleted_id) < first {
            return log.len().try_into().ok();
        }
        let counted = self.entries_read.filter(|_| !self.has_gap_ahead(log));
        let read = counted.or_else(|| ordinal(log, first, self.last_delivered))?;
        Some(log.added.wrapping_sub(read))
    }

    fn has_gap_ahead(self, log: &Log) -> bool {
        log.last_deleted_id != Id::MIN && log.last_deleted_id >= self.last_delivered
    }
}

/// How many entries had been added up to `id`, in a log that has some.
fn ordinal(log: &Log, first: Id, id: Id) -> Option<i64> {
    if id != Id::MIN && id < log.last_deleted_id {
        return None;
    }
    if id == log.last_id {
        return Some(log.added);
    }
    let trimmed = log.added.wrapping_sub(log.len().try_into().ok()?);
    (id <= first && log.last_deleted_id < first).then(|| trimmed.wrapping_add((id == first).into()))
}
