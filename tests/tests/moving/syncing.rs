//! SYNC, by `redis-cli --rdb` and by hand.

use std::fs;
use std::io::Read;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use anyhow::{Context, Result, ensure};
use vsockv_tests::{Address, Client, PATIENCE, PeerKind, Process, Reply, Server, Tunnel};
use vsockv_tests::{ask, encode, wait_until};

use crate::content::{ensure_same, everything, keys};
use crate::{Enclave, MIB, OK, PEERS, build, peer_loading, run_all, samples};

const MARK_BYTES: usize = 40;

/// Asks for a file, and reads nothing of the answer.
pub(crate) fn ask_for_file(client: &mut Client) -> Result<()> {
    client.check(&["REPLCONF", "capa", "eof", "rdb-only", "1"], OK)?;
    client.send(&["SYNC"])
}

/// Waits for the file to start, and returns the mark that will end it.
pub(crate) fn read_mark(client: &mut Client) -> Result<Vec<u8>> {
    let mut first = [b'\n'];
    while first == *b"\n" {
        client.read_exact(&mut first)?;
    }
    let mut line = [0; MARK_BYTES + 6];
    client.read_exact(&mut line)?;
    ensure!(line.starts_with(b"EOF:"), "{}", line.escape_ascii());
    Ok(line[4..][..MARK_BYTES].into())
}

/// Reads until the connection ends, and checks the mark and the checksum.
fn read_file(client: &mut Client, mark: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    client.read_to_end(&mut bytes)?;
    let file = bytes.strip_suffix(mark).context("the mark is missing")?;
    let (covered, checksum) = file.split_last_chunk().context("it is short")?;
    ensure!(build::checksum(covered) == *checksum, "a wrong checksum");
    Ok(file.into())
}

fn holds(file: &[u8], text: &str) -> bool {
    file.windows(text.len()).any(|it| it == text.as_bytes())
}

/// Stores more than the buffers between a server and its client hold, under `large`.
pub(crate) fn store_large(client: &mut Client) -> Result<()> {
    run_all(client, &format!("SETRANGE large {} x", 24 * MIB))
}

fn redis_cli(kind: PeerKind, address: &Address, flags: &[&str]) -> Result<()> {
    let mut command = Command::new(kind.tool("redis-cli")?);
    command.args(["-p", &address.port()?.to_string()]);
    Process::run(command.args(flags), PATIENCE).map(drop)
}

#[test]
#[ignore = "needs Redis 7.4, Redis 8.8 and Valkey 9.1"]
fn each_cli_saves_a_file_that_redis_loads_through_the_shim_tls_and_the_tunnel() -> Result<()> {
    let enclave = Enclave::start(&[])?;
    let (mut client, shim, file) = (
        enclave.client()?,
        enclave.stack.address(),
        enclave.path("a"),
    );
    samples::fill_all(&mut client)?;
    let expected = everything(&mut client)?;
    let (tunnel, ca) = (
        Tunnel::start(shim, &enclave.simulation, &[])?,
        enclave.simulation.attested_ca(shim, &[])?,
    );
    tunnel.wait_for_sessions(1)?;
    let (path, ca) = (file.display().to_string(), ca.path().display().to_string());
    let ways: [(_, &[&str]); 3] = [
        (shim, &[]),
        (shim, &["--tls", "--cacert", &ca]),
        (tunnel.address(), &[]),
    ];
    for (kind, (address, flags)) in PEERS.into_iter().zip(ways) {
        for (flag, key_count) in [("--rdb", expected.len() - 1), ("--functions-rdb", 0)] {
            redis_cli(kind, address, &[flags, &[flag, &path]].concat())?;
            let loaded = everything(&mut peer_loading(PeerKind::Redis74, &file)?.client()?)?;
            assert_eq!(
                (loaded.len() - 1, &loaded["functions"]),
                (key_count, &expected["functions"])
            );
            if key_count > 0 {
                ensure_same(&loaded, &expected)?;
            }
            fs::remove_file(&file)?;
        }
    }
    Ok(())
}

/// The writer gives each key in turn the number of its round, so at any instant the numbers step
/// down once at most, and by one.
#[test]
#[ignore = "needs Redis 7.4"]
fn a_file_that_is_saved_under_writes_is_one_instant() -> Result<()> {
    const KEYS: usize = 4000;
    let enclave = Enclave::start(&[])?;
    let (mut writer, file) = (enclave.client()?, enclave.path("dump.rdb"));
    let names = Vec::from_iter((0..KEYS).map(|index| format!("key{index}")));
    let mut write_round = |round: usize| {
        let value = format!("{round:01000}");
        let requests = Vec::from_iter(names.iter().map(|name| encode(&["SET", name, &value])));
        writer.pipeline(&requests, &mut Vec::new())
    };
    write_round(0)?;
    let (is_done, mut observer) = (AtomicBool::new(false), enclave.client()?);
    thread::scope(|scope| {
        let mut rounds = (1..).take_while(|_| !is_done.load(Relaxed));
        let writing = scope.spawn(move || rounds.try_for_each(write_round));
        let has_begun = || Ok(ask(&mut observer, "GET key0")?.text()?.parse::<usize>()? > 0);
        let flags = ["--rdb", &file.display().to_string()];
        let saved = (wait_until("the writer", has_begun))
            .and_then(|()| redis_cli(PeerKind::Redis74, enclave.stack.address(), &flags));
        is_done.store(true, Relaxed);
        saved.and(writing.join().expect("the writer does not panic"))
    })?;
    let peer = peer_loading(PeerKind::Redis74, &file)?;
    let values = (peer.client()?).query(&[&["MGET".to_owned()], &names[..]].concat())?;
    let rounds = values.items()?.iter().map(|it| Ok(it.text()?.parse()?));
    let mut rounds: Vec<usize> = rounds.collect::<Result<_>>()?;
    rounds.dedup();
    assert!(rounds.len() <= 2 && rounds[0] > 0, "{rounds:?}");
    assert!(rounds.windows(2).all(|it| it[0] == it[1] + 1), "{rounds:?}");
    Ok(())
}

