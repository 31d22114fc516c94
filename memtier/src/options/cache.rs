//! The options of the mode that measures the tunnel's cache.

use std::num::NonZeroU32;

use clap::{Args, ValueEnum, value_parser};

use super::{Common, ServerFlags, chosen};
use crate::cache::Place;
use crate::cache::case::Case;

#[derive(Args)]
pub(crate) struct CachePlan {
    /// Where the server runs, separated by commas [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    places: Vec<Place>,
    /// The loads, separated by commas [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    cases: Vec<Case>,
    /// How many keys there are; the caches' sizes follow
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = value_parser!(u32).range(100_000..))]
    pub(crate) keys: u32,
    /// The connections of all tunnels together
    #[arg(long, value_name = "N", default_value = "200")]
    pub(crate) clients: NonZeroU32,
    /// The requests that each connection has under way
    #[arg(long, value_name = "N", default_value = "1")]
    pub(crate) pipeline: NonZeroU32,
    /// The seconds of a turn
    #[arg(long, value_name = "N", default_value = "2")]
    pub(crate) seconds: NonZeroU32,
    /// The guest's virtual CPUs
    #[arg(long, value_name = "N", default_value = "1")]
    pub(crate) cpus: NonZeroU32,
    #[command(flatten)]
    pub(crate) server: ServerFlags,
    #[command(flatten)]
    pub(crate) common: Common,
}

impl CachePlan {
    pub(crate) fn places(&self) -> Vec<Place> {
        chosen(Place::value_variants(), &self.places)
    }

    pub(crate) fn cases(&self) -> Vec<Case> {
        chosen(Case::value_variants(), &self.cases)
    }
}
