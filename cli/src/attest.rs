//! `vsockv attest`: checks a live server.

use std::path::PathBuf;

use anyhow::Context;
use pem::{EncodeConfig, LineEnding, Pem};
use tokio::time::timeout;
use vsockv_client::dial::{Dialer, Stream};

use crate::upstream::{Upstream, with_remedy};
use crate::{exchange, files, report};

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// Save the attested CA as PEM, for stock TLS clients
    #[arg(long, value_name = "FILE")]
    write_ca: Option<PathBuf>,
    /// Save the verified document, in binary
    #[arg(long, value_name = "FILE")]
    write_document: Option<PathBuf>,
    #[command(flatten)]
    upstream: Upstream,
}

/// What a server says about its stored data. The proof holds whatever that is.
enum Storage {
    None,
    Loading,
    At(String),
    Unknown(String),
}

pub(crate) async fn run(flags: &Flags) -> anyhow::Result<()> {
    let dialer = flags.upstream.dialer()?;
    let (mut stream, mut storage) = visit(&dialer, flags).await?;
    // The load may have ended since the handshake, and have brought a sealed identity with it.
    if flags.write_ca.is_some() && matches!(storage, Storage::At(_)) {
        drop(stream);
        (stream, storage) = visit(&dialer, flags).await?;
    }
    let proved = stream.proof().zip(stream.document());
    let (proof, document) = proved.context("the session has no proof")?;

    if let Some(path) = &flags.write_document {
        files::publish(path, document)?;
    }
    if let Some(path) = &flags.write_ca {
        let style = EncodeConfig::new().set_line_ending(LineEnding::LF);
        let pem = pem::encode_config(&Pem::new("CERTIFICATE", proof.ca.to_vec()), style);
        files::publish(path, pem.as_bytes())?;
    }
    flags.upstream.report(proof)?;
    match storage {
        Storage::None => {}
        Storage::At(position) => report::line("position", &position)?,
        Storage::Unknown(cause) => report::line("warning", &format!("no position: {cause}"))?,
        Storage::Loading => {
            report::line("storage", "not loaded yet; it may wait for `vsockv unlock`")?;
            if flags.write_ca.is_some() {
                let warning = "with `seal-tls-identity yes`, the load may replace this CA";
                report::line("warning", warning)?;
            }
        }
    }
    Ok(())
}

async fn visit(dialer: &Dialer, flags: &Flags) -> anyhow::Result<(Stream, Storage)> {
    let mut stream = dialer.dial().await.map_err(with_remedy)?;
    let asking = exchange::ask(&mut stream, &["SEAL", "POSITION"]);
    let storage = match timeout(flags.upstream.timeout(), asking).await {
        Ok(Ok(Ok(position))) => Storage::At(position),
        Ok(Ok(Err(error))) => match exchange::code(&error) {
            "LOADING" => Storage::Loading,
            // It has no `seal-key`, or is of a release without SEAL.
            "ERR" | "NOAUTH" => Storage::None,
            _ => Storage::Unknown(error),
        },
        Ok(Err(cause)) => Storage::Unknown(format!("{cause:#}")),
        Err(_) => Storage::Unknown("no answer within --timeout".into()),
    };
    Ok((stream, storage))
}
