//! Reads all keys as they were at one instant, while they go on changing. There is no fork.
//!
//! Each entry has a mark, which at rest equals that of its shard. A capture begins by flipping the
//! shards' marks, so that every entry is owed to it. Whoever comes to such an entry first, be it the
//! capture or a writer, hands over a copy and marks the entry.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use parking_lot::Mutex;

use super::database::Tally;
use super::disposal::Refuse;
use super::entry::Entry;
use super::loans::Loans;
use super::table::Table;
use super::{Keyspace, Position};
use crate::clients::ClientRecord;
use crate::persistence::{Brake, Brakes};
use crate::time::{Moment, Time};

/// A batch ends at this size, which each key adds to by at least the second.
const BATCH_BYTES: usize = 256 * 1024;
const KEY_COST_MIN_BYTES: usize = 128;
/// What an entry that is not owed counts as.
const PASSING_COST_BYTES: usize = 16;
/// Writers wait while their copies take more than this part of all keys, and more than the second.
const COPIES_DIVISOR: usize = 32;
const COPIES_MIN_BYTES: usize = 16 << 20;
/// A larger value is a loan, for which writers wait.
const COPIED_MAX_BYTES: usize = 8 << 20;

/// A key, with the database that it was in.
type Copy = (usize, Entry);

/// What one shard owes. It changes only under the shard's lock or the shut gate.
#[derive(Default)]
pub(super) struct Debt {
    keys: AtomicUsize,
    /// SWAPDB may have moved the shard since.
    database: AtomicUsize,
    mark: AtomicBool,
}

/// The one capture that can run.
pub(super) struct Captures {
    state: Mutex<State>,
    /// Held while debts are collected. No capture begins meanwhile, or a walk that was meant for the
    /// last one would settle its debts.
    position: Mutex<Position>,
    brakes: Arc<Brakes>,
}

#[derive(Default)]
struct State {
    /// That of the running capture. Without one, what is still owed is only marked.
    serial: Option<u64>,
    serials: u64,
    owed_keys: usize,
    copies: VecDeque<Copy>,
    copies_bytes: usize,
    copies_max_bytes: usize,
    /// Since when writers have been seen to wait.
    full_since: Option<Moment>,
    remnants: Vec<Remnant>,
    loans: Loans,
}

/// The table of a flushed shard, which the capture empties.
struct Remnant {
    entries: Box<dyn Iterator<Item = Copy> + Send>,
    /// Keeps its memory from counting as fragmentation.
    _receipt: Refuse,
}

/// A running capture. Dropping it gives it up.
pub(crate) struct Capture {
    captures: Arc<Captures>,
    serial: u64,
}

impl Debt {
    /// What a new entry gets.
    #[inline]
    pub(super) fn mark(&self) -> bool {
        self.mark.load(Relaxed)
    }

    #[inline]
    pub(super) fn includes(&self, entry: &Entry) -> bool {
        entry.mark() != self.mark()
    }

    pub(super) fn swap(&self, other: &Self) {
        for (ours, theirs) in [(&self.keys, &other.keys), (&self.database, &other.database)] {
            ours.store(theirs.swap(ours.load(Relaxed), Relaxed), Relaxed);
        }
        (self.mark).store(other.mark.swap(self.mark(), Relaxed), Relaxed);
    }

    fn settle(&self, entry: &mut Entry) {
        entry.set_mark(self.mark());
        self.keys.store(self.keys.load(Relaxed) - 1, Relaxed);
    }

    fn copy(&self, entry: &Entry) -> Copy {
        (self.database.load(Relaxed), entry.copy())
    }
}

