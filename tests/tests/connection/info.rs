//! INFO and TIME, whose figures are checked against what the test has done.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use vsockv_tests::client::info_field;
use vsockv_tests::{Client, Peer, PeerKind, Server, Stack, wait_until};

use crate::{OK, PONG, ask};

fn titles(client: &mut Client, request: &str) -> Result<String> {
    let reply = ask(client, request)?;
    let titles = reply.text()?.lines().filter_map(|l| l.strip_prefix("# "));
    Ok(titles.collect::<Vec<_>>().join(" "))
}

#[test]
fn sections_come_once_and_in_their_own_order() -> Result<()> {
    let server = Server::start()?;
    let mut client = server.client()?;
    let start = "Server Clients Memory Persistence Stats Replication CPU Link Modules";
    for (request, middle) in [
        ("INFO", "Errorstats"),
        ("INFO latencystats default", "Errorstats Latencystats"),
        ("INFO ALL", "Commandstats Errorstats Latencystats"),
        (
            "INFO cpu everything",
            "Commandstats Errorstats Latencystats",
        ),
    ] {
        let expected = format!("{start} {middle} Cluster Keyspace");
        assert_eq!(titles(&mut client, request)?, expected);
    }
    assert_eq!(titles(&mut client, "INFO link SERVER link")?, "Server Link");
    Ok(())
}

#[test]
fn the_server_section_describes_this_run() -> Result<()> {
    let mut server = Server::start_with(&["--workers", "3"])?;
    let mut client = server.client()?;
    assert_eq!(
        client.info::<u32>("server", "process_id")?,
        server.process.id()
    );
    assert_eq!(client.info::<u32>("server", "workers")?, 3);
    assert_eq!(
        client.info::<String>("server", "listeners")?,
        server.address().to_string()
    );
    assert_eq!(
        client.info::<String>("server", "vsockv_version")?,
        env!("CARGO_PKG_VERSION")
    );
    let run_id: String = client.info("server", "run_id")?;
    assert_eq!(run_id.len(), 40);
    server.restart()?;
    assert_ne!(server.client()?.info::<String>("server", "run_id")?, run_id);
    Ok(())
}

#[test]
fn time_is_the_wall_clock() -> Result<()> {
    let server = Server::start()?;
    let now = || {
        SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .map(|time| time.as_micros())
    };
    let before = now()?;
    let reply = ask(&mut server.client()?, "TIME")?;
    let part = |index: usize| anyhow::Ok(reply.items()?[index].text()?.parse::<u128>()?);
    assert!((before..=now()?).contains(&(part(0)? * 1_000_000 + part(1)?)));
    Ok(())
}

#[test]
fn counters_add_up_all_workers_until_they_are_reset() -> Result<()> {
    let stack = Stack::start()?;
    let mut observer = stack.client()?;
    // The shim's links count as connections too.
    observer.check(&["CONFIG", "RESETSTAT"], OK)?;
    for _ in 0..8 {
        let mut client = stack.client()?;
        for request in [
            "SET key value",
            "GET key",
            "GET absent",
            "GET absent",
            "NONSENSE",
        ] {
            ask(&mut client, request)?;
        }
    }
    let before = ask(&mut observer, "INFO stats")?;
    observer.check(&["CONFIG", "RESETSTAT"], OK)?;
    let after = ask(&mut observer, "INFO stats")?;
    for (field, expected) in [
        ("total_connections_received", [8, 0]),
        ("total_commands_processed", [33, 1]),
        ("keyspace_hits", [8, 0]),
        ("keyspace_misses", [16, 0]),
        ("total_error_replies", [8, 0]),
    ] {
        let shown: [u64; 2] = [
            info_field(before.text()?, field)?,
            info_field(after.text()?, field)?,
        ];
        assert_eq!(shown, expected, "{field}");
    }
    Ok(())
}

