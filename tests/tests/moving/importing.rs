//! `vsockv import` of files.

use std::fs;

use anyhow::{Context, Result};
use vsockv_tests::ask;

use crate::build::{self, file, key, length, packed, string};
use crate::content::{ensure_same, ensure_same_value, everything, keys, value};
use crate::{Enclave, MIB, PEERS, encodings, run_all, samples, strict_peer};

const NOTHING: &str = "nothing was written";
const LIBRARY: &str = "#!lua name=l\nredis.register_function('f', function() return 1 end)";

fn text(name: &str, value: &str) -> Vec<u8> {
    key(name, &packed(0, value))
}

/// More sound keys than one round of requests has.
fn many() -> Vec<u8> {
    Vec::from_iter((0..3000).flat_map(|index| text(&format!("key{index}"), "value")))
}

#[test]
#[ignore = "needs Redis 7.4, Redis 8.8 and Valkey 9.1"]
fn the_file_of_each_peer_arrives_whole() -> Result<()> {
    let enclave = Enclave::start(&[])?;
    let folder = enclave.folder.path().display().to_string();
    // These policies add a record to each key.
    for (kind, policy) in PEERS
        .into_iter()
        .zip(["allkeys-lru", "allkeys-lfu", "noeviction"])
    {
        let name = format!("{kind:?}.rdb");
        let flags = [
            "--dir",
            &folder,
            "--dbfilename",
            &name,
            "--maxmemory-policy",
            policy,
        ];
        let peer = strict_peer(kind, &flags)?;
        let (mut theirs, mut ours) = (peer.client()?, enclave.client()?);
        samples::fill_all(&mut theirs)?;
        run_all(&mut theirs, "SAVE")?;
        let (summary, expected) = (
            enclave.run(&format!("import {name}"))?,
            everything(&mut theirs)?,
        );
        ensure_same(&everything(&mut ours)?, &expected).context(name)?;
        for part in [
            &format!(" {} keys", expected.len() - 1),
            "0 3 15",
            "libraries   2",
        ] {
            assert!(summary.contains(part), "{summary}");
        }
        run_all(&mut ours, "FLUSHALL\nFUNCTION FLUSH")?;
    }
    Ok(())
}

#[test]
fn old_files_and_encodings_arrive_with_their_expiry_and_use() -> Result<()> {
    let enclave = Enclave::start(&[])?;
    let (mut client, cases) = (enclave.client()?, encodings::cases());
    let mut records = Vec::from_iter(
        cases
            .iter()
            .enumerate()
            .map(|(at, it)| key(&at.to_string(), &it.0)),
    );
    records.extend([
        [&[253], &i32::MAX.to_le_bytes()[..], &text("seconds", "v")].concat(),
        [&[252], &1i64.to_le_bytes()[..], &text("expired", "v")].concat(),
        [vec![248], length(50_000), text("idle", "v")].concat(),
        vec![244, 1, 2, 3],
    ]);
    // Version 4 has no checksum.
    let old = [b"REDIS0004", &records.concat()[..], &[255]].concat();
    fs::write(enclave.path("old.rdb"), old)?;
    let summary = enclave.run("import old.rdb")?;
    assert!(
        summary.contains("1 keys that had expired") && summary.contains("no checksum"),
        "{summary}"
    );
    client.check(&["EXPIRETIME", "seconds"], format!(":{}\r\n", i32::MAX))?;
    client.check(&["EXISTS", "expired"], ":0\r\n")?;
    assert!((50_000..51_000).contains(&ask(&mut client, "OBJECT IDLETIME idle")?.integer()?));
    for (index, (_, requests)) in cases.iter().enumerate() {
        run_all(&mut client, &format!("DEL twin\n{requests}"))?;
        let name = index.to_string();
        ensure_same_value(
            &name,
            &value(&mut client, name.as_bytes())?,
            &value(&mut client, b"twin")?,
        )?;
    }
    Ok(())
}

