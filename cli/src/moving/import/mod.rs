//! `vsockv import`: loads an RDB file or a running Redis into a server, with RESTORE.
//!
//! A first pass writes nothing. It looks for keys that exist already, and checks all of a file.

mod file;
mod live;
pub(crate) mod records;
pub(crate) mod scan;
mod tally;
pub(crate) mod target;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use vsockv_store::cluster::Membership;

use self::records::Rules;
use self::target::Target;
use super::wire::Wire;
use crate::cluster::maps;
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
    let mut stream = account.connect().await?;
    let membership = maps::ask(&mut stream, flags.login.upstream.timeout()).await?;
    let fit = membership.as_ref().map_or(Ok(()), check_has_all_slots);
    fit.context("the import is refused, and nothing was written")?;
    let wire = Wire::new(stream, "the server");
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

/// Any other node would take some keys, and answer MOVED to the rest.
fn check_has_all_slots(node: &Membership) -> Result<()> {
    const REMEDY: &str =
        "import into a cluster of one node, and let `vsockv cluster apply` grow it";
    let name = &node.name;
    ensure!(
        !name.is_empty(),
        "the server is a node without a place; {REMEDY}"
    );
    maps::check_settled(node)?;
    ensure!(
        node.map.nodes().iter().all(|other| other.name == *name),
        "the server is node {name} of a cluster, and has only slots {}; {REMEDY}",
        node.own_slots().summary()
    );
    Ok(())
}
