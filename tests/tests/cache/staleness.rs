//! Others' writes, with a parent that is honest, silent or slow.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use vsockv_tests::{Client, wait_until};

use crate::rig::{Rig, say, send, sleep_until, text};
use crate::{NULL, ONE_WORKER};

const BOUND: Duration = Duration::from_millis(300);
const DEFAULT_BOUND: Duration = Duration::from_secs(1);

pub(crate) fn bounded(server_flags: &str) -> Result<(Rig, Duration)> {
    let flags = format!("--cache 16mb --cache-staleness {}", BOUND.as_millis());
    Ok((Rig::start_with(server_flags, &flags)?, BOUND))
}

#[test]
fn an_outside_change_ends_an_entry_without_waiting_for_the_bound() -> Result<()> {
    let mut rig = Rig::start("")?;
    let mut pool = rig.pool("PING")?;
    for change in [
        "SET k new",
        "DEL k",
        "EVAL redis.call('append','k','er') 0",
        "FLUSHALL",
        "SWAPDB 0 1",
        "CONFIG SET maxmemory-policy allkeys-random maxmemory 1",
    ] {
        crate::rig::run(&mut pool[0], "SET k old")?;
        rig.warm_all(&mut pool, "GET k")?;
        rig.outside(change)?;
        for client in &mut pool {
            wait_until(change, || Ok(say(client, "GET k")? != text("old")))?;
        }
    }
    Ok(())
}

#[test]
fn entries_that_the_server_can_no_longer_track_do_not_go_stale() -> Result<()> {
    let mut rig = Rig::start("--workers 1 --tracking-table-max-keys 10")?;
    let mut client = rig.client("PING")?;
    let all = |form: &str| Vec::from_iter((0..3000).map(|n| form.replace('#', &n.to_string())));
    let reads = all("GET #").join(";");
    for _ in 0..2 {
        assert_eq!(say(&mut client, &reads)?, NULL.repeat(3000));
    }
    say(&mut rig.outsider, &all("SET # new").join(";"))?;
    wait_until("every key to be new", || {
        Ok(say(&mut client, &reads)? == text("new").repeat(3000))
    })
}

#[test]
fn a_parent_that_holds_everything_back_gains_no_more_than_the_bound() -> Result<()> {
    let default = (Rig::start_with(ONE_WORKER, "--cache 1mb")?, DEFAULT_BOUND);
    for (mut rig, bound) in [bounded("")?, default] {
        let mut pool = rig.pool("SET k old")?;
        rig.warm_all(&mut pool, "GET k")?;
        rig.parent.hold_back();
        rig.outside("SET k new")?;
        sleep(bound);
        (pool.iter_mut()).try_for_each(|client| send(client, "GET k"))?;
        rig.release_later();
        (pool.iter_mut()).try_for_each(|client| client.expect(text("new")))?;
        rig.warm_all(&mut pool, "GET k")?;
    }
    Ok(())
}

#[test]
fn sessions_that_are_fresh_do_not_vouch_for_one_that_is_held_back() -> Result<()> {
    let (mut rig, bound) = bounded("--workers 2")?;
    let mut pool = rig.pool("PING")?;
    for held in 0..2 {
        // Each key is first read by another client, and so through either session.
        for (key, client) in pool.iter_mut().enumerate() {
            rig.warm(client, &format!("GET {held}:{key}"))?;
        }
        let keys = Vec::from_iter((0..pool.len()).map(|key| format!("{held}:{key}")));
        let reads = format!("GET {}", keys.join("; GET "));
        (pool.iter_mut()).try_for_each(|client| say(client, &reads).map(drop))?;
        (rig.parent).delay_down(move |session| Duration::MAX * u32::from(session == held));
        rig.outside(&format!("MSET {} new", keys.join(" new ")))?;
        sleep(bound);
        // Each starts at another key, since what follows a miss may cross in any case.
        for (first, client) in pool.iter_mut().enumerate() {
            send(
                client,
                &format!("GET {}; {reads}", keys[(first + 1) % keys.len()]),
            )?;
        }
        rig.release_later();
        for client in &mut pool {
            (0..=keys.len()).try_for_each(|_| client.expect(text("new")))?;
        }
    }
    Ok(())
}

/// Echoes keep arriving here, but each is older than the bound by then.
#[test]
fn a_parent_that_delays_steadily_gains_no_more_than_the_bound() -> Result<()> {
    const STEP: Duration = Duration::from_millis(40);
    let (mut rig, bound) = bounded(ONE_WORKER)?;
    let mut clients: Vec<Client> = Vec::new();
    for key in 0..40 {
        clients.push(rig.client("PING")?);
        rig.warm(&mut clients[key], &format!("GET {key}"))?;
    }
    rig.parent.delay_down(move |_| 2 * bound);
    // Each client reads once, since a read that crosses keeps it waiting.
    let (mut due, mut asked) = (Vec::new(), 0);
    while asked < clients.len() {
        if due.len() < clients.len() {
            rig.outside(&format!("SET {} new", due.len()))?;
            due.push(Instant::now() + bound);
        }
        let next_write = Instant::now() + STEP;
        while let Some(&moment) = due.get(asked).filter(|&&moment| moment < next_write) {
            sleep_until(moment);
            send(&mut clients[asked], &format!("GET {asked}"))?;
            asked += 1;
        }
        sleep_until(next_write);
    }
    rig.release_later();
    (clients.iter_mut()).try_for_each(|client| client.expect(text("new")))
}

#[test]
fn an_entry_outlasts_the_bound_while_the_parent_is_honest() -> Result<()> {
    let (mut rig, bound) = bounded(ONE_WORKER)?;
    let mut client = rig.client("SET k v; SET probe v")?;
    wait_until("an entry that is older than the bound to be served", || {
        rig.warm(&mut client, "GET k")?;
        sleep(2 * bound);
        rig.warm(&mut client, "GET probe")?;
        Ok(rig.read(&mut client, "GET k")? == (text("v"), false))
    })
}
