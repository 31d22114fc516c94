//! Crossings in both directions, by the server's own counters.

use std::time::Instant;

use anyhow::Result;
use vsockv_tests::Client;

use crate::bound::{Count, all, best_round};
use crate::load::{Load, OK, Path, System};
use crate::run_alone;

/// A ping and a pong in each direction, and as many for a tunnel's inner link.
const HEARTBEATS_PER_SECOND: u32 = 4;

#[test]
fn plain_requests_share_crossings() -> Result<()> {
    check(Path::Plain)
}

#[test]
fn tls_requests_share_crossings() -> Result<()> {
    check(Path::Tls)
}

#[test]
fn tunnelled_requests_share_crossings() -> Result<()> {
    check(Path::Tunnel)
}

fn check(path: Path) -> Result<()> {
    let _alone = run_alone();
    let system = &mut System::start(path)?;
    all([
        check_crossings(system, Load::crowd(), 1),
        check_crossings(system, Load::pipeline(), 1),
        check_crossings(system, Load::lone(), 50),
        check_full_share(system, Load::few_large_replies(), 90),
        // Each time that the link's credit runs out, a partial batch leaves.
        check_full_share(system, Load::many_large_replies(), 85),
    ])
}

/// The shim's writes are counted as batches, since the server may take several in one read.
fn check_crossings(system: &mut System, mut load: Load, crossings: usize) -> Result<()> {
    best_round(load.name, || {
        let (mut observer, start) = observe(system, &mut load)?;
        let mut count = |field| {
            Count::new(field, observer.info("link", field)?, crossings..=crossings)
                .with_timers(HEARTBEATS_PER_SECOND, start.elapsed())
        };
        Ok([count("link_batches_read")?, count("link_writes")?])
    })
}

fn check_full_share(system: &mut System, mut load: Load, over_percent: usize) -> Result<()> {
    best_round(load.name, || {
        let (mut observer, _) = observe(system, &mut load)?;
        let full_writes = observer.info("link", "link_full_writes")?;
        let all_bytes = observer.info("link", "link_bytes_written")?;
        Ok([Count::full_share(full_writes, all_bytes, over_percent)])
    })
}

/// Plays a load. Returns a client beside the link, and the time from which its INFO counts.
fn observe(system: &mut System, load: &mut Load) -> Result<(Client, Instant)> {
    let mut observer = system.stack.server.client()?;
    system.pile_up(load)?;
    let start = Instant::now();
    observer.check(&["CONFIG", "RESETSTAT"], OK)?;
    system.release(load)?;
    Ok((observer, start))
}
