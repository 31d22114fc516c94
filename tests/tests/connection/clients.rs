//! What clients see of each other and do to each other, across workers.

use anyhow::{Context, Result};
use vsockv_tests::server::WORKERS;
use vsockv_tests::{Address, Client, Peer, PeerKind, Server, Stack, wait_until};

use crate::{OK, PONG, ask, client_field, is_served, on_both_paths};

/// Enough clients to reach every worker, with their ids.
fn crowd(address: &Address) -> Result<Vec<(i64, Client)>> {
    let join = |_| {
        let mut client = Client::connect(address)?;
        Ok((ask(&mut client, "CLIENT ID")?.integer()?, client))
    };
    (0..WORKERS * 3).map(join).collect()
}

fn listed_ids(client: &mut Client, options: &str) -> Result<Vec<i64>> {
    let list = ask(client, &format!("CLIENT LIST {options}"))?;
    let id = |line| Ok(client_field(line, "id")?.parse()?);
    list.text()?.lines().map(id).collect()
}

fn field_of(observer: &mut Client, id: i64, name: &str) -> Result<String> {
    client_field(
        ask(observer, &format!("CLIENT LIST ID {id}"))?.text()?,
        name,
    )
}

fn own_address(client: &Client) -> Result<String> {
    let address = client.socket().local_addr()?.as_socket();
    Ok(address.context("not a TCP client")?.to_string())
}

#[test]
fn the_list_follows_arrivals_and_departures() -> Result<()> {
    on_both_paths(&[], |address| {
        let (ids, mut clients): (Vec<_>, Vec<_>) = crowd(address)?.into_iter().unzip();
        assert_eq!(listed_ids(&mut clients[0], "")?, ids);
        assert_eq!(listed_ids(&mut clients[0], "TYPE normal")?, ids);
        let some = format!("ID {} 999999 {}", ids[5], ids[2]);
        assert_eq!(listed_ids(&mut clients[0], &some)?, [ids[5], ids[2]]);
        clients.truncate(1);
        wait_until("the others to leave", || {
            Ok(listed_ids(&mut clients[0], "")? == ids[..1])
        })
    })
}

#[test]
fn the_list_shows_the_state_of_another_client() -> Result<()> {
    on_both_paths(&[], |address| {
        let (mut observer, mut client) = (Client::connect(address)?, Client::connect(address)?);
        let id = ask(&mut client, "CLIENT ID")?.integer()?;
        let mut assert_shown = |fields: &str| -> Result<()> {
            for (name, value) in fields.split(' ').filter_map(|f| f.split_once('=')) {
                assert_eq!(field_of(&mut observer, id, name)?, value, "{name}");
            }
            Ok(())
        };
        let port = address.port()?;
        assert_shown(&format!(
            "addr={} laddr=127.0.0.1:{port}",
            own_address(&client)?
        ))?;
        for request in [
            "HELLO 3 SETNAME app",
            "SELECT 7",
            "CLIENT SETINFO LIB-NAME lib",
            "CLIENT NO-EVICT ON",
            "CLIENT NO-TOUCH ON",
        ] {
            ask(&mut client, request)?;
        }
        assert_shown("name=app db=7 resp=3 flags=eT lib-name=lib cmd=client|no-touch")?;
        ask(&mut client, "RESET")?;
        assert_shown("name= db=0 resp=2 flags=N lib-name=lib cmd=reset")?;
        client.send_raw("ECHO unfini")?;
        wait_until("qbuf to grow", || {
            Ok(field_of(&mut observer, id, "qbuf")? == "11")
        })
    })
}

#[test]
fn kill_closes_idle_clients_of_every_worker_one_by_one() -> Result<()> {
    on_both_paths(&[], |address| {
        let mut killer = Client::connect(address)?;
        for (index, (id, mut victim)) in crowd(address)?.into_iter().enumerate() {
            victim.check(&["PING"], PONG)?;
            match index % 3 {
                0 => killer.check(&["CLIENT", "KILL", "ID", &id.to_string()], ":1\r\n")?,
                1 => killer.check(
                    &["CLIENT", "KILL", "ADDR", &own_address(&victim)?],
                    ":1\r\n",
                )?,
                _ => killer.check(&["CLIENT", "KILL", &own_address(&victim)?], OK)?,
            }
            killer.check(&["CLIENT", "KILL", "ID", &id.to_string()], ":0\r\n")?;
            victim.expect_closed()?;
        }
        assert_eq!(listed_ids(&mut killer, "")?.len(), 1);
        Ok(())
    })
}

