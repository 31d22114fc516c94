//! Decides which steps take the nodes to a map, from whatever an earlier run has left. No I/O.
//!
//! docs/resharding.md has the stages, and why they lose nothing. Four orders matter beyond them:
//!
//! - Joiners are prepared first and released last, so none is released unless all old nodes are.
//! - Joiners switch last, since a blank enclave at the address of one could hide that it has.
//! - Joiners are cancelled first, so the old nodes name them for as long as they hold copies.
//! - Leavers settle first and joiners last, so a later run finds all nodes that are left to do.

mod refusals;
mod standing;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use vsockv_store::cluster::{Membership, SlotMap, Stage};

pub(super) use self::standing::is_spare;
use self::standing::{Phase, Standing};

/// By name, what each node reports, or where it was tried and why that failed.
pub(super) type Reports = BTreeMap<String, Result<Membership, String>>;

const RELEASED: Phase = Phase::At(Stage::Released);
const SWITCHED: Phase = Phase::At(Stage::Switched);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// Looks for what would make the copying fail. It changes nothing.
    Check,
    /// Deletes what a joiner has kept of an earlier move.
    Discard,
    Prepare,
    Purge,
    CopyLibraries,
    CopyKeys,
    Release,
    Switch,
    Settle,
    Cancel,
}

/// What a failure leaves behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Aftermath {
    /// The nodes serve as they did.
    Untouched,
    /// Slots that move take no writes, and the move can go either way.
    Paused,
    /// It can only go on.
    Committed,
    Cancelling,
}

/// An action that ends on all of its nodes before the next begins.
#[derive(Debug)]
pub(super) struct Wave {
    pub(super) action: Action,
    pub(super) nodes: Vec<String>,
    pub(super) aftermath: Aftermath,
}

#[derive(Debug, Default)]
pub(super) struct Course {
    pub(super) from: SlotMap,
    pub(super) to: SlotMap,
    /// It ends on `from`.
    pub(super) cancels: bool,
    /// All that take part.
    pub(super) nodes: Vec<String>,
    /// Those of them that had lost their place, which the owner has accepted.
    pub(super) behind: Vec<String>,
    /// The nodes of either map that take no part.
    pub(super) skipped: Vec<String>,
    pub(super) waves: Vec<Wave>,
}

/// The owner has given up the data of the nodes in `lost`. That has no effect on those which are
/// in order, so the same command can be run again.
pub(super) fn decide(target: &SlotMap, reports: &Reports, lost: &[String]) -> Result<Course> {
    let attempt = |doubted| {
        let standing = Standing::of(target, reports, doubted);
        Judge {
            standing,
            reports,
            lost,
            doubted,
        }
        .course(target)
    };
    attempt(&[]).or_else(|refusal| match lost {
        [] => Err(refusal),
        _ => attempt(lost),
    })
}

struct Judge<'a> {
    standing: Standing,
    reports: &'a Reports,
    lost: &'a [String],
    doubted: &'a [String],
}

