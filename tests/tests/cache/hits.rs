//! Repeated reads stay on the client's side, and give what the server would.

use std::collections::BTreeSet;

use anyhow::Result;
use vsockv_tests::wait_until;

use crate::rig::{POOL, Rig, run, say, text};
use crate::{NULL, ONE_WORKER};

const DATA: &str = "SET string teal; SET other steal; HSET hash a 1 b 2; RPUSH list x y z; \
    SADD set 1 2 3; SADD odd 1 3 5; ZADD sorted 1.5 a 2 b; XADD stream 1-1 f v; \
    GEOADD places 13.4 52.5 here 2.3 48.9 there";

const READS: &str = "GET string; GET missing; STRLEN string; GETRANGE string 1 2; \
    MGET string missing other; EXISTS string hash missing; TYPE list; GETBIT string 2; \
    BITCOUNT string; HGET hash a; HGET hash b; HGET hash c; HMGET hash b a; HGETALL hash; \
    HKEYS hash; HVALS hash; HLEN hash; HEXISTS hash a; LRANGE list 0 -1; LRANGE list 0 1; \
    LINDEX list 1; LLEN list; SMEMBERS set; SISMEMBER set 2; SCARD set; SINTER set odd; \
    ZRANGE sorted 0 -1 WITHSCORES; ZSCORE sorted a; ZRANK sorted b; ZCARD sorted; \
    XRANGE stream - +; XLEN stream; GEOPOS places here; GEODIST places here there";

#[test]
fn reads_of_every_type_cross_at_first_and_then_no_more() -> Result<()> {
    let mut rig = Rig::start("")?;
    rig.outside(DATA)?;
    // A session empties the cache as it begins, which is before its first reply.
    rig.pool("PING")?;
    let mut clients = [rig.client("PING")?, rig.client("HELLO 3")?];
    let mut oracles = [rig.stack.client()?, rig.stack.client()?];
    run(&mut oracles[1], "HELLO 3")?;
    for request in READS.split(';') {
        assert!(rig.read(&mut clients[0], request)?.1, "{request}");
        for (client, oracle) in clients.iter_mut().zip(&mut oracles) {
            assert_eq!(
                rig.warm(client, request)?,
                say(oracle, request)?,
                "{request}"
            );
        }
    }
    for (client, oracle) in clients.iter_mut().zip(&mut oracles) {
        let expected = say(oracle, READS)?;
        let before = rig.server_reads()?;
        for _ in 0..20 {
            assert_eq!(say(client, READS)?, expected);
        }
        assert_eq!(rig.server_reads()?, before);
    }
    Ok(())
}

#[test]
fn a_hit_needs_nothing_from_the_server() -> Result<()> {
    let mut rig = Rig::start(ONE_WORKER)?;
    let mut client = rig.client("SET k v")?;
    rig.warm(&mut client, "GET k")?;
    rig.stack.server.process.freeze()?;
    client.check(&["GET", "k"], text("v"))
}

#[test]
fn the_clients_of_a_pool_share_their_entries() -> Result<()> {
    let mut rig = Rig::start("")?;
    let mut pool = rig.pool("PING")?;
    rig.warm_all(&mut pool, "GET first")?;
    let before = rig.server_reads()?;
    for key in 0..100 {
        for client in &mut pool {
            assert_eq!(say(client, &format!("GET {key}"))?, NULL);
        }
    }
    let crossed = rig.server_reads()? - before;
    assert!((100..=50 * POOL as u64).contains(&crossed), "{crossed}");
    Ok(())
}

#[test]
fn a_write_costs_only_the_entries_of_its_key() -> Result<()> {
    let mut rig = Rig::start(ONE_WORKER)?;
    let mut client = rig.client("SET still v")?;
    rig.warm(&mut client, "GET still")?;
    for round in 0..20 {
        run(&mut client, &format!("SET moving {round}"))?;
        rig.outside("INCR elsewhere")?;
        assert_eq!(rig.warm(&mut client, "GET moving")?, text(round));
        assert_eq!(rig.read(&mut client, "GET still")?, (text("v"), false));
    }
    Ok(())
}

