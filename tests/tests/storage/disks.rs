//! A disk that is full, stalled or gone stops writes, keeps reads and the good files, and recovers.

use anyhow::{Context, Result};
use vsockv_tests::storage::{ALWAYS, Disk, Keeper, SNAPSHOT, Sealed, State};
use vsockv_tests::{Client, PATIENCE, bulk, wait_for, wait_until};

use crate::{
    EVERY_SECOND, KEEPERS, LOGGED, MANUAL, OK, RULED, SAVE_STARTED, check_restart, check_start,
    persistence, random_bytes, run, sample, stored, wait_for_persistence,
};

/// Less than a snapshot of the sample, and more than a program writes to its own log.
pub(crate) const FULL_AT_BYTES: u64 = sample::BALLAST_BYTES as u64 / 2;
const HASTY: [&str; 2] = ["--storage-timeout", "3"];
const MISCONF: &str = "-MISCONF ";

/// A snapshot of the sample, and what it holds.
fn prepared() -> Result<(Disk, State)> {
    let sealed = Sealed::start(Keeper::Server, &MANUAL)?;
    let mut client = sealed.client()?;
    sample::store(&mut client)?;
    run(&mut client, "SAVE")?;
    let state = sealed.state()?;
    Ok((sealed.crash()?, state))
}

fn send_what_cannot_fit(client: &mut Client) -> Result<()> {
    client.send(&[b"SET", &b"large"[..], &random_bytes(sample::BALLAST_BYTES)])
}

fn check_only_writes_are_refused(sealed: &Sealed) -> Result<()> {
    let before = sealed.state()?;
    let mut client = sealed.direct_client()?;
    for (request, reply) in [
        ("SET string other", MISCONF),
        ("DEL string", MISCONF),
        ("BLPOP list 0", MISCONF),
        ("FLUSHALL", MISCONF),
        ("FUNCTION FLUSH", MISCONF),
        ("ACL SETUSER ann on", MISCONF),
        // Redis refuses this too.
        ("PING", "+PONG"),
        ("EVAL \"return redis.call('DEL', 'string')\" 0", MISCONF),
        (
            "EVAL \"#!lua\\nreturn redis.call('DEL', 'string')\" 0",
            MISCONF,
        ),
        ("MULTI", OK),
        ("SET string other", MISCONF),
        ("EXEC", "-EXECABORT"),
        ("GET string", "$4\r\ntext"),
        (
            "EVAL \"return redis.call('GET', 'string')\" 0",
            "$4\r\ntext",
        ),
        ("EVAL \"#!lua flags=no-writes\\nreturn 1\" 0", ":1"),
        ("PUBLISH news item", ":0"),
        ("MULTI", OK),
        ("GET string", "+QUEUED"),
        ("EXEC", "*1\r\n$4\r\ntext"),
    ] {
        check_start(&mut client, request, reply)?;
    }
    sealed.state()?.check_equals(&before)
}

/// On a loaded machine a short timeout may pass again, so this tries until a write is in the log.
fn check_recovery(sealed: Sealed) -> Result<()> {
    wait_until("a write to be logged", || {
        let mut client = sealed.direct_client()?;
        let is_taken = client.call(&["SET", "recovered", "1"])? == OK.as_bytes();
        Ok(is_taken && client.call(&["WAITAOF", "1", "0", "0"])? == LOGGED.as_bytes())
    })?;
    wait_for_persistence(&mut sealed.direct_client()?, "aof_last_write_status", "ok")?;
    let before = sealed.state()?;
    stored(sealed.crash()?)?.check_equals(&before)
}

/// `fail` spoils the disk and `mend` restores it.
fn check_log_outage(
    keeper: Keeper,
    flags: &[&str],
    fail: fn(&Sealed) -> Result<()>,
    mend: fn(&mut Sealed) -> Result<()>,
) -> Result<()> {
    let (disk, good) = prepared()?;
    let mut sealed = Sealed::open(disk, keeper, flags)?;
    let (mut writer, mut queuer) = (sealed.direct_client()?, sealed.direct_client()?);
    wait_until("a write to be queued", || {
        queuer.call(&["DISCARD"])?;
        queuer.check(&["MULTI"], OK)?;
        Ok(queuer.call(&["SET", "queued", "1"])? == b"+QUEUED\r\n")
    })?;
    fail(&sealed)?;
    send_what_cannot_fit(&mut writer)?;
    let reply = writer.read_raw()?;
    let is_refused = reply.starts_with(MISCONF.as_bytes());
    assert!(is_refused || (reply == OK.as_bytes() && !flags.contains(&"always")));

    wait_for_persistence(&mut sealed.direct_client()?, "aof_last_write_status", "err")?;
    let aborted = "-EXECABORT Transaction discarded because of: MISCONF ";
    check_start(&mut queuer, "EXEC", aborted)?;
    check_only_writes_are_refused(&sealed)?;
    let files = wait_for("a copy", PATIENCE, || Ok(sealed.disk.files().ok()))?;
    stored(sealed.disk.with_files(&files)?)?.check_equals(&good)?;
    mend(&mut sealed)?;
    check_recovery(sealed)
}

