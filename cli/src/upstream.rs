//! The flags that say how to reach a server, and what it must prove.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow};
use vsockv_attestation::{Proof, SecretFile, Verifier};
use vsockv_client::dial::{DialError, Dialer, Identity, IdentityError, Stream};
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
    /// Refuse a server whose stored history does not contain this position
    #[arg(long, value_name = "POSITION", value_parser = position)]
    pub(crate) min_position: Option<String>,
    #[command(flatten)]
    pub(crate) terms: Terms,
}

/// What holds for a server at any address.
#[derive(clap::Args)]
pub(crate) struct Terms {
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

/// Terms whose files have been read.
pub(crate) struct Dialers {
    verifier: Verifier,
    identity: Option<Identity>,
    pub(crate) timeout: Duration,
}

impl Upstream {
    pub(crate) fn dialer(&self) -> anyhow::Result<Dialer> {
        Ok((self.terms.dialers()?).to(&self.address, self.min_position.as_deref()))
    }

    /// It leaves `--min-position` to the caller.
    pub(crate) fn dialer_of_any_history(&self) -> anyhow::Result<Dialer> {
        Ok(self.terms.dialers()?.to(&self.address, None))
    }

    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_secs(self.terms.timeout)
    }

    pub(crate) fn report(&self, proof: &Proof) -> io::Result<()> {
        self.terms.report(&self.address, proof)
    }
}

impl Terms {
    /// Reads each file once, since it may be a pipe.
    pub(crate) fn dialers(&self) -> anyhow::Result<Dialers> {
        let verifier = self.trust.verifier()?;
        let identity = self.cert.as_ref().zip(self.key.as_ref());
        let identity = identity.map(|(cert, key)| read_identity(cert, key));
        Ok(Dialers {
            verifier,
            identity: identity.transpose()?,
            timeout: Duration::from_secs(self.timeout),
        })
    }

    pub(crate) fn report(&self, address: &Address, proof: &Proof) -> io::Result<()> {
        let claim =
            format!("TLS to {address} ends in the server that this fresh document describes");
        report::print(&claim, &proof.document, &self.trust)
    }
}

impl Dialers {
    pub(crate) fn to(&self, address: &Address, min_position: Option<&str>) -> Dialer {
        let (verifier, identity) = (self.verifier.clone(), self.identity.clone());
        let dialer = Dialer::attested(address.clone(), verifier, identity);
        match min_position {
            Some(position) => dialer.with_min_position(position),
            None => dialer,
        }
        .with_timeout(self.timeout)
    }
}

pub(crate) fn proof_of(stream: &Stream) -> anyhow::Result<&Proof> {
    stream.proof().context("the session has no proof")
}

/// Adds the flag that would help, if there is one.
pub(crate) fn with_remedy(cause: DialError) -> anyhow::Error {
    match cause {
        DialError::CertificateRequired => anyhow!("{cause}; give --cert and --key"),
        DialError::TimedOut { .. } => anyhow!("{cause}; check the address, or raise --timeout"),
        DialError::Rollback(_) => anyhow!("{cause}; {OLDER_DATA}"),
        DialError::NoPosition(_) => anyhow!("{cause}; is it the right server and image?"),
        DialError::ClusterNode => anyhow!(
            "{cause}, and a tunnel in front of a cluster is not supported; give a cluster client \
             TLS and the CA bundle that `vsockv attest --write-ca` writes"
        ),
        other => other.into(),
    }
}

/// A tunnel would otherwise offer a malformed one for ever.
pub(crate) fn position(text: &str) -> Result<String, &'static str> {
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