#[test]
fn each_database_has_its_own_entries_and_a_failed_select_changes_nothing() -> Result<()> {
    let mut rig = Rig::start(ONE_WORKER)?;
    let mut client = rig.client("SET k 0; SELECT 1; SET k 1; SELECT 15; SET k 15")?;
    for (moves, database) in [
        ("SELECT 0", 0),
        ("SELECT 1", 1),
        ("SELECT 16", 1),
        ("SELECT x", 1),
        ("MULTI; SELECT 0; DISCARD", 1),
        ("MULTI; SELECT 15; EXEC", 15),
        ("EVAL redis.call('select',1) 0", 15),
        ("RESET", 0),
    ] {
        let replies = say(&mut client, &format!("{moves}; GET k"))?;
        assert!(replies.ends_with(&text(database)), "{moves}: {replies:?}");
        assert_eq!(rig.warm(&mut client, "GET k")?, text(database), "{moves}");
    }
    Ok(())
}

#[test]
fn a_client_that_changes_its_protocol_gets_the_new_one() -> Result<()> {
    let mut rig = Rig::start(ONE_WORKER)?;
    let mut client = rig.client("PING")?;
    for (change, null) in [
        ("PING", NULL),
        ("HELLO 3", "_\r\n"),
        ("HELLO 4", "_\r\n"),
        ("HELLO 2 AUTH nobody wrong", "_\r\n"),
        ("HELLO 2", NULL),
        ("HELLO 3", "_\r\n"),
        ("RESET", NULL),
    ] {
        let replies = say(&mut client, &format!("{change}; GET k"))?;
        assert!(replies.ends_with(null), "{change}: {replies:?}");
        assert_eq!(rig.warm(&mut client, "GET k")?, null, "{change}");
    }
    Ok(())
}

#[test]
fn requests_that_differ_only_in_where_their_words_part_are_not_confused() -> Result<()> {
    let mut rig = Rig::start(ONE_WORKER)?;
    let mut client = rig.client("HSET a bc 1 BC 2; HSET ab c 3; HSET A bc 4")?;
    for (value, request) in (1..).zip(["HGET a bc", "HGET a BC", "HGET ab c", "HGET A bc"]) {
        assert_eq!(rig.warm(&mut client, request)?, text(value));
    }
    Ok(())
}

#[test]
fn replies_that_change_without_a_write_to_their_keys_keep_changing() -> Result<()> {
    let mut rig = Rig::start(ONE_WORKER)?;
    rig.outside(DATA)?;
    let mut client = rig.client(
        "PEXPIRE string 900000; HPEXPIRE hash 900000 FIELDS 1 a; XGROUP CREATE stream g 0; \
         XREADGROUP GROUP g c STREAMS stream >",
    )?;
    let requests = "PTTL string; HPTTL hash FIELDS 1 a; SRANDMEMBER set; HRANDFIELD hash; \
        ZRANDMEMBER sorted; RANDOMKEY; TIME; DBSIZE; KEYS new*; SCAN 0 COUNT 9999; \
        XPENDING stream g - + 1; XINFO CONSUMERS stream g; SORT_RO list BY nosort GET weight:*";
    let mut writes = 0;
    for request in requests.split(';') {
        let mut replies = BTreeSet::new();
        (0..3).try_for_each(|_| run(&mut client, request))?;
        wait_until(&format!("another reply to {request}"), || {
            writes += 1;
            rig.outside(&format!("MSET new{writes} v weight:x {writes}"))?;
            replies.insert(say(&mut client, request)?);
            Ok(replies.len() > 1)
        })?;
    }
    Ok(())
}

#[test]
fn without_the_flag_every_read_crosses() -> Result<()> {
    let mut rig = Rig::start_with(ONE_WORKER, "")?;
    let mut client = rig.client("SET k v")?;
    for _ in 0..20 {
        assert_eq!(rig.read(&mut client, "GET k")?, (text("v"), true));
    }
    Ok(())
}
