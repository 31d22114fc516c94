//! One node, on the connection that has claimed it.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use vsockv_client::dial::Stream;
use vsockv_link::Address;
use vsockv_store::cluster::{Membership, SlotMap};

use crate::moving::import::target::Target;
use crate::moving::wire::{Head, Wire, shown};

const POSITION_MAX_BYTES: usize = 200;
/// A node finds each copy within one pass over its keys, which takes far fewer.
const FRUITLESS_PURGES_MAX: u64 = 1 << 24;

pub(super) struct Member {
    pub(super) name: String,
    address: Address,
    /// As of the claim.
    pub(super) membership: Membership,
    pub(super) target: Target,
}

/// What INFO says about a node's memory.
pub(super) struct Room {
    /// Below `maxmemory`, if that is set.
    pub(super) free_bytes: Option<u64>,
    pub(super) evicts: bool,
}

impl Member {
    pub(super) async fn new(
        name: &str,
        address: &Address,
        membership: Membership,
        stream: Stream,
    ) -> Result<Self> {
        Ok(Self {
            name: name.into(),
            address: address.clone(),
            membership,
            target: Target::new(Wire::new(stream, "the server"), true).await?,
        })
    }

    /// Nothing may be owed.
    pub(super) fn wire(&mut self) -> &mut Wire {
        self.target.wire()
    }

    /// Any answer shows that the claim holds, since a later one closes this connection.
    pub(super) async fn confirm(&mut self) -> Result<()> {
        let answer = self.wire().ask(&["PING"]).await;
        answer.map(drop).context("does another run have it?")
    }

    pub(super) async fn prepare(
        &mut self,
        from: &SlotMap,
        to: &SlotMap,
        wait: Duration,
    ) -> Result<()> {
        let name = self.name.clone();
        let prepared = self.prepare_as(&name, from, to, wait).await;
        let remedy = match from.is_empty() {
            true => "to spread one server's keys, first apply a map with that node alone",
            false => "export them if they matter, and start it without its files",
        };
        prepared.or_else(
            |cause| match cause.to_string().contains("has keys in slots") {
                true => bail!("{cause}; {remedy}"),
                false => Err(cause),
            },
        )
    }

    /// Deletes the copies of the move that it was in when it was claimed.
    pub(super) async fn discard(&mut self, wait: Duration) -> Result<()> {
        let Membership { name, map, change } = self.membership.clone();
        let (next, _) = change.context("it is in no move")?;
        self.prepare_as(&name, &map, &next, wait).await?;
        self.purge().await
    }

    pub(super) async fn step(&mut self, stage: &str, wait: Duration) -> Result<()> {
        self.store(&["CLUSTER", "STEP", stage], wait).await
    }

    pub(super) async fn purge(&mut self) -> Result<()> {
        let (mut fewest, mut fruitless) = (i64::MAX, 0);
        loop {
            match self.wire().ask(&["CLUSTER", "PURGE"]).await? {
                Head::Integer(0) => return Ok(()),
                Head::Integer(left) if left < fewest => (fewest, fruitless) = (left, 0),
                Head::Integer(_) => fruitless += 1,
                other => return Err(self.wire().unexpected(other)),
            }
            ensure!(
                fruitless < FRUITLESS_PURGES_MAX,
                "{fewest} copies do not go away"
            );
        }
    }

    /// It has none without sealed storage.
    pub(super) async fn position(&mut self) -> Result<Option<String>> {
        let wire = self.wire();
        match wire.ask(&["SEAL", "POSITION"]).await? {
            Head::Bulk(length @ ..POSITION_MAX_BYTES) => Ok(Some(shown(&wire.body(length).await?))),
            Head::Error(error) if error.starts_with("ERR") => Ok(None),
            other => Err(wire.unexpected(other)),
        }
    }

    /// Waits for all that is owed.
    pub(super) async fn room(&mut self) -> Result<Room> {
        self.target.settle().await?;
        let info = self.wire().info("memory").await?;
        let info = info.context("the user needs INFO, which shows whether keys are evicted")?;
        let field = |name: &str| {
            info.lines()
                .find_map(|it| it.strip_prefix(name)?.strip_prefix(':'))
        };
        let bytes = |name| field(name).and_then(|it| it.parse::<u64>().ok());
        let (limit, used) =
            (bytes("maxmemory").zip(bytes("used_memory"))).context("its INFO lacks the memory")?;
        Ok(Room {
            free_bytes: (limit > 0).then(|| limit.saturating_sub(used)),
            evicts: limit > 0 && field("maxmemory_policy") != Some("noeviction"),
        })
    }

    async fn prepare_as(
        &mut self,
        name: &str,
        from: &SlotMap,
        to: &SlotMap,
        wait: Duration,
    ) -> Result<()> {
        let (from, to) = (from.to_string(), to.to_string());
        self.store(&["CLUSTER", "PREPARE", name, &from, &to], wait)
            .await
    }

    /// For a request whose reply waits for the disk.
    async fn store(&mut self, request: &[&str], wait: Duration) -> Result<()> {
        match self.wire().ask_within(request, wait).await? {
            Some(Head::Status) => Ok(()),
            Some(other) => Err(self.wire().unexpected(other)),
            None => bail!(
                "it has not stored its data within the {} s of --wait",
                wait.as_secs()
            ),
        }
    }
}

impl fmt::Display for Member {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "node {} at {}", self.name, self.address)
    }
}
