//! What clients meet in each stage of a move. The tests take the owner's steps themselves.

use anyhow::Result;
use vsockv_tests::cluster::{Cluster, Node};
use vsockv_tests::{Client, ask, bulk, encode, wait_until};

use crate::{OK, check_error, cluster_info, expect_error, moved, purge, run};

const STAYING: &str = "{this}";
const LEAVING: &str = "{that}";
const TRY_AGAIN: [&str; 2] = ["-TRYAGAIN ", "vsockv cluster apply"];
const REFUSED: [&str; 2] = ["-ERR ", "being moved"];

/// Node `a` has all slots, and is to give the upper half to `b`.
struct Move {
    cluster: Cluster,
    maps: [String; 2],
}

impl Move {
    fn new(is_sealed: bool) -> Result<Self> {
        let layout = Cluster::of(2).placed(1).attested();
        let cluster = if is_sealed { layout.sealed() } else { layout }.start()?;
        let mut client = cluster.nodes[0].client()?;
        run(&mut client, "SET {this} old; SET {that} old")?;
        let maps = [cluster.map(&[0]), cluster.map(&[0, 1])];
        Ok(Self { cluster, maps })
    }

    fn source(&self) -> &Node {
        &self.cluster.nodes[0]
    }

    fn target(&self) -> &Node {
        &self.cluster.nodes[1]
    }

    /// Gives the claimed connection.
    fn prepare(&self, node: &Node) -> Result<Client> {
        let (mut owner, [from, to]) = (node.claim()?, &self.maps);
        owner.check(&["CLUSTER", "PREPARE", &node.name, from, to], OK)?;
        Ok(owner)
    }
}

fn step(owner: &mut Client, step: &str) -> Result<()> {
    owner.check(&["CLUSTER", "STEP", step], OK)
}

/// A client that waits for the last of `requests`. They arrive in one read, so the server has them
/// all by the time of its first reply; what comes of the last shows that it did not run then.
fn waiting(node: &Node, requests: &[&str]) -> Result<Client> {
    let mut client = node.client()?;
    client.send_raw(format!("PING\r\n{}\r\n", requests.join("\r\n")))?;
    for _ in requests {
        let reply = client.read_raw()?;
        assert!(reply.starts_with(b"+"), "{}", reply.escape_ascii());
    }
    Ok(client)
}

fn blocked(node: &Node, request: &str) -> Result<Client> {
    let mut client = node.client()?;
    let entry = format!(
        "CLIENT LIST ID {}",
        ask(&mut client, "CLIENT ID")?.integer()?
    );
    client.send_raw(format!("{request}\r\n"))?;
    let mut observer = node.client()?;
    wait_until("the client to block", || {
        Ok(ask(&mut observer, &entry)?.text()?.contains(" flags=b "))
    })?;
    Ok(client)
}

#[test]
fn writes_to_leaving_slots_wait_and_are_sent_on_at_the_switch() -> Result<()> {
    let plan = Move::new(false)?;
    let (source, elsewhere) = (plan.source(), moved(LEAVING, plan.target()));
    let (mut owner, mut client) = (plan.prepare(source)?, source.client()?);
    let mut waiters = vec![
        waiting(source, &["SET {that} new"])?,
        waiting(source, &["MULTI", "SET {that} new", "EXEC"])?,
        waiting(source, &["EVAL \"redis.call('DEL', KEYS[1])\" 1 {that}"])?,
        waiting(source, &["BLPOP {that}list 0"])?,
    ];
    client.check(&["GET", LEAVING], bulk("old"))?;
    client.check(&["SET", STAYING, "new"], OK)?;
    let undeclared = "EVAL \"return redis.call('DEL', '{that}')\" 0";
    check_error(&mut client, undeclared, &REFUSED)?;

    step(&mut owner, "released")?;
    waiters.push(waiting(source, &["GET {that}"])?);
    client.check(&["SET", STAYING, "newer"], OK)?;
    owner.check(&["GET", LEAVING], bulk("old"))?;

    step(&mut owner, "switched")?;
    for waiter in &mut waiters {
        waiter.expect(&elsewhere)?;
        waiter.check(&["GET", STAYING], bulk("newer"))?;
    }
    client.check(&["GET", LEAVING], &elsewhere)?;
    owner.check(&["GET", LEAVING], bulk("old"))?;
    check_error(&mut owner, "CLUSTER STEP settled", &["15430", "purge"])?;
    client.check(&["DBSIZE"], ":2\r\n")?;
    purge(&mut owner)?;
    step(&mut owner, "settled")?;
    client.check(&["KEYS", "*"], encode(&[STAYING]))
}

