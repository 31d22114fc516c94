//! Heap allocations of the server and the shim.
//!
//! The one that is measured runs in this process and the other in its own. The client allocates
//! nothing, so all that is counted belongs to the one that is measured.

use std::alloc::System;
use std::future::pending;

use anyhow::{Context, Result};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use tokio::runtime::Runtime;
use vsockv_server::Settings;
use vsockv_shim::Options;
use vsockv_tests::address::ANY_PORT;
use vsockv_tests::{Client, Server, Shim, bulk, encode};

use crate::bound::{Count, all, best_round};
use crate::load::{Dialogue, LARGE_VALUE, OK, SMALL_VALUE};
use crate::run_alone;

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// Each is a batch of its own, so an allocation for each batch shows too.
const TURNS: usize = 50;
/// For timers, and for the harness's own thread.
const SPARE_ALLOCATIONS: usize = 5;

/// A dialogue that can be played again and again, and what it may allocate each time.
struct Case {
    name: &'static str,
    dialogue: Dialogue,
    in_server: usize,
    in_shim: usize,
}

fn cases() -> Vec<Case> {
    let case = |name, dialogue, in_server, in_shim| Case {
        name,
        dialogue,
        in_server,
        in_shim,
    };
    let say = |requests: &[&str], replies: &str| {
        let encoded = |request: &&str| encode(&Vec::from_iter(request.split(' ')));
        Dialogue::new(requests.iter().flat_map(encoded).collect(), replies)
    };
    let get = || Dialogue::get("small", SMALL_VALUE);
    let values = [b"*3\r\n".to_vec(), bulk(SMALL_VALUE).repeat(3)].concat();
    let mget = Dialogue::new(encode(&["MGET", "small", "small", "small"]), values);
    let new_key = say(&["SET new v", "DEL new"], "+OK\r\n:1\r\n");
    let count = say(&["INCR count", "DECR count"], ":1\r\n:0\r\n");
    let push = say(&["LPUSH list v", "RPOP list"], ":2\r\n$1\r\nv\r\n");
    vec![
        case("GET", get(), 0, 0),
        case("GET of no key", say(&["GET none"], "$-1\r\n"), 0, 0),
        case("100 pipelined GETs", get().pipelined(100), 0, 0),
        case("SET", Dialogue::set("small", SMALL_VALUE), 0, 0),
        case("SET of a new key, DEL", new_key, 1, 0),
        case("large GET", Dialogue::get("large", LARGE_VALUE), 2, 2),
        case("large SET", Dialogue::set("large", LARGE_VALUE), 1, 0),
        case("MGET", mget, 2, 0),
        case("INCR, DECR", count, 0, 0),
        case("HSET", say(&["HSET hash field v"], ":0\r\n"), 0, 0),
        case("LPUSH, RPOP", push, 4, 0),
    ]
}

#[test]
fn the_server_allocates_nothing_to_get_or_overwrite_a_small_value() -> Result<()> {
    let _alone = run_alone();
    let runtime = Runtime::new()?;
    let _context = runtime.enter();
    let mut settings = Settings::default();
    settings.apply("listen", &[ANY_PORT])?;
    settings.apply("workers", &["1"])?;
    let server = vsockv_server::Server::bind(settings)?;
    let address = server.addresses().next().context("no listener")?;
    let shim = Shim::start(address, &[])?;
    runtime.spawn(server.run(pending()));
    shim.wait_for_links(1)?;
    check(shim.client()?, |case| case.in_server)
}

#[test]
fn the_shim_allocates_nothing_for_small_requests() -> Result<()> {
    let _alone = run_alone();
    let server = Server::start_with(&["--workers", "1"])?;
    let runtime = Runtime::new()?;
    let _context = runtime.enter();
    let upstream = server.address().to_string().parse()?;
    let shim = vsockv_shim::Shim::bind(Options::new(ANY_PORT.parse()?, upstream))?;
    let address = shim.address().to_string().parse()?;
    runtime.spawn(shim.run(pending()));
    check(Client::connect(&address)?, |case| case.in_shim)
}

fn check(mut client: Client, each: fn(&Case) -> usize) -> Result<()> {
    let opening = Region::new(HEAP);
    client.check(&["SET", "small", SMALL_VALUE], OK)?;
    Dialogue::set("large", LARGE_VALUE).play(&mut client)?;
    client.check(&["HSET", "hash", "field", "v"], ":1\r\n")?;
    client.check(&["LPUSH", "list", "v"], ":1\r\n")?;
    assert!(opening.change().allocations > 0, "nothing is counted");
    all(cases().into_iter().map(|mut case| {
        let bound = 0..=each(&case) * TURNS + SPARE_ALLOCATIONS;
        // The first turn grows the buffers.
        case.dialogue.play(&mut client)?;
        best_round(case.name, || {
            let region = Region::new(HEAP);
            (0..TURNS).try_for_each(|_| case.dialogue.play(&mut client))?;
            let change = region.change();
            let count = change.allocations + change.reallocations;
            Ok([Count::new("allocations", count, bound.clone())])
        })
    }))
}
