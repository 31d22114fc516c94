//! When a write counts as durable, and that it then is.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use vsockv_tests::storage::{ALWAYS, Keeper, Sealed, kills};
use vsockv_tests::{Client, PATIENCE, bulk, show, wait_for, wait_until};

use crate::{EVERY_SECOND, LOGGED, OK, PATIENT, run, stored};

/// Long enough for a reply that is not held back to come.
const WHILE: Duration = Duration::from_millis(200);

/// What the client has been sent by now, if anything.
fn early_reply(client: &mut Client) -> Result<Option<Vec<u8>>> {
    client.set_timeout(Duration::from_millis(1))?;
    let reply = client.read_raw().ok();
    client.set_timeout(PATIENCE).map(|()| reply)
}

#[test]
fn under_always_no_reply_shows_a_write_before_it_is_durable() -> Result<()> {
    let sealed = Sealed::start(Keeper::Shim, &[&ALWAYS[..], &PATIENT].concat())?;
    let (mut waiter, mut observer) = (sealed.direct_client()?, sealed.direct_client()?);
    waiter.send(&["BLMOVE", "jobs", "taken", "LEFT", "LEFT", "0"])?;
    wait_until("it to block", || {
        Ok(observer.info::<u8>("clients", "blocked_clients")? == 1)
    })?;
    let mut transactor = sealed.direct_client()?;
    run(&mut transactor, "MULTI; INCR count; INCR other-count")?;

    sealed.keeper().freeze()?;
    transactor.send(&["EXEC"])?;
    let mut held = vec![(waiter, "$1\r\na\r\n"), (transactor, "*2\r\n:1\r\n:1\r\n")];
    for (request, reply) in [
        ("SET key new", OK),
        ("RPUSH jobs a", ":1\r\n"),
        (
            "EVAL \"return redis.call('SADD', 'set', 1, 2)\" 0",
            ":2\r\n",
        ),
        ("ACL SETUSER ann on", OK),
        ("SET other 1\r\nQUIT", OK),
    ] {
        let mut writer = sealed.direct_client()?;
        writer.send_raw(format!("{request}\r\n"))?;
        held.push((writer, reply));
    }
    sleep(WHILE);
    observer.send(&["GET", "key"])?;
    sleep(WHILE);
    ensure!(
        early_reply(&mut observer)? != Some(bulk("new")),
        "a reader saw it"
    );
    for (client, expected) in &mut held {
        let early = early_reply(client)?;
        ensure!(early.is_none(), "{} came early", show(expected.as_bytes()));
    }
    sealed.keeper().thaw()?;
    for (client, expected) in &mut held {
        client.expect(expected)?;
    }
    let before = sealed.state()?;
    stored(sealed.crash()?)?.check_equals(&before)
}

#[test]
fn under_everysec_only_waitaof_waits() -> Result<()> {
    let sealed = Sealed::start(Keeper::Shim, &[&EVERY_SECOND[..], &PATIENT].concat())?;
    let mut client = sealed.direct_client()?;
    sealed.keeper().freeze()?;
    client.check(&["SET", "key", "1"], OK)?;
    client.check(&["WAITAOF", "1", "0", "50"], "*2\r\n:0\r\n:0\r\n")?;
    client.send(&["WAITAOF", "1", "0", "0"])?;
    sleep(WHILE);
    assert_eq!(early_reply(&mut client)?, None);
    sealed.keeper().thaw()?;
    client.expect(LOGGED)?;
    assert_eq!(stored(sealed.crash()?)?.key_count(), 1);
    Ok(())
}

#[test]
fn a_lone_write_reaches_the_files_under_every_policy() -> Result<()> {
    for policy in ["everysec", "no"] {
        let flags = [&EVERY_SECOND[..], &["--appendfsync", policy]].concat();
        let sealed = Sealed::start(Keeper::Shim, &flags)?;
        run(&mut sealed.client()?, "SET lone 1")?;
        wait_for("the write to be stored", PATIENCE, || {
            let copy = sealed.disk.with_files(&sealed.disk.files()?)?;
            Ok((stored(copy)?.key_count() == 1).then_some(()))
        })
        .context(policy)?;
    }
    Ok(())
}

#[test]
fn kills_at_random_moments_lose_no_acknowledged_write() -> Result<()> {
    let tallies = kills::run(9, &[])?;
    for (victim, tally) in tallies {
        assert!(tally.kills == 3 && tally.acknowledged > 0, "{tally:?}");
        assert_eq!((tally.lost, tally.torn), (0, 0), "{victim:?}");
    }
    Ok(())
}
