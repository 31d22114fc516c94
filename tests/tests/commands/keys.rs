//! Commands on keys of any type, within one database.

use std::collections::BTreeSet;

use anyhow::Result;
use vsockv_tests::Stack;

use crate::table::{check_on, table};

table!(
    keys_are_counted_and_deleted,
    "
    RANDOMKEY              => $-1
    MSET a 1 b 2 c 3 d 4   => +OK
    EXISTS a a x b         => :3
    TOUCH a x              => :1
    TYPE a                 => +string
    TYPE x                 => +none
    DEL a a x b            => :2
    UNLINK c               => :1
    DEL c                  => :0
    RANDOMKEY              => $1|d
    "
);

table!(
    renaming_takes_the_value_and_the_expiry_along,
    "
    RENAME a a             => -ERR no such key
    RENAMENX a b           => -ERR no such key
    SET a 1 EXAT 4102444800 => +OK
    MSET b 2 c 3           => +OK
    RENAME a a             => +OK
    RENAMENX a a           => :0
    RENAMENX a b           => :0
    RENAME a b             => +OK
    RENAMENX b d           => :1
    MGET a b d             => *3|$-1|$-1|$1|1
    EXPIRETIME d           => :4102444800
    RENAME c d             => +OK
    EXPIRETIME d           => :-1
    "
);

table!(
    copying_replaces_only_when_asked,
    "
    COPY a b               => :0
    COPY a a               => -ERR source and destination objects are the same
    SET a 1 EXAT 4102444800 => +OK
    COPY a b               => :1
    APPEND a 2             => :2
    COPY a b               => :0
    GET b                  => $1|1
    COPY a b replace       => :1
    GET b                  => $2|12
    EXPIRETIME b           => :4102444800
    COPY a b DB            => -ERR syntax error
    "
);

table!(
    keys_takes_a_glob,
    r#"
    SET "" 1               => +OK
    KEYS *                 => *1|$0|
    KEYS **                => *0
    MSET cat 1 cot 2 c*t 3 => +OK
    KEYS ?a*               => *1|$3|cat
    KEYS c[m-p]t           => *1|$3|cot
    KEYS c[^ao]t           => *1|$3|c*t
    KEYS c\*t              => *1|$3|c*t
    KEYS CAT               => *0
    "#
);

#[test]
fn randomkey_reaches_every_key() -> Result<()> {
    let stack = Stack::start()?;
    let mut client = stack.client()?;
    check_on(&mut client, "MSET a 1 b 2 c 3 d 4 e 5 => +OK")?;
    let picks = (0..500).map(|_| client.call(&["RANDOMKEY"]));
    let picked = picks.collect::<Result<BTreeSet<_>>>()?;
    let all = ('a'..='e').map(|key| format!("$1\r\n{key}\r\n").into_bytes());
    assert!(picked.into_iter().eq(all));
    Ok(())
}

#[test]
fn reads_count_as_hits_and_misses_and_writes_do_not() -> Result<()> {
    let stack = Stack::start()?;
    let mut client = stack.client()?;
    check_on(
        &mut client,
        "
        INCR a                 => :1
        SETNX a 2              => :0
        MGET a a x             => *3|$1|1|$1|1|$-1
        EXISTS x               => :0
        SET a 2 GET            => $1|1
        DEL a x                => :1
        ",
    )?;
    assert_eq!(client.info::<u64>("stats", "keyspace_hits")?, 3);
    assert_eq!(client.info::<u64>("stats", "keyspace_misses")?, 2);
    Ok(())
}
