//! Runs tables of requests and their exact replies.
//!
//! Each line is `request => reply`. The request is sent as an inline command, so it may use
//! quotes and escapes. In the reply, `|` stands for CRLF, and the last CRLF is left out.

use anyhow::{Context, Result};
use vsockv_tests::Client;

/// Makes two tests of a table. One runs it on a new server, through the shim; the other has
/// Redis 7.4 confirm that its replies are the right ones.
macro_rules! table {
    ($name:ident, $table:literal) => {
        mod $name {
            use vsockv_tests::{Peer, PeerKind, Stack};

            use crate::table::check_on;

            #[test]
            fn in_vsockv() -> anyhow::Result<()> {
                check_on(&mut Stack::start()?.client()?, $table)
            }

            #[test]
            #[ignore = "needs Redis 7.4"]
            fn in_redis() -> anyhow::Result<()> {
                check_on(&mut Peer::start(PeerKind::Redis74)?.client()?, $table)
            }
        }
    };
}
pub(crate) use table;

pub(crate) fn check_on(client: &mut Client, table: &str) -> Result<()> {
    for line in table.trim().lines().map(str::trim) {
        let (request, reply) = line.split_once(" => ").context("a line lacks its arrow")?;
        client.send_raw(format!("{request}\r\n"))?;
        let expected = reply.replace('|', "\r\n") + "\r\n";
        client.expect(expected).with_context(|| line.to_owned())?;
    }
    Ok(())
}
