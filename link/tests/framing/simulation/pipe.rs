//! One direction of the connection: a bounded queue, and a check of all that enters it.

use std::collections::{HashSet, VecDeque};
use std::io::Read;

use crate::wire::{self, DATA, FULL_BYTES, LINK_CREDIT, Reader};

/// 64 KiB of backlog, the send that crosses that mark, and a batch that is partly in the pipe.
const UNSEEN_DATA_MAX_BYTES: usize = 4 * FULL_BYTES;

#[derive(Default)]
pub(super) struct Pipe {
    capacity: usize,
    queue: VecDeque<u8>,
    reader: Reader,
    /// Data that the sender has given to its link, and the part of it seen in whole batches.
    pub(super) data_sent: usize,
    data_seen: usize,
    /// What `data_sent` was at each flush.
    flushes: HashSet<usize>,
    pub(super) link_credit_seen: usize,
    pub(super) full_batches: usize,
}

impl Pipe {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            capacity,
            ..Self::default()
        }
    }

    pub(super) fn note_send(&mut self, count: usize) {
        self.data_sent += count;
        let backlog = self.data_sent - self.data_seen;
        assert!(backlog <= UNSEEN_DATA_MAX_BYTES, "a backlog of {backlog}");
    }

    pub(super) fn note_flush(&mut self) {
        self.flushes.insert(self.data_sent);
    }

    /// Takes up to `limit` bytes of a write, and returns how many.
    pub(super) fn write(&mut self, bytes: &[u8], limit: usize) -> usize {
        assert!(bytes.len() <= FULL_BYTES, "a write of {}", bytes.len());
        let count = bytes.len().min(limit).min(self.capacity - self.queue.len());
        self.queue.extend(&bytes[..count]);
        for batch in self.reader.read(&bytes[..count]) {
            for frame in &batch.frames {
                match frame.kind {
                    DATA => self.data_seen += frame.payload.len(),
                    LINK_CREDIT => self.link_credit_seen += wire::number(&frame.payload),
                    _ => {}
                }
            }
            let full = batch.length == FULL_BYTES;
            let flushed = self.flushes.contains(&self.data_seen);
            assert!(full || flushed, "a batch of {} left unasked", batch.length);
            self.full_batches += usize::from(full);
        }
        count
    }

    pub(super) fn read(&mut self, space: &mut [u8]) -> usize {
        self.queue.read(space).expect("a queue cannot fail")
    }
}
