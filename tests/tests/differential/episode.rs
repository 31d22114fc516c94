//! Runs one script on vsockv and on Redis, from an empty keyspace to a closed connection.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use vsockv_tests::{Address, Client, show};

use crate::script::Script;

const DATABASES: u8 = 16;
/// Far more than a walk over an episode's keys takes.
const SCAN_STEPS_MAX: usize = 1000;

/// For each database and key, the replies to GET and PEXPIRETIME.
type State = BTreeMap<(u8, Vec<u8>), Vec<u8>>;

/// Everything that one server said in an episode.
struct Transcript {
    replies: Vec<Vec<u8>>,
    hits_and_misses: [u64; 2],
    state: State,
    protocol_error: Vec<u8>,
}

pub(crate) fn run(script: &Script, protocol: &str, [ours, theirs]: [&Address; 2]) -> Result<()> {
    let start = Instant::now();
    let ours = record(script, protocol, ours).context("vsockv broke off")?;
    let theirs = record(script, protocol, theirs).context("Redis broke off")?;
    let elapsed = start.elapsed();
    for (index, step) in script.steps.iter().enumerate() {
        let replies = [&ours, &theirs].map(|transcript| &transcript.replies[index][..]);
        let their_next = theirs.replies.get(index + 1).map_or(&[][..], |next| next);
        ensure!(
            step.rule.accepts(replies, their_next, elapsed),
            "{}\nthe last reply differs: {}",
            history(script, index + 1),
            contrast(replies)
        );
    }
    compare_endings(script, &ours, &theirs).with_context(|| history(script, script.steps.len()))
}

fn compare_endings(script: &Script, ours: &Transcript, theirs: &Transcript) -> Result<()> {
    for place @ (database, key) in ours.state.keys().chain(theirs.state.keys()) {
        let [ours, theirs] = [ours, theirs].map(|side| side.state.get(place));
        ensure!(
            ours == theirs,
            "{} in database {database} ends differently: {}",
            show(key),
            contrast([ours, theirs].map(|side| side.map_or(&b"no key"[..], |side| side)))
        );
    }
    ensure!(
        ours.hits_and_misses == theirs.hits_and_misses,
        "hits and misses differ: vsockv {:?}, Redis {:?}",
        ours.hits_and_misses,
        theirs.hits_and_misses
    );
    ensure!(
        ours.protocol_error == theirs.protocol_error,
        "the error for {} differs: {}",
        show(&script.malformed),
        contrast([&ours.protocol_error, &theirs.protocol_error])
    );
    Ok(())
}

fn record(script: &Script, protocol: &str, address: &Address) -> Result<Transcript> {
    let mut client = Client::connect(address)?;
    client.call(&["HELLO", protocol])?;
    client.check(&["FLUSHALL"], "+OK\r\n")?;
    client.check(&["CONFIG", "RESETSTAT"], "+OK\r\n")?;
    let wires: Vec<&[u8]> = script.steps.iter().map(|step| &step.wire[..]).collect();
    client.send_raw(wires.concat())?;
    let read = |count| client.read_raw().with_context(|| history(script, count));
    let replies = (1..=wires.len()).map(read).collect::<Result<_>>()?;
    let hits = client.info("stats", "keyspace_hits")?;
    let misses = client.info("stats", "keyspace_misses")?;
    let state = read_state(&mut client)?;
    let protocol_error = provoke_close(&mut client, &script.malformed)
        .with_context(|| format!("after {}", show(&script.malformed)))?;
    Ok(Transcript {
        replies,
        hits_and_misses: [hits, misses],
        state,
        protocol_error,
    })
}

fn provoke_close(client: &mut Client, malformed: &[u8]) -> Result<Vec<u8>> {
    client.send_raw(malformed)?;
    let error = client.read_raw()?;
    client.expect_closed()?;
    Ok(error)
}

fn read_state(client: &mut Client) -> Result<State> {
    let mut state = BTreeMap::new();
    for database in 0..DATABASES {
        client.check(&["SELECT", &database.to_string()], "+OK\r\n")?;
        for key in walk(client)? {
            let value = client.call(&[b"GET", &key[..]])?;
            let deadline = client.call(&[b"PEXPIRETIME", &key[..]])?;
            state.insert((database, key), [value, deadline].concat());
        }
    }
    Ok(state)
}

/// The keys of the current database, by a SCAN in small steps.
fn walk(client: &mut Client) -> Result<BTreeSet<Vec<u8>>> {
    let (mut keys, mut cursor) = (BTreeSet::new(), "0".to_owned());
    for _ in 0..SCAN_STEPS_MAX {
        let page = client.query(&["SCAN", &cursor, "COUNT", "4"])?;
        let [next, found] = page.items()? else {
            bail!("SCAN gave {page:?}");
        };
        for key in found.items()? {
            keys.insert(key.bytes()?.to_vec());
        }
        cursor = next.text()?.to_owned();
        if cursor == "0" {
            return Ok(keys);
        }
    }
    bail!("SCAN does not end");
}

/// The first `count` requests, one on each line.
fn history(script: &Script, count: usize) -> String {
    let lines = script.steps[..count].iter().map(|step| show(&step.wire));
    lines.collect::<Vec<_>>().join("\n")
}

fn contrast([ours, theirs]: [&[u8]; 2]) -> String {
    format!("vsockv {}, Redis {}", show(ours), show(theirs))
}
