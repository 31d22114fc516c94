//! Payloads that are damaged, contradict themselves, or claim more than they hold.

use anyhow::Result;
use vsockv_tests::{Client, Reply, Server, ask};

use crate::build::Item::{Int, Str};
use crate::build::{self, compressed, intset, length, lengths, listpack, node, packed, payload};
use crate::build::{pending, string, strings, ziplist, zipmap};
use crate::content::{ensure_same_value, keys, value};
use crate::{MIB, OK, dump, ok, restore, run_all};

const BAD_DATA: &str = "ERR Bad data format";
const BAD_ENVELOPE: &str = "ERR DUMP payload version or checksum are wrong";

fn assert_refused(client: &mut Client, payload: &[u8], error: &str, case: &str) -> Result<()> {
    client.check(&["SET", "k", "kept"], OK)?;
    assert_eq!(
        restore(client, b"k", payload)?,
        Reply::Error(error.into()),
        "{case}"
    );
    client.check(&["GET", "k"], "$4\r\nkept\r\n")
}

fn changed(mut bytes: Vec<u8>, index: usize, byte: u8) -> Vec<u8> {
    bytes[index] = byte;
    bytes
}

#[test]
fn an_unsound_collection_changes_nothing() -> Result<()> {
    let server = Server::start()?;
    let mut client = server.client()?;
    let (pair, huge) = ([Str("a"), Int(1)], length(u64::MAX));
    let many = String::from_iter((0..600).map(|n| format!("{n}x ")));
    let many = strings(&Vec::from_iter(many.split_whitespace().chain(["7x"])));
    let score = |score: f64| [&string("a")[..], &score.to_le_bytes()].concat();
    #[rustfmt::skip]
    let cases: [(&str, Vec<u8>); _] = [
        ("nothing", vec![]),
        ("bytes after the value", vec![0, 1, b'a', b'b']),
        ("a string past the end", [&[0], &length(1 << 31)[..], b"a"].concat()),
        ("an unknown form of string", vec![0, 0xc4, 0]),
        ("a huge count", [&[1], &huge[..], &string("a")].concat()),
        ("a huge expansion", [&[0, 0xc3, 2], &length(1 << 31)[..], b"\0a"].concat()),
        ("a short expansion", vec![0, 0xc3, 3, 1, 1, b'a', b'b']),
        ("a repeat before the start", vec![0, 0xc3, 4, 4, 0, b'a', 0x20, 1]),
        ("an empty list", vec![1, 0]),
        ("an empty set", packed(11, intset(2, &[]))),
        ("an empty sorted set", vec![5, 0]),
        ("an empty hash", packed(16, listpack(&[]))),
        ("only empty nodes", [vec![18, 1, 2], string(listpack(&[]))].concat()),
        ("an unknown node", [vec![18, 1, 3], string(listpack(&pair))].concat()),
        ("a member twice", packed(20, listpack(&[Int(1), Str("1")]))),
        ("a member twice in a large set", [vec![2], length(601), many].concat()),
        ("a field twice", packed(9, zipmap(&[("a", "1"), ("a", "2")]))),
        ("a field without a value", packed(13, ziplist(&pair[..1]))),
        ("a scored member twice", [vec![5, 2], score(1.0), score(2.0)].concat()),
        ("NaN in binary", [vec![5, 1], score(f64::NAN)].concat()),
        ("NaN as a byte", vec![3, 1, 1, b'a', 253]),
        ("NaN as text", packed(17, listpack(&[Str("a"), Str("nan")]))),
        ("an intset out of order", packed(11, intset(2, &[2, 1]))),
        ("an intset of an odd width", packed(11, intset(3, &[1]))),
        ("an intset's count", packed(11, changed(intset(2, &[1]), 4, 2))),
        ("a listpack's size", packed(16, changed(listpack(&pair), 0, 99))),
        ("a listpack's count", packed(16, changed(listpack(&pair), 4, 4))),
        ("a listpack's tail", packed(16, changed(listpack(&pair), 8, 3))),
        ("a ziplist's last offset", packed(10, changed(ziplist(&pair), 4, 10))),
        ("a ziplist's previous size", packed(10, changed(ziplist(&pair), 13, 9))),
        ("a negative deadline", packed(23, listpack(&[Str("a"), Int(1), Int(-5)]))),
        ("text for a deadline", packed(23, listpack(&[Str("a"), Int(1), Str("b")]))),
    ];
    for (case, body) in cases {
        assert_refused(&mut client, &payload(&body, 12), BAD_DATA, case)?;
    }
    Ok(())
}

