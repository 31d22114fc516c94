//! Client traffic that must work at any address that leads to a server.

use std::io::Write;
use std::process::Command;
use std::thread;

use anyhow::Result;
use vsockv_tests::guest::GUEST_PATIENCE;
use vsockv_tests::{Address, Client, PeerKind, Process, bulk, encode};

/// Several megabytes, and no multiple of a batch.
const LARGE_VALUE_BYTES: usize = 3_000_001;

pub(crate) fn connect(address: &Address) -> Result<Client> {
    let client = Client::connect(address)?;
    client.set_timeout(GUEST_PATIENCE)?;
    Ok(client)
}

/// Clients that have each had a reply, so that the server knows them all.
pub(crate) fn connect_many(address: &Address, count: usize) -> Result<Vec<Client>> {
    let greet = |_| {
        let mut client = connect(address)?;
        client.check(&["PING"], "+PONG\r\n")?;
        Ok(client)
    };
    (0..count).map(greet).collect()
}

pub(crate) fn redis_cli_works(address: &Address) -> Result<()> {
    assert_eq!(run_tool("redis-cli", address, "SET colour teal")?, "OK\n");
    assert_eq!(run_tool("redis-cli", address, "-3 GET colour")?, "teal\n");
    Ok(())
}

pub(crate) fn redis_benchmark_works(address: &Address) -> Result<()> {
    let tests = "--csv -c 50 -n 2000 -t ping,set,get,incr,mset";
    let report = run_tool("redis-benchmark", address, tests)?;
    // A warning or an error would be a line that is not CSV.
    let names: Vec<&str> = report
        .lines()
        .map(|line| line.split('"').nth(1).unwrap_or(line))
        .collect();
    let expected = [
        "test",
        "PING_INLINE",
        "PING_MBULK",
        "SET",
        "GET",
        "INCR",
        "MSET (10 keys)",
    ];
    assert_eq!(names, expected);

    run_tool(
        "redis-benchmark",
        address,
        "--csv -c 50 -P 10 -n 20000 INCR hits",
    )?;
    connect(address)?.check(&["GET", "hits"], bulk(b"20000"))
}

pub(crate) fn many_clients_get_their_own_replies(address: &Address) -> Result<()> {
    const CLIENTS: usize = 500;
    const ROUNDS: usize = 4;
    let mut clients = connect_many(address, CLIENTS)?;
    let mut tickets = Vec::new();
    for round in 0..ROUNDS {
        for (index, client) in clients.iter_mut().enumerate() {
            client.send(&["ECHO", &format!("{index} in {round}")])?;
            client.send(&["INCR", "tickets"])?;
        }
        for (index, client) in clients.iter_mut().enumerate() {
            client.expect(bulk(format!("{index} in {round}").as_bytes()))?;
            tickets.push(usize::try_from(client.read_reply()?.integer()?)?);
        }
    }
    tickets.sort_unstable();
    assert_eq!(tickets, Vec::from_iter(1..=CLIENTS * ROUNDS));
    Ok(())
}

/// Each client writes on one thread while it reads on another, so both directions fill at once.
pub(crate) fn large_values_cross_both_ways(address: &Address, clients: u64) -> Result<()> {
    thread::scope(|scope| {
        let spawn = |seed| scope.spawn(move || store_and_fetch_large_values(address, seed));
        let threads: Vec<_> = (0..clients).map(spawn).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().expect("a client panicked"))
    })
}

pub(crate) fn a_half_closed_client_gets_every_reply(address: &Address) -> Result<()> {
    const REQUESTS: usize = 20_000;
    let mut client = connect(address)?;
    client.send_raw(encode(&["INCR", "half-closed"]).repeat(REQUESTS))?;
    client.half_close()?;
    for count in 1..=REQUESTS {
        client.expect(format!(":{count}\r\n"))?;
    }
    client.expect_eof()
}

fn store_and_fetch_large_values(address: &Address, seed: u64) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(seed);
    let values: [Vec<u8>; 3] = std::array::from_fn(|_| {
        let mut value = vec![0; LARGE_VALUE_BYTES];
        random.fill(&mut value);
        value
    });
    let key = format!("large:{seed}").into_bytes();
    let set_and_get = |value: &Vec<u8>| {
        [
            encode(&[&b"SET"[..], &key, value]),
            encode(&[&b"GET"[..], &key]),
        ]
    };
    let requests = values
        .iter()
        .flat_map(set_and_get)
        .collect::<Vec<_>>()
        .concat();

    let mut client = connect(address)?;
    let mut socket = client.socket().try_clone()?;
    let writer = thread::spawn(move || socket.write_all(&requests));
    for value in &values {
        client.expect("+OK\r\n")?;
        client.expect(bulk(value))?;
    }
    Ok(writer.join().expect("the writer panicked")?)
}

fn run_tool(name: &str, address: &Address, arguments: &str) -> Result<String> {
    let mut command = Command::new(PeerKind::Redis.tool(name)?);
    command.args(["-h", "127.0.0.1", "-p", &address.port()?.to_string()]);
    Process::run(command.args(arguments.split(' ')), GUEST_PATIENCE)
}
