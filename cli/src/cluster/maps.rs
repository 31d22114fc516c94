//! Gets slot maps from files and from servers, and puts what they say into words.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::time::timeout;
use vsockv_attestation::{Place, Role};
use vsockv_client::dial::Stream;
use vsockv_link::Address;
use vsockv_store::cluster::{Membership, Node, SlotMap, Slots};

use crate::exchange;
use crate::upstream::proof_of;

pub(crate) const NOT_BOUND: &str =
    "refused: the server's map is not the one in its document; if it is being changed, try again";

pub(crate) fn read(path: &Path) -> Result<SlotMap> {
    SlotMap::read(path).with_context(|| path.display().to_string())
}

/// A standalone server has no membership, nor has a node that is loading. The former is not asked.
pub(crate) async fn ask(stream: &mut Stream, patience: Duration) -> Result<Option<Membership>> {
    if proof_of(stream)?.role == Role::Standalone {
        return Ok(None);
    }
    let answer = timeout(
        patience,
        exchange::ask_for_text(stream, &["CLUSTER", "MAP"]),
    )
    .await;
    match answer.context("no answer to CLUSTER MAP; raise --timeout")?? {
        Ok(text) => parse(&text).map(Some),
        Err(error) if exchange::code(&error) == "LOADING" => Ok(None),
        Err(error) => bail!("the server does not show its map: {error}"),
    }
}

pub(crate) fn parse(text: &str) -> Result<Membership> {
    Membership::parse(text).context("the server's map is unreadable")
}

/// Whether a document and an answer say the same.
pub(crate) fn is_bound(role: &Role, membership: Option<&Membership>) -> bool {
    match membership.filter(|it| !it.name.is_empty()) {
        Some(Membership { name, map, change }) => {
            let next = change.as_ref().map(|(next, _)| next.sha256());
            *role == Role::Node(Place::new(name, map.sha256(), next))
        }
        None => !matches!(role, Role::Node(_)),
    }
}

pub(crate) fn address(node: &Node) -> Address {
    let (host, port) = (node.host.clone(), node.port);
    Address::Tcp { host, port }
}

pub(crate) fn check_settled(membership: &Membership) -> Result<()> {
    match &membership.change {
        None => Ok(()),
        Some((next, stage)) => bail!(
            "a move is unfinished, at the stage {} ({}); run `vsockv cluster apply` again",
            stage.name(),
            difference(&membership.map, next)
        ),
    }
}

/// The slots whose owners differ.
pub(crate) fn moving_slots(from: &SlotMap, to: &SlotMap) -> Slots {
    let leaving = |node: &Node| node.slots.without(&to.slots_of(&node.name));
    (from.nodes().iter()).fold(Slots::default(), |all, node| all.with(&leaving(node)))
}

pub(crate) fn difference(one: &SlotMap, other: &SlotMap) -> String {
    let slots = moving_slots(one, other);
    let is_elsewhere = |node: &&Node| other.node(&node.name) != Some(node);
    match one.nodes().iter().find(is_elsewhere) {
        _ if one.is_empty() => "the cluster is new".into(),
        _ if !slots.is_empty() => format!("the owners of slots {} differ", slots.summary()),
        Some(node) => format!("the addresses of node {} differ", node.name),
        None => "a node is placed anew".into(),
    }
}

pub(crate) fn describe(node: &Node) -> String {
    let (name, address, slots) = (&node.name, node.address(), node.slots.summary());
    format!("{name} at {address}, with slots {slots}")
}

/// For a server that has no place.
pub(crate) fn why_none(role: &Role, membership: Option<&Membership>) -> &'static str {
    match (role, membership) {
        (Role::Standalone, _) => "the server is standalone; a node needs `cluster-enabled yes`",
        (_, None) => "the node has not loaded its data yet; it may wait for `vsockv unlock`",
        (_, Some(_)) => {
            "the node has no place: it is new and waits for `vsockv cluster apply`, or has lost \
             its files"
        }
    }
}

pub(crate) fn same_enclave(other: &str) -> String {
    format!(
        "this address leads to the same enclave as that of node {other}; check the shim's ports"
    )
}

pub(crate) fn other_node(found: &Membership) -> String {
    let (name, slots) = (&found.name, found.own_slots().summary());
    format!("this address leads to node {name}, with slots {slots}; check the shim's ports")
}
