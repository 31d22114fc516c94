//! The states of storage that concern a request. While there is none, a request pays one load.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use crate::clients::ClientRecord;

#[derive(Clone, Copy)]
pub(crate) enum Brake {
    Loading,
    /// The last save before a stop is under way, so writes wait.
    Closing,
    /// It has been made, so writes are refused.
    Closed,
    /// Too many records wait for the log, so writes wait.
    JournalFull,
    /// Too many copies wait for a capture, so writes wait.
    CopiesFull,
    /// A write waits if it would have to copy a very large value for the capture.
    Capturing,
    LogFailing,
    SaveFailing,
    /// `appendfsync always` is in force.
    RepliesWait,
    /// The owner is connected to change the slot map, so requests for slots that move wait.
    Claimed,
}

/// The brakes at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Applied(u16);

#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Brakes {
    /// It changes only under the lock of `held`.
    bits: AtomicU16,
    /// They are woken at the next change.
    held: Mutex<BTreeMap<u64, Arc<ClientRecord>>>,
}

impl Applied {
    #[inline]
    pub(crate) fn is_none(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub(crate) fn has(self, brake: Brake) -> bool {
        self.0 >> brake as u8 & 1 == 1
    }

    pub(crate) fn delay_writes(self) -> bool {
        self.has(Brake::Closing) || self.has(Brake::JournalFull) || self.has(Brake::CopiesFull)
    }
}

impl Brakes {
    #[inline]
    pub(crate) fn now(&self) -> Applied {
        Applied(self.bits.load(Relaxed))
    }

    /// Each brake is set under one lock of its owner's.
    pub(crate) fn set(&self, brake: Brake, is_on: bool) {
        if self.now().has(brake) != is_on {
            let mut held = self.held.lock();
            self.bits.fetch_xor(1 << brake as u8, Relaxed);
            wake(&mut held);
        }
    }

    pub(crate) fn wake_held(&self) {
        wake(&mut self.held.lock());
    }

    /// Has the client woken once the brakes are no longer as it has `seen` them.
    pub(crate) fn hold(&self, client: &Arc<ClientRecord>, seen: Applied) {
        let mut held = self.held.lock();
        match self.now().0 == seen.0 {
            true => _ = held.insert(client.id, Arc::clone(client)),
            false => client.wake(),
        }
    }

    /// The client has gone.
    pub(crate) fn forget(&self, client_id: u64) {
        self.held.lock().remove(&client_id);
    }
}

fn wake(held: &mut BTreeMap<u64, Arc<ClientRecord>>) {
    (std::mem::take(held).values()).for_each(|client| client.wake());
}
