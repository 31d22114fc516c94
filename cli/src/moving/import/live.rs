//! Imports a running Redis or Valkey: one instant of it through SYNC, or else [key by key](scan).

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use vsockv_client::dial::Dialer;
use vsockv_link::Address;

use super::records::{Records, Rules};
use super::scan;
use super::target::Target;
use crate::files;
use crate::moving::progress::Progress;
use crate::moving::transfer::Transfer;
use crate::moving::wire::{Head, SILENCE_MAX, Wire};

const PEER: &str = "the source";

#[derive(clap::Args)]
#[command(next_help_heading = "A running source")]
pub(super) struct Source {
    /// A Redis or Valkey to copy, in place of a file
    #[arg(long, value_name = "ADDR", value_parser = Address::to_connect_to)]
    from: Option<Address>,
    /// The user to log in as there
    #[arg(long, value_name = "NAME", requires = "from_password_file")]
    from_user: Option<String>,
    /// A file with that user's password as its only line
    #[arg(long, value_name = "FILE", conflicts_with = "file")]
    from_password_file: Option<PathBuf>,
    /// Speak TLS there, and trust the certificates in this PEM file
    #[arg(long, value_name = "FILE", conflicts_with = "file")]
    from_ca: Option<PathBuf>,
    /// A client certificate for it, in PEM
    #[arg(long, value_name = "FILE", requires_all = ["from_ca", "from_key"])]
    from_cert: Option<PathBuf>,
    /// That certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "from_cert")]
    from_key: Option<PathBuf>,
    /// Use SCAN and DUMP even if it allows SYNC, which makes it fork
    #[arg(long, conflicts_with = "file")]
    scan: bool,
}

pub(super) async fn import(source: &Source, rules: Rules, target: &mut Target) -> Result<()> {
    let mut wire = source.connect().await?;
    scan::check(&mut wire, target).await?;
    let reason = match source.scan {
        true => "as --scan asks".into(),
        false => match Transfer::ask(&mut wire).await? {
            Ok(transfer) => return receive(transfer, rules, target).await,
            Err(refusal) => format!("since SYNC was refused ({refusal})"),
        },
    };
    let warning = "keys were read one by one, and changes meanwhile may be missing";
    target.warn(format!("{warning}, {reason}"));
    scan::import(&mut wire, target).await
}

async fn receive(mut transfer: Transfer<'_>, rules: Rules, target: &mut Target) -> Result<()> {
    let mut progress = Progress::start("importing", transfer.missing_bytes());
    let mut records = Records::new(rules);
    loop {
        let bytes = transfer.read().await?;
        records.feed(bytes.as_deref().unwrap_or_default());
        while let Some(record) = records.next(bytes.is_none()).context("the source's file")? {
            target.load(record).await?;
        }
        match bytes {
            Some(bytes) => progress.add_bytes(bytes.len()),
            None => return Ok(()),
        }
    }
}

impl Source {
    async fn connect(&self) -> Result<Wire> {
        let address = self.from.as_ref().context("give a file, or --from")?;
        let password = (self.from_password_file.as_ref())
            .map(|path| files::read_password("--from-password-file", path))
            .transpose()?;
        let tls = self.tls()?;
        let stream = Dialer::plain(address.clone()).dial().await?;
        let mut wire = match tls {
            Some(tls) => {
                let name = match address {
                    Address::Tcp { host, .. } => host.clone(),
                    _ => "localhost".into(),
                };
                let handshake = tls.connect(ServerName::try_from(name)?, stream);
                let secured = timeout(SILENCE_MAX, handshake).await.map_err(Into::into);
                Wire::new(secured.flatten().context("TLS to the source failed")?, PEER)
            }
            None => Wire::new(stream, PEER),
        };
        // Servers without users take only a password.
        let login =
            (self.from_user.as_deref().into_iter()).chain(password.as_deref().map(|it| &**it));
        let first = if password.is_some() { "AUTH" } else { "PING" };
        match wire
            .ask(&Vec::from_iter([first].into_iter().chain(login)))
            .await?
        {
            Head::Error(error) if password.is_some() => {
                bail!("cannot log in to the source with --from-password-file: {error}")
            }
            Head::Error(error) if error.starts_with("NOAUTH") => {
                bail!("cannot log in to the source without --from-password-file: {error}")
            }
            Head::Error(error) if error.starts_with("NOPERM") => Ok(wire),
            Head::Status => Ok(wire),
            other => Err(wire.unexpected(other)),
        }
    }

    fn tls(&self) -> Result<Option<TlsConnector>> {
        let Some(ca) = &self.from_ca else {
            return Ok(None);
        };
        let mut roots = RootCertStore::empty();
        let pem = files::read(ca)?;
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&pem).flatten());
        ensure!(
            !roots.is_empty(),
            "--from-ca {} has no certificate",
            ca.display()
        );
        let builder = ClientConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots);
        let config = match self.from_cert.as_ref().zip(self.from_key.as_ref()) {
            Some((cert, key)) => {
                let chain = Result::from_iter(CertificateDer::pem_slice_iter(&files::read(cert)?));
                let key =
                    PrivateKeyDer::from_pem_slice(&files::read(key)?).context("--from-key")?;
                let config = builder.with_client_auth_cert(chain.context("--from-cert")?, key);
                config.context("--from-cert and --from-key")?
            }
            None => builder.with_no_client_auth(),
        };
        Ok(Some(Arc::new(config).into()))
    }
}
