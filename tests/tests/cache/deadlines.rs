//! An entry never outlives its key or its field, even if no invalidation comes.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use vsockv_tests::{Client, wait_until};

use crate::NULL;
use crate::rig::{Rig, run, say, send, sleep_until};

const FIRST_TTL: Duration = Duration::from_millis(400);
/// The server counts in whole milliseconds, and on another clock.
const ROUNDING: Duration = Duration::from_millis(5);

/// What is stored, with `#` for the TTL; a read; and its reply once the TTL is over.
const CASES: [(&str, &str, &str); 8] = [
    ("SET a v PX #", "GET a", NULL),
    ("SET b v; GET b; GET b; PEXPIRE b #", "STRLEN b", ":0\r\n"),
    ("SET c v; GET c; GET c; GETEX c PX #", "GET c", NULL),
    (
        "SET d v EX 900; SET e v PX #; SET f v",
        "EXISTS d e f",
        ":2\r\n",
    ),
    ("RPUSH g x; PEXPIRE g #", "LRANGE g 0 -1", "*0\r\n"),
    ("HSET h f v g v; HPEXPIRE h # FIELDS 1 f", "HGET h f", NULL),
    (
        "HSET i f v g v; EXPIRE i 900; HPEXPIRE i # FIELDS 1 f",
        "HKEYS i",
        "*1\r\n$1\r\ng\r\n",
    ),
    ("HSET j f v; HPEXPIRE j # FIELDS 1 f", "EXISTS j", ":0\r\n"),
];

fn without_sweep() -> Result<Rig> {
    let mut rig = Rig::start("--workers 1 --enable-debug-command yes")?;
    rig.outside("DEBUG SET-ACTIVE-EXPIRE 0")?;
    Ok(rig)
}

/// Stores the cases, and gives a moment at which all have expired.
fn store(client: &mut Client, ttl: Duration) -> Result<Instant> {
    run(client, "FLUSHALL")?;
    for (set_up, ..) in CASES {
        run(client, &set_up.replace('#', &ttl.as_millis().to_string()))?;
    }
    Ok(Instant::now() + ttl + ROUNDING)
}

/// A busy machine may need longer than the TTL to get the entries cached, so the TTL grows.
fn cache_while_alive(rig: &mut Rig, clients: &mut [Client]) -> Result<Instant> {
    for ttl in (0..6).map(|doublings| FIRST_TTL * (1 << doublings)) {
        let expiry = store(&mut clients[0], ttl)?;
        let mut are_alive = true;
        for (client, (_, read, expired)) in clients.iter_mut().zip(CASES) {
            are_alive &= rig.warm(client, read)? != expired;
        }
        if are_alive {
            return Ok(expiry);
        }
    }
    bail!("keys with a TTL are never cached")
}

fn assert_expired(rig: &Rig, clients: &mut [Client]) -> Result<()> {
    for (client, (_, read, _)) in clients.iter_mut().zip(CASES) {
        send(client, read)?;
    }
    rig.release_later();
    for (client, (set_up, _, expired)) in clients.iter_mut().zip(CASES) {
        client
            .expect(expired)
            .map_err(|error| error.context(set_up))?;
    }
    Ok(())
}

#[test]
fn no_entry_outlives_a_ttl_while_the_parent_holds_everything_back() -> Result<()> {
    let mut rig = without_sweep()?;
    let mut clients = rig.pool("PING")?;
    let expiry = cache_while_alive(&mut rig, &mut clients)?;
    rig.parent.hold_back();
    sleep_until(expiry);
    assert_expired(&rig, &mut clients)
}

#[test]
fn the_time_that_a_reply_was_held_back_counts_against_its_ttl() -> Result<()> {
    let mut rig = without_sweep()?;
    let mut clients = rig.pool("PING")?;
    rig.warm_all(&mut clients, "GET other")?;
    let expiry = store(&mut clients[0], FIRST_TTL)?;
    rig.parent.hold_back();
    // They arrive together, and so need no answer from the server to get past the link's window.
    rig.tunnel.process.freeze()?;
    for (client, (_, read, _)) in clients.iter_mut().zip(CASES) {
        send(client, read)?;
    }
    rig.tunnel.process.thaw()?;
    sleep_until(expiry);
    rig.parent.release();
    (clients.iter_mut()).try_for_each(|client| client.read_raw().map(drop))?;
    assert_expired(&rig, &mut clients)
}

#[test]
fn a_ttl_that_an_outsider_adds_ends_the_entry_too() -> Result<()> {
    let mut rig = without_sweep()?;
    let mut client = rig.client("SET k v; HSET h f v g v")?;
    for (read, expire) in [
        ("GET k", "PEXPIRE k 50"),
        ("HGET h f", "HPEXPIRE h 50 FIELDS 1 f"),
    ] {
        rig.warm(&mut client, read)?;
        rig.outside(expire)?;
        sleep(Duration::from_millis(50));
        wait_until(expire, || Ok(say(&mut client, read)? == NULL))?;
    }
    Ok(())
}
