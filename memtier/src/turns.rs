//! Lets native stacks take turns at a measurement that needs no memtier.

use std::thread;

use anyhow::{Context, Result};
use vsockv_tests::Program;

use crate::deployment::{Contender, Native};
use crate::options::{Common, METRICS_FLAGS, ServerFlags};

/// What one stack gave in each round.
pub(crate) struct Rounds<T> {
    pub(crate) contender: Contender,
    pub(crate) rounds: Vec<T>,
}

pub(crate) fn take<T>(
    contenders: Vec<Contender>,
    (server, common): (&ServerFlags, &Common),
    turn: impl Fn(&Native<'_>, Contender) -> Result<T>,
) -> Result<Vec<Rounds<T>>> {
    // Now, because later the build would be pinned to one CPU.
    Program::Server.path()?;
    let site = Native::new(METRICS_FLAGS.to_vec(), server)?;
    let unmeasured = |contender| Rounds {
        contender,
        rounds: Vec::new(),
    };
    let contenders = server.with_baseline(contenders);
    let mut stacks: Vec<_> = contenders.into_iter().map(unmeasured).collect();
    for round in 1..=common.rounds.get() {
        for stack in &mut stacks {
            eprintln!("round {round}, {}", stack.contender.label());
            stack.rounds.push(turn(&site, stack.contender)?);
        }
        stacks.rotate_left(1);
    }
    stacks.sort_by_key(|stack| stack.contender);
    Ok(stacks)
}

/// Runs all stacks at once, for figures that do not depend on speed.
pub(crate) fn together<T: Send>(
    contenders: &[Contender],
    measure: impl Fn(Contender) -> Result<T> + Sync,
) -> Result<Vec<(Contender, T)>> {
    let measure = |contender: Contender| {
        let outcome = measure(contender).context(contender.label())?;
        Ok((contender, outcome))
    };
    thread::scope(|scope| {
        let start = |&contender| scope.spawn(move || measure(contender));
        let threads: Vec<_> = contenders.iter().map(start).collect();
        threads.into_iter().map(join).collect()
    })
}

/// Waits for a thread, and passes on its panic.
pub(crate) fn join<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    thread
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
