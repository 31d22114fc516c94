//! SCAN: its options, and its guarantee while other clients change the keyspace.

use std::collections::BTreeSet;
use std::thread;

use anyhow::{Result, bail, ensure};
use vsockv_tests::{Client, Stack};

use crate::table::table;

const STEPS_MAX: usize = 100_000;

table!(
    options_and_cursors_are_checked,
    "
    SCAN 0                           => *2|$1|0|*0
    SET k v                          => +OK
    SCAN +00                         => *2|$1|0|*1|$1|k
    SCAN 0 COUNT 9223372036854775807 => *2|$1|0|*1|$1|k
    SCAN 0 MATCH x MATCH ? TYPE String => *2|$1|0|*1|$1|k
    SCAN 0 MATCH x                   => *2|$1|0|*0
    SCAN 0 TYPE list                 => *2|$1|0|*0
    SCAN 18446744073709551616        => -ERR invalid cursor
    SCAN -1                          => -ERR invalid cursor
    SCAN 0 COUNT 0                   => -ERR syntax error
    SCAN 0 COUNT x                   => -ERR value is not an integer or out of range
    SCAN 0 MATCH                     => -ERR syntax error
    SCAN 0 NOVALUES                  => -ERR NOVALUES option can only be used in HSCAN
    "
);

#[test]
fn count_sizes_the_pages_and_filters_thin_them() -> Result<()> {
    let stack = Stack::start()?;
    let mut client = stack.client()?;
    let all = names("key", 1000);
    insert(&mut client, &all)?;
    for (options, pages, ending) in [
        (&[][..], 100, ""),
        (&["COUNT", "250"], 4, ""),
        (&["MATCH", "*7", "COUNT", "50", "TYPE", "string"], 20, "7"),
    ] {
        let mut page_count = 0;
        let mut found = walk(&mut client, options, || {
            page_count += 1;
            Ok(())
        })?;
        found.sort();
        assert_eq!(page_count, pages, "{options:?}");
        assert!(found.iter().eq(all.iter().filter(|k| k.ends_with(ending))));
    }
    Ok(())
}

#[test]
fn lasting_keys_come_exactly_once_while_other_clients_insert_and_delete() -> Result<()> {
    let stack = Stack::start()?;
    let mut client = stack.client()?;
    let lasting = names("lasting", 5000);
    insert(&mut client, &lasting)?;
    for options in [
        &["COUNT", "900"][..],
        &["COUNT", "900", "MATCH", "l*", "TYPE", "string"],
    ] {
        // Each wave makes every table grow several times, or shrink again, beside a page.
        let waves = [names("first", 30_000), names("second", 30_000)];
        let mut writers = [stack.client()?, stack.client()?];
        let mut is_filled = false;
        let mut found = walk(&mut client, options, || {
            is_filled = !is_filled;
            let change = if is_filled { insert } else { delete };
            thread::scope(|scope| {
                let [first, second] = &mut writers;
                let other = scope.spawn(|| change(first, &waves[0]));
                change(second, &waves[1])?;
                other.join().expect("the writer does not panic")
            })
        })?;
        found.retain(|key| key.starts_with("lasting"));
        found.sort();
        assert!(found.iter().eq(&lasting), "{options:?}");
    }
    Ok(())
}

/// The keys of a whole walk. `meanwhile` runs while each page is being asked for.
fn walk(
    client: &mut Client,
    options: &[&str],
    mut meanwhile: impl FnMut() -> Result<()>,
) -> Result<Vec<String>> {
    let (mut keys, mut cursor) = (Vec::new(), 0);
    for _ in 0..STEPS_MAX {
        client.send(&[&["SCAN", &cursor.to_string()], options].concat())?;
        meanwhile()?;
        let page = client.read_reply()?;
        let [next, found] = page.items()? else {
            bail!("SCAN gave {page:?}");
        };
        for key in found.items()? {
            keys.push(key.text()?.to_owned());
        }
        cursor = next.text()?.parse::<u64>()?;
        ensure!(cursor < 1 << 53, "a double cannot hold the cursor {cursor}");
        if cursor == 0 {
            return Ok(keys);
        }
    }
    bail!("SCAN does not end");
}

fn names(prefix: &str, count: usize) -> BTreeSet<String> {
    (0..count).map(|n| format!("{prefix}:{n}")).collect()
}

fn insert(client: &mut Client, keys: &BTreeSet<String>) -> Result<()> {
    let pairs = keys.iter().flat_map(|key| [key, "v"]);
    let request: Vec<&str> = ["MSET"].into_iter().chain(pairs).collect();
    client.check(&request, "+OK\r\n")
}

fn delete(client: &mut Client, keys: &BTreeSet<String>) -> Result<()> {
    let request: Vec<&str> = ["DEL"]
        .into_iter()
        .chain(keys.iter().map(|k| &**k))
        .collect();
    client.check(&request, format!(":{}\r\n", keys.len()))
}
