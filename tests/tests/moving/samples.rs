//! Keys of every type, in every encoding that today's peers choose.

use anyhow::Result;
use vsockv_tests::Client;

use crate::run_all;

/// At the edges of every width that an integer is stored in.
pub(crate) const INTEGERS: &str = "0 12 13 127 128 -1 -128 -129 4095 4096 -4096 -4097 32767 32768 \
    -32768 -32769 8388607 8388608 -8388608 -8388609 2147483647 2147483648 -2147483648 -2147483649 \
    9223372036854775807 -9223372036854775808";

/// Fills database 0. The names of hashes whose fields expire start with `expiring`.
pub(crate) fn fill(client: &mut Client) -> Result<()> {
    let many = |count, each: fn(usize) -> String| String::from_iter((0..count).map(each));
    let mut random = fastrand::Rng::with_seed(7);
    let mut noise = |count| String::from_iter((0..count).map(|_| random.alphanumeric()));
    let lengths = [63, 64, 4095, 4096, 16_384];
    let texts = lengths.map(&mut noise).join(" ") + " '' 007 -0 \"\\x00\\xff\\r\\n\"";
    let (noise, dull) = (noise(20_000), "abcabd".repeat(3000));
    let (words, pairs) = (
        many(900, |n| format!(" w{n}")),
        many(900, |n| format!(" {n}.5 m{n}")),
    );
    let requests = format!(
        r#"MSET empty "" "\x00\xff" "\r\n" int8 -7 int16 300 int32 -70000 int64 5000000000 padded 007
        SET noise {noise}
        SET dull {dull}
        SETBIT sparse 3000000 1
        PFADD sketch a b c
        RPUSH list-small a 1 -300 b
        RPUSH list-edges {INTEGERS} {texts}
        RPUSH list-long {words} {dull} {words}
        SADD set-16 3 -1 2
        SADD set-32 70000 -1
        SADD set-64 {INTEGERS}
        SADD set-small a 1 ''
        SADD set-large {words} {INTEGERS} {texts}
        ZADD zset-small 1 a 1 b -1.5 7 inf c -inf d 1e300 e 5e-324 f 0.1 g 4294967296 h
        ZADD zset-large {pairs} inf c -inf d -0 e 1e-300 {noise}
        GEOADD places 13.361389 38.115556 Palermo
        HSET hash-small a 1 2 b '' ''
        HSET hash-large {pairs} long {dull}
        HSET expiring-small a 1 b 2 c 3
        HPEXPIREAT expiring-small 4000000000005 FIELDS 1 a
        HPEXPIREAT expiring-small 4000000000000 FIELDS 1 c
        HSET expiring-large {pairs}
        HPEXPIREAT expiring-large 4000000000000 FIELDS 2 7.5 800.5
        HPEXPIREAT expiring-large 70000000000000 FIELDS 1 9.5
        XADD stream-plain 1-1 {INTEGERS}
        XADD stream-plain 2-0 {texts} odd
        XADD stream-plain 18446744073709551615-18446744073709551615 a b
        XGROUP CREATE stream-empty g $ MKSTREAM
        XADD stream-drained 5-5 a b
        XDEL stream-drained 5-5"#
    );
    run_all(client, &requests)?;
    fill_stream(client)
}

fn fill_stream(client: &mut Client) -> Result<()> {
    let entry = |n: usize| {
        let fields = ["a 1 b x", "a 2 b y", "a 3", "other z b x"][n % 4];
        format!(
            "XADD stream-read {}-{} {fields}\n",
            1 + n / 3,
            5 + n % 3 - n / 3 % 5
        )
    };
    run_all(client, &String::from_iter((0..250).map(entry)))?;
    run_all(
        client,
        "XGROUP CREATE stream-read busy 0
        XGROUP CREATE stream-read idle 7-0
        XGROUP CREATE stream-read counted 9-0 ENTRIESREAD 24
        XGROUP CREATECONSUMER stream-read busy lazy
        XREADGROUP GROUP busy ann COUNT 120 STREAMS stream-read >
        XREADGROUP GROUP busy bob COUNT 5 STREAMS stream-read >
        XACK stream-read busy 1-6
        XCLAIM stream-read busy bob 0 6-5 TIME 1234 RETRYCOUNT 70000
        XDEL stream-read 11-6 41-5
        XTRIM stream-read MINID 2",
    )
}

/// Adds what only a whole file carries.
pub(crate) fn fill_all(client: &mut Client) -> Result<()> {
    fill(client)?;
    let padding = "-- this compresses\\n".repeat(9);
    let library = |name| {
        format!(
            r##"FUNCTION LOAD "#!lua name={name}\n{padding}redis.register_function('{name}_f', function() return 7 end)""##
        )
    };
    let (first, second) = (library("first"), library("second"));
    let requests = format!(
        "{first}
        {second}
        PEXPIREAT list-long 4000000000001
        SELECT 15
        SET empty other PXAT 4000000000002
        SELECT 3
        SADD dull a
        SELECT 0"
    );
    run_all(client, &requests)
}
