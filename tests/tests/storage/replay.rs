//! The log gives back what happened, and not what the same requests would do another time.

use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use vsockv_tests::storage::{ALWAYS, Keeper, Sealed, wait_for_save};
use vsockv_tests::{Client, wait_until};

use crate::{KEEPERS, OK, check_restart, check_start, number, run, run_for, sample};

/// Outlasts many slices, however fast the machine is.
const DAWDLE: &str = "local start = os.clock() repeat until os.clock() - start > 0.05";
const BRIEF_MILLIS: u64 = 400;

fn start() -> Result<(Sealed, Client)> {
    let sealed = Sealed::start(Keeper::Server, &ALWAYS)?;
    let client = sealed.client()?;
    Ok((sealed, client))
}

#[test]
fn the_log_alone_keeps_everything_through_restart_after_restart() -> Result<()> {
    for keeper in KEEPERS {
        let mut sealed = Sealed::start(keeper, &ALWAYS)?;
        sample::store(&mut sealed.client()?)?;
        for change in [
            "PING",
            "SWAPDB 0 3; MOVE list 9; FUNCTION DELETE kept",
            "SELECT 3; COPY large-hash copy DB 4; RENAME stream other; SPOP large-set 9",
            "SELECT 15; FLUSHDB ASYNC; SET after flush",
            "FLUSHALL; SET after all",
        ] {
            check_restart(&mut sealed)?;
            run(&mut sealed.client()?, change)?;
        }
        check_restart(&mut sealed)?;
        assert_eq!(sealed.state()?.key_count(), 1);
    }
    Ok(())
}

#[test]
fn chance_and_the_clock_are_not_asked_again() -> Result<()> {
    let (mut sealed, mut client) = start()?;
    run_for(
        &mut client,
        0..700,
        "SADD large m{}; SADD integers {}; SET key{} 1",
    )?;
    let by_chance = "SADD small a{} b{} c{}; SPOP small; SPOP large 3; SPOP integers; \
        XADD stream MAXLEN ~ 5 * n {}; SET brief{} 1 EX 9000; INCRBYFLOAT float 0.1; \
        EVAL \"redis.call('RPUSH', 'times', redis.call('TIME')[2], math.random(1e9))\" 0; \
        EVAL \"redis.call('DEL', redis.call('RANDOMKEY'))\" 0";
    run_for(&mut client, 0..30, by_chance)?;
    run(&mut client, "SORT large BY nosort STORE order")?;
    check_restart(&mut sealed)
}

#[test]
fn what_a_failed_script_or_transaction_did_is_kept() -> Result<()> {
    let (mut sealed, mut client) = start()?;
    let fails = "EVAL \"redis.call('SET', 'a', 'x') redis.call('INCR', 'a')\" 0";
    check_start(&mut client, fails, "-ERR value is not an integer")?;
    run(
        &mut client,
        "MULTI; SET b x; INCR b; SELECT 2; SET c 1; EXEC",
    )?;
    run(&mut client, "MULTI; SET discarded 1; DISCARD")?;
    assert_eq!(sealed.state()?.key_count(), 3);
    check_restart(&mut sealed)
}

#[test]
fn long_scripts_and_transactions_keep_their_place_among_other_writes() -> Result<()> {
    let (mut sealed, mut client) = start()?;
    run(&mut client, "CONFIG SET busy-reply-threshold 600000")?;
    let script = format!(
        "for i = 1, 3 do redis.call('RPUSH', 'order', 'script') {DAWDLE} end \
         redis.call('SELECT', 1) redis.call('INCR', 'scripts')"
    );
    let (mut runner, mut leaver) = (sealed.client()?, sealed.client()?);
    let mut transactor = sealed.client()?;
    run(&mut transactor, "MULTI")?;
    run_for(&mut transactor, 0..20_000, "RPUSH order t{}")?;
    transactor.send(&["EVAL", &script, "0"])?;
    transactor.expect("+QUEUED\r\n")?;

    runner.send(&["EVAL", &script, "0"])?;
    transactor.send(&["EXEC"])?;
    leaver.send(&["EVAL", &script, "0"])?;
    leaver.half_close()?;
    run_for(&mut client, 0..50, "RPUSH order a{}")?;
    run(&mut client, "BGSAVE; RPUSH order b; SELECT 1")?;
    runner.expect("$-1\r\n")?;
    assert_eq!(transactor.read_reply()?.items()?.len(), 20_001);
    wait_until("all three scripts", || {
        Ok(number(&mut client, "INCRBY scripts 0")? == 3)
    })?;
    wait_for_save(&mut client)?;
    check_restart(&mut sealed)
}

