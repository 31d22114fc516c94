//! A node's place, as far as the configuration gives it.

use std::path::Path;

use super::foreign::Foreign;
use super::{ConfigError, Settings};
use crate::cluster::{Membership, SlotMap};

/// The directives of cluster mode.
#[derive(Clone, Debug, Default)]
pub(crate) struct ClusterOptions {
    pub(crate) is_enabled: bool,
    /// `cluster-map`, or nothing.
    pub(super) map_file: String,
    /// `cluster-myself`, and the map once it has been read.
    pub(crate) membership: Membership,
}

impl Settings {
    /// Reads the file of `cluster-map`, if there is one. Call it after [`Settings::complete`].
    pub fn read_slot_map(&mut self) -> Result<(), ConfigError> {
        let (path, node) = (&self.cluster.map_file, &mut self.cluster.membership);
        if path.is_empty() {
            return Ok(());
        }
        let refusal = |cause| ConfigError::new(format!("cluster-map {path}: {cause}"));
        node.map = SlotMap::read(Path::new(path)).map_err(|cause| refusal(cause.to_string()))?;
        match node.map.node(&node.name) {
            Some(_) => Ok(()),
            None => Err(refusal(format!(
                "it has no node {:?}; let cluster-myself name one of {}",
                node.name,
                node.map.summary()
            ))),
        }
    }

    pub(super) fn complete_cluster(&mut self) -> Result<(), ConfigError> {
        let options = &self.cluster;
        let is_announced = |it: &Foreign| {
            it.names.starts_with("cluster-announce-") && it.show(&self.kept) != it.default
        };
        let given = [&options.map_file, &options.membership.name].map(|text| !text.is_empty());
        Err(ConfigError::new(match (options.is_enabled, given) {
            (false, [false, false]) => return Ok(()),
            (false, _) => "cluster-map and cluster-myself need `cluster-enabled yes`",
            (true, [true, false] | [false, true]) => {
                "cluster-map and cluster-myself go together; give both, or leave both to the owner"
            }
            (true, [false, false]) if self.storage.owner.is_none() => {
                "nothing can give this node its slots; add `cluster-map PATH` and `cluster-myself \
                 NAME`, or `seal-owner HASH` for `vsockv cluster apply`"
            }
            _ if Foreign::all().any(is_announced) => {
                "a node's address is the one in the slot map; remove the cluster-announce- directives"
            }
            _ => {
                self.databases = 1;
                return Ok(());
            }
        }))
    }
}
