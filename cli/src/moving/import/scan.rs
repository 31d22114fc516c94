//! Reads a running server with SCAN and DUMP.

use anyhow::{Context, Result, bail, ensure};
use vsockv_store::rdb::{Input, opcode};

use super::records::{Key, Record, TOO_LARGE, place_of};
use super::target::{Target, unix_millis};
use crate::moving::progress::Progress;
use crate::moving::wire::{Head, Wire};

/// The source holds the payloads of one page until they are read.
const PAGE_KEYS: &str = "100";
const CURSOR_MAX_BYTES: usize = 64;
/// No server that keys could go to has more.
const DATABASES_MAX: u64 = 16_384;

/// The keys of all databases, a page at a time. A key may come twice.
#[derive(Default)]
struct Walk {
    database: u64,
    /// `None` until the database is selected.
    cursor: Option<Vec<u8>>,
}

/// The source has refused a command.
#[derive(Debug, thiserror::Error)]
#[error("the source refuses {0}: {1}")]
struct Refused(&'static str, String);

impl Walk {
    async fn next_page(
        &mut self,
        wire: &mut Wire,
        target: &Target,
    ) -> Result<Option<Vec<Vec<u8>>>> {
        if self.cursor.take_if(|cursor| cursor == b"0").is_some() {
            self.database += 1;
        }
        if self.cursor.is_none() && !select(wire, self.database).await? {
            return Ok(None);
        }
        let cursor = self.cursor.as_deref().unwrap_or(b"0");
        let (next, names) = page(wire, cursor, PAGE_KEYS, target.request_max_bytes()).await?;
        self.cursor = Some(next);
        Ok(Some(names))
    }
}

/// One SCAN of about `keys` keys. It gives the next cursor, and their names.
pub(crate) async fn page(
    wire: &mut Wire,
    cursor: &[u8],
    keys: &str,
    name_max_bytes: usize,
) -> Result<(Vec<u8>, Vec<Vec<u8>>)> {
    let next = match wire
        .ask(&[b"SCAN", cursor, b"COUNT", keys.as_bytes()])
        .await?
    {
        Head::List(2) => wire.bulk(CURSOR_MAX_BYTES).await?,
        Head::Error(error) => bail!(Refused("SCAN", error)),
        other => return Err(wire.unexpected(other)),
    };
    let count = match wire.head().await? {
        Head::List(count) => count,
        other => return Err(wire.unexpected(other)),
    };
    let mut names = Vec::new();
    for _ in 0..count {
        names.push(wire.bulk(name_max_bytes).await?);
    }
    Ok((next, names))
}

/// Returns false if there is no such database.
async fn select(wire: &mut Wire, database: u64) -> Result<bool> {
    match wire.ask(&["SELECT", &database.to_string()]).await? {
        Head::Status => Ok(database < DATABASES_MAX),
        // A cluster's node has one database, and may lack the command.
        Head::Error(error) if error.starts_with("ERR") => {
            let is_end =
                database == 0 || error.contains("out of range") || error.contains("cluster");
            ensure!(
                is_end || wire.has_keys_from(database).await? != Some(true),
                "the source has keys in later databases, but refuses SELECT: {error}"
            );
            Ok(database == 0)
        }
        Head::Error(error) => bail!(Refused("SELECT", error)),
        other => Err(wire.unexpected(other)),
    }
}

/// Fails if the target has one of the source's keys. A source that only allows SYNC is let off.
pub(super) async fn check(wire: &mut Wire, target: &mut Target) -> Result<()> {
    if !target.may_have_conflicts().await? {
        return Ok(());
    }
    let (mut walk, mut progress) = (Walk::default(), Progress::start("checking", None));
    loop {
        let names = match walk.next_page(wire, target).await {
            Ok(Some(names)) => names,
            Err(cause) if !cause.is::<Refused>() => return Err(cause),
            _ => return target.settle().await,
        };
        for name in names {
            progress.add_bytes(name.len());
            let key = Key {
                database: walk.database,
                name,
                ..Key::default()
            };
            target.check(&key).await?;
        }
    }
}

pub(super) async fn import(wire: &mut Wire, target: &mut Target) -> Result<()> {
    import_libraries(wire, target).await?;
    // Redis 7 can tell a deadline exactly.
    let is_exact = matches!(wire.ask(&["PEXPIRETIME", ""]).await?, Head::Integer(_));
    let expiry: &[u8] = if is_exact { b"PEXPIRETIME" } else { b"PTTL" };
    let mut progress = Progress::start("importing", wire.key_count().await?);
    let mut walk = Walk::default();
    target.expect_repeats();
    while let Some(names) = walk.next_page(wire, target).await? {
        for name in &names {
            wire.send(&[b"DUMP", &name[..]]).await?;
            wire.send(&[expiry, name]).await?;
        }
        wire.flush().await?;
        let (origin, database) = (if is_exact { 0 } else { unix_millis() }, walk.database);
        for name in names {
            let read = read_value(wire, target).await;
            let Some((payload, millis)) = read.with_context(|| place_of(database, &name))? else {
                continue;
            };
            progress.add(1, payload.len());
            let key = Key {
                database,
                name,
                deadline: millis.map(|millis| millis.saturating_add(origin)),
                usage: None,
                payload,
            };
            target.load(Record::Key(key)).await?;
        }
    }
    Ok(())
}

/// A key's payload and expiry, unless it has gone.
pub(crate) async fn read_value(
    wire: &mut Wire,
    target: &Target,
) -> Result<Option<(Vec<u8>, Option<i64>)>> {
    let payload = match wire.head().await? {
        Head::Bulk(length) if length > target.request_max_bytes() => bail!(TOO_LARGE),
        Head::Bulk(length) => Some(wire.body(length).await?),
        Head::Null => None,
        other => return Err(wire.unexpected(other)),
    };
    match wire.head().await? {
        Head::Integer(..-1) => Ok(None),
        Head::Integer(millis) => Ok(payload.map(|it| (it, (millis >= 0).then_some(millis)))),
        other => Err(wire.unexpected(other)),
    }
}

async fn import_libraries(wire: &mut Wire, target: &mut Target) -> Result<()> {
    match libraries(wire, target.request_max_bytes()).await? {
        Ok(records) => {
            for record in records {
                target.load(Record::Library(record)).await?;
            }
        }
        Err(error) => target.warn(format!("no functions were read ({error})")),
    }
    Ok(())
}

/// The record of each library. The inner error is the server's refusal.
pub(crate) async fn libraries(
    wire: &mut Wire,
    max_bytes: usize,
) -> Result<Result<Vec<Vec<u8>>, String>> {
    /// The version and the checksum.
    const TRAILER_BYTES: usize = 10;
    let payload = match wire.ask(&["FUNCTION", "DUMP"]).await? {
        Head::Bulk(length) if length <= max_bytes => wire.body(length).await?,
        Head::Error(error) => return Ok(Err(error)),
        other => return Err(wire.unexpected(other)),
    };
    let mut input = Input::new(&payload[..payload.len().saturating_sub(TRAILER_BYTES)]);
    let mut records = Vec::new();
    while let record @ [_, ..] = input.rest() {
        if input.byte() != Ok(opcode::LIBRARY) || input.skip_string().is_err() {
            bail!("the source's FUNCTION DUMP is damaged");
        }
        records.push(record[..record.len() - input.rest().len()].into());
    }
    Ok(Ok(records))
}
