//! The flags that say how to reach a server, and what it must prove.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow};
use vsockv_attestation::SecretFile;
use vsockv_client::dial::{DialError, Dialer, Identity, IdentityError};
use vsockv_link::Address;

use crate::files;
use crate::trust::Trust;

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
    #[command(flatten)]
    pub(crate) trust: Trust,
}

impl Upstream {
    pub(crate) fn dialer(&self) -> anyhow::Result<Dialer> {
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
}

/// Adds the flag that would help, if there is one.
pub(crate) fn with_remedy(cause: DialError) -> anyhow::Error {
    match cause {
        DialError::CertificateRequired => anyhow!("{cause}; give --cert and --key"),
        DialError::TimedOut { .. } => anyhow!("{cause}; check the address, or raise --timeout"),
        other => other.into(),
    }
}

fn read_identity(cert: &Path, key: &Path) -> anyhow::Result<Identity> {
    let secret = SecretFile::read(key).with_context(|| format!("cannot read {}", key.display()))?;
    Identity::from_pem(&files::read(cert)?, secret.as_bytes()).map_err(|cause| match cause {
        IdentityError::Certificate(_) => anyhow!("--cert {}: {cause}", cert.display()),
        IdentityError::Key(_) => anyhow!("--key {}: {cause}", key.display()),
        _ => anyhow!("--cert and --key: {cause}"),
    })
}