#[test]
fn an_inconsistent_stream_changes_nothing() -> Result<()> {
    let server = Server::start()?;
    let mut client = server.client()?;
    let stream = |nodes: &[Vec<u8>], counters: [u64; 4], groups: &[Vec<u8>]| {
        let ([count, last, deleted, added], group) = (counters, b"\x01g\x02\0\x02");
        let groups = Vec::from_iter(groups.iter().map(|it| [group, &it[..]].concat()));
        let counters = lengths(&[count, last, 0, 1, 0, deleted, 0, added, groups.len() as u64]);
        let start = [vec![19], length(nodes.len() as u64), nodes.concat()].concat();
        payload(&[start, counters, groups.concat()].concat(), 10)
    };
    let (nodes, counters) = ([node(1, &[1, 2])], [2, 2, 0, 2]);
    let grouped = |ids, consumers| stream(&nodes, counters, &[pending(ids, consumers)]);
    let odd_node = |items: &[i64]| {
        let items = Vec::from_iter(items.iter().copied().map(Int));
        let node = [string(build::id(1)), string(listpack(&items))].concat();
        stream(&[node], [1, 2, 0, 2], &[])
    };
    for sound in [
        grouped(&[1, 2], &[("a", &[1, 2])]),
        odd_node(&[1, 0, 1, 7, 0, 2, 0, 0, 7, 4]),
    ] {
        assert_eq!(restore(&mut client, b"k", &sound)?, ok());
    }
    #[rustfmt::skip]
    let cases = [
        ("IDs out of order", stream(&[node(1, &[2, 1])], counters, &[])),
        ("an ID twice", stream(&[node(1, &[1]), node(1, &[1])], counters, &[])),
        ("the ID 0-0", stream(&[node(0, &[0, 1])], counters, &[])),
        ("a wrong length", stream(&nodes, [3, 2, 0, 3], &[])),
        ("entries past the last ID", stream(&nodes, [2, 1, 0, 2], &[])),
        ("a deletion past the last ID", stream(&nodes, [2, 2, 3, 2], &[])),
        ("fewer added than there are", stream(&nodes, [2, 2, 0, 1], &[])),
        ("a node's count", odd_node(&[2, 0, 1, 7, 0, 2, 0, 0, 7, 4])),
        ("an entry's count", odd_node(&[1, 0, 1, 7, 0, 2, 0, 0, 7, 5])),
        ("an entry without fields", odd_node(&[1, 0, 0, 0, 2, 0, 0, 3])),
        ("a huge number of fields", odd_node(&[1, 0, 0, 0, 0, 0, 0, i64::MAX])),
        ("a group twice", stream(&nodes, counters, &[vec![0, 0], vec![0, 0]])),
        ("a pending list out of order", grouped(&[2, 1], &[("a", &[1, 2])])),
        ("pending twice", grouped(&[1, 1], &[("a", &[1])])),
        ("pending for nobody", grouped(&[1, 2], &[("a", &[1])])),
        ("pending for two", grouped(&[1], &[("a", &[1]), ("b", &[1])])),
        ("pending only for its consumer", grouped(&[], &[("a", &[1])])),
        ("a consumer twice", grouped(&[], &[("a", &[]), ("a", &[])])),
    ];
    (cases.iter()).try_for_each(|(case, it)| assert_refused(&mut client, it, BAD_DATA, case))
}

#[test]
fn what_vsockv_lacks_is_refused_by_name() -> Result<()> {
    let server = Server::start()?;
    let mut client = server.client()?;
    let module = [vec![7], build::module("ReJSON-RL"), vec![0]].concat();
    for (body, version, name) in [
        (
            &module[..],
            9,
            "the module type 'ReJSON-RL', and vsockv has no modules",
        ),
        (&[99, 0], 12, "the RDB type 99, which vsockv does not know"),
        (&[24, 0], 80, "the RDB type 24, which vsockv does not know"),
    ] {
        let error = format!("{BAD_DATA}: it holds {name}");
        assert_refused(&mut client, &payload(body, version), &error, name)?;
    }
    let sound = payload(b"\0\x01a", 9);
    let unchecked = [&sound[..5], &[0; 8]].concat();
    for damaged in [
        payload(b"\0\x01a", 79),
        unchecked,
        sound[4..].into(),
        changed(sound, 2, 0),
    ] {
        assert_refused(&mut client, &damaged, BAD_ENVELOPE, "the envelope")?;
    }
    Ok(())
}

#[test]
fn expansion_and_copies_count_against_the_ceiling() -> Result<()> {
    let server = Server::start_with(&["--maxmemory-ceiling", "16mb"])?;
    let mut client = server.client()?;
    let expanding = |bytes: usize| compressed(b'x', bytes / 264);
    let string = payload(&[vec![0], expanding(200 * MIB)].concat(), 9);
    let list = payload(
        &[vec![1], length(200), expanding(MIB).repeat(200)].concat(),
        9,
    );
    let is_full = |reply| matches!(reply, Reply::Error(text) if text.starts_with("OOM"));
    let resting_bytes = server.process.peak_rss_bytes()?;
    for payload in [string, list] {
        assert!(is_full(restore(&mut client, b"k", &payload)?));
    }
    assert!(server.process.peak_rss_bytes()? < resting_bytes + 100 * MIB as u64);
    assert!(keys(&mut client)?.is_empty());

    let fitting = payload(&[vec![0], expanding(9 * MIB)].concat(), 9);
    assert_eq!(restore(&mut client, b"k", &fitting)?, ok());
    assert!(is_full(ask(&mut client, "DUMP k")?));
    Ok(())
}

#[test]
fn a_payload_with_any_byte_changed_is_refused_or_gives_a_value_that_works() -> Result<()> {
    let server = Server::start()?;
    let mut client = server.client()?;
    run_all(
        &mut client,
        "XADD s 1-1 a 1
        XADD s 2-0 b c
        XGROUP CREATE s g 0
        XGROUP CREATECONSUMER s g lazy
        XREADGROUP GROUP g ann STREAMS s >",
    )?;
    let sound = dump(&mut client, b"s")?;
    let (body, mut accepted) = (&sound[..sound.len() - 10], 0);
    for index in 0..body.len() {
        assert_refused(&mut client, &payload(&body[..index], 11), BAD_DATA, "cut")?;
        for flipped in [1, 0x80] {
            let damaged = payload(&changed(body.into(), index, body[index] ^ flipped), 11);
            if restore(&mut client, b"k", &damaged)? == ok() {
                accepted += 1;
                let again = dump(&mut client, b"k")?;
                assert_eq!(restore(&mut client, b"again", &again)?, ok());
                ensure_same_value(
                    "k",
                    &value(&mut client, b"again")?,
                    &value(&mut client, b"k")?,
                )?;
            }
        }
    }
    assert!((1..body.len()).contains(&accepted), "{accepted}");
    Ok(())
}
