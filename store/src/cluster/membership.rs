//! One node's place in a cluster, and the steps by which the owner changes it.
//!
//! The owner is trusted with the order of the steps among the nodes. Each node makes sure only that
//! no step leaves one of its keys outside its slots.

use std::fmt;

use super::map::check_name;
use super::{MapError, SlotMap, Slots};

/// How far a node has come on its way to the next map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Slots that leave can only be read, and those that arrive are being filled.
    Copying,
    /// Its copies are whole, and it serves no slot that moves.
    Released,
    /// It serves by the next map, and may still hold keys that have left.
    Switched,
}

/// What CLUSTER STEP asks for.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    Release,
    Switch,
    Settle,
    Cancel,
}

/// What a node knows about its cluster.
///
/// As text it is the name on one line, the map, and during a move the stage on one line and the
/// next map.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Membership {
    /// Its own name, which is empty until it has a place.
    pub name: String,
    /// It is empty until the node's first move has ended, if that is also the cluster's first.
    pub map: SlotMap,
    /// The next map, during a move.
    pub change: Option<(SlotMap, Stage)>,
}

impl Stage {
    const ALL: [Self; 3] = [Self::Copying, Self::Released, Self::Switched];

    /// In lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Copying => "copying",
            Self::Released => "released",
            Self::Switched => "switched",
        }
    }
}

impl Membership {
    /// Reads what it prints as.
    pub fn parse(text: &str) -> Result<Self, MapError> {
        let (name, maps) = text.split_once('\n').unwrap_or((text, ""));
        if !name.is_empty() {
            check_name(name).map_err(MapError)?;
        }
        let split = Stage::ALL.into_iter().find_map(|stage| {
            let (before, next) = text.split_once(&format!("\n{}\n", stage.name()))?;
            Some((before.get(name.len()..)?, next, stage))
        });
        let (map, change) = match split {
            Some((map, next, stage)) => (map, Some((SlotMap::parse(next)?, stage))),
            None => (maps, None),
        };
        let (name, map) = (name.into(), SlotMap::parse(map)?);
        Ok(Self { name, map, change })
    }

    /// The map that clients are given.
    pub fn map_in_force(&self) -> &SlotMap {
        match &self.change {
            Some((next, Stage::Switched)) => next,
            _ => &self.map,
        }
    }

    /// The slots that it has by that map.
    pub fn own_slots(&self) -> Slots {
        self.map_in_force().slots_of(&self.name)
    }

    /// The slots in which its keys are only copies of another node's.
    pub(crate) fn copied_slots(&self) -> Slots {
        match &self.change {
            Some((next, _)) if !self.map.is_empty() => {
                let either = (self.map.slots_of(&self.name)).with(&next.slots_of(&self.name));
                either.without(&self.own_slots())
            }
            _ => Slots::default(),
        }
    }

    /// Begins a move, or begins it again, for a node that has keys in the slots `occupied`.
    pub(crate) fn prepare(
        &self,
        name: &str,
        [from, to]: [SlotMap; 2],
        occupied: &Slots,
    ) -> Result<Self, String> {
        let (own, copies) = (self.own_slots(), occupied.shared_with(&self.copied_slots()));
        if matches!(self.change, Some((_, Stage::Switched))) {
            return Err("this node has switched to the next map; finish that move first".into());
        } else if to.is_empty() || from.node(name).or(to.node(name)).is_none() {
            return Err("the next map is empty, or neither map has this node".into());
        } else if name != self.name && !own.is_empty() {
            let (ours, own) = (&self.name, own.summary());
            return Err(format!(
                "this is node {ours}, with slots {own}, and not node {name}"
            ));
        }
        let granted = if from.is_empty() { &to } else { &from }.slots_of(name);
        let (name, change) = (name.into(), Some((to, Stage::Copying)));
        let prepared = Self {
            name,
            map: from,
            change,
        };
        // Its own keys must stay its own, and its copies must stay copies.
        let orphaned = occupied.without(&copies).without(&granted);
        let misplaced = orphaned.with(&copies.without(&prepared.copied_slots()));
        match misplaced.is_empty() {
            true => Ok(prepared),
            false => Err(format!(
                "this node has keys in slots {}, which these maps do not account for",
                misplaced.summary()
            )),
        }
    }

