//! The count of keys in each slot follows every way in which a key can come or go.

use std::collections::BTreeMap;
use std::thread;

use anyhow::{Context, Result, ensure};
use vsockv_tests::cluster::{Cluster, slot_of};
use vsockv_tests::storage::wait_for_save;
use vsockv_tests::{Client, Reply, ask, encode, wait_until};

use crate::run;

const TAGS: [&str; 4] = ["{this}", "{also}", "{away}", "{that}"];
const KEYS_PER_TAG: usize = 12;
/// Each `@` becomes a key, and all of one request have one tag.
const REQUESTS: &str = "SET @ v; MSET @ 1 @ 2 @ 3; MSETNX @ 1 @ 2; INCR @; SETBIT @ 9 1; DEL @ @; \
    UNLINK @; GETDEL @; RENAME @ @; RENAMENX @ @; COPY @ @; COPY @ @ REPLACE; PEXPIREAT @ 1; \
    SET @ v PXAT 1; GETEX @ PXAT 1; RPUSH @ 1; LPOP @ 9; LMOVE @ @ LEFT RIGHT; LTRIM @ 1 0; \
    SORT @ STORE @; SADD @ m; SPOP @; SMOVE @ @ m; SINTERSTORE @ @ @; HSET @ f v; HDEL @ f; \
    HPEXPIREAT @ 1 FIELDS 1 f; ZADD @ 1 m; ZPOPMIN @; ZRANGESTORE @ @ 0 -1; ZUNIONSTORE @ 2 @ @; \
    XADD @ * f v; XGROUP CREATE @ g $ MKSTREAM; PFADD @ m; PFMERGE @ @; BITOP AND @ @ @; \
    EVAL \"redis.call('DEL', KEYS[1]) redis.call('SET', KEYS[2], 1)\" 2 @ @";

fn names(reply: &Reply) -> Result<Vec<String>> {
    let name = |item: &Reply| Ok(item.text()?.to_owned());
    let mut names = (reply.items()?.iter().map(name)).collect::<Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

/// Compares both commands with KEYS, for each tag's slot. Gives the number of all keys.
fn check_counts(client: &mut Client) -> Result<usize> {
    let mut by_slot = BTreeMap::from(TAGS.map(|tag| (slot_of(tag), Vec::new())));
    for key in names(&ask(client, "KEYS *")?)? {
        by_slot.entry(slot_of(&key)).or_default().push(key);
    }
    for (slot, keys) in &by_slot {
        let count = ask(client, &format!("CLUSTER COUNTKEYSINSLOT {slot}"))?.integer()?;
        ensure!(count == keys.len() as i64, "{count} in {slot}: {keys:?}");
        let listed = names(&ask(
            client,
            &format!("CLUSTER GETKEYSINSLOT {slot} 99999"),
        )?)?;
        ensure!(listed == *keys, "{slot} lists {listed:?}, not {keys:?}");
    }
    Ok(by_slot.values().map(Vec::len).sum())
}

/// Many fail for the type of their key, which must change no count.
fn churn(client: &mut Client, seed: u64, count: usize) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(seed);
    let forms = Vec::from_iter(REQUESTS.split("; "));
    let request = |_| {
        let tag = TAGS[random.usize(..TAGS.len())];
        let mut request = format!("{}\r\n", forms[random.usize(..forms.len())]);
        while request.contains('@') {
            request = request.replacen('@', &format!("{tag}{}", random.usize(..KEYS_PER_TAG)), 1);
        }
        request.into_bytes()
    };
    client.pipeline(&Vec::from_iter((0..count).map(request)), &mut Vec::new())
}

/// Gives the number of keys that the server has taken.
fn fill(client: &mut Client, count: usize, value: &str, options: &[&str]) -> Result<usize> {
    let request = |number: usize| {
        let key = format!("{}filled:{number}", TAGS[number % TAGS.len()]);
        encode(&[&["SET", &key, value], options].concat())
    };
    let mut replies = Vec::new();
    client.pipeline(&Vec::from_iter((0..count).map(request)), &mut replies)?;
    Ok(replies.iter().filter(|reply| *reply == b"+OK\r\n").count())
}

