//! A snapshot under writers on four workers is one instant.
//!
//! The writers pass tokens between keys of every type in two databases, so at any instant each
//! token is in exactly one place. Each also fills and flushes a database of its own, and counts its
//! steps in another, so at any instant the count says what that database holds.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{PoisonError, RwLock};
use std::thread::{self, sleep};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use fastrand::Rng;
use vsockv_tests::server::WORKERS;
use vsockv_tests::storage::{Keeper, Sealed, wait_for_save};
use vsockv_tests::{Client, ask, bulk, show};

use crate::{
    EVERY_SECOND, ONE_WORKER, PATIENT, SAVE_STARTED, check_restart, number, run, run_for,
    wait_for_log,
};

const ROUNDS: usize = 3;
const KINDS: [&str; 6] = ["string", "list", "set", "hash", "zset", "stream"];
/// The tokens that start in keys of one type. Each type of collection starts as one large key.
const TOKENS_OF_A_KIND: usize = 1500;
const COLLECTIONS_OF_A_KIND: usize = 6;
const STEPS_IN_A_BATCH: usize = 20;
const STEPS_BETWEEN_FLUSHES: usize = 300;
/// The keys that each writer adds beside the tokens, so that the tables grow.
const FILLERS_MAX: usize = 2000;
const COUNTS_DATABASE: usize = 2;

const FILL: &str = "SET string:{} a{}; RPUSH list:0 b{}; SADD set:0 c{}; HSET hash:0 d{} 1; \
    ZADD zset:0 {} e{}; XADD stream:0 * token f{}";
const LIBRARY: &str = "#!lua name=tokens
    local function kind(key) return key:match('%a+') end
    local takers = {
        string = function(key) return redis.call('GETDEL', key) end,
        list = function(key) return redis.call('LPOP', key) end,
        set = function(key) return redis.call('SPOP', key) end,
        zset = function(key) return redis.call('ZPOPMIN', key)[1] end,
        hash = function(key)
            local field = redis.call('HRANDFIELD', key)
            return field and redis.call('HDEL', key, field) and field
        end,
        stream = function(key)
            local entry = redis.call('XRANGE', key, '-', '+', 'COUNT', 1)[1]
            return entry and redis.call('XDEL', key, entry[1]) and entry[2][2]
        end,
    }
    local givers = {
        string = function(key, token) redis.call('SET', key, token) end,
        list = function(key, token) redis.call('RPUSH', key, token) end,
        set = function(key, token) redis.call('SADD', key, token) end,
        zset = function(key, token) redis.call('ZADD', key, 1, token) end,
        hash = function(key, token) redis.call('HSET', key, token, 1) end,
        stream = function(key, token) redis.call('XADD', key, '*', 'token', token) end,
    }
    redis.register_function('pass', function(keys)
        if kind(keys[2]) == 'string' and redis.call('EXISTS', keys[2]) == 1 then return end
        local token = takers[kind(keys[1])](keys[1])
        if token then givers[kind(keys[2])](keys[2], token) end
    end)
    redis.register_function('census', function()
        local seen, distinct, all = {}, 0, 0
        for database = 0, 1 do
            redis.call('SELECT', database)
            for _, key in ipairs(redis.call('KEYS', '*:*')) do
                for token in function() return takers[kind(key)](key) or nil end do
                    all, distinct = all + 1, distinct + (seen[token] and 0 or 1)
                    seen[token] = true
                end
            end
        end
        return {all, distinct}
    end)";

#[test]
fn a_snapshot_under_writers_is_one_instant() -> Result<()> {
    let flags = [
        &EVERY_SECOND[..],
        &PATIENT,
        &["--auto-aof-rewrite-percentage", "0"],
    ]
    .concat();
    let mut sealed = Sealed::start(Keeper::Shim, &flags)?;
    let mut client = sealed.direct_client()?;
    client.check(&["FUNCTION", "LOAD", LIBRARY], bulk("tokens"))?;
    run_for(&mut client, 0..TOKENS_OF_A_KIND, FILL)?;
    let (pause, is_over) = (RwLock::new(()), AtomicBool::new(false));
    thread::scope(|scope| {
        let (sealed, pause, is_over) = (&sealed, &pause, &is_over);
        let start = |writer| scope.spawn(move || write(sealed, writer, pause, is_over));
        let writers: Vec<_> = (0..WORKERS).map(start).collect();
        let outcome = (0..ROUNDS).try_for_each(|_| {
            save_in_full_flow(sealed, &mut client)?;
            save_from_a_known_state(sealed, &mut client, pause)
        });
        is_over.store(true, Ordering::Relaxed);
        for writer in writers {
            writer.join().map_err(|_| anyhow!("a writer panicked"))??;
        }
        outcome
    })?;
    // The log must go on exactly where the last snapshot ends.
    run(&mut client, "SET end 1")?;
    wait_for_log(&mut client)?;
    check_restart(&mut sealed)
}

