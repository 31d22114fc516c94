//! Nobody gets from the cache what the server would deny them.

use std::thread::sleep;

use anyhow::Result;
use vsockv_tests::Client;

use crate::rig::{POOL, Rig, run, say, send, text};
use crate::staleness::bounded;

const FLAGS: &str = "--requirepass secret";
const OWNER: &str = "AUTH secret";
const USERS: &str = "AUTH secret; MSET private hidden public shown; \
    ACL SETUSER reader on >pw ~* +@all; ACL SETUSER guest on >pw ~public +@all; \
    ACL SETUSER measurer on >pw ~* +strlen; ACL SETUSER writer on >pw %W~* +@all; \
    ACL SETUSER selected on >pw ~public +get (~private +strlen)";
const READS: [&str; 4] = [
    "GET private",
    "GET public",
    "STRLEN private",
    "MGET public private",
];

/// With users, and with every read cached for the owner.
fn guarded(flags: &str) -> Result<(Rig, Vec<Client>)> {
    let mut rig = Rig::start(&format!("{FLAGS} {flags}"))?;
    rig.outside(USERS)?;
    let mut owners = rig.pool(OWNER)?;
    for read in READS {
        rig.warm_all(&mut owners, read)?;
    }
    Ok((rig, owners))
}

#[test]
fn each_user_gets_what_the_server_gives_them_whatever_others_have_read() -> Result<()> {
    let (mut rig, mut owners) = guarded(crate::ONE_WORKER)?;
    for login in [
        "guest", "measurer", "writer", "selected", "nobody", "reader",
    ] {
        let (mut client, mut oracle) = (rig.tunnel.client()?, rig.stack.client()?);
        let login = format!("AUTH {login} pw");
        for request in [&READS[..], &[&login], &READS, &READS, &READS].concat() {
            let expected = say(&mut oracle, request)?;
            assert_eq!(say(&mut client, request)?, expected, "{login}: {request}");
        }
    }
    // Nor is a refusal kept for others, and a user with few rights has a cache too.
    assert_eq!(say(&mut owners[0], "GET private")?, text("hidden"));
    let mut measurer = rig.client("AUTH measurer pw")?;
    assert_eq!(rig.warm(&mut measurer, "STRLEN private")?, ":6\r\n");
    Ok(())
}

#[test]
fn rights_follow_every_way_to_change_a_login_pipelined_or_not() -> Result<()> {
    let (mut rig, _owners) = guarded(crate::ONE_WORKER)?;
    let changes = [
        (OWNER, "AUTH guest pw", "-NOPERM"),
        (OWNER, "HELLO 2 AUTH guest pw", "-NOPERM"),
        (OWNER, "MULTI; AUTH guest pw; EXEC", "-NOPERM"),
        (OWNER, "AUTH guest pw; AUTH reader wrong", "-NOPERM"),
        (OWNER, "RESET", "-NOAUTH"),
        (OWNER, "RESET; AUTH wrong", "-NOAUTH"),
        (OWNER, "AUTH guest wrong", "$6"),
        ("AUTH guest pw", "AUTH wrong", "-NOPERM"),
        ("AUTH guest pw", "HELLO 2 AUTH default wrong", "-NOPERM"),
        ("AUTH guest pw", "HELLO 9 AUTH default secret", "-NOPERM"),
        ("AUTH guest pw", "MULTI; AUTH secret; DISCARD", "-NOPERM"),
        ("AUTH guest pw", "AUTH reader pw", "$6"),
    ];
    for (is_pipelined, (login, change, verdict)) in
        changes.iter().flat_map(|row| [(true, row), (false, row)])
    {
        let mut client = rig.client(login)?;
        rig.warm(
            &mut client,
            if *login == OWNER {
                "GET private"
            } else {
                "GET public"
            },
        )?;
        let reads = if is_pipelined { "; GET private" } else { "" };
        send(&mut client, &format!("{change}{reads}"))?;
        (change.split(';')).try_for_each(|_| client.read_raw().map(drop))?;
        for turn in 0..3 {
            if turn > 0 || !is_pipelined {
                send(&mut client, "GET private")?;
            }
            let reply = String::from_utf8(client.read_raw()?)?;
            assert!(reply.starts_with(verdict), "{login}; {change}: {reply:?}");
        }
    }
    Ok(())
}

