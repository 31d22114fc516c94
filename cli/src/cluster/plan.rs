//! `vsockv cluster plan`: prints an even map. It connects to nothing.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use super::maps;

pub(super) const HELP: &str = "\
Examples:
  vsockv cluster plan a=10.0.0.5:7000 b=10.0.0.5:7001 >two.map
  vsockv cluster plan --from two.map a=10.0.0.5:7000 b=10.0.0.5:7001 c=10.0.0.6:7000 >three.map

Name all nodes of the new map. One that is left out gives up its slots.";

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// A node's name, and where clients reach it
    #[arg(value_name = "NAME=HOST:PORT", required = true, value_parser = node)]
    nodes: Vec<(String, String)>,
    /// The present map, from which as few slots as possible are moved
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
}

pub(super) fn run(flags: &Flags) -> Result<()> {
    let from = flags.from.as_deref().map(maps::read).transpose()?;
    let nodes = (flags.nodes.iter()).map(|(name, address)| (name.as_str(), address.as_str()));
    let map = from
        .unwrap_or_default()
        .rebalanced(&Vec::from_iter(nodes))?;
    Ok(write!(io::stdout(), "{map}")?)
}

fn node(text: &str) -> Result<(String, String), &'static str> {
    let expected = "expected NAME=HOST:PORT, as in a=10.0.0.5:7000";
    let (name, address) = text.split_once('=').ok_or(expected)?;
    Ok((name.into(), address.into()))
}