#[test]
fn a_script_that_a_kill_interrupts_leaves_nothing() -> Result<()> {
    let flags = [&ALWAYS[..], &["--busy-reply-threshold", "50"]].concat();
    let mut sealed = Sealed::start(Keeper::Server, &flags)?;
    let (mut runner, mut other) = (sealed.client()?, sealed.client()?);
    run(&mut runner, "SET whole 1")?;
    let before = sealed.state()?;
    // Its effects are more than a chunk holds.
    let script = "for i = 1, 40 do redis.call('SET', i, ('x'):rep(1e5)) end while true do end";
    runner.send(&["EVAL", script, "0"])?;
    wait_until("BUSY", || Ok(other.call(&["PING"])?.starts_with(b"-BUSY")))?;
    sealed.restart_server()?;
    sealed.state()?.check_equals(&before)
}

#[test]
fn what_a_blocked_client_took_stays_taken() -> Result<()> {
    let (mut sealed, mut client) = start()?;
    run(&mut client, "XGROUP CREATE stream readers $ MKSTREAM")?;
    let requests = [
        "BLPOP list 0",
        "BLMOVE list relay LEFT LEFT 0",
        "BLMOVE relay end LEFT LEFT 0",
        "BLMPOP 0 1 list RIGHT COUNT 2",
        "BZPOPMIN scores 0",
        "BZMPOP 0 1 scores MAX",
        "XREADGROUP GROUP readers ann BLOCK 0 STREAMS stream >",
    ];
    let mut waiters = Vec::new();
    for request in requests {
        let mut waiter = sealed.client()?;
        waiter.send_raw(format!("{request}\r\n"))?;
        waiters.push(waiter);
    }
    wait_until("all to block", || {
        Ok(client.info::<usize>("clients", "blocked_clients")? == requests.len())
    })?;
    let feed = "RPUSH list a b c d e f; MULTI; ZADD scores 1 a 2 b 3 c; XADD stream * f v; EXEC";
    run(&mut client, feed)?;
    for waiter in &mut waiters {
        assert!(b"*$".contains(&waiter.read_raw()?[0]));
    }
    assert_eq!(number(&mut client, "LLEN list")?, 2);
    check_restart(&mut sealed)
}

#[test]
fn a_deadline_that_has_passed_by_the_replay_changes_nothing_that_came_before_it() -> Result<()> {
    let (mut sealed, mut client) = start()?;
    let doom = format!(
        "SET text{{}} 5 PX {BRIEF_MILLIS}; RPUSH list{{}} a; PEXPIRE list{{}} {BRIEF_MILLIS}; \
         HSET hash{{}} a 1 b 2; HPEXPIRE hash{{}} {BRIEF_MILLIS} FIELDS 2 a b"
    );
    let reprieve = "INCR text{}; PERSIST text{}; RPUSH list{} b; EXPIRE list{} 9000; \
        HINCRBY hash{} a 1; HPERSIST hash{} FIELDS 1 a";
    // The first keys get their deadlines from the snapshot, and the others from the log.
    run_for(&mut client, 0..2, &doom)?;
    run(&mut client, "BGSAVE")?;
    run_for(&mut client, 2..4, &doom)?;
    run_for(&mut client, 1..3, reprieve)?;
    sleep(Duration::from_millis(BRIEF_MILLIS + 10));
    let anew = "INCR text{}; SADD list{} other-type; HSET hash{} c 3";
    run_for(&mut client, 0..1, anew)?;
    run_for(&mut client, 3..4, anew)?;
    client.check(&["MGET", "text0", "text3"], "*2\r\n$1\r\n1\r\n$1\r\n1\r\n")?;
    wait_for_save(&mut client)?;
    check_restart(&mut sealed)
}

