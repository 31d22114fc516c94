//! `vsockv export`: saves one instant of a server as an RDB file.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tempfile::NamedTempFile;
use vsockv_store::cluster::Membership;

use super::progress::{Progress, size};
use super::sum::Sum;
use super::transfer::Transfer;
use super::wire::{Head, Wire};
use crate::cluster::maps;
use crate::login::Login;
use crate::{files, report};

pub(crate) const HELP: &str = "\
Examples:
  vsockv export dump.rdb --upstream tcp:parent:6379 --pcr0 HEX --password-file password
  vsockv export dump.rdb --for valkey-9 --upstream tcp:parent:6379 --pcr0 HEX

The file holds all keys and functions, and is not encrypted.";

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The RDB file to write, or to replace once it is whole
    file: PathBuf,
    /// What will load the file, for the few values on which they differ
    #[arg(long = "for", value_name = "READER", default_value = "redis-7")]
    #[arg(value_parser = ["redis-7", "redis-8.8", "valkey-9"])]
    reader: String,
    #[command(flatten)]
    login: Login,
}

pub(crate) async fn run(flags: &Flags, stop: impl Future<Output = ()>) -> Result<()> {
    let path = flags.file.display();
    let cannot_write = || format!("cannot write {path}");
    let mut draft = files::draft(&flags.file, 0o600).with_context(cannot_write)?;
    let received = tokio::select! {
        received = receive(flags, &mut draft) => received,
        () = stop => Err(anyhow!("it was interrupted")),
    };
    let (bytes, node) = received.with_context(|| format!("cannot export to {path}"))?;
    files::finish(draft, &flags.file).with_context(cannot_write)?;
    report::line("exported", &format!("{} to {path}", size(bytes)))?;
    report::line("checksum", "verified")?;
    if let Some(node) = node.filter(|it| it.map.nodes().iter().any(|other| other.name != it.name)) {
        let (name, slots) = (&node.name, node.own_slots().summary());
        let warning =
            format!("the file holds only slots {slots}, of node {name}; export each node");
        report::line("warning", &warning)?;
    }
    Ok(())
}

/// Returns the size of the file, and the server's place if it is a node of a cluster.
async fn receive(flags: &Flags, draft: &mut NamedTempFile) -> Result<(u64, Option<Membership>)> {
    let (account, patience) = (flags.login.account()?, flags.login.upstream.timeout());
    let mut stream = account.connect().await?;
    let node = maps::ask(&mut stream, patience).await?;
    // During a move a node holds copies, or a part of them.
    node.as_ref().map_or(Ok(()), maps::check_settled)?;
    let bytes = download(flags, Wire::new(stream, "the server"), draft).await?;
    if node.is_some() {
        let now = maps::ask(&mut account.connect().await?, patience).await?;
        ensure!(now == node, "slots have been moved meanwhile; export again");
    }
    Ok((bytes, node))
}

async fn download(flags: &Flags, mut wire: Wire, draft: &mut NamedTempFile) -> Result<u64> {
    match wire
        .ask(&["REPLCONF", "rdb-dialect", &flags.reader])
        .await?
    {
        Head::Status => {}
        other => return Err(wire.unexpected(other)),
    }
    let mut progress = Progress::start("exporting", None);
    let mut transfer = match Transfer::ask(&mut wire).await? {
        Ok(transfer) => transfer,
        Err(refusal) => bail!("the server says: {refusal}"),
    };
    let mut sum = Sum::default();
    while let Some(bytes) = transfer.read().await? {
        draft.write_all(&bytes)?;
        sum.update(&bytes);
        progress.add_bytes(bytes.len());
    }
    ensure!(sum.is_right(), "the file's checksum is wrong");
    Ok(progress.bytes())
}