fn save_in_full_flow(sealed: &Sealed, client: &mut Client) -> Result<()> {
    client.check(&["BGSAVE"], SAVE_STARTED)?;
    let copy = open_snapshot(sealed, client)?;
    let mut copy_client = copy.client()?;
    let tokens = KINDS.len() * TOKENS_OF_A_KIND;
    let census = format!("*2\r\n:{tokens}\r\n:{tokens}\r\n");
    copy_client.check(&["FCALL", "census", "0"], census)?;
    (0..WORKERS).try_for_each(|writer| check_steps(&mut copy_client, writer))
}

/// The writers stand still until the command. The frozen shim then gives them a head start.
fn save_from_a_known_state(sealed: &Sealed, client: &mut Client, pause: &RwLock<()>) -> Result<()> {
    let paused = pause.write().unwrap_or_else(PoisonError::into_inner);
    let before = sealed.state()?;
    sealed.keeper().freeze()?;
    let started = client.check(&["BGSAVE"], SAVE_STARTED);
    drop(paused);
    sleep(Duration::from_millis(10));
    sealed.keeper().thaw().and(started)?;
    open_snapshot(sealed, client)?
        .state()?
        .check_equals(&before)
}

fn open_snapshot(sealed: &Sealed, client: &mut Client) -> Result<Sealed> {
    wait_for_save(client)?;
    Sealed::open(sealed.disk.snapshot_alone()?, Keeper::Server, &ONE_WORKER)
}

fn own_database(writer: usize) -> usize {
    COUNTS_DATABASE + 1 + writer
}

fn write(sealed: &Sealed, writer: usize, pause: &RwLock<()>, is_over: &AtomicBool) -> Result<()> {
    let (mut client, mut random) = (sealed.direct_client()?, Rng::new());
    for first in (0..).step_by(STEPS_IN_A_BATCH) {
        let steps = (first..first + STEPS_IN_A_BATCH).map(|at| step(&mut random, writer, at));
        let batch = Vec::from_iter(steps).join("; ").replace("; ", "\r\n") + "\r\n";
        let running = pause.read().unwrap_or_else(PoisonError::into_inner);
        client.send_raw(&batch)?;
        for request in batch.lines() {
            let reply = client.read_raw()?;
            let is_fine = reply[0] != b'-' || reply == b"-ERR no such key\r\n";
            ensure!(is_fine, "{request} gave {}", show(&reply));
        }
        drop(running);
        if is_over.load(Ordering::Relaxed) {
            break;
        }
        // Leaves the checks some of the processor.
        sleep(Duration::from_millis(1));
    }
    Ok(())
}

fn step(random: &mut Rng, writer: usize, at: usize) -> String {
    let flush = match at % STEPS_BETWEEN_FLUSHES {
        0 => ["FLUSHDB SYNC; ", "FLUSHDB ASYNC; "][writer % 2],
        _ => "",
    };
    let database = random.usize(..2);
    format!(
        "SELECT {}; {flush}SET {at} 1; SELECT {COUNTS_DATABASE}; INCR {writer}; \
         SELECT {database}; SET filler-{writer}-{} {at}; {}",
        own_database(writer),
        at % FILLERS_MAX,
        transfer(random, database)
    )
}

fn transfer(random: &mut Rng, database: usize) -> String {
    let key = |kind: &str, random: &mut Rng| match kind {
        "string" => format!("string:{}", random.usize(..2 * TOKENS_OF_A_KIND)),
        _ => format!("{kind}:{}", random.usize(..COLLECTIONS_OF_A_KIND)),
    };
    let [one, other] = [(); 2].map(|()| KINDS[random.usize(..KINDS.len())]);
    let mut pair = |from, to| format!("{} {}", key(from, random), key(to, random));
    let (lists, sets, any, alike) = (
        pair("list", "list"),
        pair("set", "set"),
        pair(one, other),
        pair(one, one),
    );
    match random.u8(..100) {
        ..25 => format!("LMOVE {lists} LEFT RIGHT"),
        25..50 => format!("SMOVE {sets} c{}", random.usize(..TOKENS_OF_A_KIND)),
        50..70 => format!("FCALL pass 2 {any}"),
        70..80 => format!("RENAMENX {alike}"),
        80..99 => format!("MOVE {} {}", key(one, random), 1 - database),
        99.. => "SWAPDB 0 1".to_owned(),
    }
}

/// The writer may have been anywhere between one count and the next.
fn check_steps(client: &mut Client, writer: usize) -> Result<()> {
    run(client, &format!("SELECT {COUNTS_DATABASE}"))?;
    let count = number(client, &format!("INCRBY {writer} 0"))?;
    run(client, &format!("SELECT {}", own_database(writer)))?;
    let keys = ask(client, "KEYS *")?;
    let keys = keys.items()?.iter().map(|key| Ok(key.text()?.parse()?));
    let keys = keys.collect::<Result<BTreeSet<usize>>>()?;
    let after = |steps: usize| {
        let last = steps.saturating_sub(1);
        BTreeSet::from_iter(last - last % STEPS_BETWEEN_FLUSHES..steps)
    };
    let is_just_flushed = count.is_multiple_of(STEPS_BETWEEN_FLUSHES) && keys.is_empty();
    ensure!(
        is_just_flushed || keys == after(count) || keys == after(count + 1),
        "after {count} steps, writer {writer} has {keys:?}"
    );
    Ok(())
}
