//! Changes to users reach the clients of every worker, and refusals are recorded.

use anyhow::Result;
use vsockv_tests::server::WORKERS;
use vsockv_tests::{Address, Client, Peer, PeerKind, Reply, Server};

use crate::{OK, PONG, ask, check, on_both_paths};

fn members(address: &Address) -> Result<Vec<Client>> {
    let member = |_| {
        let mut client = Client::connect(address)?;
        check(&mut client, "AUTH app secret", OK).map(|()| client)
    };
    (0..2 * WORKERS).map(member).collect()
}

#[test]
fn a_rule_holds_for_every_client_once_it_is_acknowledged() -> Result<()> {
    on_both_paths(
        &["--user", "app", "on", ">secret", "allchannels", "+@all"],
        |address| {
            let (mut admin, mut members) = (Client::connect(address)?, members(address)?);
            for _ in 0..20 {
                for (rule, reply) in [
                    ("allkeys", "$-1\r\n"),
                    ("resetkeys", "-NOPERM No permissions to access a key\r\n"),
                ] {
                    check(&mut admin, &format!("ACL SETUSER app {rule}"), OK)?;
                    members
                        .iter_mut()
                        .try_for_each(|member| check(member, "GET k", reply))?;
                }
            }
            Ok(())
        },
    )
}

#[test]
fn the_clients_of_a_deleted_or_killed_user_are_closed() -> Result<()> {
    on_both_paths(&[], |address| {
        let mut admin = Client::connect(address)?;
        for (request, count) in [
            ("CLIENT KILL USER app", 2 * WORKERS),
            ("ACL DELUSER app", 1),
        ] {
            check(&mut admin, "ACL SETUSER app on >secret +@all", OK)?;
            let mut members = members(address)?;
            let list = ask(&mut admin, "CLIENT LIST")?;
            assert_eq!(list.text()?.matches(" user=app ").count(), members.len());
            check(&mut admin, request, &format!(":{count}\r\n"))?;
            members.iter_mut().try_for_each(Client::expect_closed)?;
        }
        check(&mut admin, "PING", PONG)?;
        check(&mut admin, "ACL SETUSER app on >secret +@all", OK)?;
        check(&mut admin, "AUTH app secret", OK)?;
        check(&mut admin, "ACL DELUSER app\r\nPING", ":1\r\n")?;
        admin.expect_closed()
    })
}

#[test]
fn generated_passwords_have_the_length_asked_for_and_differ() -> Result<()> {
    let server = Server::start()?;
    let mut client = server.client()?;
    for (bits, digits) in [("", 64), ("1", 1), ("5", 2), ("4096", 1024)] {
        let password = ask(&mut client, &format!("ACL GENPASS {bits}"))?;
        assert_eq!(password.text()?.len(), digits);
        assert!(
            password
                .text()?
                .bytes()
                .all(|byte| byte.is_ascii_hexdigit())
        );
    }
    assert_ne!(
        ask(&mut client, "ACL GENPASS")?,
        ask(&mut client, "ACL GENPASS")?
    );
    Ok(())
}

#[test]
fn refusals_show_in_the_acl_log_and_info_but_not_in_the_servers_log() -> Result<()> {
    let server = Server::start_with(&["--loglevel", "debug"])?;
    refusals_are_recorded(server.client()?)?;
    server.process.terminate()?;
    assert!(!server.process.log()?.contains("planted"));
    Ok(())
}

#[test]
#[ignore = "needs Redis 7.4"]
fn redis_records_them_alike() -> Result<()> {
    refusals_are_recorded(Peer::start(PeerKind::Redis74)?.client()?)
}

fn refusals_are_recorded(mut client: Client) -> Result<()> {
    for request in [
        "ACL SETUSER app on nopass +get",
        "AUTH planted planted",
        "AUTH app x",
        "GET planted",
        "CLIENT ID",
        "GET planted",
        "RESET",
    ] {
        ask(&mut client, request)?;
    }
    let show = |reply: &Reply| {
        reply
            .text()
            .map(String::from)
            .or_else(|_| reply.integer().map(|n| n.to_string()))
    };
    let mut entries = Vec::new();
    for entry in ask(&mut client, "ACL LOG")?.items()? {
        let words = entry
            .items()?
            .iter()
            .map(show)
            .collect::<Result<Vec<_>>>()?;
        let names: Vec<_> = words.iter().step_by(2).cloned().collect();
        assert_eq!(
            names.join(" "),
            "count reason context object username age-seconds client-info entry-id timestamp-created timestamp-last-updated"
        );
        assert!(words[11].parse::<f64>()? >= 0.0 && words[13].ends_with("lib-ver="));
        entries.push([1, 3, 5, 7, 9, 15].map(|index| &*words[index]).join(" "));
    }
    assert_eq!(
        entries,
        [
            "2 key toplevel planted app 1",
            "1 command toplevel client|id app 2",
            "1 auth toplevel AUTH planted 0"
        ]
    );
    for (kind, count) in [("auth", 1), ("cmd", 1), ("key", 2), ("channel", 0)] {
        assert_eq!(
            client.info::<u64>("stats", &format!("acl_access_denied_{kind}"))?,
            count
        );
    }
    assert_eq!(ask(&mut client, "ACL LOG 1")?.items()?.len(), 1);
    check(&mut client, "ACL LOG RESET", OK)?;
    check(&mut client, "ACL LOG", "*0\r\n")
}
