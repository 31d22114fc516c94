//! What each way of stopping saves, and that a stop whose save fails is called off.

use std::thread;

use anyhow::{Context, Result, ensure};
use vsockv_tests::storage::{Keeper, Sealed};
use vsockv_tests::{Client, PATIENCE, Signal, wait_until};

use crate::disks::FULL_AT_BYTES;
use crate::{
    EVERY_SECOND, KEEPERS, MANUAL, OK, PATIENT, RULED, SAVE_STARTED, number, run, sample, stored,
};

/// What the server logs when it calls a stop off.
const GOES_ON: &str = "the server goes on";

fn stop(sealed: &Sealed, way: &str) -> Result<()> {
    match way {
        // After an earlier one it may have gone by itself.
        "SIGTERM" => _ = sealed.server.signal(Signal::TERM),
        "SIGINT" => sealed.server.signal(Signal::INT)?,
        request => {
            let mut client = sealed.client()?;
            client.send_raw(format!("{request}\r\n"))?;
            client.expect_closed()?;
        }
    }
    sealed.server.wait_for_success(PATIENCE).map(drop)
}

#[test]
fn each_way_of_stopping_keeps_what_it_does_in_redis() -> Result<()> {
    let never_synced = [&EVERY_SECOND[..], &["--appendfsync", "no"]].concat();
    let cases: [(&[&str], &str, bool); 11] = [
        (&[], "SHUTDOWN", true),
        (&RULED, "SHUTDOWN NOW", true),
        (&RULED, "SHUTDOWN FORCE", true),
        (&RULED, "SHUTDOWN NOSAVE", false),
        (&RULED, "SIGTERM", true),
        (&RULED, "SIGINT", true),
        (&MANUAL, "SHUTDOWN", false),
        (&MANUAL, "SHUTDOWN SAVE", true),
        (&MANUAL, "SIGTERM", false),
        (&EVERY_SECOND, "SHUTDOWN NOSAVE", true),
        (&never_synced, "SIGTERM", true),
    ];
    for (flags, way, is_kept) in cases {
        for keeper in KEEPERS {
            let case = || format!("{way} with {flags:?}, kept by the {keeper:?}");
            let sealed = Sealed::start(keeper, flags)?;
            sealed.client()?.check(&["SET", "last", "word"], OK)?;
            stop(&sealed, way).with_context(case)?;
            let keys = stored(sealed.crash()?)?.key_count();
            ensure!(keys == usize::from(is_kept), "{keys} keys: {}", case());
        }
    }
    Ok(())
}

#[test]
fn no_write_is_acknowledged_after_the_last_save() -> Result<()> {
    let count_until_closed = |mut client: Client| {
        let mut acknowledged = 0;
        while let Ok(count) = number(&mut client, "INCR count") {
            acknowledged = count;
        }
        acknowledged
    };
    for flags in [&RULED[..], &EVERY_SECOND] {
        let mut sealed = Sealed::start(Keeper::Shim, flags)?;
        sample::store(&mut sealed.client()?)?;
        let clients = (0..4).map(|_| sealed.client());
        let start = |client| thread::spawn(move || count_until_closed(client));
        let writers: Vec<_> = (clients.map(|client| client.map(start))).collect::<Result<_>>()?;
        let mut observer = sealed.client()?;
        wait_until("some writes", || {
            Ok(number(&mut observer, "INCRBY count 0")? > 100)
        })?;
        stop(&sealed, "SIGTERM")?;
        let counts = writers.into_iter().map(|writer| writer.join().unwrap_or(0));
        let acknowledged = counts.max().unwrap_or(0);
        sealed.restart_server()?;
        let kept = number(&mut sealed.client()?, "INCRBY count 0")?;
        assert!(
            acknowledged > 0 && kept >= acknowledged,
            "{kept} of {acknowledged}"
        );
    }
    Ok(())
}

#[test]
fn a_stop_during_a_background_save_keeps_the_later_writes_too() -> Result<()> {
    let sealed = Sealed::start(Keeper::Shim, &[RULED, PATIENT].concat())?;
    let mut client = sealed.direct_client()?;
    sealed.keeper().freeze()?;
    client.check(&["BGSAVE"], SAVE_STARTED)?;
    run(&mut client, "SET later 1")?;
    let before = sealed.state()?;
    client.send(&["SHUTDOWN"])?;
    sealed.keeper().thaw()?;
    sealed.server.wait_for_success(PATIENCE)?;
    stored(sealed.crash()?)?.check_equals(&before)
}

#[test]
fn a_stop_whose_save_fails_is_called_off_unless_it_is_forced() -> Result<()> {
    const CALLED_OFF: &str = "-ERR Errors trying to SHUTDOWN. Check logs.\r\n";
    let flags = [RULED, ["--stop-writes-on-bgsave-error", "no"]].concat();
    for (keeper, way) in KEEPERS.into_iter().zip(["SHUTDOWN FORCE", "SIGTERM"]) {
        let sealed = Sealed::start(keeper, &flags)?;
        let mut client = sealed.client()?;
        run(&mut client, "SET early 1; SAVE")?;
        let mut expected = sealed.state()?;
        sample::store(&mut client)?;
        sealed.keeper().limit_file_size(Some(FULL_AT_BYTES))?;
        client.check(&["SHUTDOWN"], CALLED_OFF)?;
        let warnings = sealed.server.log_lines(GOES_ON)?.len();
        sealed.server.signal(Signal::TERM)?;
        (sealed.server).wait_for_log_lines(GOES_ON, warnings + 1, PATIENCE)?;
        run(&mut sealed.client()?, "SET still serving")?;
        if way == "SIGTERM" {
            expected = sealed.state()?;
            sealed.keeper().limit_file_size(None)?;
        }
        stop(&sealed, way)?;
        stored(sealed.crash()?)?.check_equals(&expected)?;
    }
    Ok(())
}

#[test]
fn only_nosave_stops_a_busy_script_and_nothing_of_it_is_kept() -> Result<()> {
    let flags = [&EVERY_SECOND[..], &["--busy-reply-threshold", "5"]].concat();
    let sealed = Sealed::start(Keeper::Server, &flags)?;
    let (mut runner, mut other) = (sealed.client()?, sealed.client()?);
    run(&mut runner, "SET whole 1")?;
    let before = sealed.state()?;
    let script = "redis.call('SET', 'half', 1) while true do end";
    runner.send(&["EVAL", script, "0"])?;
    wait_until("BUSY", || Ok(other.call(&["PING"])?.starts_with(b"-BUSY")))?;
    sealed.server.signal(Signal::TERM)?;
    sealed.server.wait_for_log(GOES_ON)?;
    stop(&sealed, "SHUTDOWN NOSAVE")?;
    stored(sealed.crash()?)?.check_equals(&before)
}
