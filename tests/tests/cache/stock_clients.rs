//! Unmodified clients, which know nothing of the cache.

use std::process::Command;

use anyhow::Result;
use redis::Commands;
use vsockv_tests::{PATIENCE, PeerKind, Process};

use crate::rig::Rig;

/// Each client reads one key at least this often.
const READS: u64 = 1000;

/// Runs a client with the tunnel's port, and fails unless nine reads in ten stayed on its side.
fn assert_mostly_cached(run: impl FnOnce(&str) -> Result<()>) -> Result<()> {
    let mut rig = Rig::start("--requirepass secret")?;
    rig.outside("AUTH secret")?;
    run(&rig.tunnel.address().port()?.to_string())?;
    let crossed = rig.server_reads()?;
    assert!((1..=READS / 10).contains(&crossed), "{crossed}");
    Ok(())
}

fn redis_tool(name: &str, port: &str, arguments: &str) -> Result<String> {
    let mut tool = Command::new(PeerKind::Redis.tool(name)?);
    tool.args(["-p", port, "-a", "secret"]);
    Process::run(tool.args(arguments.split(' ')), PATIENCE)
}

#[test]
fn the_redis_crate() -> Result<()> {
    assert_mostly_cached(|port| {
        let url = format!("redis://default:secret@127.0.0.1:{port}/3?protocol=resp3");
        let mut connection = redis::Client::open(url)?.get_connection_with_timeout(PATIENCE)?;
        connection.set_read_timeout(Some(PATIENCE))?;
        for count in 1..=10 {
            assert_eq!(connection.incr::<_, _, u64>("count", 1)?, count);
            for _ in 0..READS / 10 {
                assert_eq!(connection.get::<_, u64>("count")?, count);
            }
        }
        Ok(())
    })
}

#[test]
#[ignore = "needs Redis 8.8's tools"]
fn redis_cli() -> Result<()> {
    assert_mostly_cached(|port| {
        redis_tool("redis-cli", port, "SET colour teal")?;
        let output = redis_tool("redis-cli", port, &format!("-r {READS} GET colour"))?;
        assert_eq!(output.matches("teal").count() as u64, READS);
        Ok(())
    })
}

#[test]
#[ignore = "needs Redis 8.8's tools"]
fn redis_benchmark() -> Result<()> {
    assert_mostly_cached(|port| {
        let arguments = format!("--csv -c 8 -P 2 -n {} -d 1000 -t set,get", 2 * READS);
        assert!(redis_tool("redis-benchmark", port, &arguments)?.contains("\"GET\""));
        Ok(())
    })
}

#[test]
#[ignore = "needs Debian's python3-redis"]
fn redis_py() -> Result<()> {
    const SCRIPT: &str = "
import sys, redis
writer, reader = (redis.Redis('127.0.0.1', int(sys.argv[1]), password='secret') for _ in range(2))
for count in range(10):
    writer.pipeline().hset('row', 'count', count).expire('row', 900).execute()
    for _ in range(int(sys.argv[2]) // 10):
        assert reader.hgetall('row') == {b'count': b'%d' % count}";
    assert_mostly_cached(|port| {
        let mut python = Command::new("/usr/bin/python3");
        Process::run(
            python.args(["-c", SCRIPT, port, &READS.to_string()]),
            PATIENCE,
        )
        .map(drop)
    })
}