#[test]
fn only_the_owner_fills_arriving_slots_and_clients_get_them_at_the_switch() -> Result<()> {
    let plan = Move::new(false)?;
    let (target, back) = (plan.target(), moved(LEAVING, plan.source()));
    let (mut reader, mut owner) = (plan.prepare(plan.source())?, plan.prepare(target)?);
    let payload = reader.query(&["DUMP", LEAVING])?;
    let restore = [b"RESTORE", LEAVING.as_bytes(), b"0", payload.bytes()?];
    owner.check(&restore, OK)?;
    owner.check(&["SET", STAYING, "v"], moved(STAYING, plan.source()))?;
    let mut client = target.client()?;
    client.check(&["GET", LEAVING], &back)?;
    client.check(&["ASKING"], OK)?;
    client.check(&["SET", LEAVING, "stray"], &back)?;

    step(&mut owner, "released")?;
    check_error(&mut owner, "SET {that} late", &TRY_AGAIN)?;
    check_error(&mut owner, "CLUSTER PURGE", &["released"])?;
    let mut waiter = waiting(target, &["APPEND {that} er"])?;
    step(&mut owner, "switched")?;
    waiter.expect(":5\r\n")?;
    purge(&mut owner)?;
    step(&mut owner, "settled")?;
    client.check(&["GET", LEAVING], bulk("older"))
}

#[test]
fn writes_without_keys_are_refused_until_the_end_of_the_move() -> Result<()> {
    const LOAD: &str =
        "FUNCTION LOAD \"#!lua name=l\\nredis.register_function('f', function() end)\"";
    let plan = Move::new(false)?;
    let (mut owner, mut client) = (plan.prepare(plan.source())?, plan.source().client()?);
    for next in ["released", "switched", "settled"] {
        for request in [
            "FLUSHALL",
            "FLUSHDB",
            LOAD,
            "EVAL \"redis.call('FLUSHALL')\" 0",
        ] {
            check_error(&mut client, request, &REFUSED)?;
        }
        client.check(&["DBSIZE"], ":2\r\n")?;
        if next == "settled" {
            purge(&mut owner)?;
        }
        step(&mut owner, next)?;
    }
    run(&mut client, &format!("FLUSHALL; {LOAD}"))?;
    client.check(&["DBSIZE"], ":0\r\n")
}

#[test]
fn a_write_whose_client_has_given_up_never_runs() -> Result<()> {
    let plan = Move::new(false)?;
    let mut owner = plan.prepare(plan.source())?;
    let waiter = waiting(plan.source(), &["CLIENT SETNAME waiter", "SET {that} late"])?;
    let mut is_listed = || {
        Ok(ask(&mut owner, "CLIENT LIST")?
            .text()?
            .contains("name=waiter"))
    };
    assert!(is_listed()?);
    drop(waiter);
    wait_until("the client to be dropped", || is_listed().map(|it| !it))?;
    step(&mut owner, "cancelled")?;
    let mut client = plan.source().client()?;
    client.check(&["SET", LEAVING, "new", "GET"], bulk("old"))?;
    client.check(&["GET", LEAVING], bulk("new"))
}

