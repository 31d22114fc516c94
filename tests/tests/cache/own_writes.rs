//! A write that the tunnel has acknowledged is seen by every later read through it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;

use anyhow::{Result, ensure};
use vsockv_tests::{Client, Tunnel, wait_until};

use crate::rig::{PATIENT, POOL, Rig, join, number, run, say, send, text, words};
use crate::{OK, ONE_WORKER};

/// What is stored first, a read, and a write that changes its reply.
const CHANGES: [(&str, &str, &str); 27] = [
    ("SET k old", "GET k", "SET k new"),
    ("PING", "GET k", "SET k new"),
    ("SET k old", "GET k", "GETDEL k"),
    ("SET k old", "GET k", "PEXPIREAT k 1"),
    ("SET k old", "MGET a k b", "MSET c 1 k new"),
    ("SET k old", "GET k", "RENAME k a"),
    ("MSET k old a new", "GET k", "RENAME a k"),
    ("MSET k old a new", "GET k", "COPY a k REPLACE"),
    ("SET k old", "GET k", "MOVE k 1"),
    (
        "SET k old",
        "GET k",
        "SELECT 1; SET a new; COPY a k DB 0 REPLACE; SELECT 0",
    ),
    ("SET k old", "GET k", "FLUSHALL"),
    ("SET k old", "GET k", "FLUSHDB ASYNC"),
    ("SET k old", "GET k", "SWAPDB 0 1"),
    ("SELECT 1; SET k new; SELECT 0", "GET k", "SWAPDB 1 0"),
    ("SET k old", "GET k", "MULTI; SET k new; EXEC"),
    ("SET k old", "GET k", "MULTI; FLUSHALL; EXEC"),
    ("SET k old", "GET k", "EVAL redis.call('set','k','new') 0"),
    (
        "SET k old",
        "GET k",
        "EVAL redis.call('set','k','new')error('late') 1 a",
    ),
    (
        "SET k old",
        "GET k",
        "MULTI; EVAL redis.call('del','k') 0; EXEC",
    ),
    ("HSET k f old", "HGETALL k", "HSET k g new"),
    ("HSET k f old g old", "HLEN k", "HPEXPIREAT k 1 FIELDS 1 f"),
    ("RPUSH a 2 1", "LRANGE k 0 -1", "SORT a STORE k"),
    ("RPUSH k 1 2", "LLEN k", "BLMPOP 0 2 a k LEFT"),
    ("SADD a 1 2", "SMEMBERS k", "SMOVE a k 1"),
    ("ZADD a 1 x", "ZCARD k", "ZUNIONSTORE k 1 a"),
    ("GEOADD a 1 1 x", "ZCARD k", "GEORADIUS a 1 1 9 km STORE k"),
    ("XADD k 1-1 f v", "XLEN k", "XTRIM k MAXLEN 0"),
];

/// Sends the read on every connection before it waits for any, so that none has time to catch up.
fn assert_all_read(pool: &mut [Client], read: &str, expected: &str) -> Result<()> {
    (pool.iter_mut()).try_for_each(|client| send(client, read))?;
    (pool.iter_mut()).try_for_each(|client| client.expect(expected))
}

#[test]
fn a_client_reads_its_own_write_even_in_the_same_pipeline() -> Result<()> {
    let mut rig = Rig::start("")?;
    let mut client = rig.client("PING")?;
    for (set_up, read, write) in CHANGES {
        run(&mut client, &format!("FLUSHALL; {set_up}"))?;
        let old = rig.warm(&mut client, read)?;
        let replies = say(&mut client, &format!("{read}; {write}; {read}"))?;
        let new = say(&mut rig.outsider, read)?;
        assert_ne!(old, new, "{write}");
        let is_right = replies.starts_with(&old) && replies.ends_with(&new);
        assert!(is_right, "{write}: {replies:?}");
        assert_eq!(rig.warm(&mut client, read)?, new, "{write}");
    }
    Ok(())
}

