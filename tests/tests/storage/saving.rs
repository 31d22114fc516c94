//! The commands and rules that start a snapshot, and what INFO says about them.

use std::thread::sleep;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use vsockv_tests::storage::{ALWAYS, Keeper, SNAPSHOT, Sealed, wait_for_save};
use vsockv_tests::{Client, wait_until};

use crate::parts::logs;
use crate::{
    EVERY_SECOND, KEEPERS, MANUAL, OK, PATIENT, REWRITE_STARTED, SAVE_STARTED, check_restart,
    check_start, number, persistence, run, run_for, sample, stored, wait_for_log,
    wait_for_persistence,
};

const CHANGES: &str = "rdb_changes_since_last_save";

fn check_persistence(client: &mut Client, fields: &str) -> Result<()> {
    for (field, expected) in fields.split(' ').filter_map(|pair| pair.split_once(':')) {
        let found: String = persistence(client, field)?;
        ensure!(found == expected, "{field} is {found}, not {expected}");
    }
    Ok(())
}

#[test]
fn a_snapshot_keeps_everything_and_nothing_that_came_later() -> Result<()> {
    for (keeper, request) in KEEPERS.into_iter().zip(["SAVE", "BGSAVE"]) {
        let mut sealed = Sealed::start(keeper, &MANUAL)?;
        let mut client = sealed.client()?;
        sample::store(&mut client)?;
        let before = sealed.state()?;
        let later = "DEL string; RPUSH large-list later; FUNCTION FLUSH; ACL DELUSER reader";
        run(&mut client, &format!("{request}; {later}"))?;
        wait_for_save(&mut client)?;
        assert_ne!(sealed.state()?, before);
        sealed.restart_server()?;
        sealed.state()?.check_equals(&before)?;
        (sealed.client()?).check(&["FCALL", "answer", "0"], ":42\r\n")?;
    }
    Ok(())
}

#[test]
fn a_background_save_is_of_the_instant_of_its_command() -> Result<()> {
    let sealed = Sealed::start(Keeper::Shim, &[MANUAL, PATIENT].concat())?;
    let mut client = sealed.direct_client()?;
    sample::store(&mut client)?;
    run(&mut client, "DEL ballast")?;
    let before = sealed.state()?;
    sealed.keeper().freeze()?;
    client.check(&["BGSAVE"], SAVE_STARTED)?;
    let changes = "APPEND string more; SET new 1; LPOP large-list; HDEL large-hash f1; \
        RENAME set renamed; MOVE hash 2; PERSIST list; XACK stream readers 2-1; SWAPDB 3 15; \
        SELECT 3; FLUSHDB; FUNCTION FLUSH; ACL DELUSER reader; FLUSHALL; SET string again";
    run(&mut client, changes)?;
    sealed.keeper().thaw()?;
    wait_for_save(&mut client)?;
    assert!(persistence::<usize>(&mut client, CHANGES)? > 0);
    stored(sealed.crash()?)?.check_equals(&before)
}

#[test]
fn one_save_runs_at_a_time_and_another_can_be_scheduled() -> Result<()> {
    const SAVING: &str = "-ERR Background save already in progress\r\n";
    let sealed = Sealed::start(Keeper::Shim, &[MANUAL, PATIENT].concat())?;
    let mut client = sealed.direct_client()?;

    sealed.keeper().freeze()?;
    client.check(&["BGSAVE", "SCHEDULE"], SAVE_STARTED)?;
    for request in ["BGSAVE", "BGSAVE SCHEDULE", "SAVE"] {
        check_start(&mut client, request, SAVING)?;
    }
    let scheduled = "+Background append only file rewriting scheduled\r\n";
    client.check(&["BGREWRITEAOF"], scheduled)?;
    let flags = "rdb_bgsave_in_progress:1 aof_rewrite_in_progress:0 aof_rewrite_scheduled:1";
    check_persistence(&mut client, flags)?;
    sealed.keeper().thaw()?;
    wait_for_save(&mut client)?;
    check_persistence(&mut client, "rdb_saves:1 aof_rewrites:1")?;

    sealed.keeper().freeze()?;
    client.check(&["BGREWRITEAOF"], REWRITE_STARTED)?;
    let rewriting = "-ERR Background append only file rewriting already in progress\r\n";
    client.check(&["BGREWRITEAOF"], rewriting)?;
    check_start(
        &mut client,
        "BGSAVE",
        "-ERR Another child process is active",
    )?;
    run(&mut client, "SET late 1")?;
    client.check(&["BGSAVE", "SCHEDULE"], "+Background saving scheduled\r\n")?;
    check_persistence(&mut client, "aof_rewrite_in_progress:1")?;
    sealed.keeper().thaw()?;
    wait_for_persistence(&mut client, "rdb_saves", "2")?;
    wait_for_save(&mut client)?;
    let before = sealed.state()?;
    stored(sealed.crash()?)?.check_equals(&before)
}

