//! Users that a redis.conf declares.

use anyhow::Result;
use tempfile::NamedTempFile;
use vsockv_tests::{Reply, Server};

use crate::{NOAUTH, OK, ask, check};

const HASH: &str = "f52fbd32b2b3b86ff88ef6c490628285f482af15ddcb29541f94bcf526a3f6c7";

#[test]
fn a_file_declares_users() -> Result<()> {
    let file = NamedTempFile::new()?;
    let lines = [
        "user default off",
        &format!("user admin on #{HASH} ~* +@all"),
        "user app on \">two words\" '<two words' >hunter2 %R~a:* +@read ( ~b +set )",
        "acl-pubsub-default allchannels",
    ];
    std::fs::write(&file, lines.join("\n"))?;
    let server = Server::start_with(&[&file.path().to_string_lossy()])?;
    let mut client = server.client()?;
    check(&mut client, "PING", NOAUTH)?;
    check(&mut client, "AUTH admin hunter2", OK)?;
    let list = ask(&mut client, "ACL LIST")?;
    assert_eq!(
        list.items()?
            .iter()
            .map(Reply::text)
            .collect::<Result<Vec<_>>>()?,
        [
            &format!("user admin on sanitize-payload #{HASH} ~* &* +@all"),
            &format!(
                "user app on sanitize-payload #{HASH} %R~a:* &* -@all +@read (~b &* -@all +set)"
            ),
            "user default off sanitize-payload &* -@all",
        ]
    );
    // At run time the default holds only for what is made afterwards.
    check(
        &mut client,
        "CONFIG SET acl-pubsub-default resetchannels",
        OK,
    )?;
    assert_eq!(ask(&mut client, "ACL LIST")?, list);
    Ok(())
}