#[test]
fn a_filter_kills_everyone_but_the_caller() -> Result<()> {
    on_both_paths(&[], |address| {
        let mut killer = Client::connect(address)?;
        let local_address = format!("LADDR 127.0.0.1:{}", address.port()?);
        for filter in ["TYPE normal", "USER default", "SKIPME yes", &local_address] {
            let victims = crowd(address)?;
            let count = ask(&mut killer, &format!("CLIENT KILL {filter}"))?.integer()?;
            assert_eq!(count, i64::try_from(victims.len())?, "{filter}");
            for (_, mut victim) in victims {
                victim.expect_closed()?;
            }
        }
        Ok(())
    })
}

#[test]
fn maxage_kills_a_client_once_it_is_old_enough() -> Result<()> {
    let stack = Stack::start()?;
    let (mut killer, mut victim) = (stack.client()?, stack.client()?);
    let id = ask(&mut victim, "CLIENT ID")?.integer()?;
    wait_until("a second to pass", || {
        Ok(field_of(&mut killer, id, "idle")? != "0")
    })?;
    killer.check(&["CLIENT", "KILL", "MAXAGE", "3600"], ":0\r\n")?;
    killer.check(&["CLIENT", "KILL", "MAXAGE", "1"], ":1\r\n")?;
    victim.expect_closed()
}

#[test]
fn a_client_that_ends_itself_gets_its_replies_and_runs_nothing_more() -> Result<()> {
    on_both_paths(&[], |address| {
        for (request, reply) in [
            ("QUIT", OK),
            ("CLIENT KILL {own}", OK),
            ("CLIENT KILL ADDR {own} SKIPME no", ":1\r\n"),
        ] {
            let mut client = Client::connect(address)?;
            let request = request.replace("{own}", &own_address(&client)?);
            client.send_raw(format!("PING\r\n{request}\r\nSET late 1\r\n"))?;
            client.expect(PONG)?;
            client.expect(reply)?;
            client.expect_closed()?;
        }
        Client::connect(address)?.check(&["EXISTS", "late"], ":0\r\n")
    })
}

#[test]
fn kill_closes_a_client_that_does_not_read_its_replies() -> Result<()> {
    on_both_paths(&[], |address| {
        let (mut killer, mut victim) = (Client::connect(address)?, Client::connect(address)?);
        let id = ask(&mut victim, "CLIENT ID")?.integer()?;
        victim.check(&["SET", "large", &"v".repeat(1 << 20)], OK)?;
        victim.send_raw("GET large\r\n".repeat(200))?;
        wait_until("replies to pile up", || {
            Ok(field_of(&mut killer, id, "omem")?.parse::<u64>()? > 100 << 20)
        })?;
        // A killed client keeps its place under maxclients until its worker has let go of it.
        killer.check(&["CONFIG", "SET", "maxclients", "2"], OK)?;
        killer.check(&["CLIENT", "KILL", "ID", &id.to_string()], ":1\r\n")?;
        wait_until("its place to be free", || Ok(is_served(address)))
    })
}

#[test]
#[ignore = "needs Redis 7.4"]
fn a_line_has_the_fields_of_redis_in_their_order() -> Result<()> {
    let names = |mut client: Client| -> Result<Vec<String>> {
        let line = ask(&mut client, "CLIENT INFO")?;
        let fields = line.text()?.split(' ').filter_map(|f| f.split_once('='));
        Ok(fields.map(|(name, _)| name.into()).collect())
    };
    let (server, redis) = (Server::start()?, Peer::start(PeerKind::Redis74)?);
    assert_eq!(names(server.client()?)?, names(redis.client()?)?);
    Ok(())
}