#[test]
fn a_whole_pool_reads_a_write_although_some_sessions_lag() -> Result<()> {
    let mut rig = Rig::start("")?;
    let mut pool = rig.pool("PING")?;
    // Of three neighbours, one at least is on a session that does not lag.
    for (turn, (set_up, read, write)) in CHANGES.iter().flat_map(|row| [row; 3]).enumerate() {
        run(&mut pool[0], &format!("FLUSHALL; {set_up}"))?;
        rig.warm_all(&mut pool, read)?;
        rig.skew();
        say(&mut pool[turn % POOL], write)?;
        let new = say(&mut rig.outsider, read)?;
        assert_all_read(&mut pool, read, &new).map_err(|error| error.context(*write))?;
        rig.parent.release();
    }
    Ok(())
}

#[test]
fn the_move_of_a_client_that_was_blocked_is_seen_once_either_has_its_reply() -> Result<()> {
    let mut rig = Rig::start("")?;
    let (mut pool, mut movers) = (rig.pool("PING")?, rig.pool("PING")?);
    for turn in 0..2 * POOL {
        let (mover, is_pushed_outside) = (&mut movers[turn / 2], turn % 2 == 0);
        send(mover, "BLMOVE source target LEFT LEFT 0")?;
        rig.wait_for_blocked_client()?;
        rig.warm_all(&mut pool, "LLEN target")?;
        rig.skew();
        if is_pushed_outside {
            rig.outside("LPUSH source x")?;
            mover.expect(text("x"))?;
        } else {
            run(&mut pool[turn * 3 / 2 % POOL], "LPUSH source x")?;
        }
        assert_all_read(&mut pool, "LLEN target", &format!(":{}\r\n", turn + 1))?;
        rig.parent.release();
        if !is_pushed_outside {
            mover.expect(text("x"))?;
        }
    }
    Ok(())
}

#[test]
fn a_pipeline_sees_the_move_that_its_own_push_has_caused() -> Result<()> {
    let mut rig = Rig::start(ONE_WORKER)?;
    let (mut pusher, mut mover) = (rig.client("PING")?, rig.stack.client()?);
    send(&mut mover, "BLMOVE source target LEFT LEFT 0")?;
    rig.wait_for_blocked_client()?;
    rig.warm(&mut pusher, "LLEN target")?;
    assert_eq!(
        say(&mut pusher, "LPUSH source x; LLEN target")?,
        ":1\r\n:1\r\n"
    );
    Ok(())
}

#[test]
fn a_reply_that_was_under_way_during_a_write_is_not_kept() -> Result<()> {
    let mut rig = Rig::start("")?;
    let (mut readers, mut writers) = (rig.pool("PING")?, rig.pool("PING")?);
    for turn in 0..2 * POOL {
        let (reader, writer) = (&mut readers[turn / 2], &mut writers[turn * 3 % POOL]);
        let before = rig.server_reads()?;
        rig.skew();
        send(reader, &format!("GET {turn}"))?;
        wait_until("the read to run", || Ok(rig.server_reads()? > before))?;
        run(writer, &format!("SET {turn} new"))?;
        reader.expect(crate::NULL)?;
        assert_all_read(&mut readers, &format!("GET {turn}"), &text("new"))?;
        rig.parent.release();
    }
    Ok(())
}