#[test]
fn those_who_block_or_listen_in_a_slot_leave_with_it() -> Result<()> {
    let plan = Move::new(false)?;
    let source = plan.source();
    let mut staying = blocked(source, "BLPOP {this}list 0")?;
    let leaving = [
        blocked(source, "BLMOVE {that}from {that}to LEFT LEFT 0")?,
        blocked(source, "XREAD BLOCK 0 STREAMS {that}stream $")?,
        blocked(source, "BZPOPMIN {that}set 0")?,
    ];
    let mut listener = source.client()?;
    run(&mut listener, "SSUBSCRIBE {this}; SSUBSCRIBE {that}")?;
    let (mut owner, mut client) = (plan.prepare(source)?, source.client()?);
    client.check(&["SPUBLISH", LEAVING, "last"], ":1\r\n")?;
    listener.expect(encode(&["smessage", LEAVING, "last"]))?;

    run(&mut owner, "CLUSTER STEP released; CLUSTER STEP switched")?;
    for mut waiter in leaving {
        waiter.expect(moved(LEAVING, plan.target()))?;
        waiter.check(&["PING"], "+PONG\r\n")?;
    }
    listener.expect("*3\r\n$12\r\nsunsubscribe\r\n$6\r\n{that}\r\n:1\r\n")?;
    client.check(&["PUBSUB", "SHARDCHANNELS"], encode(&[STAYING]))?;
    client.check(&["SPUBLISH", STAYING, "still"], ":1\r\n")?;
    listener.expect(encode(&["smessage", STAYING, "still"]))?;
    client.check(&["RPUSH", "{this}list", "item"], ":1\r\n")?;
    staying.expect(encode(&["{this}list", "item"]))
}

#[test]
fn without_an_owner_at_work_nobody_waits() -> Result<()> {
    let plan = Move::new(false)?;
    let owner = plan.prepare(plan.source())?;
    let mut client = waiting(plan.source(), &["SET {that} new"])?;
    drop(owner);
    expect_error(&mut client, &TRY_AGAIN)?;
    client.check(&["GET", LEAVING], bulk("old"))?;

    step(&mut plan.source().claim()?, "released")?;
    check_error(&mut client, "GET {that}", &TRY_AGAIN)?;
    run(&mut client, "MULTI; SET {that} new")?;
    check_error(&mut client, "EXEC", &TRY_AGAIN)?;
    client.check(&["SET", STAYING, "new"], OK)
}

#[test]
fn a_cancelled_move_lets_the_waiting_writes_run_and_leaves_no_copy() -> Result<()> {
    let plan = Move::new(false)?;
    let (mut source, mut target) = (plan.prepare(plan.source())?, plan.prepare(plan.target())?);
    target.check(&["SET", LEAVING, "copy"], OK)?;
    let mut waiter = waiting(plan.source(), &["SET {that} new GET"])?;
    check_error(&mut target, "CLUSTER STEP cancelled", &["15430", "purge"])?;
    for owner in [&mut target, &mut source] {
        purge(owner)?;
        step(owner, "cancelled")?;
    }
    waiter.expect(bulk("old"))?;
    target.check(&["DBSIZE"], ":0\r\n")?;
    (plan.target().client()?).check(&["GET", LEAVING], moved(LEAVING, plan.source()))
}

#[test]
fn each_stage_outlasts_a_kill_and_admits_only_the_next() -> Result<()> {
    let mut plan = Move::new(true)?;
    plan.prepare(plan.source())?;
    let elsewhere = moved(LEAVING, plan.target());
    for (stage, read, out_of_order, next) in [
        ("copying", "$3", ["switched", "settled"], "released"),
        (
            "released",
            "-TRYAGAIN",
            ["settled", "cancelled"],
            "switched",
        ),
        ("switched", &elsewhere, ["released", "cancelled"], "settled"),
        ("none", &elsewhere, ["released", "switched"], "settled"),
    ] {
        plan.cluster.nodes[0].restart()?;
        let mut client = plan.source().client()?;
        assert_eq!(cluster_info(&mut client, "cluster_move")?, stage);
        assert!(client.call(&["GET", LEAVING])?.starts_with(read.as_bytes()));
        let keys = if stage == "none" { 1 } else { 2 };
        assert_eq!(ask(&mut client, "DBSIZE")?.integer()?, keys, "{stage}");
        let mut owner = plan.source().claim()?;
        for wrong in out_of_order {
            check_error(&mut owner, &format!("CLUSTER STEP {wrong}"), &["order"])?;
        }
        if stage == "switched" {
            purge(&mut owner)?;
        }
        step(&mut owner, next)?;
    }
    Ok(())
}
