//! Some of everything that a cluster can hold, and the check that it is all in its place.

use anyhow::{Result, ensure};
use vsockv_tests::cluster::{Cluster, Node, key_in, share, slot_of};
use vsockv_tests::storage::State;
use vsockv_tests::{Client, ask, bulk, encode, show};

/// Each twelfth of the slots gets all of these, so every move between even shares takes some.
const PARTS: usize = 12;
const EACH_TYPE: &str = "SET @string text EX 90000; RPUSH @list a 1 -5; SADD @set a 2; \
    ZADD @scores -inf a 0.1 b; HSET @hash a 1 b two; HEXPIRE @hash 90000 FIELDS 1 b; \
    XADD @stream 1-1 f v; XADD @stream 2-1 g w; XGROUP CREATE @stream readers 0; \
    XREADGROUP GROUP readers ann COUNT 1 STREAMS @stream >; PEXPIREAT @stream 4102444800001";
pub(crate) const LIBRARY: &str =
    "#!lua name=kept\nredis.register_function('answer', function() return 42 end)";

/// Stores every type, a library, and that many plain keys. Gives what these nodes then hold.
pub(crate) fn fill(cluster: &Cluster, indices: &[usize], plain_keys: usize) -> Result<State> {
    let mut requests = vec![
        encode(&["FUNCTION", "LOAD", LIBRARY]),
        encode(&[&b"SET"[..], b"", b""]),
        encode(&[&b"SET"[..], b"\0\xff\r\n", b"-77"]),
    ];
    for part in 0..PARTS {
        let requests_here = EACH_TYPE.replace('@', &key_in(share(part, PARTS)));
        let encoded = |request: &str| encode(&Vec::from_iter(request.split_whitespace()));
        requests.extend(requests_here.split(';').map(encoded));
    }
    requests
        .extend((0..plain_keys).map(|it| encode(&["SET", &format!("key:{it}"), &it.to_string()])));
    // Each node takes its own, and refuses the rest.
    for &index in indices {
        let mut replies = Vec::new();
        cluster.nodes[index]
            .client()?
            .pipeline(&requests, &mut replies)?;
        let error = replies
            .iter()
            .find(|it| it.starts_with(b"-") && !it.starts_with(b"-MOVED"));
        ensure!(error.is_none(), "{:?}", error.map(|it| show(it)));
    }
    let state = state(cluster, indices)?;
    ensure!(state.key_count() == 2 + 6 * PARTS + plain_keys);
    Ok(state)
}

pub(crate) fn state(cluster: &Cluster, indices: &[usize]) -> Result<State> {
    State::read_nodes(indices.iter().map(|&index| cluster.nodes[index].client()))
}

pub(crate) fn keys(client: &mut Client) -> Result<Vec<Vec<u8>>> {
    let listed = ask(client, "KEYS *")?;
    listed
        .items()?
        .iter()
        .map(|key| Ok(key.bytes()?.into()))
        .collect()
}

/// Fails unless these nodes have settled on even shares and hold `expected`, each only its own part.
pub(crate) fn check_holds(cluster: &Cluster, indices: &[usize], expected: &State) -> Result<()> {
    for (place, &index) in indices.iter().enumerate() {
        let (node, slots) = (&cluster.nodes[index], share(place, indices.len()));
        let mut client = node.client()?;
        let shown = ask(&mut client, "CLUSTER MAP")?;
        ensure!(
            shown.text()?.lines().count() == 1 + indices.len(),
            "{shown:?}"
        );
        let stray = keys(&mut client)?
            .into_iter()
            .find(|key| !slots.contains(&slot_of(key)));
        ensure!(stray.is_none(), "{} has {stray:?}", node.name);
    }
    state(cluster, indices)?.check_equals(expected)
}

pub(crate) fn check_empty(node: &Node) -> Result<()> {
    node.client()?.check(&["DBSIZE"], ":0\r\n")
}

/// Fails unless the node is in no move, and has `map`.
pub(crate) fn check_map(node: &Node, map: &str) -> Result<()> {
    let mut lines = Vec::from_iter(map.lines());
    lines.sort_unstable();
    let expected = format!("{}\n{}\n", node.name, lines.join("\n"));
    node.client()?.check(&["CLUSTER", "MAP"], bulk(expected))
}