impl Captures {
    pub(super) fn new(brakes: &Arc<Brakes>) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::default(),
            position: Mutex::default(),
            brakes: Arc::clone(brakes),
        })
    }

    /// Call this before a change to an entry that `debt` includes.
    #[cold]
    pub(super) fn preserve(&self, debt: &Debt, entry: &mut Entry) {
        debt.settle(entry);
        let (copy, mut state) = (debt.copy(entry), self.state.lock());
        state.owed_keys -= 1;
        if state.serial.is_some() && is_lent(entry) {
            state.loans.add(copy);
        } else if state.serial.is_some() {
            state.copies_bytes += cost(entry);
            state.copies.push_back(copy);
            if state.copies_bytes > state.copies_max_bytes {
                self.brakes.set(Brake::CopiesFull, true);
            }
        }
    }

    /// Whether the client must wait before it changes `entry`. If so, it will be woken.
    pub(super) fn hold(&self, debt: &Debt, entry: &mut Entry, client: &Arc<ClientRecord>) -> bool {
        if !is_lent(entry) {
            return false;
        }
        if debt.includes(entry) {
            self.preserve(debt, entry);
        }
        self.state.lock().loans.hold(entry, client)
    }

    fn give_up(&self, serial: u64) {
        let mut state = self.state.lock();
        if state.serial.take_if(|running| *running == serial).is_some() {
            state.loans.wake_all();
            let _freed_outside_the_lock = (
                std::mem::take(&mut state.loans),
                std::mem::take(&mut state.copies),
                std::mem::take(&mut state.remnants),
            );
            (state.copies_bytes, state.full_since) = (0, None);
            self.brakes.set(Brake::CopiesFull, false);
            self.brakes.set(Brake::Capturing, false);
            drop(state);
        }
    }
}

impl Keyspace {
    /// The gate must be shut. It fails while another runs, or is being cleared away.
    pub(crate) fn begin_capture(&self) -> Option<Capture> {
        let mut position = self.captures.position.try_lock()?;
        let mut state = self.captures.state.lock();
        if state.serial.is_some() || state.owed_keys > 0 {
            return None;
        }
        let mut stored_bytes = 0;
        for index in 0..self.database_count() {
            for tally in self.allocated(index).iter().flat_map(|it| &it.tallies) {
                tally.debt.keys.store(tally.keys(), Relaxed);
                tally.debt.database.store(index, Relaxed);
                tally.debt.mark.store(!tally.debt.mark(), Relaxed);
                state.owed_keys += tally.keys();
                stored_bytes += tally.entry_bytes();
            }
        }
        state.copies_max_bytes = (stored_bytes / COPIES_DIVISOR).max(COPIES_MIN_BYTES);
        self.captures.brakes.set(Brake::Capturing, true);
        state.serials += 1;
        (state.serial, *position) = (Some(state.serials), Position::default());
        Some(Capture {
            captures: Arc::clone(&self.captures),
            serial: state.serials,
        })
    }

    /// Gives up a capture for which writers have waited longer than `patience`, and takes one step
    /// to clear away one that was given up. Returns whether that needs more.
    pub(crate) fn mind_capture(&self, patience: Duration, now: Time) -> bool {
        let mut state = self.captures.state.lock();
        let Some(serial) = state.serial else {
            let is_owed = state.owed_keys > 0;
            drop(state);
            return is_owed && self.collect_debts(None).is_some();
        };
        state.loans.mind(patience, now);
        if state.copies_bytes > state.copies_max_bytes
            && now.since(*state.full_since.get_or_insert(now.moment())) > patience
        {
            drop(state);
            self.captures.give_up(serial);
        }
        false
    }

    pub(crate) fn give_up_capture(&self) {
        let serial = self.captures.state.lock().serial;
        serial.inspect(|&serial| self.captures.give_up(serial));
    }

    /// Takes over the table of a flushed shard if the capture needs it, or else returns it.
    pub(super) fn bequeath(&self, table: Table, tally: &Tally, bytes: usize) -> Option<Table> {
        let debt = &tally.debt;
        let owed @ 1.. = debt.keys.load(Relaxed) else {
            return Some(table);
        };
        let mut state = self.captures.state.lock();
        state.owed_keys -= owed;
        if state.serial.is_none() {
            return Some(table);
        }
        let (database, mark) = (debt.database.load(Relaxed), debt.mark());
        let _receipt = self.disposal.wrap((), table.len(), bytes);
        let entries = table
            .into_entries()
            .filter(move |entry| entry.mark() != mark);
        let entries = Box::new(entries.map(move |entry| (database, entry)));
        state.remnants.push(Remnant { entries, _receipt });
        None
    }

