//! The gate above the shards, which makes transactions and scripts atomic.
//!
//! A worker holds a shared [`Pass`] for each turn of a client. A command that may touch any key
//! trades it for the sole one, and others wait for that as for any lock. A script or transaction
//! that runs long turns its pass into a bar. Nobody waits at a bar: a worker defers its clients'
//! requests and goes on serving its connections, and the clients are woken when the bar is lifted.

mod line;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use parking_lot::{ArcRwLockReadGuard, ArcRwLockWriteGuard, Mutex, RawRwLock, RwLock};

use self::line::Line;
pub(crate) use self::line::Place;
use crate::clients::ClientRecord;
use crate::effects::draft;
use crate::persistence::Journal;
use crate::time::Time;

/// Keeps each lane's lock on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Lane;

pub(crate) struct Gate {
    /// A shared pass takes one, so that workers do not contend. The sole pass takes all, in order.
    lanes: Box<[Arc<RwLock<Lane>>]>,
    lanes_given: AtomicUsize,
    is_barred: AtomicBool,
    queue: Mutex<Queue>,
    journal: Arc<Journal>,
}

#[derive(Default)]
struct Queue {
    line: Line,
    /// The error for all who come, once the bar has stood too long.
    busy: Option<&'static str>,
}

/// What a client is told when it cannot have a pass.
pub(crate) enum Advice {
    /// The bar has just been lifted.
    TryAgain,
    /// It will be woken.
    Wait,
    Busy(&'static str),
}

/// One worker's standing at the gate.
pub(crate) struct Pass {
    lane: usize,
    hold: Hold,
}

enum Hold {
    Outside,
    Shared {
        _lane: ArcRwLockReadGuard<RawRwLock, Lane>,
    },
    Sole {
        _seal: Seal,
        _lanes: Vec<ArcRwLockWriteGuard<RawRwLock, Lane>>,
    },
    Barring(Bar),
}

pub(crate) struct Bar {
    _seal: Seal,
    _lifter: Lifter,
    raised: Instant,
}

/// A shut gate hides the changes of commands that have released their keys, and makes them one
/// record. This must be dropped before the gate opens, on the thread that shut it.
struct Seal(Arc<Journal>);

/// Lifts the bar when it is dropped.
struct Lifter(Arc<Gate>);

impl Gate {
    pub(crate) fn new(lanes: usize, journal: &Arc<Journal>) -> Arc<Self> {
        Arc::new(Self {
            lanes: (0..lanes).map(|_| Arc::default()).collect(),
            lanes_given: AtomicUsize::new(0),
            is_barred: AtomicBool::new(false),
            queue: Mutex::default(),
            journal: Arc::clone(journal),
        })
    }

    pub(crate) fn assign_lane(&self) -> usize {
        self.lanes_given.fetch_add(1, Relaxed) % self.lanes.len()
    }

    #[inline]
    pub(crate) fn is_barred(&self) -> bool {
        self.is_barred.load(Acquire)
    }

    fn seal(&self) -> Seal {
        draft::extend();
        Seal(Arc::clone(&self.journal))
    }

    pub(crate) fn advise(&self, client: &Arc<ClientRecord>, place: &mut Place) -> Advice {
        let mut queue = self.queue.lock();
        if !self.is_barred() {
            return Advice::TryAgain;
        }
        if let Some(error) = queue.busy {
            return Advice::Busy(error);
        }
        queue.line.join(client, place);
        Advice::Wait
    }

    /// Whether the client must let others pass before it shuts the gate. If so, it will be woken.
    pub(crate) fn must_give_way(&self, client: &Arc<ClientRecord>, place: &mut Place) -> bool {
        if place.ticket.is_none() && !place.has_barred {
            return false;
        }
        place.has_barred = false;
        let mut queue = self.queue.lock();
        let must_wait = queue.busy.is_none() && queue.line.has_any_before(place);
        if must_wait {
            queue.line.join(client, place);
        }
        must_wait
    }