#[test]
fn no_reader_falls_behind_an_acknowledged_count() -> Result<()> {
    const WRITES: [&str; 4] = [
        "INCR count",
        "MULTI; INCR count; EXEC",
        "EVAL redis.call('incr','count') 0",
        "EVAL redis.call('set','next',redis.call('get','count')+1) 0; RENAME next count",
    ];
    let mut rig = Rig::start("")?;
    let (readers, mut writers) = (rig.pool("SET count 0")?, rig.pool("PING")?);
    let (acknowledged, reads, is_over) =
        (AtomicU64::new(0), AtomicU64::new(0), AtomicBool::new(false));
    let read = |mut client: Client| {
        while !is_over.load(SeqCst) {
            let floor = acknowledged.load(SeqCst);
            let count = number(&mut client, "count")?;
            ensure!(count >= floor, "read {count} after the write of {floor}");
            reads.fetch_add(1, SeqCst);
        }
        Ok(())
    };
    let mut write = |count: usize| {
        run(
            &mut writers[count % POOL],
            WRITES[count / POOL % WRITES.len()],
        )?;
        acknowledged.store(count as u64, SeqCst);
        let enough = reads.load(SeqCst) + 4 * POOL as u64;
        wait_until("more reads", || Ok(reads.load(SeqCst) >= enough))
    };
    thread::scope(|scope| {
        let readers = Vec::from_iter(
            readers
                .into_iter()
                .map(|client| scope.spawn(|| read(client))),
        );
        let written = (1..=128).try_for_each(&mut write);
        is_over.store(true, SeqCst);
        readers.into_iter().try_for_each(join).and(written)
    })?;
    assert!(rig.server_reads()? < reads.into_inner());
    Ok(())
}

#[test]
fn a_read_under_watch_is_never_older_than_the_watch() -> Result<()> {
    let mut rig = Rig::start("")?;
    let mut pool = rig.pool("SET count 0")?;
    for turn in 0..2 * POOL {
        rig.warm_all(&mut pool, "GET count")?;
        rig.skew();
        rig.outside("INCR count")?;
        let client = &mut pool[turn / 2];
        let replies = match turn % 2 {
            0 => say(client, "WATCH count; GET count")?,
            _ => say(client, "WATCH count")? + &say(client, "GET count")?,
        };
        assert_eq!(replies, OK.to_owned() + &text(turn + 1));
        rig.parent.release();
        run(client, "UNWATCH")?;
    }
    Ok(())
}

#[test]
fn watch_loops_lose_no_increment_against_other_writers() -> Result<()> {
    const EACH: u64 = 25;
    let mut rig = Rig::start("")?;
    let other = Tunnel::start(rig.stack.address(), &rig.simulation, &words(PATIENT))?;
    let mut clients = rig.pool("SET count 0")?;
    clients.truncate(4);
    clients.extend([other.client()?, rig.stack.client()?]);
    let total = EACH * clients.len() as u64;
    let add = |mut client: Client| {
        let mut added = 0;
        // An attempt fails only if another has succeeded, so there are no more than these.
        for _ in 0..total {
            run(&mut client, "GET count; WATCH count")?;
            let next = number(&mut client, "count")? + 1;
            let replies = say(&mut client, &format!("MULTI; SET count {next}; EXEC"))?;
            added += u64::from(replies.ends_with(OK));
            if added == EACH {
                break;
            }
        }
        anyhow::Ok(())
    };
    thread::scope(|scope| {
        let adders = Vec::from_iter(
            clients
                .into_iter()
                .map(|client| scope.spawn(|| add(client))),
        );
        adders.into_iter().try_for_each(join)
    })?;
    assert_eq!(number(&mut rig.outsider, "count")?, total);
    Ok(())
}

#[test]
fn a_client_reads_a_write_that_it_asked_no_reply_for() -> Result<()> {
    let mut rig = Rig::start(ONE_WORKER)?;
    rig.outside("SET k 0")?;
    for (count, silent) in (1..).zip(["CLIENT REPLY SKIP; INCR k", "CLIENT REPLY OFF; INCR k"]) {
        let mut client = rig.client("PING")?;
        rig.warm(&mut client, "GET k")?;
        send(&mut client, silent)?;
        if silent.contains("OFF") {
            client.check(&["CLIENT", "REPLY", "ON"], OK)?;
        }
        client.check(&["GET", "k"], text(count))?;
    }
    Ok(())
}
