//! Proves all nodes of a cluster, and holds them against each other.

use std::collections::BTreeSet;
use std::io;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::future::join_all;
use rustls::client::verify_server_name;
use rustls::pki_types::ServerName;
use rustls::server::ParsedCertificate;
use vsockv_store::cluster::{Membership, Node, SlotMap};

use super::Flags;
use super::visit::{Storage, Visit};
use crate::cluster::maps;
use crate::report;
use crate::trust::Trust;
use crate::upstream::Dialers;

/// Each node of a map, with its proof or the reason why it is left out.
pub(super) struct Nodes<'a>(Vec<(&'a Node, Result<Visit>)>);

impl<'a> Nodes<'a> {
    /// `first` is the visit to `--upstream`, which gave `membership`.
    pub(super) async fn prove(
        first: &Visit,
        membership: &'a Membership,
        dialers: &Dialers,
        flags: &Flags,
    ) -> Result<Self> {
        let map = &membership.map;
        let mut names = (flags.allow_down.iter().map(String::as_str)).chain(flags.minimums.nodes());
        if let Some(name) = names.find(|name| map.node(name).is_none()) {
            bail!("a flag names node {name}, which is not in the cluster's map");
        }
        let visit = async |node: &'a Node| {
            let (address, minimum) = (maps::address(node), flags.minimums.of(Some(&node.name))?);
            Visit::make(dialers, &address, minimum, flags.write_ca.is_some()).await
        };
        let visits = join_all(map.nodes().iter().map(visit)).await;
        let mut nodes = Self(map.nodes().iter().zip(visits).collect());
        // A node that is up and disagrees may be the one with the newer map.
        let up = nodes
            .proved()
            .filter(|(node, visit)| is_named(visit, &node.name));
        let up = Vec::from_iter(up.map(|(node, _)| node));
        let verdicts = (nodes.proved()).map(|(node, visit)| nodes.judge(node, visit, first, map));
        let verdicts = Vec::from_iter(verdicts);
        let proved = nodes.0.iter_mut().filter(|(_, visit)| visit.is_ok());
        for ((_, visit), verdict) in proved.zip(verdicts) {
            verdict.unwrap_or_else(|fault| *visit = Err(fault));
        }
        let is_needed = |node: &Node| !flags.allow_down.contains(&node.name) || up.contains(&node);
        let faults = nodes.faults().filter(|(node, _)| is_needed(node));
        let faults = Vec::from_iter(faults.map(|(_, fault)| fault));
        ensure!(
            faults.is_empty(),
            "{}; --allow-down NAME does without a node that is down",
            faults.join("; ")
        );
        ensure!(nodes.visits().count() > 0, "refused: all nodes are down");
        Ok(nodes)
    }

    pub(super) fn visits(&self) -> impl Iterator<Item = &Visit> {
        self.proved().map(|(_, visit)| visit)
    }

    /// Follows the report on `first`.
    pub(super) fn report(&self, first: &Visit, trust: &Trust) -> io::Result<()> {
        let (proved, all) = (self.visits().count(), self.0.len());
        let claim = "are proved, and agree on a map in which each slot has one owner";
        report::line("cluster", &format!("{proved} of {all} nodes {claim}"))?;
        let told = BTreeSet::from_iter(report::warnings(&first.proof.document, trust));
        let mut warnings = Vec::new();
        for (node, visit) in self.proved() {
            let (name, document) = (&node.name, &visit.proof.document);
            let mut facts = format!("boot id {}", hex::encode(visit.proof.boot_id));
            let image = document.pcrs.get(&0);
            if let Some(image) = image.filter(|_| image != first.proof.document.pcrs.get(&0)) {
                facts = format!("{facts}, PCR0 {}", hex::encode(image));
            }
            report::line("node", &format!("{}, {facts}", maps::describe(node)))?;
            match &visit.storage {
                Storage::At(position) => report::line("position", &format!("{name}={position}"))?,
                Storage::Unknown(cause) => {
                    warnings.push(format!("node {name}: no position: {cause}"))
                }
                Storage::None | Storage::Loading => {}
            }
            let own = report::warnings(document, trust).filter(|it| !told.contains(it));
            warnings.extend(own.map(|warning| format!("node {name}: {warning}")));
            if !has_name(visit, &node.host) {
                warnings.push(format!(
                    "node {name}: its certificate lacks {0}, where the map sends clients, so those \
                     that check names will refuse it; add `tls-name {0}`",
                    node.host
                ));
            }
        }
        warnings.extend(self.faults().map(|(_, fault)| format!("left out: {fault}")));
        (warnings.iter()).try_for_each(|warning| report::line("warning", warning))
    }

    fn proved(&self) -> impl Iterator<Item = (&'a Node, &Visit)> {
        (self.0.iter()).filter_map(|(node, visit)| Some((*node, visit.as_ref().ok()?)))
    }

    fn faults(&self) -> impl Iterator<Item = (&'a Node, String)> {
        self.0.iter().filter_map(|(node, visit)| {
            let (place, cause) = (maps::describe(node), visit.as_ref().err()?);
            Some((*node, format!("node {place}: {cause:#}")))
        })
    }

    /// Whether `visit` shows the server that `map` puts at the address of `node`.
    fn judge(&self, node: &Node, visit: &Visit, first: &Visit, map: &SlotMap) -> Result<()> {
        let own = visit.place();
        let why_none = || maps::why_none(&visit.proof.role, visit.membership.as_ref());
        let own = own.with_context(why_none)?;
        let twin = self.proved().find(|(other, seen)| {
            other.name != node.name
                && seen.proof.boot_id == visit.proof.boot_id
                && is_named(seen, &other.name)
        });
        if let Some((other, _)) = twin {
            bail!(maps::same_enclave(&other.name));
        }
        ensure!(own.name == node.name, maps::other_node(own));
        ensure!(
            !is_named(first, &node.name) || first.proof.boot_id == visit.proof.boot_id,
            "--upstream leads to another boot of it, so it has just restarted, or runs twice"
        );
        maps::check_settled(own)?;
        match own.map == *map {
            true => Ok(()),
            false => Err(anyhow!(
                "it has another map: {}",
                maps::difference(&own.map, map)
            )),
        }
    }
}

fn has_name(visit: &Visit, host: &str) -> bool {
    let leaf = ParsedCertificate::try_from(&visit.proof.leaf).ok();
    let checked = leaf.zip(ServerName::try_from(host).ok());
    checked.is_some_and(|(leaf, name)| verify_server_name(&leaf, &name).is_ok())
}

fn is_named(visit: &Visit, name: &str) -> bool {
    visit.place().is_some_and(|it| it.name == name)
}