#[test]
fn what_expires_while_the_server_is_down_is_gone() -> Result<()> {
    let (mut sealed, mut client) = start()?;
    run(&mut client, "HSET hash stays 1")?;
    let before = sealed.state()?;
    let brief = format!(
        "MULTI; RPUSH list{{}} a; PEXPIRE list{{}} {BRIEF_MILLIS}; RPUSH list{{}} b; \
         HSET hash goes{{}} 1; HPEXPIRE hash {BRIEF_MILLIS} FIELDS 1 goes{{}}; \
         HSET whole{{}} a 1; HPEXPIRE whole{{}} {BRIEF_MILLIS} FIELDS 1 a; EXEC"
    );
    run_for(&mut client, 0..1, &brief)?;
    client.check(&["SAVE"], OK)?;
    run_for(&mut client, 1..2, &brief)?;
    sealed.server.kill()?;
    sleep(Duration::from_millis(BRIEF_MILLIS + 10));
    sealed.restart_server()?;
    // Nobody touches the keys, so the sweep must know of their deadlines.
    let mut client = sealed.client()?;
    wait_until("the sweep", || Ok(number(&mut client, "DBSIZE")? == 1))?;
    sealed.state()?.check_equals(&before)
}

#[test]
fn evicted_keys_stay_gone() -> Result<()> {
    const KEYS: usize = 6000;
    let (mut sealed, mut client) = start()?;
    let limit = client.info::<usize>("memory", "used_memory")? + 3_000_000;
    let policy = format!("CONFIG SET maxmemory {limit} maxmemory-policy allkeys-random");
    run(&mut client, &policy)?;
    let write = format!("SET key{{}} {}", "v".repeat(1000));
    for first in (0..KEYS).step_by(200) {
        run_for(&mut client, first..first + 200, &write)?;
    }
    run(&mut client, "CONFIG SET maxmemory 0; SET last 1")?;
    assert!((2..KEYS).contains(&number(&mut client, "DBSIZE")?));
    check_restart(&mut sealed)
}

#[test]
fn what_is_loaded_counts_as_used_memory() -> Result<()> {
    let (mut sealed, mut client) = start()?;
    sample::store(&mut client)?;
    run(
        &mut client,
        "SAVE; APPEND ballast more; COPY large-hash copy",
    )?;
    check_restart(&mut sealed)?;
    let mut client = sealed.client()?;
    let dataset = |client: &mut Client| client.info::<usize>("memory", "used_memory_dataset");
    assert!(dataset(&mut client)? > sample::BALLAST_BYTES);
    run(&mut client, "FLUSHALL SYNC")?;
    wait_until("the memory to be given back", || {
        Ok(dataset(&mut client)? < sample::BALLAST_BYTES / 10)
    })
}

#[test]
fn function_libraries_are_kept_as_they_were_last_changed() -> Result<()> {
    let (mut sealed, mut client) = start()?;
    let load = |name: &str, value: u8| {
        format!(
            "FUNCTION LOAD REPLACE \"#!lua name={name}\\n\
             redis.register_function('{name}', function() return {value} end)\""
        )
    };
    let steps = [
        format!("{}; {}; SAVE", load("flushed", 1), load("replaced", 1)),
        format!("FUNCTION FLUSH; {}", load("replaced", 2)),
        format!("MULTI; {}; SET a 1; EXEC", load("deleted", 1)),
        format!("{}; FUNCTION DELETE deleted; FLUSHALL", load("replaced", 3)),
    ];
    check_start(&mut client, "FUNCTION LOAD '#!lua name=bad'", "-ERR")?;
    for step in steps {
        run(&mut sealed.client()?, &step)?;
        check_restart(&mut sealed)?;
    }
    let mut client = sealed.client()?;
    client.check(&["FCALL", "replaced", "0"], ":3\r\n")?;
    check_start(&mut client, "FCALL deleted 0", "-ERR Function not found")
}