    /// Every step may be repeated.
    pub(crate) fn take(&self, step: Step, occupied: &Slots) -> Result<Self, String> {
        let (map, change) = match (step, self.change.clone()) {
            (Step::Settle | Step::Cancel, None) => (self.map.clone(), None),
            (Step::Release, Some((next, Stage::Copying | Stage::Released))) => {
                (self.map.clone(), Some((next, Stage::Released)))
            }
            (Step::Switch, Some((next, Stage::Released | Stage::Switched))) => {
                (self.map.clone(), Some((next, Stage::Switched)))
            }
            (Step::Settle, Some((next, Stage::Switched))) => (next, None),
            (Step::Cancel, Some((_, Stage::Copying))) => (self.map.clone(), None),
            (_, change) => {
                let stage = change.map_or("settled", |(_, stage)| stage.name());
                return Err(format!(
                    "this step is out of order, since the node is {stage}"
                ));
            }
        };
        let copies = occupied.shared_with(&self.copied_slots());
        if change.is_none() && !copies.is_empty() {
            let slots = copies.summary();
            return Err(format!(
                "this node still has copies in slots {slots}; purge them first"
            ));
        }
        let name = self.name.clone();
        Ok(Self { name, map, change })
    }
}

impl fmt::Display for Membership {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}\n{}", self.name, self.map)?;
        (self.change.iter())
            .try_for_each(|(next, stage)| write!(formatter, "{}\n{next}", stage.name()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NONE: &str = "";
    const ONE: &str = "a h:1 0-16383";
    const TWO: &str = "a h:1 0-99\nb h:2 100-16383";
    const OTHER: &str = "a h:1 100-16383\nb h:2 0-99";

    fn prepare(
        node: &Membership,
        name: &str,
        maps: [&str; 2],
        keys: &[u16],
    ) -> Result<Membership, String> {
        let maps = maps.map(|text| SlotMap::parse(text).unwrap());
        node.prepare(name, maps, &Slots::from_iter(keys.iter().copied()))
    }

    #[test]
    fn every_state_is_read_as_it_was_printed() {
        let mut node = Membership::default();
        for maps in [[NONE, ONE], [ONE, TWO]] {
            assert_eq!(Membership::parse(&node.to_string()).unwrap(), node);
            node = prepare(&node, "a", maps, &[]).unwrap();
            for step in [Step::Release, Step::Switch, Step::Settle] {
                assert_eq!(Membership::parse(&node.to_string()).unwrap(), node);
                node = node.take(step, &Slots::default()).unwrap();
            }
        }
        assert_eq!(node.to_string(), format!("a\n{TWO}\n"));
    }

    #[test]
    fn no_move_turns_a_key_into_a_copy_or_a_copy_into_a_key() {
        let unplaced = Membership::default();
        assert!(prepare(&unplaced, "a", [NONE, TWO], &[5]).is_ok());
        assert!(
            prepare(&unplaced, "a", [NONE, TWO], &[5, 200])
                .unwrap_err()
                .contains("slots 200,")
        );
        assert!(prepare(&unplaced, "b", [ONE, TWO], &[200]).is_err());
        let joining = prepare(&unplaced, "b", [ONE, TWO], &[]).unwrap();
        assert!(prepare(&joining, "b", [ONE, TWO], &[200]).is_ok());
        assert!(prepare(&joining, "b", [TWO, TWO], &[200]).is_err());
        assert!(prepare(&joining, "b", [ONE, OTHER], &[200]).is_err());
        assert!(
            joining
                .take(Step::Cancel, &Slots::from_iter([200]))
                .is_err()
        );
    }
}
