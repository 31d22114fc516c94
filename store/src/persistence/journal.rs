//! Numbers the records of effects, and queues them for whoever writes the log.
//!
//! A record is its length and its effects. All workers add to one queue, under the locks of the keys
//! that they have changed, so the numbers are one order of all changes, which a replica could follow.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;
use std::{mem, thread};

use parking_lot::{Condvar, Mutex};

use super::{Brake, Brakes};
use crate::effects::{Field, draft};
use crate::panics::Integrity;

const PIECE_BYTES: usize = 64 * 1024;
/// Unless somebody waits for the disk, the writer lets so much gather, for so long at most.
const BATCH_BYTES: usize = 256 * 1024;
const LINGER: Duration = Duration::from_millis(10);
/// Beyond this, writes wait.
const QUEUED_MAX_BYTES: usize = 16 << 20;

/// How a log begins.
#[derive(Default)]
pub struct LogStart {
    /// Logs are numbered without gaps.
    pub number: u64,
    /// What ties it to the records before it. [`Loader::begin_log`] reads this.
    ///
    /// [`Loader::begin_log`]: super::Loader::begin_log
    pub preamble: Vec<u8>,
}

/// Whole records of one log.
pub struct Piece {
    /// The log that they belong to.
    pub log: Arc<LogStart>,
    /// Their bytes.
    pub records: Vec<u8>,
    /// The number of the last.
    pub sequence: u64,
}

/// What the writer of the log has to do next.
pub struct Work {
    /// The records to append, in order.
    pub pieces: VecDeque<Piece>,
    /// Somebody waits until they, and all before them, are on the disk.
    pub is_awaited: bool,
}

#[derive(Default)]
pub(crate) struct Journal {
    pub(crate) integrity: Integrity,
    pub(crate) brakes: Arc<Brakes>,
    /// It changes only while the gate is shut.
    is_on: AtomicBool,
    intake: Intake,
}

/// Every write changes this, so it keeps away from what every request reads.
#[derive(Default)]
#[repr(align(128))]
struct Intake {
    queue: Mutex<Queue>,
    /// The number of the latest record. It changes under the lock of the queue.
    sequence: AtomicU64,
    stirred: Condvar,
}

#[derive(Default)]
struct Queue {
    log: Arc<LogStart>,
    /// A log without records has no file, and its number is used again.
    has_records: bool,
    pieces: VecDeque<Piece>,
    bytes: usize,
    is_awaited: bool,
}

impl Journal {
    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    pub(super) fn switch(&self, is_on: bool) {
        self.is_on.store(is_on, Relaxed);
    }

    /// Whoever has seen a change gets at least the number of its record.
    #[inline]
    pub(crate) fn sequence(&self) -> u64 {
        self.intake.sequence.load(Acquire)
    }

    /// Call this before opening any lock that hides changes.
    #[inline]
    pub(crate) fn before_unlock(&self) {
        if thread::panicking() {
            self.integrity.judge_unwinding();
        }
        if self.is_on() {
            self.commit();
        }
    }

    #[inline(never)]
    fn commit(&self) {
        draft::finish(|effects| {
            // A change that a panic has cut short must not be stored, nor any that has seen it.
            if !self.integrity.is_lost() {
                self.append(effects);
            }
        });
    }

    #[inline]
    fn append(&self, effects: &[u8]) {
        let queue = &mut *self.intake.queue.lock();
        let sequence = self.sequence() + 1;
        let has_room = |piece: &Piece| {
            Arc::ptr_eq(&piece.log, &queue.log) && piece.records.len() + effects.len() < PIECE_BYTES
        };
        if !queue.pieces.back().is_some_and(has_room) {
            let room = PIECE_BYTES.max(effects.len()) + size_of::<u64>();
            let (log, records) = (Arc::clone(&queue.log), Vec::with_capacity(room));
            queue.pieces.push_back(Piece {
                log,
                records,
                sequence,
            });
        }
        let piece = queue.pieces.back_mut().expect("there is one by now");
        effects.put(&mut piece.records);
        (piece.sequence, queue.has_records) = (sequence, true);
        self.intake.sequence.store(sequence, Release);
        let before = queue.bytes;
        queue.bytes += effects.len();
        if before == 0 || (before < BATCH_BYTES && queue.bytes >= BATCH_BYTES) {
            self.intake.stirred.notify_one();
        }
        if queue.bytes > QUEUED_MAX_BYTES {
            self.brakes.set(Brake::JournalFull, true);
        }
    }

    /// Sends the records after `sequence` to a new log, numbered `least` or higher, and returns that
    /// number. Nobody may be changing keys.
    pub(super) fn begin_log(&self, least: u64, sequence: u64, preamble: Vec<u8>) -> u64 {
        let mut queue = self.intake.queue.lock();
        let number = least.max(queue.log.number + u64::from(mem::take(&mut queue.has_records)));
        queue.log = Arc::new(LogStart { number, preamble });
        self.intake.sequence.store(sequence, Release);
        number
    }

    pub(super) fn log_number(&self) -> u64 {
        self.intake.queue.lock().log.number
    }

    /// Has the writer put what there is on the disk now.
    pub(super) fn hurry(&self) {
        self.intake.queue.lock().is_awaited = true;
        self.intake.stirred.notify_one();
    }

    pub(super) fn take_work(&self, patience: Duration) -> Work {
        let (mut queue, stirred) = (self.intake.queue.lock(), &self.intake.stirred);
        stirred.wait_while_for(&mut queue, |q| q.bytes == 0 && !q.is_awaited, patience);
        let may_grow = |q: &mut Queue| (1..BATCH_BYTES).contains(&q.bytes) && !q.is_awaited;
        stirred.wait_while_for(&mut queue, may_grow, LINGER.min(patience));
        queue.bytes = 0;
        self.brakes.set(Brake::JournalFull, false);
        Work {
            pieces: mem::take(&mut queue.pieces),
            is_awaited: mem::take(&mut queue.is_awaited),
        }
    }
}
