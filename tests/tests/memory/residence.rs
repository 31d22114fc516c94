//! What the process really holds.

use anyhow::{Context, Result};
use vsockv_tests::{Client, Server, wait_until};

use super::{MIB, collections, inline, limit_to, run, run_all, send_all, sets, survivors};

const LIMIT: usize = 48 * MIB;
/// They take about nine tenths of the limit.
const SMALL_KEYS: usize = 180_000;
const SMALL_BYTES: usize = 200;

/// A server, and the most that it may ever hold.
fn start(flags: &[&str]) -> Result<(Server, u64)> {
    let server = Server::start_with(&[&["--maxmemory", &LIMIT.to_string()], flags].concat())?;
    server.client()?.check(&["PING"], "+PONG\r\n")?;
    let most = server.process.rss_bytes()? + (LIMIT / 5 * 6) as u64;
    Ok((server, most))
}

#[test]
fn large_values_take_the_pages_that_a_few_hot_small_keys_lie_scattered_over() -> Result<()> {
    const LARGE_BYTES: usize = 60_000;
    let (server, most) = start(&["--maxmemory-policy", "allkeys-lfu", "--lfu-log-factor", "0"])?;
    let mut client = server.client()?;
    let is_hot = |n: usize| n.is_multiple_of(50);
    let name = |n| {
        if is_hot(n) {
            format!("hot{}", n / 50)
        } else {
            format!("cold{n}")
        }
    };
    let value = "v".repeat(SMALL_BYTES);
    let write = |n| {
        let reads = (0..if is_hot(n) { 20 } else { 0 }).map(move |_| format!("STRLEN {}", name(n)));
        [format!("SET {} {value}", name(n))]
            .into_iter()
            .chain(reads)
            .map(inline)
    };
    run_all(&mut client, (0..SMALL_KEYS).flat_map(write))?;
    run_all(
        &mut server.client()?,
        sets("large", 9 * LIMIT / LARGE_BYTES, LARGE_BYTES),
    )?;

    let peak = server.process.peak_rss_bytes()?;
    assert!(peak <= most, "{peak} of {most}");
    let hot = survivors(&mut client, "hot", SMALL_KEYS / 50)?;
    assert!(hot > SMALL_KEYS / 50 * 9 / 10, "{hot}");
    let stored: usize = client.info("memory", "used_memory_dataset")?;
    assert!(stored > LIMIT / 4 * 3, "{stored}");
    Ok(())
}

/// Whether it has asked for them, and not taken that back. What it gets is up to the kernel.
fn may_get_huge_pages(server: &Server) -> Result<bool> {
    let status = server.process.proc_file("status")?;
    let flag = status
        .lines()
        .find_map(|it| it.strip_prefix("THP_enabled:"));
    let is_enabled = flag
        .context("this kernel does not show THP_enabled")?
        .trim()
        == "1";
    let regions = server.process.proc_file("smaps")?;
    let is_advised = |line: &str| line.starts_with("VmFlags:") && line.contains(" hg");
    Ok(is_enabled && regions.lines().any(is_advised))
}

#[test]
fn only_a_large_server_with_memory_to_spare_asks_for_huge_pages() -> Result<()> {
    let declining = Server::start_with(&["--disable-thp", "yes"])?;
    let server = Server::start_with(&["--maxmemory-policy", "allkeys-random"])?;
    for server in [&declining, &server] {
        assert!(!may_get_huge_pages(server)?);
        run_all(&mut server.client()?, sets("key", 160, MIB))?;
    }
    wait_until("huge pages", || may_get_huge_pages(&server))?;
    assert!(!may_get_huge_pages(&declining)?);

    let mut client = server.client()?;
    limit_to(&mut client, LIMIT)?;
    wait_until("their end", || {
        run_all(&mut client, sets("small", 1000, SMALL_BYTES))?;
        Ok(!may_get_huge_pages(&server)?)
    })
}

