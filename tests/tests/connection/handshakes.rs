//! What client libraries send when they connect, as recorded against Redis, and what they read.

use anyhow::Result;
use vsockv_tests::client::info_field;
use vsockv_tests::{Client, Reply, Stack, encode};

use crate::{ask, client_field, entries};

/// Redis 8.8 refuses this too, and the libraries expect that.
const MAINTENANCE: &str = "CLIENT MAINT_NOTIFICATIONS ON moving-endpoint-type internal-ip";
const VERSION: &str = "CLIENT SETINFO LIB-VER 1.2.3";

const HANDSHAKES: [(&str, &[&str]); 12] = [
    (
        "redis-py, Django, limits",
        &[
            "HELLO 3",
            MAINTENANCE,
            "CLIENT SETNAME app",
            "CLIENT SETINFO LIB-NAME redis-py",
            VERSION,
            "SELECT 2",
        ],
    ),
    (
        "redis-py in RESP2",
        &["CLIENT SETINFO LIB-NAME redis-py", VERSION],
    ),
    (
        "Celery",
        &[
            "PING",
            "HELLO 3",
            MAINTENANCE,
            "CLIENT SETINFO LIB-NAME redis-py(celery_v5.7.0)",
            VERSION,
        ],
    ),
    (
        "RQ",
        &[
            "HELLO 3",
            MAINTENANCE,
            "CLIENT SETNAME worker",
            "CLIENT INFO",
            "INFO server",
        ],
    ),
    (
        "ioredis, BullMQ",
        &[
            "HELLO 3",
            "CLIENT SETNAME bull:cQ==",
            "CLIENT SETINFO LIB-NAME ioredis",
            VERSION,
            MAINTENANCE,
            "INFO",
            "INFO",
        ],
    ),
    (
        "node-redis",
        &[
            "HELLO 3",
            "CLIENT SETINFO LIB-NAME node-redis",
            VERSION,
            MAINTENANCE,
        ],
    ),
    (
        "go-redis",
        &[
            "hello 3",
            MAINTENANCE,
            "client setinfo LIB-NAME go-redis(,go1.26.8)",
            VERSION,
        ],
    ),
    ("Sidekiq", &["select 1", "info"]),
    ("phpredis", &["SELECT 1", "ECHO nonce"]),
    (
        "Jedis",
        &[
            "HELLO 2",
            "CLIENT SETNAME app",
            "CLIENT SETINFO LIB-NAME jedis",
            VERSION,
        ],
    ),
    (
        "Lettuce",
        &[
            "HELLO 3",
            "SELECT 6",
            "CLIENT SETINFO lib-name Lettuce",
            "CLIENT SETINFO lib-ver 7.9.0",
            MAINTENANCE,
            "CONFIG GET notify-keyspace-events",
            "CONFIG SET notify-keyspace-events Egx",
        ],
    ),
    ("Redisson", &["PING", "PING", "INFO SERVER"]),
];

#[test]
fn every_handshake_succeeds_as_one_pipeline() -> Result<()> {
    let stack = Stack::start()?;
    for (library, requests) in HANDSHAKES {
        let mut client = stack.client()?;
        let wire = |request: &&str| encode(&request.split(' ').collect::<Vec<_>>());
        client.send_raw(requests.iter().flat_map(wire).collect::<Vec<u8>>())?;
        for &request in requests {
            if request == MAINTENANCE {
                client.expect(
                    "-ERR unknown subcommand 'MAINT_NOTIFICATIONS'. Try CLIENT HELP.\r\n",
                )?;
            } else {
                let reply = client.read_reply()?;
                assert!(
                    !matches!(reply, Reply::Error(_)),
                    "{library}: {request}: {reply:?}"
                );
            }
        }
        assert_took_effect(&mut client, requests)?;
    }
    Ok(())
}

#[test]
fn hello_and_info_have_what_libraries_read() -> Result<()> {
    let stack = Stack::start()?;
    let mut client = stack.client()?;
    let hello = entries(&ask(&mut client, "HELLO 3")?)?;
    let version = hello["version"].text()?;
    let numbers: Result<Vec<u32>, _> = version.split('.').map(str::parse).collect();
    assert!(matches!(numbers?[..], [7, 4, _]), "{version}");

    let info = ask(&mut client, "INFO")?;
    let field = |name| info_field::<String>(info.text()?, name);
    for (name, expected) in [
        ("redis_version", version),
        ("loading", "0"),
        ("maxmemory_policy", "noeviction"),
        ("uptime_in_days", "0"),
        ("connected_clients", "1"),
    ] {
        assert_eq!(field(name)?, expected, "{name}");
    }
    assert!(field("os")?.starts_with("Linux "));
    for name in ["used_memory_human", "used_memory_peak_human"] {
        assert!(field(name)?.ends_with(['B', 'K', 'M']), "{name}");
    }
    // BullMQ would take either for the version of another server.
    assert!(field("valkey_version").is_err() && field("dragonfly_version").is_err());
    Ok(())
}

fn assert_took_effect(client: &mut Client, requests: &[&str]) -> Result<()> {
    let line = ask(client, "CLIENT INFO")?;
    for (keyword, field, otherwise) in [
        ("hello", "resp", "2"),
        ("select", "db", "0"),
        ("setname", "name", ""),
        ("lib-name", "lib-name", ""),
        ("lib-ver", "lib-ver", ""),
    ] {
        let mut words = requests.iter().flat_map(|request| request.split(' '));
        let given = words
            .find(|word| word.eq_ignore_ascii_case(keyword))
            .and(words.next());
        assert_eq!(
            client_field(line.text()?, field)?,
            given.unwrap_or(otherwise)
        );
    }
    Ok(())
}
