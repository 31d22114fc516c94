//! Setting and reading expiries, and the two ways in which keys expire.

use std::thread::sleep;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use vsockv_tests::{Stack, encode, wait_until};

use crate::table::{check_on, table};

table!(
    deadlines_are_set_read_and_cleared,
    "
    TTL k                            => :-2
    EXPIRE k 100                     => :0
    SET k v                          => +OK
    PTTL k                           => :-1
    PERSIST k                        => :0
    PEXPIREAT k 4102444800499        => :1
    EXPIRETIME k                     => :4102444800
    PEXPIREAT k 4102444800500        => :1
    EXPIRETIME k                     => :4102444801
    PEXPIREAT k 9223372036854775807  => :1
    EXPIRETIME k                     => :9223372036854776
    PERSIST k                        => :1
    PEXPIRETIME k                    => :-1
    EXPIRE k 0                       => :1
    DBSIZE                           => :0
    "
);

table!(
    conditions_treat_no_expiry_as_the_latest,
    r#"
    SET k v                          => +OK
    EXPIREAT k 4000000000 XX         => :0
    EXPIREAT k 4000000000 GT         => :0
    EXPIREAT k 4000000000 LT XX      => :0
    EXPIREAT k 4000000000 lt         => :1
    EXPIREAT k 4000000001 NX         => :0
    EXPIREAT k 4000000000 GT         => :0
    EXPIREAT k 4000000000 LT         => :0
    EXPIREAT k 4000000001 GT XX      => :1
    EXPIRE k -1 GT                   => :0
    EXPIRETIME k                     => :4000000001
    EXPIRE k 1 NX GT                 => -ERR NX and XX, GT or LT options at the same time are not compatible
    EXPIRE k 1 GT LT                 => -ERR GT and LT options at the same time are not compatible
    EXPIRE k x "so\non\r\n"          => -ERR Unsupported option so on
    "#
);

table!(
    times_out_of_range_are_refused,
    "
    SET k v EX 0                     => -ERR invalid expire time in 'set' command
    SET k v PX 9223372036854775807   => -ERR invalid expire time in 'set' command
    SET k v EXAT 9223372036854776    => -ERR invalid expire time in 'set' command
    SETEX k -1 v                     => -ERR invalid expire time in 'setex' command
    PSETEX k 0 v                     => -ERR invalid expire time in 'psetex' command
    EXPIRE k 9223372036854775        => -ERR invalid expire time in 'expire' command
    EXPIREAT k -9223372036854776     => -ERR invalid expire time in 'expireat' command
    GETEX k EX 0                     => $-1
    SET k v EXAT 9223372036854775    => +OK
    GETEX k EX 0                     => -ERR invalid expire time in 'getex' command
    GETEX k PERSIST EX 1             => -ERR syntax error
    "
);

table!(
    edits_keep_an_expiry_and_replacements_clear_it,
    "
    SET k 1 EXAT 5 EXAT 4000000000   => +OK
    SET k 2 KEEPTTL                  => +OK
    INCR k                           => :3
    APPEND k 0                       => :2
    SETRANGE k 0 4                   => :2
    INCRBYFLOAT k 1                  => $2|41
    GETEX k                          => $2|41
    EXPIRETIME k                     => :4000000000
    GETSET k v                       => $2|41
    TTL k                            => :-1
    GETEX k PXAT 4000000000001       => $1|v
    PEXPIRETIME k                    => :4000000000001
    SET k w                          => +OK
    TTL k                            => :-1
    GETEX k EX 100                   => $1|w
    GETEX k PERSIST                  => $1|w
    TTL k                            => :-1
    GETEX k EXAT 1                   => $1|w
    DBSIZE                           => :0
    "
);

#[test]
fn spans_count_from_now_in_their_own_unit() -> Result<()> {
    const SPAN_MILLIS: i64 = 7_200_000;
    let stack = Stack::start()?;
    let mut client = stack.client()?;
    let now = || anyhow::Ok(i64::try_from(UNIX_EPOCH.elapsed()?.as_millis())?);
    for request in [
        "SET k v EX 7200",
        "SET k v PX 7200000",
        "SETEX k 7200 v",
        "PSETEX k 7200000 v",
        "GETEX k EX 7200",
        "GETEX k PX 7200000",
        "EXPIRE k 7200",
        "PEXPIRE k 7200000",
    ] {
        let before = now()?;
        client.check(&["SET", "k", "v"], "+OK\r\n")?;
        client.call(&request.split(' ').collect::<Vec<_>>())?;
        let mut read = |command| client.query(&[command, "k"])?.integer();
        let (deadline, millis, seconds) = (read("PEXPIRETIME")?, read("PTTL")?, read("TTL")?);
        let after = now()?;
        assert!(
            (before..=after).contains(&(deadline - SPAN_MILLIS)),
            "{request}"
        );
        assert!((before..=after).contains(&(deadline - millis)), "{request}");
        let rounded = before - 500..=after + 500;
        assert!(rounded.contains(&(deadline - seconds * 1000)), "{request}");
    }
    Ok(())
}

/// Both requests arrive in one write, so no sweep comes between the key's death and its use.
#[test]
fn no_command_sees_a_key_that_is_dead_but_not_yet_swept() -> Result<()> {
    let stack = Stack::start()?;
    let mut client = stack.client()?;
    for (request, reply) in [
        ("GET k", "$-1"),
        ("EXISTS k k", ":0"),
        ("DEL k", ":0"),
        ("TTL k", ":-2"),
        ("PERSIST k", ":0"),
        ("INCR k", ":1"),
        ("SETNX k v", ":1"),
        ("RENAME k j", "-ERR no such key"),
        ("RANDOMKEY", "$-1"),
        ("KEYS *", "*0"),
        ("SCAN 0", "*2\r\n$1\r\n0\r\n*0"),
    ] {
        client.send_raw(format!("SET k 5 PXAT 1\r\n{request}\r\n"))?;
        client.expect("+OK\r\n")?;
        client.expect(format!("{reply}\r\n"))?;
    }
    Ok(())
}

#[test]
fn a_key_is_gone_once_its_span_has_passed() -> Result<()> {
    let stack = Stack::start()?;
    let mut client = stack.client()?;
    check_on(&mut client, "SET k v PX 20 => +OK")?;
    sleep(Duration::from_millis(22));
    check_on(&mut client, "GET k => $-1")
}

#[test]
fn unread_keys_vanish_in_the_background_and_the_others_stay() -> Result<()> {
    const KEYS_OF_EACH_KIND: i64 = 5000;
    let stack = Stack::start()?;
    let mut client = stack.client()?;
    for database in ["0", "11"] {
        client.check(&["SELECT", database], "+OK\r\n")?;
        let requests: Vec<_> = (0..KEYS_OF_EACH_KIND)
            .flat_map(|n| ["50", "7200000"].map(|span| (format!("{span}:{n}"), span)))
            .map(|(key, span)| encode(&["PSETEX", &key, span, "v"]))
            .collect();
        client.send_raw(requests.concat())?;
        (requests.iter()).try_for_each(|_| client.expect("+OK\r\n"))?;
    }
    check_on(&mut client, "SWAPDB 11 5 => +OK")?;
    for database in ["0", "5"] {
        client.check(&["SELECT", database], "+OK\r\n")?;
        wait_until("the short-lived keys to go", || {
            Ok(client.query(&["DBSIZE"])?.integer()? == KEYS_OF_EACH_KIND)
        })?;
    }
    let expired: i64 = client.info("stats", "expired_keys")?;
    assert_eq!(expired, 2 * KEYS_OF_EACH_KIND);
    Ok(())
}
