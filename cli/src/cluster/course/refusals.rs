//! Says why there is no course, and what would help.

use anyhow::{Result, bail};
use vsockv_store::cluster::Membership;

use super::standing::Phase;
use super::{Judge, RELEASED, SWITCHED};
use crate::cluster::maps;

/// Enough to tell two maps apart in a message.
const HASH_SHOWN_BYTES: usize = 4;

impl Judge<'_> {
    pub(super) fn refuse_for(&self, faults: &[String]) -> Result<()> {
        match faults {
            [] => Ok(()),
            _ => bail!(faults.join("; ")),
        }
    }

    /// For a node that is absent, or does not fit the others.
    pub(super) fn fault(&self, name: &str, phase: Phase, leaves: bool) -> String {
        let Some(node) = self.report(name) else {
            let remedy = match leaves {
                true => &format!(", or give --empty {name} to go on without it and its keys"),
                false => "",
            };
            return format!("{}; bring it back{remedy}", self.absence(name));
        };
        let furthest = self.furthest(self.doubted);
        let mut leaders = self
            .phases()
            .filter(|(other, it)| *it == furthest && *other != name);
        let leader = leaders.find_map(|(other, _)| Some((other, self.report(other)?)));
        let whereas = leader.map(|(other, it)| format!(", whereas node {other} {}", state(it)));
        let remedy = match (phase, furthest) {
            (Phase::Before, SWITCHED) if self.standing.is_old(name) => {
                "if that move was cancelled without the node that has switched, start that one \
                 without its files; else "
            }
            (Phase::Before, RELEASED) => {
                "if that move was cancelled without some nodes, apply the old map once more; else "
            }
            _ if node.name.is_empty() => "a new enclave needs a new name to take keys over; else ",
            _ => "",
        };
        format!(
            "{}, {}{}; {remedy}have its newest files restored, or give --empty {name} to accept \
             that it has lost data, and to delete what it holds of slots that leave it",
            self.subject(name),
            state(node),
            whereas.unwrap_or_default()
        )
    }

    pub(super) fn may_have_switched(&self, name: &str) -> String {
        format!(
            "{}; it may have switched and taken writes, so bring it back, or give --empty {name} \
             to cancel and lose those",
            self.absence(name)
        )
    }

    /// A joiner that is released, while no old node has begun.
    pub(super) fn lone_joiner(&self) -> Option<&str> {
        let trusted = || {
            self.phases()
                .filter(|(name, _)| !self.doubted.contains(name))
        };
        let mut old = trusted().filter(|(name, _)| self.standing.is_old(name));
        let released = trusted().find(|(_, phase)| *phase == RELEASED);
        let released = released.filter(|_| old.all(|(_, phase)| phase == Phase::Before));
        released.map(|(name, _)| name.as_str())
    }

    pub(super) fn was_left_out(&self, name: &str) -> String {
        format!(
            "{}, has whole copies from a move that no old node is in; if that was cancelled \
             without it, give --empty {name} to delete them; else the old nodes have lost their \
             newest files",
            self.subject(name)
        )
    }

    /// For a map that neither finishes nor cancels the move.
    pub(super) fn other_move(&self) -> String {
        let moving = self
            .phases()
            .filter(|(_, phase)| matches!(phase, Phase::At(_)));
        let names = Vec::from_iter(moving.map(|(name, _)| name.as_str())).join(", ");
        let cancelling = match self.furthest(&[]) >= SWITCHED {
            true => "it is too late to cancel",
            false => "or cancel it by applying the old one, which it prints without --next",
        };
        format!(
            "nodes {names} are in a move to another map ({}); finish it by applying the map that \
             `vsockv cluster show --next` prints there, with the same --upstream; {cancelling}",
            maps::difference(&self.standing.from, &self.standing.to)
        )
    }

    fn absence(&self, name: &str) -> String {
        let cause = self.reports.get(name).and_then(|it| it.as_ref().err());
        let cause = cause.map_or("behind too many other maps", String::as_str);
        format!("{}, is out of reach {cause}", self.subject(name))
    }

    fn subject(&self, name: &str) -> String {
        let (from, to) = (&self.standing.from, &self.standing.to);
        match from.node(name).or(to.node(name)) {
            Some(node) => format!("node {name}, for slots {}", node.slots.summary()),
            None => format!("node {name}, of another map"),
        }
    }
}

fn state(node: &Membership) -> String {
    let hash = hex::encode(&node.map_in_force().sha256()[..HASH_SHOWN_BYTES]);
    let has = match node.own_slots() {
        none if none.is_empty() => format!("has no slots by map {hash}"),
        slots => format!("has slots {} by map {hash}", slots.summary()),
    };
    match &node.change {
        _ if node.name.is_empty() => "has no place".into(),
        Some((_, stage)) => format!("{has}, at the stage {} of a move", stage.name()),
        None => has,
    }
}
