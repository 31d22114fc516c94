//! Keeps the membership with the data, and refuses data that is not this node's.

use std::sync::Arc;

use super::{Membership, Slots};
use crate::effects::{Effect, Field, draft};
use crate::stats::Counter;
use crate::store::Store;

/// A membership, and who has given it.
#[derive(Clone, Default)]
pub(crate) struct Placement {
    pub(crate) membership: Arc<Membership>,
    /// It then outranks the configuration's map.
    pub(crate) is_from_owner: bool,
}

impl Placement {
    pub(crate) fn read(text: &[u8], is_from_owner: bool) -> Option<Self> {
        let membership = Arc::new(Membership::parse(str::from_utf8(text).ok()?).ok()?);
        Some(Self {
            membership,
            is_from_owner,
        })
    }

    fn write(&self, effects: &mut Vec<u8>) {
        let (text, is_from_owner) = (self.membership.to_string(), self.is_from_owner);
        Effect::Membership {
            text: text.as_bytes(),
            is_from_owner,
        }
        .put(effects);
    }

    /// Which of the two holds, for a node that is configured so.
    fn reconcile(self, stored: Self) -> Result<Self, String> {
        let (ours, theirs) = (&self.membership, &stored.membership);
        if ours.name.is_empty() || (stored.is_from_owner && ours.name == theirs.name) {
            return Ok(stored);
        } else if ours.name == theirs.name && ours.own_slots() == theirs.own_slots() {
            return Ok(self);
        }
        Err(format!(
            "it was sealed for {}, and this is {}; give each node its own files, and move slots \
             only with `vsockv cluster apply`",
            describe(theirs),
            describe(ours)
        ))
    }
}

fn describe(node: &Membership) -> String {
    format!(
        "node {} with slots {}",
        node.name,
        node.own_slots().summary()
    )
}

impl Store {
    /// For a snapshot.
    pub(crate) fn write_placement(&self, effects: &mut Vec<u8>) {
        let placement = self.cluster.as_ref().map(super::Cluster::placement);
        if let Some(placement) = placement.filter(|it| !it.membership.name.is_empty()) {
            placement.write(effects);
        }
    }

    /// The gate must be shut.
    pub(crate) fn record_placement(&self, placement: &Placement) {
        self.stats.count_shared(Counter::Changes);
        if self.keyspace.journal.is_on() {
            draft::with(|effects| placement.write(effects));
        }
    }

    /// The place that goes with the keys that have been loaded, or why they are not this server's.
    pub(crate) fn place_for(&self, stored: Option<Placement>) -> Result<Option<Placement>, String> {
        let Some(cluster) = &self.cluster else {
            let is_part = |it: &Membership| {
                !it.map_in_force().is_empty()
                    && (it.change.is_some() || it.own_slots() != Slots::all())
            };
            return match stored.filter(|stored| is_part(&stored.membership)) {
                Some(part) => Err(format!(
                    "it was sealed for {} of a cluster; say `cluster-enabled yes`",
                    describe(&part.membership)
                )),
                None => Ok(None),
            };
        };
        let placement = match stored {
            Some(stored) => cluster.placement().reconcile(stored)?,
            None => cluster.placement(),
        };
        let node = &placement.membership;
        let allowed = node.own_slots().with(&node.copied_slots());
        let foreign = self.keyspace.slot_counts.occupied().without(&allowed);
        // Without a map it keeps all its keys, until the owner gives it a place that has room for them.
        if !foreign.is_empty() && !node.map_in_force().is_empty() {
            return Err(format!(
                "it has keys in slots {}, and this is {}; start from a map that gives it all \
                 slots, and move them with `vsockv cluster apply`",
                foreign.summary(),
                describe(node)
            ));
        }
        Ok(Some(placement))
    }
}
