//! Reads all that a restart must keep.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};

use crate::client::{Client, encode};
use crate::raw::{content, leaves, sorted, split};
use crate::reply::show;

const DATABASES: u8 = 16;
/// How much of two descriptions is shown before the byte where they part.
const CONTEXT_BYTES: usize = 150;

/// A part of a server's state.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// A database's number, and a key in it.
    Key(u8, Vec<u8>),
    /// The function libraries.
    Functions,
    /// The ACL's users.
    Users,
}

/// Every key with its type, value and deadlines, the function libraries, and the users.
///
/// A stream comes with its groups, consumers and pending entries. Encodings are left out.
#[derive(Clone, PartialEq, Eq)]
pub struct State(BTreeMap<Place, Vec<u8>>);

impl State {
    /// Reads it over RESP2 without TLS, while nothing changes. The client ends in database 0.
    pub fn read(client: &mut Client) -> Result<Self> {
        Self::read_databases(client, DATABASES)
    }

    /// Reads the nodes of a cluster as one server. No two may have one key, or differ in the rest.
    pub fn read_nodes(clients: impl IntoIterator<Item = Result<Client>>) -> Result<Self> {
        let mut places = BTreeMap::new();
        for client in clients {
            for (place, value) in Self::read_databases(&mut client?, 1)?.0 {
                let is_shared =
                    |earlier: &Vec<u8>| !matches!(place, Place::Key(..)) && *earlier == value;
                ensure!(
                    places.get(&place).is_none_or(is_shared),
                    "two nodes clash in {place}"
                );
                places.insert(place, value);
            }
        }
        Ok(Self(places))
    }

    fn read_databases(client: &mut Client, count: u8) -> Result<Self> {
        let mut places = BTreeMap::new();
        for database in (0..count).rev() {
            client.check(&["SELECT", &database.to_string()], "+OK\r\n")?;
            let listing = call(client, &["KEYS", "*"])?;
            let keys: Vec<&[u8]> = leaves(&listing).into_iter().map(content).collect();
            for (key, description) in keys.iter().zip(describe(client, &keys)?) {
                places.insert(Place::Key(database, key.to_vec()), description);
            }
        }
        // The order of a library's functions is left to chance, and its code says it all.
        let libraries = call(client, &["FUNCTION", "LIST", "WITHCODE"])?;
        let mut words = leaves(&libraries);
        words.sort();
        places.insert(Place::Functions, words.concat());
        places.insert(Place::Users, call(client, &["ACL", "LIST"])?);
        Ok(Self(places))
    }

    /// How many keys all databases hold.
    pub fn key_count(&self) -> usize {
        let is_key = |place: &&Place| matches!(place, Place::Key(..));
        self.0.keys().filter(is_key).count()
    }

    /// The first place in which the two differ.
    pub fn difference<'a>(&'a self, other: &'a Self) -> Option<&'a Place> {
        let mut places = self.0.keys().chain(other.0.keys());
        places.find(|place| self.0.get(place) != other.0.get(place))
    }

    /// Fails, and shows the first difference, unless this is `expected`.
    pub fn check_equals(&self, expected: &Self) -> Result<()> {
        let Some(place) = self.difference(expected) else {
            return Ok(());
        };
        let [found, expected] = [self, expected].map(|state| state.0.get(place));
        let [found, expected] = [found, expected].map(|side| side.map_or(&b"none"[..], |s| s));
        let common = found.iter().zip(expected).take_while(|(a, b)| a == b);
        let skipped = common.count().saturating_sub(CONTEXT_BYTES);
        bail!(
            "{place} differs; from byte {skipped},\nexpected {}\n   found {}",
            show(&expected[skipped..]),
            show(&found[skipped..])
        );
    }
}

impl fmt::Debug for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "a state of {} keys", self.key_count())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key(database, key) => write!(formatter, "{} in database {database}", show(key)),
            Self::Functions => formatter.write_str("FUNCTION LIST"),
            Self::Users => formatter.write_str("ACL LIST"),
        }
    }
}

fn describe(client: &mut Client, keys: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
    let kinds = call_all(client, keys.iter().map(|key| encode(&[b"TYPE", *key])))?;
    let deadlines = keys.iter().map(|key| encode(&[b"PEXPIRETIME", *key]));
    let deadlines = call_all(client, deadlines)?;
    let readings = keys
        .iter()
        .zip(&kinds)
        .map(|(key, kind)| reading(key, kind));
    let values = call_all(client, readings.collect::<Result<Vec<_>>>()?)?;
    let description = |(index, value): (usize, Vec<u8>)| {
        let value = match content(&kinds[index]) {
            b"set" => sorted(&value, 1),
            b"hash" => with_deadlines(client, keys[index], sorted(&value, 2))?,
            b"stream" => without_layout(&value)?,
            _ => value,
        };
        Ok([&kinds[index][..], &deadlines[index], &value].concat())
    };
    values.into_iter().enumerate().map(description).collect()
}

/// The request that gives the whole value of a key.
fn reading(key: &[u8], kind: &[u8]) -> Result<Vec<u8>> {
    let words: &[&[u8]] = match content(kind) {
        b"string" => &[b"GET", key],
        b"list" => &[b"LRANGE", key, b"0", b"-1"],
        b"set" => &[b"SMEMBERS", key],
        b"hash" => &[b"HGETALL", key],
        b"zset" => &[b"ZRANGE", key, b"0", b"-1", b"WITHSCORES"],
        b"stream" => &[b"XINFO", b"STREAM", key, b"FULL", b"COUNT", b"0"],
        _ => bail!("KEYS lists {}, whose TYPE is {}", show(key), show(kind)),
    };
    Ok(encode(words))
}

fn with_deadlines(client: &mut Client, key: &[u8], pairs: Vec<u8>) -> Result<Vec<u8>> {
    let fields: Vec<&[u8]> = leaves(&pairs).into_iter().step_by(2).map(content).collect();
    let count = fields.len().to_string();
    let start = [b"HPEXPIRETIME", key, b"FIELDS", count.as_bytes()];
    let deadlines = call(client, &[&start[..], &fields].concat())?;
    Ok([pairs, deadlines].concat())
}

/// How a stream is cut into segments is its encoding.
fn without_layout(information: &[u8]) -> Result<Vec<u8>> {
    let (_, items) = split(information).context("XINFO STREAM gave no list")?;
    let facts = items.chunks(2);
    let kept = facts.filter(|fact| !content(fact[0]).starts_with(b"radix-tree"));
    Ok(kept.flat_map(|fact| fact.concat()).collect())
}

fn call(client: &mut Client, request: &[impl AsRef<[u8]>]) -> Result<Vec<u8>> {
    let reply = client.call(request)?;
    check_no_error(&reply).map(|()| reply)
}

fn call_all(
    client: &mut Client,
    requests: impl IntoIterator<Item = Vec<u8>>,
) -> Result<Vec<Vec<u8>>> {
    let (requests, mut replies) = (Vec::from_iter(requests), Vec::new());
    if !requests.is_empty() {
        client.pipeline(&requests, &mut replies)?;
    }
    replies.iter().try_for_each(|reply| check_no_error(reply))?;
    Ok(replies)
}

fn check_no_error(reply: &[u8]) -> Result<()> {
    ensure!(reply[0] != b'-', "cannot read the state: {}", show(reply));
    Ok(())
}