    /// The client's request has passed, or waits no longer.
    #[inline(always)]
    pub(crate) fn leave_line(&self, place: &mut Place) {
        if place.ticket.is_some() {
            self.give_up_ticket(place);
        }
    }

    #[cold]
    fn give_up_ticket(&self, place: &mut Place) {
        if let Some(ticket) = place.ticket.take() {
            self.queue.lock().line.remove(ticket);
        }
    }

    /// Call this now and then, so that nobody waits for good behind a client that does not come.
    pub(crate) fn mind_line(&self, now: Time) {
        let mut queue = self.queue.lock();
        if !self.is_barred() {
            queue.line.disperse_if_stuck(now);
        }
    }

    pub(crate) fn busy_error(&self) -> Option<&'static str> {
        self.queue.lock().busy
    }

    /// From now until the bar is lifted, clients get `error` instead of waiting.
    pub(crate) fn declare_busy(&self, error: &'static str) {
        let mut queue = self.queue.lock();
        queue.busy = Some(error);
        queue.line.disperse();
    }
}

impl Pass {
    pub(crate) fn outside(lane: usize) -> Self {
        let hold = Hold::Outside;
        Self { lane, hold }
    }

    /// Takes a shared pass unless it holds one of any kind. Fails at a bar.
    #[inline]
    pub(crate) fn enter(&mut self, gate: &Gate) -> bool {
        if let Hold::Outside = self.hold {
            let _lane = gate.lanes[self.lane].read_arc();
            if gate.is_barred() {
                return false;
            }
            self.hold = Hold::Shared { _lane };
        }
        true
    }

    /// Takes the sole pass unless it holds it. Fails at a bar. No key may be locked meanwhile.
    pub(crate) fn shut(&mut self, gate: &Gate) -> bool {
        if !self.is_sole() {
            self.leave();
            let _lanes = gate.lanes.iter().map(RwLock::write_arc).collect();
            if gate.is_barred() {
                return false;
            }
            let _seal = gate.seal();
            self.hold = Hold::Sole { _seal, _lanes };
        }
        true
    }

    /// Keeps everyone out as the sole pass does, but lets their workers run.
    pub(crate) fn bar(&mut self, gate: &Arc<Gate>) {
        if let Hold::Sole { .. } = self.hold {
            gate.is_barred.store(true, Release);
            self.hold = Hold::Barring(Bar {
                _seal: gate.seal(),
                _lifter: Lifter(Arc::clone(gate)),
                raised: Instant::now(),
            });
        }
    }

    /// How long its bar has stood, or zero.
    pub(crate) fn time_barred(&self) -> Duration {
        match &self.hold {
            Hold::Barring(bar) => bar.raised.elapsed(),
            _ => Duration::ZERO,
        }
    }

    #[inline]
    pub(crate) fn is_sole(&self) -> bool {
        matches!(self.hold, Hold::Sole { .. } | Hold::Barring(_))
    }

    pub(crate) fn is_outside(&self) -> bool {
        matches!(self.hold, Hold::Outside)
    }

    /// Gives up its bar, which stays in place.
    pub(crate) fn hand_over(&mut self) -> Option<Bar> {
        match std::mem::replace(&mut self.hold, Hold::Outside) {
            Hold::Barring(bar) => Some(bar),
            _ => None,
        }
    }

    pub(crate) fn take_over(&mut self, bar: Option<Bar>) {
        self.hold = bar.map_or(Hold::Outside, Hold::Barring);
    }

    pub(crate) fn leave(&mut self) {
        self.hold = Hold::Outside;
    }
}

impl Drop for Seal {
    fn drop(&mut self) {
        draft::end_extension();
        self.0.before_unlock();
    }
}

impl Drop for Lifter {
    fn drop(&mut self) {
        let mut queue = self.0.queue.lock();
        self.0.is_barred.store(false, Release);
        queue.busy = None;
        queue.line.wake_all();
    }
}
