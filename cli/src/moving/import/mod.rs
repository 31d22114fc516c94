//! `vsockv import`: loads an RDB file or a running Redis into a server, with RESTORE.
//!
//! A first pass writes nothing. It looks for keys that exist already, and checks all of a file.

mod file;
mod live;
mod records;
mod scan;
mod tally;
mod target;

use std::path::PathBuf;

use anyhow::{Context, Result};

use self::records::Rules;
use self::target::Target;
use super::wire::Wire;
use crate::login::Login;

pub(crate) const HELP: &str = "\
Examples:
  vsockv import dump.rdb --upstream tcp:parent:6379 --pcr0 HEX --password-file password
  vsockv import --from tcp:redis:6379 --from-password-file old --upstream tcp:parent:6379 --pcr0 HEX

Databases, expiries and functions are kept. Keys and libraries that the server has already stop
the import, unless --replace is given. Its other keys stay as they are.";

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// An RDB file of Redis or Valkey
    #[arg(required_unless_present = "from", conflicts_with = "from")]
    file: Option<PathBuf>,
    /// Overwrite the keys and libraries that exist already
    #[arg(long)]
    replace: bool,
    /// Leave out what modules have saved outside any key, instead of refusing it
    #[arg(long)]
    skip_module_data: bool,
    #[command(flatten)]
    login: Login,
    #[command(flatten)]
    source: live::Source,
}

pub(crate) async fn run(flags: &Flags) -> Result<()> {
    let file = flags.file.as_deref().map(file::open).transpose()?;
    let account = flags.login.account()?;
    let wire = Wire::new(account.connect().await?, "the server");
    let mut target = Target::new(wire, flags.replace).await?;
    let rules = Rules {
        record_max_bytes: target.request_max_bytes(),
        checks_values: false,
        skips_module_data: flags.skip_module_data,
    };
    let outcome = match file {
        Some(file) => file::import(file, rules, &mut target).await,
        None => live::import(&flags.source, rules, &mut target).await,
    };
    let outcome = match outcome {
        Ok(()) => target.restore_libraries().await,
        failed => failed,
    };
    // What was sent before a failure still counts.
    let outcome = outcome.and(target.settle().await);
    let outcome = match outcome {
        Ok(()) => target.check_evictions().await,
        failed => failed,
    };
    let written = target.tally.written();
    outcome.with_context(|| format!("the import failed, and {written}"))?;
    Ok(target.tally.report()?)
}