    /// Settles a stretch of what is owed, with copies for the capture `serial`. The walk starts over
    /// at its end, since a table that was resized or swapped may have put entries behind it.
    fn collect_debts(&self, serial: Option<u64>) -> Option<Vec<Copy>> {
        let mut position = self.captures.position.try_lock()?;
        let state = self.captures.state.lock();
        (state.serial == serial && state.owed_keys > 0).then(|| drop(state))?;
        let (mut copies, mut settled, mut bytes) = (Vec::new(), 0, 0);
        let is_wanted = |tally: &Tally| tally.debt.keys.load(Relaxed) > 0;
        let next = self.walk(*position..Position::END, is_wanted, |_, entry, tally| {
            bytes += PASSING_COST_BYTES;
            if tally.debt.includes(entry) && is_lent(entry) {
                self.captures.preserve(&tally.debt, entry);
            } else if tally.debt.includes(entry) {
                tally.debt.settle(entry);
                settled += 1;
                bytes += serial.map_or(KEY_COST_MIN_BYTES, |_| cost(entry));
                copies.extend(serial.map(|_| tally.debt.copy(entry)));
            }
            match bytes {
                ..BATCH_BYTES => ControlFlow::Continue(()),
                _ => ControlFlow::Break(()),
            }
        });
        self.captures.state.lock().owed_keys -= settled;
        *position = next.unwrap_or_default();
        Some(copies)
    }
}

impl Capture {
    /// Some more of the keys, in no order, or `None` at the end. A large value is shared, so
    /// drop each batch before asking for the next.
    pub(crate) fn next_batch(&mut self, keyspace: &Keyspace) -> Option<Vec<(usize, Entry)>> {
        let mut state = self.captures.state.lock();
        if state.serial != Some(self.serial) {
            return None;
        }
        state.loans.take_back();
        // A loan goes before the last few copies, which may never run out.
        if state.copies_bytes < BATCH_BYTES
            && let Some(loan) = state.loans.take_next()
        {
            return Some(vec![loan]);
        }
        let batch = batch_of(std::iter::from_fn(|| state.copies.pop_front()));
        if !batch.is_empty() {
            state.copies_bytes -= batch.iter().map(|(_, entry)| cost(entry)).sum::<usize>();
            state.full_since = None;
            let is_full = state.copies_bytes > state.copies_max_bytes;
            self.captures.brakes.set(Brake::CopiesFull, is_full);
            return Some(batch);
        }
        let (remnant, is_owed) = (state.remnants.pop(), state.owed_keys > 0);
        drop(state);
        let Some(mut remnant) = remnant else {
            // A writer may have settled the last debt meanwhile, with a copy that is yet to be taken.
            return is_owed.then(|| {
                keyspace
                    .collect_debts(Some(self.serial))
                    .unwrap_or_default()
            });
        };
        let batch = batch_of(&mut remnant.entries);
        let mut state = self.captures.state.lock();
        if !batch.is_empty() && state.serial == Some(self.serial) {
            state.remnants.push(remnant);
        }
        Some(batch)
    }

    /// Whether it was given up, because it held writers back for too long. Ask at its end.
    pub(crate) fn is_lost(&self) -> bool {
        self.captures.state.lock().serial != Some(self.serial)
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.captures.give_up(self.serial);
    }
}

fn is_lent(entry: &Entry) -> bool {
    entry.footprint_bytes() > COPIED_MAX_BYTES && entry.value_address().is_some()
}

fn cost(entry: &Entry) -> usize {
    entry.footprint_bytes().max(KEY_COST_MIN_BYTES)
}

fn batch_of(mut copies: impl Iterator<Item = Copy>) -> Vec<Copy> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while bytes < BATCH_BYTES
        && let Some(copy) = copies.next()
    {
        bytes += cost(&copy.1);
        batch.push(copy);
    }
    batch
}
