//! Encodings that no peer writes any more. They still load them, which confirms what they mean.

use anyhow::{Context, Result};
use vsockv_tests::{Client, PeerKind, Server};

use crate::build::Item::{Int, Str};
use crate::build::{self, length, lengths, listpack, node, packed, pending, string, strings};
use crate::build::{ziplist, zipmap};
use crate::content::{ensure_same_value, value};
use crate::samples::INTEGERS;
use crate::{ok, restore, run_all, strict_peer};

const DEADLINE: i64 = 4_000_000_000_000;

/// A tag with its value, and the requests that make the same as the key `twin`.
pub(crate) fn cases() -> Vec<(Vec<u8>, String)> {
    let (middle, long) = ("m".repeat(300), "l".repeat(17_000));
    let integers = INTEGERS
        .split(' ')
        .filter_map(|it| it.parse().ok())
        .map(Int);
    let items = Vec::from_iter(integers.chain([Str(""), Str(&middle), Str(&long), Int(1)]));
    let pushed = format!("RPUSH twin {INTEGERS} '' {middle} {long} 1");
    let nodes = [&items[..9], &[], &items[9..]].map(|items| string(ziplist(items)));
    let scores = [
        Str("a"),
        Str("-inf"),
        Int(7),
        Int(-3),
        Str("b"),
        Str("0.10000000000000001"),
    ];
    let text_scores = b"\x03\x03\x01a\xff\x01b\xfe\xc0\x07\x041e-3";
    let expiring = format!("HSET twin a 1 b x\nHPEXPIREAT twin {DEADLINE} FIELDS 1 a");
    let fields = [Str("a"), Int(1), Int(DEADLINE), Str("b"), Str("x"), Int(0)];
    let deadline = length(DEADLINE.cast_unsigned());
    let mut uncounted = listpack(&[Str("a"), Int(-1)]);
    uncounted[4..6].fill(0xff);
    let cases = [
        (
            [&[1, 2][..], &strings(&["a", ""])].concat(),
            "RPUSH twin a ''",
        ),
        (packed(10, ziplist(&items)), &pushed),
        ([vec![14, 3], nodes.concat()].concat(), &pushed),
        (text_scores.into(), "ZADD twin -inf a inf b 0.001 7"),
        (packed(12, ziplist(&scores)), "ZADD twin -inf a -3 7 0.1 b"),
        (packed(13, ziplist(&items[..4])), "HSET twin 0 12 13 127"),
        (
            packed(9, zipmap(&[("a", "1"), ("b", "")])),
            "HSET twin a 1 b ''",
        ),
        (
            packed(9, zipmap(&[(&middle, &long)])),
            &format!("HSET twin {middle} {long}"),
        ),
        (packed(20, uncounted), "SADD twin a -1"),
        (packed(23, listpack(&fields)), &expiring),
        (
            [&[22, 2], &deadline[..], b"\x01a\x011\0\x01b\x01x"].concat(),
            &expiring,
        ),
        (
            [vec![0], build::compressed(b'z', 2)].concat(),
            &format!("SET twin {}", "z".repeat(529)),
        ),
    ];
    cases.map(|(body, requests)| (body, requests.into())).into()
}

/// Streams of Redis 5 and of Redis 7.0, whose groups have less than today's.
fn streams() -> [Vec<u8>; 2] {
    let nodes = [
        vec![2],
        node(1, &[1, 2]),
        node(5, &[5]),
        lengths(&[3, 9, 0]),
    ]
    .concat();
    let owners = pending(&[1, 2], &[("ann", &[2]), ("bob", &[1])]);
    let groups = |read: &[u64]| {
        let group = |name, last, pending: &[u8]| {
            [&string(name), &lengths(&[last, 0]), &lengths(read), pending].concat()
        };
        let ends = [("first", 1), ("last", 9), ("none", 0)];
        let idle = ends.map(|(name, last)| group(name, last, &[0, 0]));
        [vec![4], group("busy", 2, &owners), idle.concat()].concat()
    };
    let counters = lengths(&[1, 0, 3, 0, 8]);
    [
        [&[15], &nodes[..], &groups(&[])].concat(),
        [&[19], &nodes[..], &counters, &groups(&[2])].concat(),
    ]
}

fn check_cases(client: &mut Client) -> Result<()> {
    for (body, requests) in cases() {
        let tag = format!("tag {}", body[0]);
        assert_eq!(
            restore(client, b"k", &build::payload(&body, 12))?,
            ok(),
            "{tag}"
        );
        run_all(client, &format!("DEL twin\n{requests}"))?;
        ensure_same_value(&tag, &value(client, b"k")?, &value(client, b"twin")?)?;
    }
    Ok(())
}

#[test]
fn in_vsockv() -> Result<()> {
    check_cases(&mut Server::start()?.client()?)
}

#[test]
#[ignore = "needs Redis 7.4"]
fn in_redis() -> Result<()> {
    let (peer, server) = (strict_peer(PeerKind::Redis74, &[])?, Server::start()?);
    let (mut theirs, mut ours) = (peer.client()?, server.client()?);
    check_cases(&mut theirs).context("in Redis")?;
    for body in streams() {
        for client in [&mut theirs, &mut ours] {
            assert_eq!(restore(client, b"k", &build::payload(&body, 10))?, ok());
        }
        ensure_same_value("k", &value(&mut ours, b"k")?, &value(&mut theirs, b"k")?)?;
    }
    Ok(())
}
