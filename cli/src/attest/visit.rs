//! Proves one server, and asks it about its storage and its cluster.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::time::timeout;
use vsockv_attestation::Proof;
use vsockv_client::dial::Dialer;
use vsockv_link::Address;
use vsockv_store::cluster::Membership;

use crate::cluster::maps;
use crate::exchange;
use crate::upstream::{Dialers, proof_of, with_remedy};

/// What a server says about its stored data. The proof holds whatever that is.
pub(super) enum Storage {
    None,
    Loading,
    At(String),
    Unknown(String),
}

/// What one proved session has shown.
pub(super) struct Visit {
    pub(super) proof: Proof,
    pub(super) document: Vec<u8>,
    pub(super) storage: Storage,
    /// A standalone server has none, nor has a node that is loading.
    pub(super) membership: Option<Membership>,
}

impl Visit {
    pub(super) async fn make(
        dialers: &Dialers,
        address: &Address,
        min_position: Option<&str>,
        needs_ca: bool,
    ) -> Result<Self> {
        let dialer = dialers.to(address, min_position);
        let mut visit = Self::once(&dialer, dialers.timeout).await?;
        // The load may have ended since the handshake, and have brought a sealed identity or a map.
        if !visit.is_bound() || needs_ca && matches!(visit.storage, Storage::At(_)) {
            visit = Self::once(&dialer, dialers.timeout).await?;
        }
        ensure!(visit.is_bound(), maps::NOT_BOUND);
        Ok(visit)
    }

    /// Its membership, if it has been placed.
    pub(super) fn place(&self) -> Option<&Membership> {
        self.membership.as_ref().filter(|it| !it.name.is_empty())
    }

    fn is_bound(&self) -> bool {
        maps::is_bound(&self.proof.role, self.membership.as_ref())
    }

    async fn once(dialer: &Dialer, patience: Duration) -> Result<Self> {
        let mut stream = dialer.dial().await.map_err(with_remedy)?;
        let membership = maps::ask(&mut stream, patience).await?;
        let asking = exchange::ask(&mut stream, &["SEAL", "POSITION"]);
        let storage = match timeout(patience, asking).await {
            Ok(Ok(Ok(position))) => Storage::At(position),
            Ok(Ok(Err(error))) => match exchange::code(&error) {
                "LOADING" => Storage::Loading,
                // It has no `seal-key`, or is of a release without SEAL.
                "ERR" | "NOAUTH" => Storage::None,
                _ => Storage::Unknown(error),
            },
            Ok(Err(cause)) => Storage::Unknown(format!("{cause:#}")),
            Err(_) => Storage::Unknown("no answer within --timeout".into()),
        };
        Ok(Self {
            proof: proof_of(&stream)?.clone(),
            document: stream
                .document()
                .context("the session has no document")?
                .into(),
            storage,
            membership,
        })
    }
}