/// Expired keys count until they are freed, as in Redis, while KEYS hides them.
fn check_counts_once_freed(client: &mut Client) -> Result<usize> {
    wait_until("the expired keys to be freed", || {
        let listed = ask(client, "KEYS *")?.items()?.len();
        Ok(ask(client, "DBSIZE")?.integer()? == listed as i64)
    })?;
    check_counts(client)
}

#[test]
fn after_commands_of_every_type_alone_and_racing() -> Result<()> {
    let cluster = Cluster::of(1).flags(&["--workers=4"]).start()?;
    let node = &cluster.nodes[0];
    let mut client = node.client()?;
    for seed in 0..20 {
        churn(&mut client, seed, 100)?;
        let keys = check_counts_once_freed(&mut client).context(format!("seed {seed}"))?;
        assert!(keys > 0);
    }
    thread::scope(|scope| {
        let race = |seed| scope.spawn(move || churn(&mut node.client()?, seed, 2000));
        let racers = Vec::from_iter((100..104).map(race));
        (racers.into_iter()).try_for_each(|racer| racer.join().expect("it does not panic"))
    })?;
    check_counts_once_freed(&mut client).map(drop)
}

#[test]
fn after_expiry_and_flushes() -> Result<()> {
    let cluster = Cluster::of(1).start()?;
    let mut client = cluster.nodes[0].client()?;
    assert_eq!(fill(&mut client, 400, "v", &["PX", "20"])?, 400);
    run(&mut client, "SET {this}lasting v; HSET {also}hash f v")?;
    run(&mut client, "HPEXPIRE {also}hash 20 FIELDS 1 f")?;
    wait_until("the keys to expire unasked", || {
        Ok(ask(&mut client, "DBSIZE")?.integer()? == 1)
    })?;
    assert_eq!(check_counts(&mut client)?, 1);

    for flush in [
        "FLUSHALL SYNC",
        "FLUSHALL ASYNC",
        "FLUSHDB",
        "FLUSHDB ASYNC",
    ] {
        fill(&mut client, 400, "v", &[])?;
        assert_eq!(check_counts(&mut client)?, 401);
        run(&mut client, &format!("{flush}; SET {{this}}lasting v"))?;
        assert_eq!(check_counts(&mut client)?, 1, "{flush}");
    }
    Ok(())
}

#[test]
fn after_eviction() -> Result<()> {
    let flags = ["--maxmemory=8mb", "--maxmemory-policy=allkeys-random"];
    let cluster = Cluster::of(1).flags(&flags).start()?;
    let mut client = cluster.nodes[0].client()?;
    let taken = fill(&mut client, 2000, &"v".repeat(10_000), &[])?;
    // Nothing more is evicted while the keys are counted.
    run(&mut client, "CONFIG SET maxmemory-policy noeviction")?;
    wait_until("an eviction under way to end", || {
        let evicted: usize = client.info("stats", "evicted_keys")?;
        Ok(evicted > 0 && check_counts(&mut client).is_ok_and(|kept| kept + evicted == taken))
    })
}

#[test]
fn after_a_restart_from_the_log_and_from_a_snapshot() -> Result<()> {
    let mut cluster = Cluster::of(1).sealed().start()?;
    let node = &mut cluster.nodes[0];
    for (seed, is_saved) in [(1, false), (2, true), (3, false)] {
        let mut client = node.client()?;
        assert_eq!(fill(&mut client, 100, "v", &[])?, 100);
        run(&mut client, "FLUSHALL")?;
        churn(&mut client, seed, 500)?;
        if is_saved {
            wait_for_save(&mut client)?;
            run(&mut client, "BGSAVE")?;
            churn(&mut client, seed + 100, 500)?;
            wait_for_save(&mut client)?;
        }
        let before = check_counts_once_freed(&mut client)?;
        node.restart()?;
        assert_eq!(check_counts_once_freed(&mut node.client()?)?, before);
    }
    Ok(())
}
