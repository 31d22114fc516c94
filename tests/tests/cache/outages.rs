//! The cache does not outlast the session that keeps it fresh.

use anyhow::Result;
use vsockv_tests::shim::LINK_DOWN;
use vsockv_tests::{Client, Direction, PATIENCE, wait_for, wait_until};

use crate::rig::{POOL, Rig, say, text};
use crate::{NULL, ONE_WORKER};

fn once_it_serves(rig: &Rig) -> Result<Client> {
    wait_for("a session", PATIENCE, || Ok(rig.client("PING").ok()))
}

#[test]
fn an_invalidation_that_is_lost_with_its_session_leaves_no_entry() -> Result<()> {
    for (flags, sessions) in [(ONE_WORKER, 1), ("", 4)] {
        let mut rig = Rig::start(flags)?;
        let mut pool = rig.pool("SET k old")?;
        rig.warm_all(&mut pool, "GET k")?;
        rig.parent.hold_back();
        rig.outside("SET k new")?;
        rig.parent
            .change_next(Direction::Down, |bytes| bytes.fill(0));
        rig.release_later();
        rig.tunnel.process.wait_for_log(LINK_DOWN)?;
        rig.tunnel.wait_for_sessions(sessions + 1)?;
        pool.clear();
        for _ in 0..POOL {
            let mut client = once_it_serves(&rig)?;
            rig.warm(&mut client, "GET other")?;
            assert_eq!(say(&mut client, "GET k")?, text("new"));
            assert_eq!(rig.warm(&mut client, "GET k")?, text("new"));
            pool.push(client);
        }
    }
    Ok(())
}

#[test]
fn nothing_is_served_while_the_server_is_down_or_of_its_data_afterwards() -> Result<()> {
    let mut rig = Rig::start("")?;
    let mut pool = rig.pool("SET k old")?;
    rig.warm_all(&mut pool, "GET k")?;
    rig.stack.server.process.kill()?;
    (pool.iter_mut()).try_for_each(Client::expect_closed)?;
    wait_until("a refusal", || {
        let reply = say(&mut rig.tunnel.client()?, "GET k").unwrap_or_default();
        assert_ne!(reply, text("old"));
        Ok(reply.contains("has no attested session"))
    })?;
    rig.stack.restart_server()?;
    rig.outsider = rig.stack.server.client()?;
    rig.tunnel.wait_for_sessions(8)?;
    pool.clear();
    for _ in 0..POOL {
        let mut client = once_it_serves(&rig)?;
        assert_eq!(rig.warm(&mut client, "GET k")?, NULL);
        pool.push(client);
    }
    rig.outside("SET k new")?;
    for client in &mut pool {
        wait_until("the new server's invalidation", || {
            Ok(say(client, "GET k")? == text("new"))
        })?;
    }
    Ok(())
}

#[test]
fn a_tunnel_with_a_cache_stops_in_order() -> Result<()> {
    let mut rig = Rig::start("")?;
    let mut pool = rig.pool("SET k v")?;
    rig.warm_all(&mut pool, "GET k")?;
    assert!(rig.tunnel.process.terminate()?.success());
    (pool.iter_mut()).try_for_each(Client::expect_closed)
}
