//! What a server holds, in a form that is the same in all of them.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use vsockv_tests::{Client, Reply, ask};

/// Those of the tests' keys.
const DATABASES: [&str; 3] = ["0", "3", "15"];
/// What XINFO STREAM FULL says that is not derived, and not about one server's own layout.
const STREAM_FIELDS: &str = "length last-generated-id max-deleted-entry-id entries-added entries \
    recorded-first-entry-id groups name last-delivered-id entries-read pending consumers seen-time \
    active-time";

/// By database and key.
pub(crate) type Contents = BTreeMap<String, Vec<Reply>>;

pub(crate) fn keys(client: &mut Client) -> Result<Vec<Vec<u8>>> {
    let listed = ask(client, "KEYS *")?;
    let keys = listed.items()?.iter().map(|key| Ok(key.bytes()?.into()));
    keys.collect()
}

/// A key's type and value.
pub(crate) fn value(client: &mut Client, key: &[u8]) -> Result<Vec<Reply>> {
    let kind = client.query(&[b"TYPE", key])?;
    let mut read = |before: &str, after: &str| {
        let words = before.split(' ').map(str::as_bytes).chain([key]);
        let words = words.chain(after.split_whitespace().map(str::as_bytes));
        client.query(&Vec::from_iter(words))
    };
    let mut parts = match kind.text()? {
        "string" => vec![read("GET", "")?],
        "list" => read("LRANGE", "0 -1")?.items()?.into(),
        "set" => sorted(read("SMEMBERS", "")?.items()?.into()),
        "zset" => (read("ZRANGE", "0 -1 WITHSCORES")?.items()?.chunks(2))
            .map(|pair| {
                let score = Reply::Double(format!("{:e}", pair[1].text()?.parse::<f64>()?));
                Ok(Reply::Array(vec![pair[0].clone(), score]))
            })
            .collect::<Result<_>>()?,
        "hash" => hash(client, key)?,
        "stream" => vec![stream(&read("XINFO STREAM", "FULL COUNT 0")?)?],
        other => bail!("{} is a {other}", key.escape_ascii()),
    };
    parts.push(kind);
    Ok(parts)
}

/// Every key with its deadline, and the libraries.
pub(crate) fn everything(client: &mut Client) -> Result<Contents> {
    let mut contents = Contents::new();
    for database in DATABASES.into_iter().rev() {
        client.check(&["SELECT", database], crate::OK)?;
        for key in keys(client)? {
            let mut parts = value(client, &key)?;
            parts.push(client.query(&[b"PEXPIRETIME", &key[..]])?);
            contents.insert(format!("{database} {}", key.escape_ascii()), parts);
        }
    }
    let libraries = ask(client, "FUNCTION LIST WITHCODE")?;
    let code = |library: &Reply| library.items().ok()?.last().cloned();
    let sources = sorted(libraries.items()?.iter().filter_map(code).collect());
    contents.insert("functions".into(), sources);
    Ok(contents)
}

/// Names the first key that differs, rather than print all.
pub(crate) fn ensure_same(actual: &Contents, expected: &Contents) -> Result<()> {
    let (ours, theirs) = (actual.keys(), expected.keys());
    ensure!(ours.clone().eq(theirs.clone()), "{ours:?}, not {theirs:?}");
    for (key, parts) in expected {
        ensure_same_value(key, &actual[key], parts)?;
    }
    Ok(())
}

pub(crate) fn ensure_same_value(key: &str, actual: &[Reply], expected: &[Reply]) -> Result<()> {
    let difference = actual.iter().zip(expected).find(|(a, b)| a != b);
    let difference = format!("{difference:?}");
    ensure!(actual == expected, "{key} differs: {difference:.3000}");
    Ok(())
}

fn hash(client: &mut Client, key: &[u8]) -> Result<Vec<Reply>> {
    let all = client.query(&[b"HGETALL", key])?;
    let pairs = all.items()?.chunks(2);
    let count = pairs.len().to_string();
    let mut request = vec![&b"HPEXPIRETIME"[..], key, b"FIELDS", count.as_bytes()];
    for pair in pairs.clone() {
        request.push(pair[0].bytes()?);
    }
    let deadlines = client.query(&request)?;
    let fields = pairs.zip(deadlines.items()?.chunks(1));
    let fields = fields.map(|(pair, deadline)| Reply::Array([pair, deadline].concat()));
    Ok(sorted(fields.collect()))
}

fn stream(map: &Reply) -> Result<Reply> {
    let mut kept = Vec::new();
    for pair in map.items()?.chunks(2) {
        match pair[0].text()? {
            "groups" | "consumers" => {
                let inner = pair[1].items()?.iter().map(stream);
                kept.push(Reply::Array(inner.collect::<Result<_>>()?));
            }
            name if STREAM_FIELDS.split(' ').any(|it| it == name) => kept.push(pair[1].clone()),
            _ => {}
        }
    }
    Ok(Reply::Array(kept))
}

fn sorted(mut items: Vec<Reply>) -> Vec<Reply> {
    items.sort();
    items
}