#[test]
fn a_full_disk_under_the_log() -> Result<()> {
    for (keeper, flags) in KEEPERS.into_iter().zip([&ALWAYS[..], &EVERY_SECOND]) {
        check_log_outage(
            keeper,
            flags,
            |sealed| sealed.keeper().limit_file_size(Some(FULL_AT_BYTES)),
            |sealed| sealed.keeper().limit_file_size(None),
        )
        .with_context(|| format!("{flags:?}"))?;
    }
    Ok(())
}

#[test]
fn a_stalled_disk_under_the_log() -> Result<()> {
    for flags in [&ALWAYS[..], &EVERY_SECOND] {
        check_log_outage(
            Keeper::Shim,
            &[flags, &HASTY].concat(),
            |sealed| sealed.keeper().freeze(),
            |sealed| sealed.keeper().thaw(),
        )
        .with_context(|| format!("{flags:?}"))?;
    }
    Ok(())
}

#[test]
fn a_shim_that_dies_under_the_log() -> Result<()> {
    check_log_outage(
        Keeper::Shim,
        &[&EVERY_SECOND[..], &HASTY].concat(),
        |sealed| sealed.keeper().kill().map(drop),
        Sealed::restart_shim,
    )
}

#[test]
fn a_client_whose_write_cannot_be_made_durable_is_told_once_and_closed() -> Result<()> {
    let sealed = Sealed::start(Keeper::Shim, &ALWAYS)?;
    let (mut writer, mut reader) = (sealed.client()?, sealed.client()?);
    run(&mut writer, "SET small 1")?;
    sealed.keeper().limit_file_size(Some(FULL_AT_BYTES))?;
    send_what_cannot_fit(&mut writer)?;
    assert!(writer.read_raw()?.starts_with(MISCONF.as_bytes()));
    writer.expect_closed()?;
    reader.check(&["GET", "small"], bulk("1"))
}

#[test]
fn a_full_disk_under_a_snapshot() -> Result<()> {
    for keeper in KEEPERS {
        let (disk, _) = prepared()?;
        let mut sealed = Sealed::open(disk, keeper, &RULED)?;
        let (mut client, good) = (sealed.client()?, sealed.disk.files()?);
        sealed.keeper().limit_file_size(Some(FULL_AT_BYTES))?;
        run(&mut client, "SET unsaved 1")?;
        client.check(&["BGSAVE"], SAVE_STARTED)?;
        wait_for_persistence(&mut client, "rdb_last_bgsave_status", "err")?;
        check_start(&mut client, "SAVE", "-ERR")?;
        assert_eq!(
            persistence::<u8>(&mut client, "rdb_changes_since_last_save")?,
            1
        );
        check_only_writes_are_refused(&sealed)?;
        // What was written in vain must not keep the disk full.
        wait_until("only the good files to be left", || {
            Ok(sealed.disk.files().is_ok_and(|files| files == good))
        })?;

        for (setting, lenient, strict) in [
            ("stop-writes-on-bgsave-error", "no", "yes"),
            ("save", "", "3600 1"),
        ] {
            client.check(&["CONFIG", "SET", setting, lenient], OK)?;
            run(&mut client, "INCR allowed")?;
            client.check(&["CONFIG", "SET", setting, strict], OK)?;
            check_start(&mut client, "INCR allowed", MISCONF)?;
        }
        sealed.keeper().limit_file_size(None)?;
        wait_for_persistence(&mut client, "rdb_last_bgsave_status", "ok")?;
        run(&mut client, "INCR allowed; SAVE")?;
        check_restart(&mut sealed)?;
    }
    Ok(())
}

#[test]
fn a_stalled_snapshot_is_given_up_and_a_rule_tries_again() -> Result<()> {
    let (disk, _) = prepared()?;
    let sealed = Sealed::open(disk, Keeper::Shim, &[RULED, HASTY].concat())?;
    let (mut client, good) = (sealed.direct_client()?, sealed.disk.files()?);
    sealed.keeper().freeze()?;
    run(&mut client, "SET unsaved 1; CONFIG SET save '1 1'")?;
    wait_for_persistence(&mut client, "rdb_last_bgsave_status", "err")?;
    check_only_writes_are_refused(&sealed)?;
    assert!(sealed.disk.files()?[SNAPSHOT] == good[SNAPSHOT]);
    sealed.keeper().thaw()?;
    wait_for_persistence(&mut client, "rdb_last_bgsave_status", "ok")?;
    run(&mut client, "MULTI; DEL none; EXEC")?;
    let before = sealed.state()?;
    stored(sealed.crash()?)?.check_equals(&before)
}

#[test]
fn a_rewrite_that_fails_leaves_the_log_working() -> Result<()> {
    let (disk, _) = prepared()?;
    let mut sealed = Sealed::open(disk, Keeper::Server, &ALWAYS)?;
    let mut client = sealed.client()?;
    sealed.keeper().limit_file_size(Some(FULL_AT_BYTES))?;
    run(
        &mut client,
        "RPUSH steps before; BGREWRITEAOF; RPUSH steps during",
    )?;
    wait_for_persistence(&mut client, "aof_last_bgrewrite_status", "err")?;
    run(&mut client, "RPUSH steps after")?;
    check_restart(&mut sealed)
}