#[test]
fn a_large_prefault_asks_for_no_huge_pages_whose_waste_would_undo_it() -> Result<()> {
    let server = Server::start_with(&["--maxmemory", "160mb", "--maxmemory-prefault", "yes"])?;
    server.process.wait_for_log("is ready")?;
    assert!(!may_get_huge_pages(&server)?);
    let resident = server.process.rss_bytes()?;
    assert!(resident >= 160 * MIB as u64, "{resident}");
    Ok(())
}

fn contents(client: &mut Client) -> Result<Vec<Vec<u8>>> {
    let reads = ["small", "large"].into_iter().flat_map(|name| {
        [
            format!("LRANGE {name}:list 0 -1"),
            format!("SMEMBERS {name}:set"),
            format!("HGETALL {name}:hash"),
            format!("HPEXPIRETIME {name}:hash FIELDS 1 1e"),
            format!("ZRANGE {name}:sorted 0 -1 WITHSCORES"),
            format!("XRANGE {name}:stream - +"),
            format!("XPENDING {name}:stream g"),
            format!("PEXPIRETIME {name}:set"),
        ]
    });
    let strings = (0..SMALL_KEYS).step_by(10).map(|n| format!("GET key{n}"));
    send_all(
        client,
        reads.chain(strings).chain(["GET text".into()]).map(inline),
    )
}

#[test]
fn compaction_wins_back_what_deletions_leave_and_changes_no_key() -> Result<()> {
    let (server, most) = start(&[])?;
    let (mut client, mut watcher) = (server.client()?, server.client()?);
    // Without a limit, nothing is compacted too early.
    limit_to(&mut client, 0)?;
    for (name, size) in [("small", 5), ("large", 500)] {
        run_all(&mut client, collections(name, size))?;
        let more = "HEXPIRE N:hash 5000 FIELDS 1 1e; EXPIRE N:set 5000; \
            XGROUP CREATE N:stream g 0; XREADGROUP GROUP g c STREAMS N:stream >";
        run(&mut client, &more.replace("N:", &format!("{name}:")))?;
    }
    run(&mut client, "SETRANGE text 20000 x")?;
    run_all(&mut client, sets("key", SMALL_KEYS, SMALL_BYTES))?;
    let doomed = (0..SMALL_KEYS).filter(|n| !n.is_multiple_of(10));
    run_all(&mut client, doomed.map(|n| inline(format!("DEL key{n}"))))?;
    let before = contents(&mut client)?;
    run(&mut watcher, "WATCH key0 large:set text")?;
    limit_to(&mut client, LIMIT)?;

    run_all(&mut client, sets("large", LIMIT / 2 / 30_000, 30_000))?;
    wait_until("a compaction has ended", || {
        Ok(client.info::<usize>("memory", "compactions")? > 0)
    })?;
    let peak = server.process.peak_rss_bytes()?;
    assert!(peak <= most, "{peak} of {most}");
    assert!(contents(&mut client)? == before);
    run(&mut watcher, "MULTI")?;
    watcher.check(&["EXEC"], "*0\r\n")
}

#[test]
fn prefaulted_memory_is_filled_with_hardly_a_page_fault() -> Result<()> {
    let faults_while_filling = |answer| {
        let (server, _) = start(&["--maxmemory-prefault", answer])?;
        let faults = || {
            let stat = server.process.proc_file("stat")?;
            let fields = stat.rsplit_once(") ").context("no name")?.1;
            anyhow::Ok(
                fields
                    .split(' ')
                    .nth(7)
                    .context("no minflt")?
                    .parse::<usize>()?,
            )
        };
        let mut client = server.client()?;
        // The background work must have had its chance to give the pages back.
        wait_until("a second to pass", || {
            Ok(client.info::<u32>("server", "uptime_in_seconds")? > 0)
        })?;
        let before = faults()?;
        run_all(&mut client, sets("key", LIMIT / 2 / 1000, 1000))?;
        anyhow::Ok(faults()? - before)
    };
    let (with, without) = (faults_while_filling("yes")?, faults_while_filling("no")?);
    assert!(with * 5 < without, "{with} and {without}");
    Ok(())
}