#[test]
fn a_save_that_a_transaction_asks_for_holds_all_of_it() -> Result<()> {
    let mut sealed = Sealed::start(Keeper::Server, &MANUAL)?;
    let mut client = sealed.client()?;
    run(&mut client, "MULTI; SET a 1; BGSAVE; SET b 2; EXEC")?;
    wait_for_persistence(&mut client, "rdb_saves", "1")?;
    wait_for_save(&mut client)?;
    check_restart(&mut sealed)
}

#[test]
fn info_and_lastsave_follow_the_saves() -> Result<()> {
    let now = || Ok::<_, anyhow::Error>(SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs());
    let mut sealed = Sealed::start(Keeper::Server, &MANUAL)?;
    let mut client = sealed.client()?;
    let at_first = "loading:0 rdb_changes_since_last_save:0 rdb_saves:0 rdb_last_bgsave_status:ok \
        rdb_current_bgsave_time_sec:-1 aof_enabled:0 aof_rewrites:0 aof_last_write_status:ok";
    check_persistence(&mut client, at_first)?;
    let started = number(&mut client, "LASTSAVE")? as u64;
    run(&mut client, "SET a 1; SET b 2; INCR a; GET a; DEL none")?;
    assert_eq!(persistence::<usize>(&mut client, CHANGES)?, 3);

    wait_until("the next second", || Ok(now()? > started))?;
    // The server's clock may be a tick behind.
    sleep(Duration::from_millis(20));
    assert_eq!(number(&mut client, "LASTSAVE")? as u64, started);
    client.check(&["SAVE"], OK)?;
    let saved = number(&mut client, "LASTSAVE")? as u64;
    assert!((started + 1..=now()?).contains(&saved));
    let after = format!("{CHANGES}:0 rdb_saves:1 rdb_last_save_time:{saved}");
    check_persistence(&mut client, &after)?;

    sealed.restart_server()?;
    let loaded = format!("{CHANGES}:0 rdb_last_load_keys_loaded:2");
    check_persistence(&mut sealed.client()?, &loaded)
}

#[test]
fn a_rule_needs_both_its_time_and_its_changes() -> Result<()> {
    let mut sealed = Sealed::start(Keeper::Server, &["--save", "3600 1 1 5"])?;
    let mut client = sealed.client()?;
    run_for(&mut client, 0..4, "SET key{} 1")?;
    wait_until("the short rule's time to pass", || {
        Ok(client.info::<u64>("server", "uptime_in_seconds")? >= 2)
    })?;
    check_persistence(&mut client, &format!("{CHANGES}:4 rdb_saves:0"))?;
    run(&mut client, "SET fifth 1")?;
    wait_for_persistence(&mut client, CHANGES, "0")?;
    check_restart(&mut sealed)
}

