//! A real client library, the `redis` crate, through the shim.

use std::collections::HashMap;

use anyhow::Result;
use redis::{Commands, InfoDict, cmd, pipe};
use vsockv_tests::{PATIENCE, Stack};

use crate::client_field;

#[test]
fn the_redis_crate_works_in_both_protocols() -> Result<()> {
    let stack = Stack::start()?;
    let port = stack.address().port()?;
    for protocol in ["2", "3"] {
        let url =
            format!("redis://default:any@127.0.0.1:{port}/{protocol}?protocol=resp{protocol}");
        let mut connection = redis::Client::open(url)?.get_connection_with_timeout(PATIENCE)?;
        connection.set_read_timeout(Some(PATIENCE))?;

        let line: String = cmd("CLIENT").arg("INFO").query(&mut connection)?;
        assert_eq!(client_field(&line, "resp")?, protocol);
        assert_eq!(client_field(&line, "db")?, protocol);
        assert_eq!(client_field(&line, "lib-name")?, "redis-rs");

        assert_eq!(connection.get::<_, Option<i64>>("count")?, None);
        let mut pipeline = pipe();
        pipeline.set("count", 40).ignore().incr("count", 2).ping();
        assert_eq!(
            pipeline.query::<(i64, String)>(&mut connection)?,
            (42, "PONG".into())
        );

        let info: InfoDict = cmd("INFO").query(&mut connection)?;
        let keys: Option<String> = info.get(&format!("db{protocol}"));
        assert_eq!(
            keys.as_deref(),
            Some("keys=1,expires=0,avg_ttl=0,subexpiry=0")
        );

        let settings: HashMap<String, String> =
            cmd("CONFIG").arg(&["GET", "*"]).query(&mut connection)?;
        assert_eq!(settings["databases"], "16");

        let refusal = cmd("SELECT").arg(16).exec(&mut connection).unwrap_err();
        assert_eq!(refusal.detail(), Some("DB index is out of range"));
    }
    Ok(())
}