impl Judge<'_> {
    fn course(&self, target: &SlotMap) -> Result<Course> {
        let (from, to) = (self.standing.from.clone(), self.standing.to.clone());
        let mut course = Course {
            cancels: to != *target,
            from,
            to,
            ..Course::default()
        };
        if !course.cancels {
            let aftermath = self.sort_for_moving(&mut course)?;
            self.go_on(&mut course, aftermath);
        } else if course.from == *target && self.furthest(&[]) < SWITCHED {
            self.sort_for_cancelling(&mut course)?;
            self.go_back(&mut course);
        } else {
            bail!(self.other_move());
        }
        Ok(course)
    }

    /// Finds out who takes part, and where the move stands.
    fn sort_for_moving(&self, course: &mut Course) -> Result<Aftermath> {
        let furthest = self.furthest(self.doubted);
        let (sure, unsure): (Vec<_>, Vec<_>) = (self.phases())
            .partition(|(name, phase)| *phase != Phase::Absent && !self.doubted.contains(name));
        // Copying anew would delete whole copies, whose source may be gone.
        let keeps_copies = furthest == RELEASED
            && !unsure.is_empty()
            && sure.iter().all(|(_, phase)| *phase == RELEASED);
        let is_committed = furthest >= SWITCHED || keeps_copies;
        let mut faults = Vec::new();
        for (name, phase) in self.phases() {
            let leaves = !self.standing.stays(name);
            let fits = match phase {
                Phase::Absent | Phase::Foreign => false,
                _ if furthest == Phase::After => phase >= SWITCHED,
                _ if is_committed => phase >= RELEASED && phase != Phase::After,
                Phase::Before if self.standing.is_old(name) => furthest < RELEASED,
                _ => phase <= RELEASED,
            };
            let has_left = furthest == Phase::After && self.report(name).is_none_or(is_spare);
            let is_lost = self.lost.contains(name);
            let is_doubted = self.doubted.contains(name);
            match phase {
                _ if fits => course.nodes.push(name.clone()),
                Phase::Absent if leaves && (has_left || is_lost) => {
                    course.skipped.push(name.clone())
                }
                Phase::Foreign if leaves && (has_left || is_doubted) => {
                    course.skipped.push(name.clone())
                }
                _ if phase != Phase::Absent && is_doubted => course.take_in(name),
                _ => faults.push(self.fault(name, phase, leaves)),
            }
        }
        if let Some(name) = self.lone_joiner().filter(|_| !faults.is_empty()) {
            bail!(self.was_left_out(name));
        }
        self.refuse_for(&faults)?;
        let mut old = self.phases().filter(|(name, _)| self.standing.is_old(name));
        Ok(match is_committed {
            true => Aftermath::Committed,
            false if old.any(|(_, phase)| phase > Phase::Before) => Aftermath::Paused,
            false => Aftermath::Untouched,
        })
    }

    fn go_on(&self, course: &mut Course, mut aftermath: Aftermath) {
        let standing = &self.standing;
        let (all, behind) = (course.nodes.clone(), course.behind.clone());
        let is_committed = aftermath == Aftermath::Committed;
        let filled = if is_committed { &behind } else { &all };
        let is_old = |name: &String| standing.is_old(name);
        let is_new = |name: &String| !is_old(name) || behind.contains(name);
        let is_moving = |name: &String| matches!(self.phase(name), Phase::At(_));
        let is_fresh = aftermath == Aftermath::Untouched;
        let has_leftovers = |name: &String| {
            let is_stale = !is_old(name) && (is_fresh || !is_moving(name));
            let is_elsewhere = |it: &Membership| it.change.is_some() && it.own_slots().is_empty();
            is_stale && self.report(name).is_some_and(is_elsewhere)
        };
        course.add(Action::Discard, aftermath, filled, has_leftovers);
        course.add(Action::Check, aftermath, &all, |_| is_fresh);
        course.add(Action::Prepare, aftermath, filled, is_new);
        if !is_committed {
            aftermath = Aftermath::Paused;
        }
        course.add(Action::Prepare, aftermath, filled, |name| !is_new(name));
        // Once the sources may have deleted theirs, old copies are better than none.
        course.add(Action::Purge, aftermath, filled, |_| !is_committed);
        course.add(Action::CopyLibraries, aftermath, filled, |_| true);
        course.add(Action::CopyKeys, aftermath, filled, |_| true);
        course.add(Action::Release, aftermath, filled, is_old);
        course.add(Action::Release, aftermath, filled, |name| !is_old(name));

        let aftermath = Aftermath::Committed;
        let is_unsettled =
            |name: &String| self.phase(name) != Phase::After || filled.contains(name);
        course.add(Action::Switch, aftermath, &all, |name| {
            is_unsettled(name) && is_old(name)
        });
        course.add(Action::Switch, aftermath, &all, |name| {
            is_unsettled(name) && !is_old(name)
        });
        course.add(Action::Purge, aftermath, &all, is_unsettled);
        // Those that have settled are asked again, since that waits until it is durable.
        let stays = |name: &String| standing.stays(name);
        course.add(Action::Settle, aftermath, &all, |name| !stays(name));
        course.add(Action::Settle, aftermath, &all, |name| {
            stays(name) && is_old(name)
        });
        course.add(Action::Settle, aftermath, &all, |name| !is_old(name));
    }

    /// No node switches before all are released. So if none is released, no absent one has switched.
    fn sort_for_cancelling(&self, course: &mut Course) -> Result<()> {
        let may_have_switched = self.furthest(&[]) == RELEASED;
        let mut faults = Vec::new();
        for (name, phase) in self.phases() {
            let is_old = self.standing.is_old(name);
            match phase {
                Phase::Absent if !may_have_switched || self.lost.contains(name) => {
                    course.skipped.push(name.clone());
                }
                Phase::Absent => faults.push(self.may_have_switched(name)),
                Phase::Before | Phase::Foreign if !is_old => {}
                Phase::Foreign if self.doubted.contains(name) => course.take_in(name),
                Phase::Foreign => faults.push(self.fault(name, phase, false)),
                _ => course.nodes.push(name.clone()),
            }
        }
        self.refuse_for(&faults)
    }

    fn go_back(&self, course: &mut Course) {
        let (all, behind) = (course.nodes.clone(), course.behind.clone());
        let is_old = |name: &String| self.standing.is_old(name);
        let has_begun = |name: &String| self.phase(name) != Phase::Before;
        let aftermath = Aftermath::Cancelling;
        course.add(Action::Prepare, aftermath, &all, |name| !is_old(name));
        course.add(Action::Prepare, aftermath, &all, |name| {
            is_old(name) && has_begun(name)
        });
        course.add(Action::Purge, aftermath, &all, has_begun);
        course.add(Action::CopyLibraries, aftermath, &behind, |_| true);
        course.add(Action::Cancel, aftermath, &all, |name| !is_old(name));
        course.add(Action::Cancel, aftermath, &all, is_old);
    }

    fn phases(&self) -> impl Iterator<Item = (&String, Phase)> {
        (self.standing.phases.iter()).map(|(name, phase)| (name, *phase))
    }

    fn phase(&self, name: &str) -> Phase {
        (self.standing.phases.get(name)).map_or(Phase::Absent, |phase| *phase)
    }

    fn furthest(&self, except: &[String]) -> Phase {
        let counted = self.phases().filter(|(name, _)| !except.contains(name));
        counted
            .map(|(_, phase)| phase)
            .max()
            .unwrap_or(Phase::Absent)
    }

    fn report(&self, name: &str) -> Option<&Membership> {
        self.reports.get(name)?.as_ref().ok()
    }
}

impl Course {
    fn take_in(&mut self, name: &str) {
        self.nodes.push(name.into());
        self.behind.push(name.into());
    }

    fn add(
        &mut self,
        action: Action,
        aftermath: Aftermath,
        among: &[String],
        is_in: impl Fn(&String) -> bool,
    ) {
        let nodes = Vec::from_iter(among.iter().filter(|name| is_in(name)).cloned());
        if !nodes.is_empty() {
            self.waves.push(Wave {
                action,
                nodes,
                aftermath,
            });
        }
    }
}
