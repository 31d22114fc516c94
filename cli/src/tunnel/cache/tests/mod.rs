//! The races that sockets cannot be made to run on demand.

mod schedules;
mod world;

use std::time::Duration;

use self::world::{BOUND, World};
use super::PATIENCE;

const MILLI: Duration = Duration::from_millis(1);
const OLD: &str = "$3\r\nold\r\n";
const NEW: &str = "$3\r\nnew\r\n";

/// One client on each session, and `k`, which has not been read.
fn world() -> (World, usize, usize) {
    let mut world = World::new(64 * 1024);
    world.direct("SET k old");
    let (first, second) = (world.connect(0), world.connect(1));
    (world, first, second)
}

#[test]
fn a_write_on_one_session_is_seen_while_the_other_is_held_up() {
    let (mut world, writer, reader) = world();
    assert_eq!(world.ask(reader, "GET k"), OLD);
    assert_eq!(world.hit(writer, "GET k").unwrap(), OLD);
    world.send(writer, "SET k new\n");
    world.settle_link(0);
    assert_eq!(world.take(writer), "+OK\r\n");
    assert_eq!(world.hit(reader, "GET k"), None);
    assert_eq!(world.hit(reader, "GET k").unwrap(), NEW);
}

#[test]
fn an_overtaken_fill_serves_those_who_came_before_the_write_and_no_others() {
    let (mut world, leader, writer) = world();
    let early = world.connect(1);
    world.send(leader, "GET k\n");
    world.serve(0);
    world.send(early, "GET k\n");
    world.send(writer, "SET k new\n");
    world.settle_link(1);
    world.settle_link(0);
    assert_eq!([world.take(leader), world.take(early)], [OLD, OLD]);
    assert_eq!(world.ask(writer, "GET k"), format!("+OK\r\n{NEW}"));
}

#[test]
fn the_bound_counts_from_the_sending_of_the_nonce() {
    let (mut world, client, _) = world();
    world.ask(client, "GET k");
    world.pass(BOUND);
    world.send_nonce(0);
    world.serve(0);
    world.direct("SET k new");
    world.pass(BOUND - MILLI);
    world.deliver(0, usize::MAX);
    assert_eq!(world.hit(client, "GET k").unwrap(), OLD);
    world.pass(MILLI);
    assert_eq!(world.ask(client, "GET k"), NEW);
}

#[test]
fn a_life_counts_from_the_sending_of_the_read() {
    for (set_up, read) in [
        ("PEXPIRE k 500", "GET k"),
        ("PEXPIRE k 500", "MGET other k"),
        ("HSET h a 1 b 2\nHPEXPIRE h 500 FIELDS 1 b", "HLEN h"),
    ] {
        let (mut world, client, _) = world();
        world.direct(set_up);
        world.send(client, &format!("{read}\n"));
        world.serve(0);
        world.pass(499 * MILLI);
        world.settle();
        assert_eq!(Some(world.take(client)), world.hit(client, read));
        world.pass(MILLI);
        assert_eq!(world.hit(client, read), None);
    }
}

#[test]
fn a_read_waits_only_so_long_for_a_stuck_client() {
    let (mut world, stuck, other) = world();
    world.send(stuck, "GET k\n");
    world.send(other, "GET k\n");
    world.settle_link(1);
    assert_eq!(world.take(other), "");
    world.pass(PATIENCE);
    world.settle_link(1);
    assert_eq!(world.take(other), OLD);
}

#[test]
fn a_reply_stays_within_its_scope_and_its_rules() {
    let (mut world, client, other) = world();
    world.direct("ACL SETUSER some on >p +get ~k\nACL SETUSER none on >p");
    world.settle();
    world.ask(other, "GET k\nGET nothing");
    assert!(world.ask(client, "AUTH none p\nGET k").contains("-NOPERM"));
    assert!(world.ask(client, "AUTH some no\nGET k").contains("-NOPERM"));
    assert!(world.ask(client, "AUTH some p\nGET k").ends_with(OLD));
    assert_eq!(world.hit(client, "GET k").unwrap(), OLD);
    world.ask(other, "ACL SETUSER some resetkeys");
    assert!(world.ask(client, "GET k").starts_with("-NOPERM"));
    world.ask(other, "GET k\nGET nothing");
    assert!(world.ask(other, "SELECT 1\nGET k").ends_with("$-1\r\n"));
    assert!(
        world
            .ask(other, "RESET\nHELLO 3\nGET nothing")
            .ends_with("_\r\n")
    );
    world.ask(other, "CONFIG SET requirepass p\nGET k");
    assert!(world.ask(other, "RESET\nGET k").contains("-NOAUTH"));
}

