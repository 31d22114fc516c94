//! The smallest cluster client: it learns where slots are only from MOVED.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rustls::ClientConfig;

use super::node::host_and_port;
use super::slots::slot_of;
use crate::address::Address;
use crate::client::Client;
use crate::reply::{Reply, show};

const REDIRECTIONS_MAX: usize = 8;

/// Sends each command to the node that last served the slot of its first argument.
#[derive(Debug)]
pub struct Router {
    first: String,
    tls: Option<Arc<ClientConfig>>,
    owners: HashMap<u16, String>,
    clients: HashMap<String, Client>,
}

impl Router {
    /// A client that asks `first` about each slot that is new to it. It connects when it must.
    pub fn new(first: &Address, tls: Option<Arc<ClientConfig>>) -> Self {
        Self {
            first: host_and_port(first),
            tls,
            owners: HashMap::new(),
            clients: HashMap::new(),
        }
    }

    /// The bytes of the first reply that is not MOVED. A connection that fails is not used again.
    pub fn call(&mut self, command: &[impl AsRef<[u8]>]) -> Result<Vec<u8>> {
        let slot = command.get(1).map_or(0, slot_of);
        for _ in 0..REDIRECTIONS_MAX {
            let owner = self.owners.remove(&slot);
            let owner = owner.unwrap_or_else(|| self.first.clone());
            let reply = self.client(&owner)?.call(command);
            let reply = reply.inspect_err(|_| drop(self.clients.remove(&owner)))?;
            let Some(moved) = reply.strip_prefix(b"-MOVED ") else {
                self.owners.insert(slot, owner);
                return Ok(reply);
            };
            let target = str::from_utf8(moved)?.split_whitespace().nth(1);
            let target = target.context("MOVED names no node")?;
            self.owners.insert(slot, target.to_owned());
        }
        bail!("{REDIRECTIONS_MAX} redirections led nowhere for slot {slot}")
    }

    /// Like [`Self::call`], parsed.
    pub fn query(&mut self, command: &[impl AsRef<[u8]>]) -> Result<Reply> {
        Reply::parse(&self.call(command)?)
    }

    /// Like [`Self::call`], and fails unless the reply is `expected`, byte for byte.
    pub fn check(
        &mut self,
        command: &[impl AsRef<[u8]>],
        expected: impl AsRef<[u8]>,
    ) -> Result<()> {
        let (actual, expected) = (self.call(command)?, expected.as_ref());
        let words: Vec<String> = command.iter().map(|word| show(word.as_ref())).collect();
        ensure!(
            actual == expected,
            "expected {}, got {} in reply to {}",
            show(expected),
            show(&actual),
            words.join(" ")
        );
        Ok(())
    }

    fn client(&mut self, node: &str) -> Result<&mut Client> {
        let vacant = match self.clients.entry(node.to_owned()) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(vacant) => vacant,
        };
        ensure!(node.starts_with("127.0.0.1:"), "{node} is not on loopback");
        let address = format!("tcp:{node}").parse()?;
        Ok(vacant.insert(match &self.tls {
            Some(config) => Client::connect_tls(&address, config.clone(), "127.0.0.1")?,
            None => Client::connect(&address)?,
        }))
    }
}
