//! The flags that say how to reach a server, and what it must prove.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow};
use vsockv_attestation::{Proof, SecretFile};
use vsockv_client::dial::{DialError, Dialer, Identity, IdentityError};
use vsockv_link::Address;
use vsockv_store::Position;

use crate::trust::Trust;
use crate::{files, report};

pub(crate) const OLDER_DATA: &str = "have the parent restore the right files, or accept the loss \
    by leaving out --min-position";

#[derive(clap::Args)]
pub(crate) struct Upstream {
    /// The server, or a shim in front of it
    #[arg(long = "upstream", value_name = "ADDR", value_parser = Address::to_connect_to)]
    pub(crate) address: Address,
    /// A client certificate in PEM, for servers that demand one
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// That certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// How long to wait for a connection and its proof
    #[arg(long, value_name = "SECONDS", default_value_t = 15, value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: u64,
    /// Refuse a server whose stored history does not contain this position
    #[arg(long, value_name = "POSITION", value_parser = position)]
    pub(crate) min_position: Option<String>,
    #[command(flatten)]
    trust: Trust,
}

impl Upstream {
    pub(crate) fn dialer(&self) -> anyhow::Result<Dialer> {
        let dialer = self.dialer_of_any_history()?;
        Ok(match &self.min_position {
            Some(position) => dialer.with_min_position(position),
            None => dialer,
        })
    }

    /// It leaves `--min-position` to the caller.
    pub(crate) fn dialer_of_any_history(&self) -> anyhow::Result<Dialer> {
        let verifier = self.trust.verifier()?;
        let identity = self.cert.as_ref().zip(self.key.as_ref());
        let identity = identity
            .map(|(cert, key)| read_identity(cert, key))
            .transpose()?;
        let dialer = Dialer::attested(self.address.clone(), verifier, identity);
        Ok(dialer.with_timeout(self.timeout()))
    }

    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout)
    }

    pub(crate) fn report(&self, proof: &Proof) -> io::Result<()> {
        let claim = format!(
            "TLS to {} ends in the server that this fresh document describes",
            self.address
        );
        report::print(&claim, &proof.document, &self.trust)
    }
}

/// Adds the flag that would help, if there is one.
pub(crate) fn with_remedy(cause: DialError) -> anyhow::Error {
    match cause {
        DialError::CertificateRequired => anyhow!("{cause}; give --cert and --key"),
        DialError::TimedOut { .. } => anyhow!("{cause}; check the address, or raise --timeout"),
        DialError::Rollback(_) => anyhow!("{cause}; {OLDER_DATA}"),
        DialError::NoPosition(_) => anyhow!("{cause}; is it the right server and image?"),
        other => other.into(),
    }
}

/// A tunnel would otherwise offer a malformed one for ever.
fn position(text: &str) -> Result<String, &'static str> {
    let position = Position::parse(text.trim().to_ascii_lowercase().as_bytes());
    let expected = "expected STORE:SEQUENCE:HASH, as `vsockv attest` prints it";
    Ok(position.ok_or(expected)?.to_string())
}

fn read_identity(cert: &Path, key: &Path) -> anyhow::Result<Identity> {
    let secret = SecretFile::read(key).with_context(|| format!("cannot read {}", key.display()))?;
    Identity::from_pem(&files::read(cert)?, secret.as_bytes()).map_err(|cause| match cause {
        IdentityError::Certificate(_) => anyhow!("--cert {}: {cause}", cert.display()),
        IdentityError::Key(_) => anyhow!("--key {}: {cause}", key.display()),
        _ => anyhow!("--cert and --key: {cause}"),
    })
}
