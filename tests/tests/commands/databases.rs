//! The sixteen databases, and the commands that span them.

use anyhow::Result;
use vsockv_tests::Stack;

use crate::table::{check_on, table};

#[test]
fn sixteen_databases_are_separate_until_all_are_flushed() -> Result<()> {
    let stack = Stack::start()?;
    let mut clients = Vec::new();
    for index in 0..16 {
        let mut client = stack.client()?;
        client.check(&["SELECT", &index.to_string()], "+OK\r\n")?;
        client.check(
            &["INCRBY", "k", &index.to_string()],
            format!(":{index}\r\n"),
        )?;
        clients.push(client);
    }
    check_on(
        &mut clients[0],
        "SELECT 16 => -ERR DB index is out of range",
    )?;
    check_on(&mut clients[7], "FLUSHDB => +OK")?;
    for (index, client) in clients.iter_mut().enumerate() {
        assert_eq!(client.query(&["DBSIZE"])?.integer()?, i64::from(index != 7));
    }
    check_on(&mut clients[3], "FLUSHALL async => +OK")?;
    for client in &mut clients {
        check_on(client, "DBSIZE => :0")?;
    }
    Ok(())
}

table!(
    keys_move_and_are_copied_between_databases,
    "
    MOVE a 1               => :0
    SET a 1 EXAT 4102444800 => +OK
    COPY a a DB 2          => :1
    MOVE a 2               => :0
    MOVE a 15              => :1
    EXISTS a               => :0
    SELECT 15              => +OK
    EXPIRETIME a           => :4102444800
    MOVE a 15              => -ERR source and destination objects are the same
    MOVE a 16              => -ERR DB index is out of range
    MOVE a x               => -ERR value is not an integer or out of range
    MOVE a 2147483648      => -ERR value is out of range, value must between -2147483648 and 2147483647
    COPY a b DB -1 junk    => -ERR DB index is out of range
    "
);

table!(
    swapping_changes_what_a_client_sees,
    "
    SET a 1                => +OK
    SWAPDB 0 0             => +OK
    SWAPDB 9 0             => +OK
    DBSIZE                 => :0
    SELECT 9               => +OK
    GET a                  => $1|1
    SWAPDB x 99            => -ERR invalid first DB index
    SWAPDB 99 x            => -ERR invalid second DB index
    SWAPDB 0 16            => -ERR DB index is out of range
    FLUSHDB now            => -ERR syntax error
    FLUSHALL SYNC ASYNC    => -ERR syntax error
    DBSIZE                 => :1
    FLUSHDB SYNC           => +OK
    DBSIZE                 => :0
    "
);