#[test]
fn a_slow_reader_costs_little_memory_and_the_next_waits_its_turn() -> Result<()> {
    let server =
        Server::start_with(&["--workers=1", "--client-output-buffer-limit=normal 1mb 0 0"])?;
    let [mut first, mut second, mut other] = [server.client()?, server.client()?, server.client()?];
    store_large(&mut other)?;
    run_all(
        &mut other,
        "SET changed before-first\nSADD removed before-first",
    )?;
    ask_for_file(&mut first)?;
    let first_mark = read_mark(&mut first)?;
    ask_for_file(&mut second)?;
    let mut keep_alive = [0];
    second.read_exact(&mut keep_alive)?;
    assert_eq!(keep_alive, *b"\n");

    let listed = ask(&mut other, "CLIENT LIST")?;
    let sizes = listed
        .text()?
        .split(' ')
        .filter_map(|it| it.strip_prefix("omem="));
    let waiting_bytes: usize = sizes.map(str::parse::<usize>).sum::<Result<_, _>>()?;
    assert!((1..MIB).contains(&waiting_bytes), "{waiting_bytes}");
    run_all(&mut other, "FLUSHALL\nSET changed after-first")?;

    let file = read_file(&mut first, &first_mark)?;
    assert!(file.len() > 24 * MIB);
    let small = Vec::from_iter(file.into_iter().filter(|&byte| byte != 0));
    assert!(holds(&small, "changed\x0cbefore-first") && holds(&small, "removed"));
    assert!(!holds(&small, "after-first"));
    let second_mark = read_mark(&mut second)?;
    let expected = build::file("REDIS0010", b"\xfe\0\0\x07changed\x0bafter-first");
    assert_eq!(read_file(&mut second, &second_mark)?, expected);
    assert_ne!(first_mark, second_mark);
    Ok(())
}

#[test]
fn expired_keys_are_left_out_and_a_reader_that_leaves_frees_the_turn() -> Result<()> {
    let server = Server::start_with(&["--enable-debug-command", "yes"])?;
    let [mut leaver, mut client] = [server.client()?, server.client()?];
    store_large(&mut client)?;
    ask_for_file(&mut leaver)?;
    read_mark(&mut leaver)?;
    drop(leaver);
    run_all(
        &mut client,
        "DEL large\nDEBUG SET-ACTIVE-EXPIRE 0\nSET gone x PX 1",
    )?;
    wait_until("its expiry", || Ok(keys(&mut client)?.is_empty()))?;
    client.check(&["DBSIZE"], ":1\r\n")?;
    ask_for_file(&mut client)?;
    let mark = read_mark(&mut client)?;
    assert_eq!(
        read_file(&mut client, &mark)?,
        build::file("REDIS0010", b"")
    );
    Ok(())
}

#[test]
fn it_needs_its_permission_and_then_gives_all_keys_but_serves_no_replica() -> Result<()> {
    let server = Server::start()?;
    let mut owner = server.client()?;
    run_all(
        &mut owner,
        "SET hidden value
        ACL SETUSER app on nopass ~* +@all -@admin
        ACL SETUSER backup on nopass +sync +replconf",
    )?;
    for (before, refusal) in [
        ("AUTH app x", "NOPERM"),
        ("MULTI", "inside a transaction"),
        (
            "REPLCONF listening-port 6379",
            "does not support replication",
        ),
    ] {
        let mut client = server.client()?;
        client.check(&["REPLCONF", "capa", "eof"], OK)?;
        ask(&mut client, before)?;
        let reply = ask(&mut client, "SYNC")?;
        assert!(
            matches!(&reply, Reply::Error(text) if text.contains(refusal)),
            "{reply:?}"
        );
    }
    owner.check(&["AUTH", "backup", "x"], OK)?;
    ask_for_file(&mut owner)?;
    let mark = read_mark(&mut owner)?;
    assert!(holds(&read_file(&mut owner, &mark)?, "hidden"));
    Ok(())
}

#[test]
fn a_reader_that_holds_writers_back_is_closed_without_the_end_of_its_file() -> Result<()> {
    let server = Server::start_with(&["--storage-timeout", "1"])?;
    let [mut reader, mut writer] = [server.client()?, server.client()?];
    let write_all = |writer: &mut Client| {
        let value = "x".repeat(MIB);
        (0..32).try_for_each(|index| writer.check(&["SET", &index.to_string(), &value], OK))
    };
    write_all(&mut writer)?;
    ask_for_file(&mut reader)?;
    let mark = read_mark(&mut reader)?;
    write_all(&mut writer)?;
    server.process.wait_for_log("SYNC too slowly")?;
    let cut = read_file(&mut reader, &mark).expect_err("it has no end");
    assert_eq!(cut.to_string(), "the mark is missing");
    Ok(())
}
