//! The server that is imported into. Requests run ahead of their replies, by a bounded number.

use std::collections::{BTreeMap, VecDeque};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail, ensure};
use vsockv_store::rdb::{self, Version};

use super::records::{Key, Record, TOO_LARGE, place_of};
use super::tally::Tally;
use crate::moving::wire::{Head, Wire};

/// Once so many replies are owed, half of them are read.
const OWED_MAX: usize = 2048;
/// What Redis's two limits allow by default, for a user who may not ask.
const DEFAULT_LIMITS: [(&str, usize); 2] = [
    ("proto-max-bulk-len", 512 << 20),
    ("client-query-buffer-limit", 1 << 30),
];
/// All of a RESTORE but its key and its payload.
const FRAMING_BYTES: usize = 256;
const FIRST_VERSION_WITH_LIBRARIES: u16 = 10;
const EXISTS: &str = "it exists already; give --replace to overwrite it";

/// A request, with what messages call its key.
enum Owed {
    Select,
    Exists(String),
    Restore(String, u64),
}

pub(crate) struct Target {
    wire: Wire,
    replaces: bool,
    expects_repeats: bool,
    /// It may not ask whether a key exists, so a repeat cannot be told from a conflict.
    is_unchecked: bool,
    /// As of the start.
    evicted_keys: Option<u64>,
    word_max_bytes: usize,
    query_max_bytes: usize,
    selected: u64,
    /// The databases that are known to exist, and whether each had keys.
    databases: BTreeMap<u64, bool>,
    /// They are restored together, before the next key.
    libraries: Vec<Vec<u8>>,
    owed: VecDeque<Owed>,
    pub(super) tally: Tally,
}

impl Target {
    pub(crate) async fn new(mut wire: Wire, replaces: bool) -> Result<Self> {
        let mut limits = [0; 2];
        for (limit, (name, default)) in limits.iter_mut().zip(DEFAULT_LIMITS) {
            *limit = wire.setting(name).await?.unwrap_or(default);
        }
        Ok(Self {
            evicted_keys: wire.evicted_keys().await?,
            is_unchecked: false,
            wire,
            replaces,
            expects_repeats: false,
            word_max_bytes: limits[0],
            query_max_bytes: limits[1],
            selected: 0,
            databases: BTreeMap::new(),
            libraries: Vec::new(),
            owed: VecDeque::new(),
            tally: Tally::default(),
        })
    }

    /// For other requests. Nothing may be owed.
    pub(crate) fn wire(&mut self) -> &mut Wire {
        &mut self.wire
    }

    /// No key and its value can be larger together.
    pub(crate) fn request_max_bytes(&self) -> usize {
        (self.query_max_bytes).min(self.word_max_bytes.saturating_mul(2))
    }

    /// Whether a request can carry such a key.
    pub(crate) fn takes(&self, name_bytes: usize, payload_bytes: usize) -> bool {
        name_bytes.max(payload_bytes) <= self.word_max_bytes
            && name_bytes + payload_bytes + FRAMING_BYTES <= self.query_max_bytes
    }

    pub(super) async fn may_have_conflicts(&mut self) -> Result<bool> {
        Ok(!self.replaces && self.wire.key_count().await? != Some(0))
    }

    /// From now on, a key that exists is taken for one that came before.
    pub(super) fn expect_repeats(&mut self) {
        self.expects_repeats = true;
    }

    pub(super) fn warn(&mut self, warning: String) {
        self.tally.warnings.insert(warning);
    }

    /// Makes sure that `key` could be loaded. Its failure may show only in a later call.
    pub(super) async fn check(&mut self, key: &Key) -> Result<()> {
        if !has_expired(key) && self.prepare_for(key).await? && !self.replaces {
            let place = place_of(key.database, &key.name);
            self.send(&[b"EXISTS", &key.name], Owed::Exists(place))
                .await?;
        }
        Ok(())
    }

    /// Its failure may show only in a later call.
    pub(super) async fn load(&mut self, record: Record) -> Result<()> {
        match record {
            Record::Key(key) if has_expired(&key) => self.tally.expired += 1,
            Record::Key(key) => self.restore(&key).await?,
            Record::Library(record) => {
                let held: usize = self.libraries.iter().map(Vec::len).sum();
                let fits = held + record.len() + FRAMING_BYTES <= self.word_max_bytes;
                ensure!(fits, "the libraries of functions: {TOO_LARGE}");
                self.libraries.push(record);
            }
            Record::Skipped(name) => self.warn(format!("the module '{name}' had data of its own")),
        }
        Ok(())
    }

    /// Waits for all that is owed, and returns the first failure.
    pub(crate) async fn settle(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        while !self.owed.is_empty() {
            outcome = outcome.and(self.read_replies(0).await);
        }
        outcome
    }

    /// A server that evicts answers OK to every key. Nothing may be owed.
    pub(crate) async fn check_evictions(&mut self) -> Result<()> {
        let counts = self.wire.evicted_keys().await?.zip(self.evicted_keys);
        match counts.map_or(0, |(now, before)| now.saturating_sub(before)) {
            0 => Ok(()),
            count => bail!("the server has evicted {count} keys meanwhile; raise its maxmemory"),
        }
    }

