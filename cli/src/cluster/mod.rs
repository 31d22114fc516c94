//! What the commands share that deal with the nodes of a cluster.

pub(crate) mod maps;
pub(crate) mod minimums;
