//! The options of the modes that measure sealed storage.

use std::num::NonZeroU32;

use clap::{Args, ValueEnum, value_parser};

use super::{Common, Scope, ServerFlags, chosen};
use crate::sample::MEGABYTE;
use crate::storage::data::Data;
use crate::workload::Workload;

/// What to run in the mode that kills.
#[derive(Args)]
pub(crate) struct KillsPlan {
    /// How many kills there are: of the server, of the shim and of both, in turn
    #[arg(long, value_name = "N", default_value = "200")]
    pub(crate) kills: NonZeroU32,
    #[command(flatten)]
    pub(crate) server: ServerFlags,
    #[command(flatten)]
    pub(crate) scope: Scope,
}

/// What to run in the mode that measures the log.
#[derive(Args)]
pub(crate) struct LoggingPlan {
    /// The workload
    #[arg(long, value_name = "NAME", default_value = "default")]
    pub(crate) workload: Workload,
    /// The seconds of a turn
    #[arg(long, value_name = "N", default_value = "7")]
    pub(crate) seconds: NonZeroU32,
    #[command(flatten)]
    pub(crate) server: ServerFlags,
    #[command(flatten)]
    pub(crate) common: Common,
}

/// What to run in the mode that measures snapshots.
#[derive(Args)]
pub(crate) struct SnapshotsPlan {
    /// The size of the keys and values, in millions of bytes
    #[arg(long, value_name = "MB", default_value_t = 1000, value_parser = value_parser!(u64).range(1..=20_000))]
    size: u64,
    /// The kinds of data, separated by commas [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    data: Vec<Data>,
    /// The most keys that change in a second, during the snapshot under writes
    #[arg(long, value_name = "N", default_value = "100000")]
    pub(crate) rate: NonZeroU32,
    /// How many turns each stack gets
    #[arg(long, value_name = "N", default_value = "1")]
    pub(crate) rounds: NonZeroU32,
    #[command(flatten)]
    pub(crate) server: ServerFlags,
    #[command(flatten)]
    pub(crate) scope: Scope,
}

impl SnapshotsPlan {
    pub(crate) fn bytes(&self) -> u64 {
        self.size * MEGABYTE
    }

    pub(crate) fn data(&self) -> Vec<Data> {
        chosen(Data::value_variants(), &self.data)
    }
}