#[test]
fn a_hit_takes_effect_after_its_clients_earlier_writes() {
    let (mut world, client, blocked) = world();
    world.ask(blocked, "BLMOVE source target LEFT LEFT 0");
    assert_eq!(world.ask(client, "LLEN target"), ":0\r\n");
    let replies = world.ask(client, "LPUSH source x\nLLEN target");
    assert_eq!(replies, ":1\r\n:1\r\n");
}

#[test]
fn a_read_after_watch_reaches_the_server() {
    let (mut world, client, _) = world();
    world.ask(client, "GET k");
    world.ask(client, "WATCH k\nSELECT 0");
    assert_eq!(world.hit(client, "GET k"), None);
    let replies = world.ask(client, "MULTI\nGET k\nEXEC");
    assert_eq!(replies, format!("+OK\r\n+QUEUED\r\n*1\r\n{OLD}"));
    assert_eq!(world.hit(client, "GET k").unwrap(), OLD);
}

#[test]
fn a_feed_that_overflows_empties_the_cache() {
    let mut world = World::new(16 << 20);
    let client = world.connect(0);
    let keys = Vec::from_iter((0..40).map(|index| format!("{index:08000}")));
    for key in keys.iter().map(String::as_str).chain(["untouched"]) {
        world.ask(client, &format!("GET {key}"));
    }
    (keys.iter()).for_each(|key| drop(world.direct(&format!("SET {key} new"))));
    world.settle();
    assert_eq!(world.hit(client, "GET untouched"), None);
    assert_eq!(world.ask(client, &format!("GET {}", keys[0])), NEW);
}

#[test]
fn nothing_is_cached_while_a_session_has_another_source() {
    let (mut world, client, _) = world();
    world.dial([9; 16]);
    world.ask(client, "GET k");
    assert_eq!(world.hit(client, "GET k"), None);
    world.hang_up();
    assert_eq!(world.hit(client, "GET k"), None);
    assert_eq!(world.hit(client, "GET k").unwrap(), OLD);
}

#[test]
fn a_long_request_does_not_end_caching_but_a_long_subscription_does() {
    for (name, is_cached) in [("ECHO", true), ("UNSUBSCRIBE", false)] {
        let (mut world, client, _) = world();
        world.ask(client, "GET k");
        world.send(
            client,
            &format!("*2\r\n${}\r\n{name}\r\n$20000\r\n", name.len()),
        );
        let replies = world.ask(client, &format!("{}\r\nGET k", "x".repeat(20_000)));
        assert!(replies.len() > 20_000 && replies.ends_with(OLD));
        assert_eq!(world.hit(client, "GET k").is_some(), is_cached);
    }
}

#[test]
fn a_handshake_that_the_server_does_not_know_does_not_end_caching() {
    let (mut world, client, _) = world();
    world.ask(client, "CLIENT NOVELTY on\nNOVELTY");
    world.ask(client, "GET k");
    assert_eq!(world.hit(client, "GET k").unwrap(), OLD);
}

#[test]
fn a_refused_read_leaves_no_room_for_its_keys_behind() {
    let (mut world, client, _) = world();
    world.direct("ACL SETUSER none on >p");
    world.ask(client, "AUTH none p");
    let keys = String::from_iter((0..256).map(|index| format!(" {index}")));
    assert!(
        world
            .ask(client, &format!("MGET{keys}"))
            .starts_with("-NOPERM")
    );
    assert!((1..4096).contains(&world.cache.take_figures().2));
}

#[test]
fn the_server_tracks_keys_within_its_memory_and_until_users_change() {
    let mut world = World::new(16 << 20);
    let client = world.connect(0);
    let tracked = |world: &mut World| -> usize {
        let info = world.direct("INFO stats");
        let mut lines = info.lines();
        let count = lines.find_map(|line| line.strip_prefix("tracking_total_keys:"));
        count.unwrap().parse().unwrap()
    };
    assert_eq!(world.direct("CONFIG SET maxmemory 8mb"), "+OK\r\n");
    (0..100).for_each(|index| drop(world.ask(client, &format!("GET {index:016000}"))));
    assert!((60..=65).contains(&tracked(&mut world)));
    world.direct("ACL SETUSER other on");
    assert_eq!(tracked(&mut world), 0);
}

#[test]
fn a_scan_neither_passes_the_size_nor_displaces_a_hot_entry() {
    let (mut world, client, _) = world();
    world.ask(client, "GET k");
    for index in 0..2000 {
        let key = "x".repeat(index % 300);
        world.ask(client, &format!("MGET {index} {key}k\nMGET {index} {key}k"));
        assert!(world.cache.take_figures().2 <= 64 * 1024);
        assert!(index % 10 > 0 || world.hit(client, "GET k").is_some());
    }
    assert!(world.cache.take_figures().2 > 48 * 1024);
}
