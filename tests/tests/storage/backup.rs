//! Copies of a running server's files restore it on another parent.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::{Result, anyhow};
use vsockv_tests::storage::{ALWAYS, Disk, Keeper, Sealed, wait_for_save};
use vsockv_tests::{Client, wait_until};

use crate::{check_restart, number, run, sample, stored};

/// Gives how far the counters have come, which a transaction keeps equal.
fn progress(client: &mut Client) -> Result<usize> {
    let count = number(client, "INCRBY count 0")?;
    assert_eq!(number(client, "LLEN journal")?, count);
    Ok(count)
}

#[test]
fn copies_that_are_taken_under_writes_restore_behind_another_shim() -> Result<()> {
    let sealed = Sealed::start(Keeper::Shim, &ALWAYS)?;
    let (mut client, mut writer) = (sealed.client()?, sealed.client()?);
    sample::store(&mut client)?;
    let sample = sealed.state()?;
    let is_over = AtomicBool::new(false);
    let copies = thread::scope(|scope| {
        let writing = scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                run(&mut writer, "MULTI; INCR count; RPUSH journal x; EXEC")?;
            }
            Ok::<_, anyhow::Error>(())
        });
        let copies = take_copies(&sealed, &mut client);
        is_over.store(true, Ordering::Relaxed);
        writing
            .join()
            .map_err(|_| anyhow!("the writer panicked"))??;
        copies
    })?;
    for (copy, acknowledged) in copies {
        let mut restored = Sealed::open(copy, Keeper::Shim, &ALWAYS)?;
        let mut client = restored.client()?;
        assert!(progress(&mut client)? >= acknowledged);
        run(&mut client, "DEL count journal")?;
        restored.state()?.check_equals(&sample)?;
        check_restart(&mut restored)?;
    }
    Ok(())
}

/// The snapshot alone and then all files, each with the count that was acknowledged before it.
fn take_copies(sealed: &Sealed, client: &mut Client) -> Result<[(Disk, usize); 2]> {
    let count_beyond = |client: &mut Client, least: usize| {
        wait_until(
            "more writes",
            || Ok(number(client, "LLEN journal")? > least),
        )?;
        number(client, "LLEN journal")
    };
    let first = count_beyond(client, 5)?;
    run(client, "BGSAVE")?;
    wait_for_save(client)?;
    let snapshot = sealed.disk.snapshot_alone()?;
    let saved = number(client, "LLEN journal")?;
    let second = count_beyond(client, saved + 2)?;
    let all = sealed.disk.with_files(&sealed.disk.files()?)?;
    Ok([(snapshot, first), (all, second)])
}

#[test]
fn files_move_between_a_shim_and_a_server_with_other_workers() -> Result<()> {
    let mut sealed = Sealed::start(Keeper::Server, &ALWAYS)?;
    sample::store(&mut sealed.client()?)?;
    for (keeper, workers) in [(Keeper::Shim, "1"), (Keeper::Server, "3")] {
        let (before, disk) = (sealed.state()?, sealed.crash()?);
        sealed = Sealed::open(
            disk,
            keeper,
            &[&ALWAYS[..], &["--workers", workers]].concat(),
        )?;
        sealed.state()?.check_equals(&before)?;
        run(&mut sealed.client()?, "INCR moves")?;
    }
    Ok(())
}

#[test]
fn a_running_server_fills_a_directory_that_was_lost() -> Result<()> {
    let mut sealed = Sealed::start(Keeper::Shim, &ALWAYS)?;
    sample::store(&mut sealed.client()?)?;
    sealed.keeper().kill()?;
    fs::remove_dir_all(sealed.disk.directory())?;
    sealed.restart_shim()?;
    wait_until("a write to be acknowledged", || {
        Ok(number(&mut sealed.client()?, "INCR afterwards").is_ok())
    })?;
    let before = sealed.state()?;
    stored(sealed.crash()?)?.check_equals(&before)
}
