//! What the workers look up for each request. It changes only while the gate is shut.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

use parking_lot::Mutex;

use super::{Membership, Placement, SLOT_COUNT, Stage};
use crate::keyspace::Position;
use crate::persistence::{Brake, Brakes};
use crate::store::Store;

/// What becomes of a request for a slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    Served,
    /// It is being copied away, so it can only be read.
    Frozen,
    /// It is another node's, and the owner is filling it.
    Arriving,
    /// It is between two nodes.
    Withheld,
    Elsewhere,
}

pub(crate) struct Cluster {
    routes: Box<[AtomicU8]>,
    is_moving: AtomicBool,
    placement: Mutex<Placement>,
    /// The id of the owner's latest client, or zero. It changes under the lock of the placement.
    claimant: AtomicU64,
    brakes: Arc<Brakes>,
    /// Where CLUSTER PURGE goes on.
    pub(crate) purged_up_to: Mutex<Position>,
}

impl Route {
    const ALL: [Self; 5] = [
        Self::Served,
        Self::Frozen,
        Self::Arriving,
        Self::Withheld,
        Self::Elsewhere,
    ];

    fn of(is_ours: bool, will_be_ours: bool, stage: Option<Stage>) -> Self {
        match (is_ours, will_be_ours, stage) {
            (true, true, _) | (_, true, Some(Stage::Switched)) => Self::Served,
            (true, false, Some(Stage::Copying)) => Self::Frozen,
            (false, true, Some(Stage::Copying)) => Self::Arriving,
            (true, false, Some(Stage::Released)) | (false, true, Some(Stage::Released)) => {
                Self::Withheld
            }
            _ => Self::Elsewhere,
        }
    }
}

impl Cluster {
    pub(crate) fn new(configured: Membership, brakes: &Arc<Brakes>) -> Self {
        let cluster = Self {
            routes: (0..SLOT_COUNT).map(|_| AtomicU8::default()).collect(),
            is_moving: AtomicBool::default(),
            placement: Mutex::default(),
            claimant: AtomicU64::default(),
            brakes: Arc::clone(brakes),
            purged_up_to: Mutex::default(),
        };
        cluster.adopt(Placement {
            membership: Arc::new(configured),
            is_from_owner: false,
        });
        cluster
    }

    #[inline]
    pub(crate) fn route(&self, slot: u16) -> Route {
        Route::ALL[usize::from(self.routes[usize::from(slot)].load(Relaxed))]
    }

    #[inline]
    pub(crate) fn is_moving(&self) -> bool {
        self.is_moving.load(Relaxed)
    }

    pub(crate) fn membership(&self) -> Arc<Membership> {
        self.placement().membership
    }

    pub(super) fn placement(&self) -> Placement {
        self.placement.lock().clone()
    }

    /// The gate must be shut, or the data still loading.
    pub(crate) fn adopt(&self, placement: Placement) {
        let Membership { name, map, change } = &*placement.membership;
        let stage = change.as_ref().map(|(_, stage)| *stage);
        let next = change.as_ref().map_or(map, |(next, _)| next);
        let (now, then) = (map.slots_of(name), next.slots_of(name));
        for (slot, route) in (0..).zip(&self.routes) {
            let chosen = Route::of(now.contains(slot), then.contains(slot), stage);
            route.store(chosen as u8, Relaxed);
        }
        self.is_moving.store(stage.is_some(), Relaxed);
        *self.placement.lock() = placement;
        self.brakes.wake_held();
    }

    pub(crate) fn is_claimed_by(&self, client_id: u64) -> bool {
        self.claimant.load(Relaxed) == client_id
    }

    /// Returns the id of the claimant before it.
    pub(crate) fn claim(&self, client_id: u64) -> u64 {
        let _placement = self.placement.lock();
        self.brakes.set(Brake::Claimed, true);
        self.claimant.swap(client_id, Relaxed)
    }
}

impl Store {
    /// The client has hung up. If it is the owner's, nobody is left to end a wait for the move.
    pub(crate) fn note_hang_up(&self, client_id: u64) {
        if let Some(cluster) = &self.cluster {
            let _placement = cluster.placement.lock();
            if cluster.is_claimed_by(client_id) {
                cluster.brakes.set(Brake::Claimed, false);
            }
        }
    }

    /// The node's place, or `None` outside cluster mode. It has none until its data is loaded.
    pub fn membership(&self) -> Option<Arc<Membership>> {
        let cluster = self.cluster.as_ref()?;
        Some(match self.is_loading() {
            true => Arc::default(),
            false => cluster.membership(),
        })
    }
}
