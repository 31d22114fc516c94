//! Reads from the nodes' reports which move they are in, and how far each has come.

use std::collections::BTreeMap;

use vsockv_store::cluster::{Membership, SlotMap, Stage};

use super::Reports;

/// Where a node is in a move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    /// It has not been reached.
    Absent,
    /// What it reports has nothing to do with this move.
    Foreign,
    Before,
    At(Stage),
    After,
}

/// One move. If none is needed, it leads from a map to itself.
pub(super) struct Standing {
    pub(super) from: SlotMap,
    pub(super) to: SlotMap,
    /// Of the nodes in either map, and of any other that has slots.
    pub(super) phases: BTreeMap<String, Phase>,
}

impl Standing {
    /// What the `doubted` nodes report has no say in it.
    pub(super) fn of(target: &SlotMap, reports: &Reports, doubted: &[String]) -> Self {
        let reached = |name: &str| reports.get(name)?.as_ref().ok();
        let witnesses = reports.keys().filter(|name| !doubted.contains(name));
        let witnesses = Vec::from_iter(witnesses.filter_map(|name| Some((name, reached(name)?))));
        let nodes = Vec::from_iter(witnesses.iter().map(|(_, node)| *node));
        let (from, to) = find_move(target, &nodes, reports);
        let members = from.nodes().iter().chain(to.nodes()).map(|node| &node.name);
        let holders = (witnesses.iter()).filter_map(|(name, it)| (!is_spare(it)).then_some(*name));
        let phase = |name: &String| {
            reached(name).map_or(Phase::Absent, |it| phase_of(name, it, &from, &to))
        };
        let phases = (members.chain(holders)).map(|name| (name.clone(), phase(name)));
        let phases = phases.collect();
        let mut standing = Self { from, to, phases };
        standing.doubt_early_joiners(doubted);
        standing
    }

    pub(super) fn is_old(&self, name: &str) -> bool {
        self.from.node(name).is_some()
    }

    pub(super) fn stays(&self, name: &str) -> bool {
        self.to.node(name).is_some()
    }

    /// Joiners settle last. One that is ahead of all old nodes has the next map from its
    /// configuration, and none of the keys.
    fn doubt_early_joiners(&mut self, doubted: &[String]) {
        let old =
            (self.phases.iter()).filter(|(name, _)| self.is_old(name) && !doubted.contains(name));
        let furthest = old.map(|(_, phase)| *phase).max();
        if matches!(furthest, Some(Phase::Before | Phase::At(_))) {
            for (name, phase) in &mut self.phases {
                if *phase == Phase::After && self.from.node(name).is_none() {
                    *phase = Phase::Before;
                }
            }
        }
    }
}

/// Whether no cluster relies on the node, so that it can join any, under any name.
pub(in crate::cluster) fn is_spare(node: &Membership) -> bool {
    match node.change {
        None | Some((_, Stage::Copying)) => node.own_slots().is_empty(),
        Some((_, Stage::Released)) => node.map.is_empty(),
        Some((_, Stage::Switched)) => false,
    }
}

fn find_move(target: &SlotMap, witnesses: &[&Membership], all: &Reports) -> (SlotMap, SlotMap) {
    let move_of = |node: &Membership| Some((node.map.clone(), node.change.as_ref()?.0.clone()));
    let has_switched = |node: &Membership| matches!(node.change, Some((_, Stage::Switched)));
    // A joiner may still be in a move that was cancelled without it.
    let holders = (witnesses.iter()).filter(|it| has_switched(it) || !it.own_slots().is_empty());
    let under_way = holders.clone().find_map(|node| move_of(node));
    let maps = Vec::from_iter(holders.map(|node| &node.map));
    let others = maps.iter().filter(|map| **map != target);
    let commonest = others.max_by_key(|map| maps.iter().filter(|it| it == map).count());
    let mut any_moves = all.values().flatten().filter_map(move_of);
    under_way
        .or_else(|| commonest.map(|map| ((*map).clone(), target.clone())))
        .or_else(|| any_moves.find(|(_, to)| to == target))
        .unwrap_or_else(|| match maps.is_empty() {
            true => (SlotMap::default(), target.clone()),
            false => (target.clone(), target.clone()),
        })
}

fn phase_of(name: &str, node: &Membership, from: &SlotMap, to: &SlotMap) -> Phase {
    let is_old = from.node(name).is_some();
    let is_itself = node.name == name && (is_old || to.node(name).is_some());
    match &node.change {
        Some((next, stage)) if is_itself && node.map == *from && next == to => Phase::At(*stage),
        None if is_itself && node.map == *to => Phase::After,
        None if is_itself && node.map == *from => Phase::Before,
        _ if !is_old && is_spare(node) => Phase::Before,
        _ => Phase::Foreign,
    }
}
