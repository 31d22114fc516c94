//! System calls of the server and the shim, and the sizes of the shim's writes.

use std::time::{Duration, Instant};

use anyhow::Result;

use self::Polls::{Any, ForEach, InAll};
use crate::bound::{Count, all, best_round};
use crate::load::{Load, Path, System};
use crate::run_alone;
use crate::trace::{Calls, Trace};

/// What the timers of an idle program cost, in polls and again in other calls.
const SERVER_TIMER_CALLS_PER_SECOND: u32 = 50;
const SHIM_TIMER_CALLS_PER_SECOND: u32 = 10;
/// Attaching interrupts each thread's wait, and a round may catch one beat of each timer.
const SPARE_CALLS: usize = 5;

/// What a load costs one program.
struct Cost {
    /// Reads and writes. Calls of any other kind count against this too.
    transfers: usize,
    polls: Polls,
}

enum Polls {
    /// For the whole load. After a turn that was slow, the server polls twice more.
    InAll(usize),
    /// For the cheapest request, since a busy machine can make any turn slow.
    ForEach(usize),
    /// The program may poll as often as it finds useful.
    Any,
}

#[test]
#[ignore = "needs strace"]
fn the_server_reads_and_writes_once_for_each_batch() -> Result<()> {
    let _alone = run_alone();
    let cost = |batches: usize, polls| Cost {
        transfers: 2 * batches,
        polls,
    };
    let system = &mut System::start(Path::Plain)?;
    all([
        check(system, Side::Server, Load::crowd(), &cost(1, InAll(3))),
        check(system, Side::Server, Load::pipeline(), &cost(1, InAll(3))),
        check(system, Side::Server, Load::lone(), &cost(50, ForEach(1))),
    ])
}

#[test]
#[ignore = "needs strace"]
fn the_shim_reads_and_writes_once_for_each_client_and_each_batch() -> Result<()> {
    let _alone = run_alone();
    let cost = |sendings: usize, batches: usize, polls| Cost {
        transfers: 2 * (sendings + batches),
        polls,
    };
    let system = &mut System::start(Path::Plain)?;
    all([
        check(system, Side::Shim, Load::crowd(), &cost(200, 1, Any)),
        check(system, Side::Shim, Load::pipeline(), &cost(1, 1, InAll(3))),
        check(system, Side::Shim, Load::lone(), &cost(50, 50, InAll(150))),
    ])
}

#[test]
#[ignore = "needs strace"]
fn large_requests_leave_the_shim_in_full_writes() -> Result<()> {
    let _alone = run_alone();
    all([Path::Plain, Path::Tls, Path::Tunnel].map(|path| {
        let (mut system, mut load) = (System::start(path)?, Load::large_requests());
        best_round(&format!("{}, {path:?}", load.name), || {
            // The short replies to clients are among these, and only lower the share.
            let sizes = trace(&mut system, Side::Shim, &mut load)?.0.write_sizes();
            let full_writes = sizes.iter().filter(|&&size| size == 32_768).count();
            Ok([Count::full_share(full_writes, sizes.iter().sum(), 90)])
        })
    }))
}

#[test]
#[ignore = "needs strace"]
fn a_batch_waits_for_more_only_among_many_busy_clients_and_never_with_gather_0() -> Result<()> {
    let _alone = run_alone();
    let check_naps = |system: &mut System, mut load: Load, naps: usize| {
        best_round(load.name, || {
            let calls = trace(system, Side::Shim, &mut load)?.0;
            Ok([Count::new("naps", calls.naps(), naps..=naps)])
        })
    };
    for (flags, naps) in [(&[][..], 1), (&["--gather", "0"], 0)] {
        let system = &mut System::start_with(Path::Plain, flags)?;
        check_naps(system, Load::handful(), 0)?;
        let mut crowd = Load::lasting_crowd();
        system.pile_up(&crowd)?;
        system.release(&mut crowd)?;
        check_naps(system, Load::handful(), naps)?;
        check_naps(system, Load::lone(), 0)?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Side {
    Server,
    Shim,
}

fn check(system: &mut System, side: Side, mut load: Load, cost: &Cost) -> Result<()> {
    let timers = match side {
        Side::Server => SERVER_TIMER_CALLS_PER_SECOND,
        Side::Shim => SHIM_TIMER_CALLS_PER_SECOND,
    };
    let others = cost.transfers..=cost.transfers + SPARE_CALLS;
    best_round(load.name, || {
        let (calls, elapsed) = trace(system, side, &mut load)?;
        let polls = match cost.polls {
            InAll(most) => Count::new("polls", calls.polls(), 1..=most + SPARE_CALLS)
                .with_timers(timers, elapsed)?,
            ForEach(most) => {
                let fewest = calls.fewest_polls_between_reads().unwrap_or(0);
                Count::new("polls for each", fewest, 1..=most)
            }
            Any => Count::new("polls", calls.polls(), 1..=usize::MAX),
        };
        Ok([
            polls,
            Count::new("other calls", calls.others(), others.clone())
                .with_timers(timers, elapsed)?,
        ])
    })
}

/// Plays a load. Returns one program's calls, and for how long it was traced.
fn trace(system: &mut System, side: Side, load: &mut Load) -> Result<(Calls, Duration)> {
    system.pile_up(load)?;
    let start = Instant::now();
    let trace = Trace::attach(match side {
        Side::Server => &system.stack.server.process,
        Side::Shim => &system.stack.shim.process,
    })?;
    system.release(load)?;
    Ok((trace.finish()?, start.elapsed()))
}
