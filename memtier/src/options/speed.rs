//! The options of the modes that look at one side of speed.

use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::Args;

use super::{Common, Plan, ServerFlags};

#[derive(Args)]
pub(crate) struct AblationPlan {
    #[command(flatten)]
    pub(crate) plan: Plan,
    #[command(flatten)]
    pub(crate) server: ServerFlags,
    /// How many turns each stack gets in the guest; 0 leaves the guest out
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(crate) guest_rounds: u32,
    /// The warm-up in the guest
    #[arg(long, value_name = "N", default_value_t = 3)]
    pub(crate) guest_warm_up: u32,
    /// The guest's virtual CPUs
    #[arg(long, value_name = "N", default_value = "1")]
    pub(crate) cpus: NonZeroU32,
}

#[derive(Args)]
pub(crate) struct LatencyPlan {
    /// The requests a second, over all connections
    #[arg(long, value_name = "N", default_value = "10000")]
    pub(crate) rate: NonZeroU32,
    /// The numbers of connections, separated by commas
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "200,1")]
    pub(crate) connections: Vec<NonZeroU32>,
    /// The seconds of a turn
    #[arg(long, value_name = "N", default_value = "3")]
    pub(crate) seconds: NonZeroU32,
    #[command(flatten)]
    pub(crate) server: ServerFlags,
    #[command(flatten)]
    pub(crate) common: Common,
}

#[derive(Args)]
pub(crate) struct KeysPlan {
    /// The numbers of keys, separated by commas; ratios are to the first
    #[arg(
        long,
        value_name = "N",
        value_delimiter = ',',
        default_value = "100000,10000000"
    )]
    pub(crate) keys: Vec<NonZeroU32>,
    /// The seconds of a turn
    #[arg(long, value_name = "N", default_value = "3")]
    pub(crate) seconds: NonZeroU32,
    #[command(flatten)]
    pub(crate) server: ServerFlags,
    #[command(flatten)]
    pub(crate) common: Common,
}

/// How to get into a server that is set up for production.
#[derive(Args)]
pub(crate) struct Access {
    /// Speak TLS, under the CA that `vsockv attest` gives with these flags, such as "--pcr0 HEX"
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    pub(crate) attest: Option<String>,
    /// A name in the server's certificate
    #[arg(long, value_name = "NAME", default_value = "localhost")]
    pub(crate) tls_name: String,
    /// Log in with the password in this file. memtier gets it as an argument, which `ps` shows
    #[arg(long, value_name = "FILE")]
    pub(crate) password_file: Option<PathBuf>,
    /// Whose password that is. The user needs PING, INFO, GET and SET
    #[arg(
        long,
        value_name = "NAME",
        default_value = "default",
        requires = "password_file"
    )]
    pub(crate) user: String,
}
