//! `vsockv rotate`.

use std::fs;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

use anyhow::Result;
use vsockv_tests::storage::{Disk, Files, Keeper, Sealed, is_loaded};
use vsockv_tests::{PATIENCE, Signal, wait_until};

use crate::{KEY, NEXT_KEY, Owner, check_keys, check_locked, check_refused, position, write_keys};

const NEW_KEY: &str = "--new-key-file next-key";

/// Writes keys before, during and after `work`. Gives its outcome, and how many were acknowledged.
fn under_writes<T>(sealed: &Sealed, work: impl FnOnce() -> Result<T>) -> Result<(T, usize)> {
    let (count, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
    let see_writes = || {
        let goal = count.load(SeqCst) + 5;
        wait_until("more writes", || Ok(count.load(SeqCst) >= goal))
    };
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            while !is_over.load(SeqCst) {
                let next = count.load(SeqCst);
                write_keys(sealed, next..next + 1)?;
                count.store(next + 1, SeqCst);
            }
            anyhow::Ok(())
        });
        let outcome = see_writes().and_then(|()| work());
        let outcome = outcome.and_then(|value| see_writes().map(|()| value));
        is_over.store(true, SeqCst);
        writer.join().expect("the writer panicked")?;
        Ok((outcome?, count.load(SeqCst)))
    })
}

fn check_none_is_left(old: &Files, disk: &Disk) -> Result<()> {
    let new = disk.files()?;
    for (name, start) in old {
        assert!(!new.values().any(|file| file.starts_with(start)), "{name}");
    }
    Ok(())
}

#[test]
fn under_owner_the_old_key_is_refused_afterwards_and_no_write_is_lost() -> Result<()> {
    let owner = Owner::new()?;
    let sealed = owner.unlocked(Disk::new()?, "")?;
    let (old_files, before) = (sealed.disk.files()?, position(owner.attest(&sealed, "")?)?);
    let (after, count) = under_writes(&sealed, || position(owner.rotate(&sealed, NEW_KEY)?))?;

    let sealed = owner.locked(sealed.crash()?, "")?;
    check_none_is_left(&old_files, &sealed.disk)?;
    check_refused(owner.unlock(&sealed, "key", "")?, &["WRONGKEY"])?;
    position(owner.unlock(&sealed, "next-key", &format!("--min-position {after}"))?)?;
    position(owner.attest(&sealed, &format!("--min-position {before}"))?)?;
    check_keys(&sealed, count)?;

    // What the parent has kept still opens under the old key, but is not the history any more.
    let kept = owner.locked(sealed.disk.with_files(&old_files)?, "")?;
    let demanding = owner.unlock(&kept, "key", &format!("--min-position {after}"))?;
    check_refused(demanding, &["ROLLBACK"])?;
    position(owner.unlock(&kept, "key", "")?).map(drop)
}

#[test]
fn under_a_key_file_it_takes_what_the_file_now_holds() -> Result<()> {
    let owner = Owner::new()?;
    let start = |disk| owner.launch(disk, Keeper::Server, "");
    let await_load = |sealed: &Sealed| wait_until("the load", || is_loaded(&mut sealed.client()?));
    let sealed = start(Disk::holding(&KEY, &Files::new())?)?;
    await_load(&sealed)?;
    let old_files = sealed.disk.files()?;
    check_refused(owner.rotate(&sealed, NEW_KEY)?, &["owner"])?;
    fs::write(sealed.disk.key_file(), "abc")?;
    check_refused(owner.rotate(&sealed, "")?, &["3 hex digits"])?;
    fs::write(sealed.disk.key_file(), hex::encode(NEXT_KEY))?;
    let (_, count) = under_writes(&sealed, || position(owner.rotate(&sealed, "")?))?;

    let disk = sealed.crash()?;
    check_none_is_left(&old_files, &disk)?;
    let stale = Sealed::launch(Disk::holding(&KEY, &disk.files()?)?, Keeper::Server, &[])?;
    assert!(!stale.server.wait_for_exit(PATIENCE)?.success());
    assert!(stale.server.log()?.contains("key"));
    let sealed = start(disk)?;
    await_load(&sealed)?;
    check_keys(&sealed, count)
}

#[test]
fn it_needs_a_loaded_server_and_under_owner_a_new_key() -> Result<()> {
    let owner = Owner::new()?;
    let sealed = owner.locked(Disk::new()?, "")?;
    check_refused(owner.rotate(&sealed, NEW_KEY)?, &["vsockv unlock"])?;
    check_locked(&sealed)?;
    position(owner.unlock(&sealed, "key", "")?)?;
    check_refused(owner.rotate(&sealed, "")?, &["--new-key-file"])
}

#[test]
fn without_an_answer_it_says_to_keep_both_keys_and_one_of_them_opens_all() -> Result<()> {
    let owner = Owner::new()?;
    let sealed = owner.unlocked(Disk::new()?, "--storage-timeout 600")?;
    write_keys(&sealed, 0..3)?;
    sealed.keeper().freeze()?;
    let words = format!("rotate --owner-file credential {NEW_KEY} --wait 1");
    let rotate = owner.run(&sealed.server_address(), &words)?;
    check_refused(rotate, &["--wait", "either key", "keep both"])?;
    sealed.keeper().signal(Signal::CONT)?;

    let sealed = owner.locked(sealed.crash()?, "")?;
    if position(owner.unlock(&sealed, "key", "")?).is_err() {
        position(owner.unlock(&sealed, "next-key", "")?)?;
    }
    check_keys(&sealed, 3)
}