#[test]
fn a_login_that_gets_no_reply_counts_too() -> Result<()> {
    let (_rig, mut owners) = guarded(crate::ONE_WORKER)?;
    send(&mut owners[0], "CLIENT REPLY SKIP; AUTH guest pw")?;
    for _ in 0..3 {
        assert!(say(&mut owners[0], "GET private")?.starts_with("-NOPERM"));
    }
    Ok(())
}

#[test]
fn rights_that_are_revoked_through_the_tunnel_are_gone_at_once() -> Result<()> {
    let (mut rig, mut owners) = guarded("")?;
    let mut readers = rig.pool("AUTH reader pw")?;
    for turn in 0..POOL {
        run(&mut owners[0], "ACL SETUSER reader resetkeys ~* +@all")?;
        rig.warm_all(&mut readers, "GET private")?;
        rig.skew();
        let rule = ["-get", "resetkeys", "-@read"][turn % 3];
        run(&mut owners[turn], &format!("ACL SETUSER reader {rule}"))?;
        assert_denied(&mut readers, || {})?;
        rig.parent.release();
    }
    Ok(())
}

#[test]
fn rights_that_an_outsider_revokes_are_gone_within_the_bound() -> Result<()> {
    let (mut rig, bound) = bounded(FLAGS)?;
    rig.outside(USERS)?;
    let mut readers = rig.pool("AUTH reader pw")?;
    rig.warm_all(&mut readers, "GET private")?;
    rig.parent.hold_back();
    rig.outside("ACL SETUSER reader -get")?;
    sleep(bound);
    assert_denied(&mut readers, || rig.release_later())?;
    // The cache is fresh again, and must still deny it.
    rig.warm_all(&mut readers, "STRLEN private")?;
    assert_denied(&mut readers, || {})
}

fn assert_denied(readers: &mut [Client], meanwhile: impl FnOnce()) -> Result<()> {
    (readers.iter_mut()).try_for_each(|client| send(client, "GET private"))?;
    meanwhile();
    for client in readers {
        let reply = String::from_utf8(client.read_raw()?)?;
        assert!(reply.starts_with("-NOPERM"), "{reply:?}");
    }
    Ok(())
}

#[test]
fn a_deleted_user_is_closed_and_a_namesake_inherits_nothing() -> Result<()> {
    let (mut rig, mut owners) = guarded("")?;
    let mut readers = rig.pool("AUTH reader pw")?;
    rig.warm_all(&mut readers, "GET private")?;
    rig.outside("ACL DELUSER reader; ACL SETUSER reader on >pw ~public +@all")?;
    (readers.iter_mut()).try_for_each(Client::expect_closed)?;
    let mut namesakes = rig.pool("AUTH reader pw")?;
    rig.warm_all(&mut namesakes, "GET public")?;
    assert_denied(&mut namesakes, || {})?;
    owners[0].check(&["GET", "private"], text("hidden"))
}

#[test]
fn a_password_that_is_set_later_keeps_new_clients_out() -> Result<()> {
    let mut rig = Rig::start(crate::ONE_WORKER)?;
    let mut early = rig.client("SET private hidden")?;
    rig.warm(&mut early, "GET private")?;
    rig.outside("CONFIG SET requirepass secret")?;
    rig.warm(&mut early, "GET private")?;
    let mut late = rig.tunnel.client()?;
    for _ in 0..3 {
        assert!(say(&mut late, "GET private")?.starts_with("-NOAUTH"));
    }
    Ok(())
}
