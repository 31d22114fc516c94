//! `vsockv cluster show`: prints one node's map, which needs no other node to be alive.

use std::io::{self, Write};

use anyhow::{Context, Result, bail, ensure};
use tracing::warn;

use super::maps;
use crate::report;
use crate::upstream::{Upstream, proof_of, with_remedy};

pub(super) const HELP: &str = "\
Examples:
  vsockv cluster show --upstream tcp:parent:7000 --pcr0 HEX >cluster.map

During a move it prints the old map, with which `vsockv cluster apply` cancels. That of --next
finishes the move. `vsockv attest` checks that all nodes have the same map.";

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// Print the map that an unfinished move leads to
    #[arg(long)]
    next: bool,
    #[command(flatten)]
    upstream: Upstream,
}

pub(super) async fn run(flags: &Flags) -> Result<()> {
    let upstream = &flags.upstream;
    let mut stream = upstream.dialer()?.dial().await.map_err(with_remedy)?;
    let answer = maps::ask(&mut stream, upstream.timeout()).await?;
    let proof = proof_of(&stream)?;
    ensure!(
        maps::is_bound(&proof.role, answer.as_ref()),
        maps::NOT_BOUND
    );
    let node = answer.as_ref().filter(|it| !it.name.is_empty());
    let node = node.with_context(|| maps::why_none(&proof.role, answer.as_ref()))?;
    let map = match (&node.change, flags.next) {
        (Some((next, _)), true) => next,
        (None, true) => bail!("node {} is in no move; leave out --next", node.name),
        _ if node.map.is_empty() => bail!("the cluster is still being made; give --next"),
        _ => &node.map,
    };
    report::warnings(&proof.document, &upstream.terms.trust).for_each(|it| warn!("{it}"));
    maps::check_settled(node).unwrap_or_else(|cause| warn!("{cause}"));
    Ok(write!(io::stdout(), "{map}")?)
}
