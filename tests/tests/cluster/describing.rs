//! What a node tells clients about its cluster.

use std::fs;

use anyhow::Result;
use aws_lc_rs::digest::{SHA256, digest};
use tempfile::NamedTempFile;
use vsockv_tests::cluster::key_in;
use vsockv_tests::{Reply, Server, ask, bulk};

use crate::{check_error, cluster_info};

/// Nobody dials these addresses, since nodes never talk to each other.
const CANONICAL: &str = "\
east kv.example:7000 0-99 16383
north 192.0.2.1:7001 100-199
west [2001:db8::6]:7002 200-16382
";
/// The same, as an editor on Windows might save it.
const SPELT: &str = "\u{feff}# Three nodes\r\n\r\nwest\t[2001:db8::6]:7002 300-16382 200-299\r\n\
    north 192.0.2.1:7001 100-199 # the smallest\r\neast kv.example:7000 16383 0-99";

fn start(name: &str, map: &str) -> Result<Server> {
    let file = NamedTempFile::new()?;
    fs::write(&file, map)?;
    let map = format!("--cluster-map={}", file.path().display());
    Server::start_with(&["--cluster-enabled=yes", &map, "--cluster-myself", name])
}

fn id_of(name: &str) -> Result<String> {
    let server = start(name, CANONICAL)?;
    let id = ask(&mut server.client()?, "CLUSTER MYID")?;
    Ok(id.text()?.to_owned())
}

/// A reply on one line, with brackets for lists and braces for maps.
pub(crate) fn outline(reply: &Reply) -> String {
    let pair = |(name, value): &(Reply, Reply)| format!("{}={}", outline(name), outline(value));
    match reply {
        Reply::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(outline)).join(" ")),
        Reply::Map(pairs) => format!("{{{}}}", Vec::from_iter(pairs.iter().map(pair)).join(" ")),
        Reply::Integer(number) => format!(":{number}"),
        Reply::Bulk(bytes) => String::from_utf8_lossy(bytes).into(),
        other => format!("{other:?}"),
    }
}

#[test]
fn a_node_names_the_others_by_the_ids_that_they_give_themselves() -> Result<()> {
    let [east, north, west] = [id_of("east")?, id_of("north")?, id_of("west")?];
    assert!(east != north && north != west && west != east);
    let server = start("north", CANONICAL)?;
    let mut client = server.client()?;

    let slots = format!(
        "[[:0 :99 [kv.example :7000 {east} []]] [:100 :199 [192.0.2.1 :7001 {north} []]] \
         [:200 :16382 [2001:db8::6 :7002 {west} []]] [:16383 :16383 [kv.example :7000 {east} []]]]"
    );
    assert_eq!(outline(&ask(&mut client, "CLUSTER SLOTS")?), slots);
    let nodes = format!(
        "{east} kv.example:7000@0 master - 0 0 1 connected 0-99 16383\n\
         {north} 192.0.2.1:7001@0 myself,master - 0 0 2 connected 100-199\n\
         {west} 2001:db8::6:7002@0 master - 0 0 3 connected 200-16382\n"
    );
    client.check(&["CLUSTER", "NODES"], bulk(nodes))?;
    client.check(&["CLUSTER", "REPLICAS", &west], "*0\r\n")?;
    client.check(&["CLUSTER", "COUNT-FAILURE-REPORTS", &west], ":0\r\n")?;
    client.check(&["CLUSTER", "LINKS"], "*0\r\n")?;

    ask(&mut client, "HELLO 3")?;
    let shard = |slots: &str, id: &str, host: &str, port: u16| {
        format!(
            "{{slots=[{slots}] nodes=[{{id={id} port=:{port} tls-port=:{port} ip={host} \
             endpoint={host} role=master replication-offset=:0 health=online}}]}}"
        )
    };
    let shards = [
        shard(":0 :99 :16383 :16383", &east, "kv.example", 7000),
        shard(":100 :199", &north, "192.0.2.1", 7001),
        shard(":200 :16382", &west, "2001:db8::6", 7002),
    ];
    let reply = outline(&ask(&mut client, "CLUSTER SHARDS")?);
    assert_eq!(reply, format!("[{}]", shards.join(" ")));
    Ok(())
}

#[test]
fn each_end_of_a_range_goes_to_its_owner() -> Result<()> {
    let server = start("north", CANONICAL)?;
    let mut client = server.client()?;
    for (slot, expected) in [
        (0, "-MOVED 0 kv.example:7000"),
        (99, "-MOVED 99 kv.example:7000"),
        (100, "$-1"),
        (199, "$-1"),
        (200, "-MOVED 200 2001:db8::6:7002"),
        (16382, "-MOVED 16382 2001:db8::6:7002"),
        (16383, "-MOVED 16383 kv.example:7000"),
    ] {
        client.check(&["GET", &key_in(slot..=slot)], format!("{expected}\r\n"))?;
    }
    Ok(())
}

#[test]
fn every_spelling_of_a_map_has_one_text_and_one_hash() -> Result<()> {
    let hash = hex::encode(digest(&SHA256, CANONICAL.as_bytes()));
    for file in [CANONICAL, SPELT] {
        let server = start("west", file)?;
        let mut client = server.client()?;
        client.check(&["CLUSTER", "MAP"], bulk(format!("west\n{CANONICAL}")))?;
        assert_eq!(cluster_info(&mut client, "cluster_map_sha256")?, hash);
    }
    Ok(())
}

#[test]
fn info_and_help_tell_of_cluster_mode() -> Result<()> {
    let server = start("west", CANONICAL)?;
    let mut client = server.client()?;
    assert_eq!(client.info::<String>("server", "redis_mode")?, "cluster");
    for (field, value) in [
        ("cluster_state", "ok"),
        ("cluster_slots_assigned", "16384"),
        ("cluster_slots_ok", "16384"),
        ("cluster_known_nodes", "3"),
        ("cluster_size", "3"),
    ] {
        assert_eq!(cluster_info(&mut client, field)?, value, "{field}");
    }
    let help = outline(&ask(&mut client, "CLUSTER HELP")?);
    for subcommand in ["SLOTS", "SHARDS", "KEYSLOT", "MAP", "CLAIM"] {
        assert!(help.contains(subcommand), "{help}");
    }
    Ok(())
}

#[test]
fn a_server_by_itself_has_no_slots() -> Result<()> {
    let server = Server::start()?;
    let mut client = server.client()?;
    for request in [
        "CLUSTER SLOTS",
        "CLUSTER MAP",
        "CLUSTER CLAIM x",
        "READONLY",
    ] {
        check_error(&mut client, request, &["cluster support disabled"])?;
    }
    assert_eq!(client.info::<u8>("cluster", "cluster_enabled")?, 0);
    client.check(&["MGET", "{this}", "{that}"], "*2\r\n$-1\r\n$-1\r\n")
}
