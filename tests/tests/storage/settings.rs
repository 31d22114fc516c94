//! The directives, and what the server says until its data is loaded.

use std::fs;

use anyhow::{Context, Result, ensure};
use vsockv_tests::storage::{Disk, Files, Keeper, Sealed, State, is_loaded};
use vsockv_tests::{
    PATIENCE, Peer, PeerKind, Process, Program, Server, Shim, transcript, wait_until,
};

use crate::{MANUAL, OK, check_start, persistence, refusal, run, sample, stored};

const TRANSCRIPT: &str = include_str!("transcript.txt");

#[test]
fn replies_and_errors_are_those_of_the_transcript() -> Result<()> {
    transcript::play(TRANSCRIPT, &Sealed::start(Keeper::Shim, &[])?.address())
}

#[test]
#[ignore = "needs Redis 7.4"]
fn the_transcript_is_that_of_redis() -> Result<()> {
    let redis = Peer::start(PeerKind::Redis74)?;
    // The rig starts a peer without its default rules.
    let rules = "CONFIG SET save '3600 1 300 100 60 10000'";
    run(&mut redis.client()?, rules)?;
    transcript::play(TRANSCRIPT, redis.address())
}

#[test]
fn nothing_is_stored_without_a_key() -> Result<()> {
    for flags in [["--appendonly", "yes"], ["--save", "60 1"]] {
        let mut command = Program::Server.command()?;
        let server = Process::spawn(command.args(flags).args(["--listen", "tcp:127.0.0.1:0"]))?;
        assert!(!server.wait_for_exit(PATIENCE)?.success());
        assert!(server.log()?.contains("seal-key"), "{flags:?}");
    }
    let server = Server::start_with(&["--dir", "unused"])?;
    server.process.wait_for_log("`dir` has no effect")?;
    let mut client = server.client()?;
    for request in [
        "SAVE",
        "BGSAVE",
        "BGREWRITEAOF",
        "CONFIG SET appendonly yes",
        "CONFIG SET save '60 1'",
    ] {
        check_start(&mut client, request, "-ERR ")?;
    }
    Ok(())
}

#[test]
fn a_bad_setting_is_refused_by_name() -> Result<()> {
    for (name, value) in [
        ("seal-key", "plain"),
        ("seal-key", "file:"),
        ("appendfsync", "sometimes"),
        ("save", "60"),
        ("storage-timeout", "0"),
    ] {
        let flags = [&format!("--{name}"), value];
        let sealed = Sealed::launch(Disk::new()?, Keeper::Server, &flags)?;
        let log = refusal(&sealed).context(name)?;
        ensure!(log.contains(name), "{name} is not named: {log}");
        assert_eq!(sealed.disk.files()?, Files::new());
    }
    let disk = Disk::new()?;
    let not_a_directory = disk.key_file().display().to_string();
    let sealed = Sealed::launch(disk, Keeper::Server, &["--dir", &not_a_directory])?;
    assert!(refusal(&sealed)?.contains(&not_a_directory));
    Ok(())
}

#[test]
fn a_key_file_must_hold_32_bytes() -> Result<()> {
    let missing = Disk::new()?;
    fs::remove_file(missing.key_file())?;
    let holding = |key: &[u8]| Disk::holding(key, &Files::new());
    let malformed = [holding(b"")?, holding(&[7; 31])?, holding(&[b'z'; 64])?];
    for disk in malformed.into_iter().chain([missing]) {
        let sealed = Sealed::launch(disk, Keeper::Server, &[])?;
        let log = refusal(&sealed)?;
        ensure!(log.contains("seal-key") && !log.contains("zzzz"), "{log}");
        assert_eq!(sealed.disk.files()?, Files::new());
    }
    Ok(())
}

#[test]
fn a_key_is_the_same_raw_and_in_hex() -> Result<()> {
    let sealed = Sealed::start(Keeper::Server, &MANUAL)?;
    run(&mut sealed.client()?, "SET a 1; SAVE")?;
    let (before, disk) = (sealed.state()?, sealed.crash()?);
    let spelt = hex::encode(fs::read(disk.key_file())?) + "\n";
    stored(Disk::holding(spelt.as_bytes(), &disk.files()?)?)?.check_equals(&before)
}

#[test]
fn no_client_moves_the_files_or_changes_the_key() -> Result<()> {
    let (sealed, other) = (Sealed::start(Keeper::Server, &MANUAL)?, Disk::new()?);
    let mut client = sealed.client()?;
    for setting in [
        format!("dir {}", other.directory().display()),
        format!("seal-key {}", other.seal_key()),
        "storage-timeout 99".to_owned(),
    ] {
        check_start(&mut client, &format!("CONFIG SET {setting}"), "-ERR CONFIG")?;
    }
    Ok(())
}

#[test]
fn two_servers_do_not_share_a_directory() -> Result<()> {
    let first = Sealed::start(Keeper::Server, &MANUAL)?;
    let directory = first.disk.directory().display().to_string();
    let same_key = first.disk.with_files(&Files::new())?;
    let second = Sealed::launch(same_key, Keeper::Server, &["--dir", &directory])?;
    assert!(refusal(&second)?.contains(&directory));
    first.client()?.check(&["SAVE"], OK)
}

#[test]
fn it_answers_loading_until_a_shim_brings_the_files() -> Result<()> {
    let sealed = Sealed::start(Keeper::Server, &MANUAL)?;
    sample::store(&mut sealed.client()?)?;
    run(&mut sealed.client()?, "SAVE")?;
    let (before, disk) = (sealed.state()?, sealed.crash()?);

    let server = Server::start_with(&["--seal-key", &disk.seal_key()])?;
    let without_files = Shim::start(server.address(), &[])?;
    without_files.wait_for_links(server.workers()?)?;
    let mut client = without_files.client()?;
    for request in ["PING", "GET string", "SET a 1", "SAVE", "EVAL 'return 1' 0"] {
        check_start(&mut client, request, "-LOADING ")?;
    }
    assert_eq!(persistence::<u8>(&mut client, "loading")?, 1);

    let directory = disk.directory().display().to_string();
    let _with_files = Shim::start(server.address(), &["--dir", &directory])?;
    wait_until("the data to be loaded", || is_loaded(&mut client))?;
    assert_eq!(persistence::<u8>(&mut client, "loading")?, 0);
    State::read(&mut client)?.check_equals(&before)
}

#[test]
fn a_stop_while_loading_waits_for_no_save() -> Result<()> {
    let disk = Disk::new()?;
    let server = Server::start_with(&["--seal-key", &disk.seal_key()])?;
    check_start(&mut server.client()?, "PING", "-LOADING ")?;
    assert!(server.process.terminate()?.success());
    Ok(())
}
