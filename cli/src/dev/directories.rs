//! Where `vsockv dev` keeps its files: a lone server's in `--dir`, and a node's in a folder there.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use vsockv_link::storage::Name;

use super::cluster::{NODES_MAX, names};

pub(super) fn of_node(dir: &Path, name: &str) -> PathBuf {
    dir.join(format!("node-{name}"))
}

/// Refuses to start beside the data of another number of nodes, which would seem to be lost.
/// A lone server is no node.
pub(super) fn check(dir: &Path, nodes: u8) -> anyhow::Result<()> {
    let shown = dir.display();
    ensure!(
        nodes == 0 || !holds_a_store(dir),
        "{shown} holds the data of a lone server; leave out --nodes, or give another --dir"
    );
    let stored = names(NODES_MAX).map(|name| holds_a_store(&of_node(dir, &name)));
    let count = (1..).zip(stored).filter(|&(_, is_there)| is_there).last();
    let count = count.map_or(nodes, |(count, _)| count);
    ensure!(
        count == nodes,
        "{shown} holds the data of a cluster; give --nodes {count}, or another --dir"
    );
    Ok(())
}

/// If the directory cannot be read, the server says so.
fn holds_a_store(dir: &Path) -> bool {
    let mut entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.any(|entry| Name::new(entry.file_name().as_bytes()).is_some())
}
