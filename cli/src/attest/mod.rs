//! `vsockv attest`: checks a live server, or all nodes of its cluster.

mod nodes;
mod visit;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use pem::{EncodeConfig, LineEnding, Pem};
use vsockv_attestation::Role;
use vsockv_link::Address;

use self::nodes::Nodes;
use self::visit::{Storage, Visit};
use crate::cluster::maps;
use crate::cluster::minimums::Minimums;
use crate::upstream::Terms;
use crate::{files, report};

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The server, or a shim in front of it; of a cluster, any node
    #[arg(long, value_name = "ADDR", value_parser = Address::to_connect_to)]
    upstream: Address,
    /// Save the attested CA as PEM, for stock TLS clients; of a cluster, those of all nodes
    #[arg(long, value_name = "FILE")]
    write_ca: Option<PathBuf>,
    /// Save the verified document, in binary
    #[arg(long, value_name = "FILE")]
    write_document: Option<PathBuf>,
    /// Require a cluster that has this slot map
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
    /// Leave this node of a cluster out if it is down (repeatable)
    #[arg(long, value_name = "NAME")]
    allow_down: Vec<String>,
    #[command(flatten)]
    minimums: Minimums,
    #[command(flatten)]
    terms: Terms,
}

pub(crate) async fn run(flags: &Flags) -> Result<()> {
    let required = flags.map.as_deref().map(maps::read).transpose()?;
    let dialers = flags.terms.dialers()?;
    let minimum = flags.minimums.of(None)?;
    let first = Visit::make(&dialers, &flags.upstream, minimum, flags.write_ca.is_some()).await?;
    let Some(membership) = first.place() else {
        return conclude_alone(flags, &first);
    };
    maps::check_settled(membership)
        .with_context(|| format!("refused: node {}", membership.name))?;
    if let Some(required) = required.filter(|it| *it != membership.map) {
        let difference = maps::difference(&membership.map, &required);
        bail!("refused: the cluster's map is not that of --map: {difference}");
    }
    let nodes = Nodes::prove(&first, membership, &dialers, flags).await?;
    write_files(flags, &first, nodes.visits())?;
    flags.terms.report(&flags.upstream, &first.proof)?;
    Ok(nodes.report(&first, &flags.terms.trust)?)
}

/// For a server that has no map, or none yet.
fn conclude_alone(flags: &Flags, visit: &Visit) -> Result<()> {
    let is_node = visit.proof.role != Role::Standalone;

    let names_nodes =
        flags.map.is_some() || !flags.allow_down.is_empty() || flags.minimums.nodes().count() > 0;
    // Its own CA would replace a bundle, and so cut clients off from all other nodes.
    let would_harm = |path: &PathBuf| visit.membership.is_none() || is_bundle(path);
    let lacks_bundle = is_node && flags.write_ca.as_ref().is_some_and(would_harm);
    ensure!(
        !names_nodes && !lacks_bundle,
        "refused: the flags ask for a cluster's map, but at {} {}",
        flags.upstream,
        maps::why_none(&visit.proof.role, visit.membership.as_ref())
    );
    write_files(flags, visit, [visit].into_iter())?;
    flags.terms.report(&flags.upstream, &visit.proof)?;
    match &visit.storage {
        Storage::None => {}
        Storage::At(position) => report::line("position", position)?,
        Storage::Unknown(cause) => report::line("warning", &format!("no position: {cause}"))?,
        Storage::Loading => {
            report::line("storage", "not loaded yet; it may wait for `vsockv unlock`")?;
            if flags.write_ca.is_some() {
                let warning = "with `seal-tls-identity yes`, the load may replace this CA";
                report::line("warning", warning)?;
            }
        }
    }
    if is_node {
        let why = maps::why_none(&visit.proof.role, visit.membership.as_ref());
        report::line("warning", &format!("no other node was checked: {why}"))?;
    }
    Ok(())
}

fn is_bundle(path: &Path) -> bool {
    let has_several = |text| pem::parse_many(text).is_ok_and(|blocks| blocks.len() > 1);
    path.is_file() && files::read(path).is_ok_and(has_several)
}

fn write_files<'a>(
    flags: &Flags,
    first: &Visit,
    all: impl Iterator<Item = &'a Visit>,
) -> Result<()> {
    if let Some(path) = &flags.write_document {
        files::publish(path, &first.document)?;
    }
    if let Some(path) = &flags.write_ca {
        let style = EncodeConfig::new().set_line_ending(LineEnding::LF);
        let block = |visit: &Visit| Pem::new("CERTIFICATE", visit.proof.ca.to_vec());
        let bundle = String::from_iter(all.map(|visit| pem::encode_config(&block(visit), style)));
        files::publish(path, bundle.as_bytes())?;
    }
    Ok(())
}