#[test]
fn a_flaw_anywhere_in_a_file_is_named_before_anything_is_written() -> Result<()> {
    let enclave = Enclave::start(&["--proto-max-bulk-len", "1mb"])?;
    let start = [packed(245, LIBRARY), many()].concat();
    let ending = |last: &[u8]| file("REDIS0011", &[&start, last].concat());
    let sound = ending(&text("last", "value"));
    let flipped = |back: usize| {
        let mut bytes = sound.clone();
        bytes[sound.len() - back] ^= 0x40;
        bytes
    };
    let module = [vec![7], build::module("ReJSON-RL"), vec![0]].concat();
    let module_data = [
        vec![247],
        build::module("scdtype00"),
        vec![2, 1, 5],
        string("x"),
        vec![0],
    ]
    .concat();
    let twice = [vec![2, 2], string("a"), string("a")].concat();
    #[rustfmt::skip]
    let cases: [(Vec<u8>, &[&str]); _] = [
        (b"hello, world".into(), &["no RDB file"]),
        (Vec::new(), &["truncated"]),
        (file("REDIS0079", &start), &["RDB version 79"]),
        (sound[..sound.len() - 11].into(), &["truncated", "key \"last\""]),
        (sound[..sound.len() - 1].into(), &["truncated"]),
        (flipped(11), &["checksum is wrong"]),
        (flipped(21), &["checksum is wrong", "RDB type 64"]),
        ([&sound[..], b"*1\r\n"].concat(), &["bytes follow its end"]),
        (ending(&key("doc", &module)), &["module type 'ReJSON-RL'", "key \"doc\" in database 0"]),
        (ending(&module_data), &["'scdtype00'", "--skip-module-data"]),
        (ending(&key("set", &twice)), &["key \"set\"", "comes twice"]),
        (ending(&[vec![254, 16], text("far", "v")].concat()), &["database 16", "raise `databases`"]),
        (ending(&text("large", &"x".repeat(MIB))), &["key \"large\"", "proto-max-bulk-len"]),
        (ending(&text("huge", &"x".repeat(3 * MIB))), &["key \"huge\"", "proto-max-bulk-len"]),
    ];
    let mut client = enclave.client()?;
    for (bytes, parts) in cases {
        fs::write(enclave.path("dump.rdb"), bytes)?;
        enclave.refuses("import dump.rdb", &[parts, &[NOTHING]].concat())?;
    }
    assert!(keys(&mut client)?.is_empty());
    client.check(&["FUNCTION", "LIST"], "*0\r\n")?;

    fs::write(enclave.path("dump.rdb"), ending(&module_data))?;
    assert!(
        enclave
            .run("import dump.rdb --skip-module-data")?
            .contains("scdtype00")
    );
    client.check(&["DBSIZE"], ":3000\r\n")
}

#[test]
fn what_exists_stops_it_unless_it_may_be_replaced() -> Result<()> {
    let enclave = Enclave::start(&[])?;
    let mut client = enclave.client()?;
    let records = [
        packed(245, LIBRARY),
        many(),
        vec![254, 3],
        text("taken", "new"),
    ];
    fs::write(
        enclave.path("dump.rdb"),
        file("REDIS0010", &records.concat()),
    )?;
    run_all(&mut client, "SET taken elsewhere\nSELECT 3\nSET taken old")?;
    enclave.refuses(
        "import dump.rdb",
        &["\"taken\" in database 3", "--replace", NOTHING],
    )?;
    client.check(&["RENAME", "taken", "kept"], crate::OK)?;
    client.check(
        &["FUNCTION", "LOAD", &LIBRARY.replace('1', "2")],
        "$1\r\nl\r\n",
    )?;
    enclave.refuses(
        "import dump.rdb",
        &["Library l already exists", "--replace", NOTHING],
    )?;
    assert_eq!(keys(&mut enclave.client()?)?, [b"taken"]);

    run_all(&mut client, "SET taken old")?;
    enclave.run("import dump.rdb --replace")?;
    client.check(
        &["MGET", "taken", "kept"],
        "*2\r\n$3\r\nnew\r\n$3\r\nold\r\n",
    )?;
    client.check(&["FCALL", "f", "0"], ":1\r\n")
}

#[test]
fn a_refusal_midway_names_its_key_and_counts_what_was_written() -> Result<()> {
    let enclave = Enclave::start(&[])?;
    let mut client = enclave.client()?;
    run_all(&mut client, "ACL SETUSER mover on >secret ~key* +restore")?;
    fs::write(enclave.path("password"), "secret")?;
    fs::write(
        enclave.path("dump.rdb"),
        file("REDIS0010", &[many(), text("other", "v")].concat()),
    )?;
    let words = "import dump.rdb --user mover --password-file password";
    enclave.refuses(words, &["key \"other\"", "NOPERM", " 3000 keys"])?;
    client.check(&["DBSIZE"], ":3000\r\n")
}

#[test]
fn an_import_that_is_evicted_does_not_succeed() -> Result<()> {
    let enclave = Enclave::start(&["--maxmemory", "8mb", "--maxmemory-policy", "allkeys-lru"])?;
    let value = "v".repeat(4000);
    let records = (0..6000).flat_map(|index| text(&format!("key{index}"), &value));
    fs::write(
        enclave.path("dump.rdb"),
        file("REDIS0010", &Vec::from_iter(records)),
    )?;
    enclave.refuses("import dump.rdb", &["evicted", "maxmemory"])
}
