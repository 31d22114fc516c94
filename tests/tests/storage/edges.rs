//! Turns of events that no ordinary load brings about.

use anyhow::Result;
use vsockv_tests::storage::{ALWAYS, Keeper, Sealed, wait_for_save};
use vsockv_tests::wait_until;

use crate::{
    MANUAL, OK, PATIENT, SAVE_STARTED, check_restart, check_start, number, persistence, run,
    run_for, stored,
};

#[test]
fn a_flush_of_an_unused_database_does_not_undo_later_writes() -> Result<()> {
    let mut sealed = Sealed::start(Keeper::Server, &ALWAYS)?;
    // Two clients are on two workers.
    let (mut flusher, mut writer) = (sealed.client()?, sealed.client()?);
    run(&mut flusher, "FLUSHALL; SELECT 5; FLUSHDB")?;
    run(&mut writer, "SELECT 5; SET kept 1; SET gone 1")?;
    run(&mut flusher, "SET other 1")?;
    run(&mut writer, "DEL gone")?;
    check_restart(&mut sealed)
}

#[test]
fn a_negative_zero_keeps_whatever_sign_it_was_left_with() -> Result<()> {
    let mut sealed = Sealed::start(Keeper::Server, &ALWAYS)?;
    let mut client = sealed.client()?;
    let many = String::from_iter((0..200).map(|index| format!(" -0 m{index}")));
    run(&mut client, &format!("ZADD small -0 m; ZADD large{many}"))?;
    check_restart(&mut sealed)
}

#[test]
fn a_write_waits_for_a_very_large_value_to_be_saved_and_others_do_not() -> Result<()> {
    let sealed = Sealed::start(Keeper::Shim, &[MANUAL, PATIENT].concat())?;
    let (mut writer, mut other) = (sealed.direct_client()?, sealed.direct_client()?);
    run(&mut writer, "SETRANGE large 9000000 a")?;
    let before = sealed.state()?;
    sealed.keeper().freeze()?;
    other.check(&["BGSAVE"], SAVE_STARTED)?;
    // Its first reply shows that the second request has arrived.
    writer.send_raw("PING\r\nAPPEND large b\r\n")?;
    assert_eq!(writer.read_raw()?, b"+PONG\r\n");
    other.check(&["SET", "small", "1"], OK)?;
    assert_eq!(number(&mut other, "STRLEN large")?, 9_000_001);
    sealed.keeper().thaw()?;
    assert_eq!(writer.read_raw()?, b":9000002\r\n");
    wait_for_save(&mut other)?;
    stored(sealed.crash()?)?.check_equals(&before)
}

#[test]
fn the_files_of_a_later_run_are_never_written_over() -> Result<()> {
    for later_requests in ["SET later 1", "SET later 1; SAVE"] {
        let mut earlier = Sealed::start(Keeper::Shim, &ALWAYS)?;
        run(&mut earlier.client()?, "SET first 1")?;
        let copy = earlier.disk.with_files(&earlier.disk.files()?)?;
        let later = Sealed::open(copy, Keeper::Server, &ALWAYS)?;
        run(&mut later.client()?, later_requests)?;
        let theirs = later.crash()?.files()?;
        for (name, bytes) in &theirs {
            std::fs::write(earlier.disk.directory().join(name), bytes)?;
        }
        let files = earlier.disk.files()?;
        earlier.restart_shim()?;
        check_start(&mut earlier.direct_client()?, "SET second 1", "-MISCONF")?;
        check_start(&mut earlier.direct_client()?, "SAVE", "-ERR")?;
        earlier.server.wait_for_log("another run")?;
        assert!(earlier.disk.files()? == files);
    }
    Ok(())
}

#[test]
fn a_forced_stop_while_the_log_fails_keeps_what_was_synced() -> Result<()> {
    let flags = [&ALWAYS[..], &["--storage-timeout", "4"]].concat();
    let sealed = Sealed::start(Keeper::Shim, &flags)?;
    let mut client = sealed.direct_client()?;
    run_for(&mut client, 0..10, "SET synced{} 1")?;
    run(&mut client, "CONFIG SET appendfsync everysec")?;
    sealed.keeper().freeze()?;
    wait_until("the log to fail", || {
        client.call(&["INCR", "unsynced"])?;
        Ok(persistence::<String>(&mut client, "aof_last_write_status")? == "err")
    })?;
    client.send(&["SHUTDOWN", "NOSAVE"])?;
    client.expect_eof()?;
    sealed.keeper().thaw()?;
    assert!(stored(sealed.crash()?)?.key_count() >= 10);
    Ok(())
}