#[test]
fn a_rewrite_replaces_the_logs_with_a_snapshot() -> Result<()> {
    let mut sealed = Sealed::start(Keeper::Shim, &ALWAYS)?;
    let mut client = sealed.client()?;
    run_for(&mut client, 0..5000, "SET key {}")?;
    let size = |client: &mut Client| persistence::<usize>(client, "aof_current_size");
    let (old_size, old_logs) = (size(&mut client)?, logs(&sealed.disk.files()?));
    client.check(&["BGREWRITEAOF"], REWRITE_STARTED)?;
    run(&mut client, "SET meanwhile 1")?;
    wait_for_save(&mut client)?;
    wait_until("the old logs to go", || {
        let names = sealed.disk.names()?;
        Ok(!old_logs.iter().any(|log| names.contains(log)))
    })?;
    let files = sealed.disk.files()?;
    assert!(files.contains_key(SNAPSHOT) && logs(&files).len() == 1);
    assert!(size(&mut client)? < old_size / 10);
    check_restart(&mut sealed)
}

#[test]
fn the_log_is_rewritten_once_it_is_large_and_has_grown() -> Result<()> {
    let limits = [
        "--auto-aof-rewrite-min-size",
        "100kb",
        "--auto-aof-rewrite-percentage",
        "0",
    ];
    let mut sealed = Sealed::start(Keeper::Server, &[&ALWAYS[..], &limits].concat())?;
    let mut client = sealed.client()?;
    let rewrites = |client: &mut Client| persistence::<usize>(client, "aof_rewrites");
    let pause = || sleep(Duration::from_millis(250));
    let at_first = rewrites(&mut client)?;
    sample::store(&mut client)?;
    pause();
    assert_eq!(rewrites(&mut client)?, at_first);

    run(&mut client, "CONFIG SET auto-aof-rewrite-percentage 100")?;
    wait_until("a rewrite", || Ok(rewrites(&mut client)? == at_first + 1))?;
    wait_for_save(&mut client)?;
    // This passes the least size again, but does not double what the rewrite left.
    let overwrite = format!("SET filler {}{{}}", "x".repeat(1000));
    run_for(&mut client, 0..200, &overwrite)?;
    pause();
    assert_eq!(rewrites(&mut client)?, at_first + 1);
    run_for(&mut client, 0..700, &overwrite)?;
    wait_until("another", || Ok(rewrites(&mut client)? == at_first + 2))?;
    check_restart(&mut sealed)
}

#[test]
fn the_log_can_be_turned_on_and_off_while_it_runs() -> Result<()> {
    let mut sealed = Sealed::start(Keeper::Shim, &MANUAL)?;
    let mut client = sealed.client()?;
    sample::store(&mut client)?;
    run(&mut client, "CONFIG SET appendonly yes appendfsync always")?;
    let flicker = "RPUSH steps on{}; CONFIG SET appendonly no; RPUSH steps off{}; \
        CONFIG SET appendonly yes";
    run_for(&mut client, 0..5, flicker)?;
    run(&mut client, "RPUSH steps last")?;
    wait_for_log(&mut client)?;
    check_persistence(&mut client, "aof_enabled:1")?;
    check_restart(&mut sealed)?;

    // It has started without a log again, over the files of one.
    let mut client = sealed.client()?;
    check_persistence(&mut client, "aof_enabled:0")?;
    let before = sealed.state()?;
    run(&mut client, "RPUSH steps forgotten")?;
    sealed.restart_server()?;
    sealed.state()?.check_equals(&before)?;
    run(&mut sealed.client()?, "RPUSH steps saved; SAVE")?;
    check_restart(&mut sealed)
}

#[test]
fn a_server_that_starts_with_a_log_keeps_what_a_snapshot_held() -> Result<()> {
    let sealed = Sealed::start(Keeper::Server, &MANUAL)?;
    run(&mut sealed.client()?, "RPUSH steps saved; SAVE")?;
    let mut sealed = Sealed::open(sealed.crash()?, Keeper::Server, &EVERY_SECOND)?;
    let mut client = sealed.client()?;
    client.check(&["RPUSH", "steps", "logged"], ":2\r\n")?;
    wait_for_log(&mut client)?;
    check_restart(&mut sealed)
}
