//! `vsockv attest`: checks a live server.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use pem::{EncodeConfig, LineEnding, Pem};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::time::timeout;
use vsockv_attestation::{Nonce, client_config};
use vsockv_link::Address;

use crate::session::Session;
use crate::trust::Trust;
use crate::{files, report};

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The server, or a shim in front of it
    #[arg(long, value_name = "ADDR")]
    upstream: Address,
    /// Save the attested CA as PEM, for stock TLS clients
    #[arg(long, value_name = "FILE")]
    write_ca: Option<PathBuf>,
    /// Save the verified document, in binary
    #[arg(long, value_name = "FILE")]
    write_document: Option<PathBuf>,
    /// A client certificate in PEM, for servers that demand one
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// That certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// Give up after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 15, value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: u64,
    #[command(flatten)]
    trust: Trust,
}

pub(crate) async fn run(flags: &Flags) -> anyhow::Result<()> {
    let verifier = flags.trust.verifier()?;
    let identity = flags.cert.as_ref().zip(flags.key.as_ref());
    let identity = identity
        .map(|(cert, key)| read_identity(cert, key))
        .transpose()?;
    let config = client_config(identity).context("cannot use --cert with --key")?;
    let nonce = Nonce::fresh()?;
    let exchange = async {
        let mut session = Session::connect(&flags.upstream, config).await?;
        let document = session.request_document(&nonce).await?;
        let proof = verifier.verify_session(session.tls(), &nonce, &document, SystemTime::now());
        anyhow::Ok((proof.context("refused")?, document))
    };
    let (proof, document) = timeout(Duration::from_secs(flags.timeout), exchange)
        .await
        .ok()
        .with_context(|| {
            format!(
                "no document from {} within {} s; check the address, or raise --timeout",
                flags.upstream, flags.timeout
            )
        })??;

    if let Some(path) = &flags.write_document {
        files::publish(path, &document)?;
    }
    if let Some(path) = &flags.write_ca {
        let style = EncodeConfig::new().set_line_ending(LineEnding::LF);
        let pem = pem::encode_config(&Pem::new("CERTIFICATE", proof.ca.to_vec()), style);
        files::publish(path, pem.as_bytes())?;
    }
    let claim = format!(
        "TLS to {} ends in the server that this fresh document describes",
        flags.upstream
    );
    Ok(report::print(&claim, &proof.document, &flags.trust)?)
}

fn read_identity(
    cert: &Path,
    key: &Path,
) -> anyhow::Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(&files::read(cert)?)
        .collect::<Result<_, _>>()
        .with_context(|| format!("--cert {}", cert.display()))?;
    ensure!(
        !chain.is_empty(),
        "--cert {}: expected a certificate in PEM",
        cert.display()
    );
    // The parser's errors can quote the file, which is secret.
    let key = PrivateKeyDer::from_pem_slice(&files::read(key)?)
        .ok()
        .with_context(|| {
            format!(
                "--key {}: expected an unencrypted private key in PEM",
                key.display()
            )
        })?;
    Ok((chain, key))
}
