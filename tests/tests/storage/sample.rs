//! Some of everything that a server can hold.

use anyhow::Result;
use vsockv_tests::Client;

use crate::{OK, random_bytes, run, run_for};

/// The size of the one large string, which no compression makes smaller.
pub(crate) const BALLAST_BYTES: usize = 600_000;
/// Beyond the small form of every collection.
const LARGE_ELEMENTS: usize = 600;

const SMALL: &str = "SET string text; SET '' ''; SET \"\\x00\\xff\\r\\n\" -77 EX 90000; \
    PFADD sketch a b c; RPUSH list a 1 '' -5; PEXPIREAT list 4102444800001; \
    SADD integers 1 -70000 3; SADD set a 2; ZADD scores -inf a 0.1 b 1e300 c; \
    HSET hash a 1 b two c ''; HEXPIRE hash 90000 FIELDS 1 b; GEOADD places 13.36 38.11 a";
const STREAMS: &str = "XADD stream 1-1 f v; XADD stream 2-1 g w h x; XADD stream * f v; \
    XGROUP CREATE stream readers 0; XREADGROUP GROUP readers ann COUNT 2 STREAMS stream >; \
    XCLAIM stream readers bob 0 2-1 RETRYCOUNT 7; XGROUP CREATECONSUMER stream readers idle; \
    XDEL stream 1-1; XGROUP CREATE empty-stream late $ MKSTREAM";
const LARGE: &str = "RPUSH large-list e{}; SADD large-set m{}; HSET large-hash f{} v{}; \
    ZADD large-scores {}.5 m{}; XADD large-stream 7-{} f {}";
const ELSEWHERE: &str = "HPEXPIRE large-hash 90000000 FIELDS 2 f1 f500; \
    SELECT 15; SET string last; SELECT 3; RPUSH list third; SELECT 0; \
    ACL SETUSER reader on >secret %R~cache:* &news +@read (~jobs +lpush); \
    FUNCTION LOAD \"#!lua name=kept\\nredis.register_function('answer', function() return 42 end)\"";

pub(crate) fn store(client: &mut Client) -> Result<()> {
    run(client, SMALL)?;
    run(client, STREAMS)?;
    run_for(client, 0..LARGE_ELEMENTS, LARGE)?;
    run(client, ELSEWHERE)?;
    client.check(&[b"SET", &b"ballast"[..], &random_bytes(BALLAST_BYTES)], OK)
}
