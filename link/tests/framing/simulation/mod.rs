//! Joins a dialer and an acceptor by two bounded pipes, and runs them under random schedules.
//!
//! A seed picks the windows, the pipes, the conversations and the order and size of every step.
//! The run then has three parts: random steps, a fair schedule under which all but the stalled
//! conversations must end, and a fair schedule under which those end too. The fair schedules have
//! no heartbeat, which could hide a deadlock.

mod conversation;
mod pipe;
mod world;

use fastrand::Rng;

use crate::seeds::{for_each_seed, size_up_to};
use world::{STEPS, World};

const SEEDS: u64 = 1000;
const FAIR_ROUNDS_MAX: usize = 1_000_000;

/// Sides index arrays, and `1 - side` is the other one.
const DIALER: usize = 0;
const ACCEPTOR: usize = 1;

/// How often the runs met what they are meant to try.
#[derive(Debug, Default)]
struct Coverage {
    reused_ids: usize,
    crossed_closes: usize,
    waits_for_credit: usize,
    waits_for_room: usize,
    overtaken_stalls: usize,
    full_batches: usize,
}

#[test]
fn every_schedule_delivers_every_stream() {
    let mut noise = vec![0; 2 << 20];
    Rng::with_seed(0).fill(&mut noise);
    let mut seen = Coverage::default();
    let usual = for_each_seed(SEEDS, |mut rng| {
        let mut world = World::new(rng.fork(), &noise, &mut seen);
        run_randomly(&mut world, &mut rng);
        run_fairly(&mut world);
        world.check_only_stalls_remain();
        world.end_stalls();
        run_fairly(&mut world);
        world.check_nothing_remains();
    });
    let counts = [
        seen.reused_ids,
        seen.crossed_closes,
        seen.waits_for_credit,
        seen.waits_for_room,
        seen.overtaken_stalls,
        seen.full_batches,
    ];
    assert!(
        !usual || counts.iter().all(|&count| count >= 100),
        "{seen:?}"
    );
}

/// Each spell favours some steps and starves others, so that queues fill and sides fall behind.
fn run_randomly(world: &mut World<'_>, rng: &mut Rng) {
    for _ in 0..rng.usize(1..40) {
        let mut urn = Vec::new();
        for step in STEPS {
            for side in [DIALER, ACCEPTOR] {
                urn.extend(std::iter::repeat_n((step, side), size_up_to(rng, 32) - 1));
            }
        }
        for _ in 0..rng.usize(..1000) {
            if let Some(&(step, side)) = rng.choice(&urn) {
                world.step_randomly(step, side);
            }
        }
    }
}

/// Takes every step in turn, until none of them changes anything.
fn run_fairly(world: &mut World<'_>) {
    let rested = (0..FAIR_ROUNDS_MAX).any(|_| !world.round());
    assert!(rested, "the link never comes to rest");
}