#[test]
fn the_link_section_counts_only_what_crosses_links() -> Result<()> {
    const REQUESTS: u32 = 1000;
    let stack = Stack::start()?;
    let (mut direct, mut client) = (stack.server.client()?, stack.client()?);
    direct.check(&["CONFIG", "RESETSTAT"], OK)?;
    client.send_raw("PING\r\n".repeat(REQUESTS as usize))?;
    (0..REQUESTS).try_for_each(|_| client.expect(PONG))?;
    // A worker counts a write after making it, and so perhaps after the client has read it.
    let reply_bytes = PONG.len() * REQUESTS as usize;
    wait_until("the replies to be counted", || {
        Ok(direct.info::<usize>("link", "link_bytes_written")? > reply_bytes)
    })?;

    let info = ask(&mut direct, "INFO link")?;
    let field = |name: &str| info_field::<f64>(info.text()?, name);
    assert_eq!(field("links")?, stack.links() as f64);
    assert_eq!(field("link_errors")?, 0.0);
    assert_eq!(field("link_requests")?, f64::from(REQUESTS));
    assert!(field("link_bytes_read")? > f64::from(REQUESTS * 6));
    assert!(field("link_batches_read")? >= 1.0 && field("link_batches_written")? >= 1.0);
    for (mean, total, count) in [
        ("link_requests_per_read", "link_requests", "link_reads"),
        ("link_requests_per_write", "link_requests", "link_writes"),
        ("link_bytes_per_read", "link_bytes_read", "link_reads"),
        ("link_bytes_per_write", "link_bytes_written", "link_writes"),
    ] {
        assert!(
            (field(mean)? - field(total)? / field(count)?).abs() < 0.01,
            "{mean}"
        );
    }
    stack.shim.process.kill()?;
    wait_until("the links to end", || {
        Ok(direct.info::<usize>("link", "links")? == 0)
    })
}

#[test]
fn memory_follows_the_keys_and_remembers_a_peak_that_no_info_saw() -> Result<()> {
    const VALUE_BYTES: usize = 8 << 20;
    let server = Server::start()?;
    let mut client = server.client()?;
    client.check(&["SET", "key", &"v".repeat(VALUE_BYTES)], OK)?;
    // The rate and the peak are sampled together, and only a sample after the SET counts these.
    wait_until("a sample", || {
        client.send_raw("PING\r\n".repeat(100))?;
        (0..100).try_for_each(|_| client.expect(PONG))?;
        Ok(client.info::<u64>("stats", "instantaneous_ops_per_sec")? > 2)
    })?;
    client.check(&["SET", "key", &"v".repeat(VALUE_BYTES / 2)], OK)?;
    let used: usize = client.info("memory", "used_memory")?;
    assert!((VALUE_BYTES / 2..VALUE_BYTES).contains(&used), "{used}");
    assert!(client.info::<usize>("memory", "used_memory_peak")? >= VALUE_BYTES);
    assert!(client.info::<usize>("memory", "used_memory_rss")? >= VALUE_BYTES / 2);
    Ok(())
}

#[test]
fn the_keyspace_section_counts_expiring_keys() -> Result<()> {
    let server = Server::start()?;
    let mut client = server.client()?;
    for request in ["SELECT 9", "SET a 1", "SET b 1 EX 1000", "SET c 1 EX 3000"] {
        ask(&mut client, request)?;
    }
    let line: String = client.info("keyspace", "db9")?;
    let mean = line.trim_start_matches("keys=3,expires=2,avg_ttl=");
    let mean: u64 = mean.trim_end_matches(",subexpiry=0").parse()?;
    assert!((1_900_000..=2_000_000).contains(&mean), "{line}");
    Ok(())
}

#[test]
#[ignore = "needs Redis 7.4"]
fn fields_have_the_names_and_sections_that_redis_gives_them() -> Result<()> {
    let (server, redis) = (Server::start()?, Peer::start(PeerKind::Redis74)?);
    let (mut ours, mut theirs) = (server.client()?, redis.client()?);
    let mut own_fields = Vec::new();
    for title in titles(&mut ours, "INFO")?
        .split(' ')
        .filter(|&title| title != "Link")
    {
        let request = format!("INFO {title}");
        let (section, known) = (ask(&mut ours, &request)?, ask(&mut theirs, &request)?);
        for (name, _) in section.text()?.lines().filter_map(|l| l.split_once(':')) {
            if info_field::<String>(known.text()?, name).is_err() {
                own_fields.push(name.to_owned());
            }
        }
    }
    let expected = "vsockv_version workers listeners used_memory_fragments maxmemory_ceiling \
                    maxmemory_ceiling_human compactions";
    assert_eq!(own_fields.join(" "), expected);
    Ok(())
}