    /// Call this after the last record.
    pub(super) async fn restore_libraries(&mut self) -> Result<()> {
        if self.libraries.is_empty() {
            return Ok(());
        }
        self.settle().await?;
        let libraries = std::mem::take(&mut self.libraries);
        match self
            .offer_libraries(libraries.concat(), self.replaces)
            .await?
        {
            Head::Status => self.tally.libraries += libraries.len(),
            Head::Error(error) if error.starts_with("ERR Library") && !self.replaces => {
                bail!("{error}; give --replace to overwrite it")
            }
            other => return Err(self.wire.unexpected(other).context("the functions")),
        }
        Ok(())
    }

    /// Gives the answer to FUNCTION RESTORE. Nothing may be owed.
    pub(crate) async fn offer_libraries(
        &mut self,
        mut records: Vec<u8>,
        replaces: bool,
    ) -> Result<Head> {
        rdb::seal(&mut records, Version::new(FIRST_VERSION_WITH_LIBRARIES)?);
        let policy: &[u8] = if replaces { b"REPLACE" } else { b"APPEND" };
        let request: [&[u8]; 4] = [b"FUNCTION", b"RESTORE", &records, policy];
        self.wire.ask(&request).await
    }

    /// Leaves it to the server whether `key` has expired. Its failure may show only in a later call.
    pub(crate) async fn restore(&mut self, key: &Key) -> Result<()> {
        self.prepare_for(key).await?;
        self.restore_libraries().await?;
        let deadline = key.deadline.unwrap_or(0).to_string();
        let usage = key.usage.map(|(option, value)| (option, value.to_string()));
        let mut words: Vec<&[u8]> = vec![b"RESTORE", &key.name, deadline.as_bytes(), &key.payload];
        words.push(b"ABSTTL");
        words.extend(self.replaces.then_some(&b"REPLACE"[..]));
        words.extend(usage.iter().flat_map(|it| [it.0, &it.1].map(str::as_bytes)));
        self.tally.databases.insert(key.database);
        let (place, bytes) = (place_of(key.database, &key.name), key.payload.len());
        self.send(&words, Owed::Restore(place, bytes as u64)).await
    }

    /// Checks the key's size and selects its database. Returns whether that had keys at first.
    async fn prepare_for(&mut self, key: &Key) -> Result<bool> {
        let (database, fits) = (key.database, self.takes(key.name.len(), key.payload.len()));
        ensure!(fits, "{}: {TOO_LARGE}", place_of(database, &key.name));
        let is_known = self.databases.contains_key(&database);
        if self.selected != database {
            self.selected = database;
            self.send(&[b"SELECT", database.to_string().as_bytes()], Owed::Select)
                .await?;
        }
        if !is_known {
            // If SELECT fails, nothing may be on its way into the wrong database.
            self.settle().await?;
            let is_empty = matches!(self.wire.ask(&["DBSIZE"]).await?, Head::Integer(0));
            self.databases.insert(database, !is_empty);
        }
        Ok(self.databases[&database])
    }

    async fn send(&mut self, words: &[&[u8]], owed: Owed) -> Result<()> {
        self.owed.push_back(owed);
        if let Err(cause) = self.wire.send(words).await {
            // A server that closes may have said why.
            return self.settle().await.and(Err(cause));
        }
        match self.owed.len() {
            ..OWED_MAX => Ok(()),
            _ => self.read_replies(OWED_MAX / 2).await,
        }
    }

    async fn read_replies(&mut self, left: usize) -> Result<()> {
        let sent = self.wire.flush().await;
        while self.owed.len() > left
            && let Some(owed) = self.owed.pop_front()
        {
            let head = self.wire.head().await.inspect_err(|_| {
                self.tally.is_in_doubt = !matches!(owed, Owed::Exists(_));
                self.owed.clear();
            });
            let judged = head.and_then(|head| self.judge(&owed, head));
            judged.with_context(|| match owed {
                Owed::Select => format!("cannot select database {}", self.selected),
                Owed::Exists(place) | Owed::Restore(place, _) => place,
            })?;
        }
        sent
    }

    fn judge(&mut self, owed: &Owed, head: Head) -> Result<()> {
        match (owed, head) {
            // RESTORE will tell a user who may only write.
            (Owed::Exists(_), Head::Error(_)) => self.is_unchecked = true,
            (Owed::Exists(_), Head::Integer(0)) | (Owed::Select, Head::Status) => {}
            (Owed::Exists(_), Head::Integer(_)) => bail!(EXISTS),
            (Owed::Restore(_, bytes), Head::Status) => {
                (self.tally.keys, self.tally.bytes) =
                    (self.tally.keys + 1, self.tally.bytes + bytes);
            }
            (_, Head::Error(error)) if error.starts_with("BUSYKEY") => {
                ensure!(self.expects_repeats && !self.is_unchecked, EXISTS);
                self.tally.repeated += 1;
            }
            (_, Head::Error(error)) if error.ends_with("invalid bulk length") => bail!(TOO_LARGE),
            (Owed::Select, Head::Error(error)) if error.ends_with("out of range") => {
                return Err(anyhow!("the server has too few; raise `databases` there"));
            }
            (_, other) => return Err(self.wire.unexpected(other)),
        }
        Ok(())
    }
}

fn has_expired(key: &Key) -> bool {
    key.deadline.is_some_and(|at| at <= unix_millis())
}

pub(super) fn unix_millis() -> i64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    elapsed.as_millis().try_into().unwrap_or(i64::MAX)
}
