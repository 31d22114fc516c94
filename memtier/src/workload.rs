//! What `memtier_benchmark` sends.

use clap::ValueEnum;
use vsockv_tests::server::flag_value;

/// The flags of every workload.
pub(crate) const COMMON_FLAGS: &str = "-t 1 --distinct-client-seed --randomize";

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Workload {
    /// memtier's usual load: 200 connections, one SET to ten GETs, 32-byte values
    Default,
    /// The load of a published study of Nitro Enclaves: 10 connections, 3 SETs at a time
    Paper,
    /// One connection with one request at a time, so nothing can be batched
    Single,
    /// 32 KiB values
    Large,
    /// Pipelines of 128 over three million keys
    Pipelined,
}

impl Workload {
    /// Its connections times the length of their pipelines.
    pub(crate) fn requests_under_way(self) -> f64 {
        let value = |flag| {
            flag_value(&Vec::from_iter(self.flags().split(' ')), flag)?
                .parse::<f64>()
                .ok()
        };
        value("-c").unwrap_or(1.0) * value("--pipeline").unwrap_or(1.0)
    }

    pub(crate) fn flags(self) -> &'static str {
        match self {
            Self::Default => "-c 200 --key-maximum 100000",
            Self::Paper => "-c 10 --pipeline 3 --ratio 1:0 -d 3 --key-maximum 100000",
            Self::Single => "-c 1 --key-maximum 100000",
            Self::Large => "-c 8 --pipeline 4 --ratio 1:1 -d 32768 --key-maximum 2000",
            Self::Pipelined => "-c 8 --pipeline 128 --ratio 1:1 --key-maximum 3000000",
        }
    }
}
