//! TLS for the rig: simulated attestation, throwaway certificates, and clients that pin a CA.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair,
    PKCS_ECDSA_P256_SHA256,
};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use tempfile::{NamedTempFile, TempDir};
use vsockv_attestation::client_config;

use crate::address::Address;
use crate::client::Client;
use crate::process::Process;
use crate::programs::Program;
use crate::wait::PATIENCE;

/// The folder of a simulated attester: one root and one image.
#[derive(Debug)]
pub struct Simulation {
    folder: TempDir,
    flag: String,
}

impl Simulation {
    /// An empty folder, which the first server fills.
    pub fn new() -> Result<Self> {
        let folder = TempDir::new()?;
        let flag = format!("--attestation=simulated:{}", folder.path().display());
        Ok(Self { folder, flag })
    }

    /// The server's flag that uses it.
    pub fn flag(&self) -> &str {
        &self.flag
    }

    /// A file in the folder, such as `root.pem` or `pcr0`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Gives a command of `vsockv` its upstream, with this root and this image to trust.
    pub fn aim(&self, command: &mut Command, upstream: &Address) -> Result<()> {
        self.trust(command.args(["--upstream", &upstream.to_string()]))
    }

    /// Gives a command of `vsockv` this root and this image to trust.
    pub fn trust(&self, command: &mut Command) -> Result<()> {
        command.arg("--root").arg(self.path("root.pem"));
        command.args(["--pcr0", fs::read_to_string(self.path("pcr0"))?.trim()]);
        Ok(())
    }

    /// Starts `vsockv attest` with this root and this image.
    pub fn attest(&self, address: &Address, ca: &Path, flags: &[&str]) -> Result<Process> {
        let mut command = Program::Cli.command()?;
        self.aim(command.arg("attest"), address)?;
        Process::spawn(command.arg("--write-ca").arg(ca).args(flags))
    }

    /// The CA of a server that passes `vsockv attest`.
    pub fn attested_ca(&self, address: &Address, flags: &[&str]) -> Result<Pinned> {
        let file = NamedTempFile::new()?;
        (self.attest(address, file.path(), flags)?).wait_for_success(PATIENCE)?;
        Ok(Pinned(file))
    }
}

/// A TLS client that takes any certificate.
pub fn unproved_client(address: &Address) -> Result<Client> {
    Client::connect_tls(address, client_config(None)?.into(), "127.0.0.1")
}

/// A file of CAs, as the only trust anchors of stock clients.
#[derive(Debug)]
pub struct Pinned(NamedTempFile);

impl Pinned {
    /// The CA of a server that passes `vsockv attest` with these flags alone.
    pub fn attested(address: &Address, flags: &[&str]) -> Result<Self> {
        let file = NamedTempFile::new()?;
        let mut command = Program::Cli.command()?;
        command.args(["attest", "--upstream", &address.to_string(), "--write-ca"]);
        Process::run(command.arg(file.path()).args(flags), PATIENCE)?;
        Ok(Self(file))
    }

    /// The PEM file.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The settings of a stock client, which may have a certificate.
    pub fn config(&self, own: Option<&Issued>) -> Result<Arc<ClientConfig>> {
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_file_iter(self.path())? {
            roots.add(certificate?)?;
        }
        let builder = ClientConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots);
        Ok(Arc::new(match own {
            Some(own) => builder.with_client_auth_cert(own.chain()?, own.private_key()?)?,
            None => builder.with_no_client_auth(),
        }))
    }

    /// A client without a certificate.
    pub fn client(&self, address: &Address) -> Result<Client> {
        Client::connect_tls(address, self.config(None)?, "localhost")
    }
}

/// A throwaway CA.
pub struct Authority {
    /// Its certificate.
    pub ca: Pinned,
    issuer: CertifiedIssuer<'static, KeyPair>,
}

/// A certificate and its key, as PEM files.
#[derive(Debug)]
pub struct Issued {
    /// The certificate, followed by its CA's.
    pub certificate: NamedTempFile,
    /// The key.
    pub key: NamedTempFile,
}

impl Authority {
    /// A CA with a new key.
    pub fn new() -> Result<Self> {
        let (mut parameters, key) = subject("a throwaway CA")?;
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(parameters, key)?;
        let ca = Pinned(pem_file(&[("CERTIFICATE", issuer.der())])?);
        Ok(Self { ca, issuer })
    }

    /// A certificate for a client, or for a server on loopback.
    pub fn issue(&self, common_name: &str) -> Result<Issued> {
        let (parameters, key) = subject(common_name)?;
        let own = parameters.signed_by(&key, &self.issuer)?;
        let chain = [own.der(), self.issuer.der()].map(|der| ("CERTIFICATE", &der[..]));
        Ok(Issued {
            certificate: pem_file(&chain)?,
            key: pem_file(&[("PRIVATE KEY", key.serialized_der())])?,
        })
    }
}

impl Issued {
    /// The certificates.
    pub fn chain(&self) -> Result<Vec<CertificateDer<'static>>> {
        Ok(CertificateDer::pem_file_iter(&self.certificate)?.collect::<Result<_, _>>()?)
    }

    /// The key.
    pub fn private_key(&self) -> Result<PrivateKeyDer<'static>> {
        Ok(PrivateKeyDer::from_pem_file(&self.key)?)
    }
}

/// The key is of the kind that vsockv makes, so that benchmarks compare like with like.
fn subject(common_name: &str) -> Result<(CertificateParams, KeyPair)> {
    let mut parameters = CertificateParams::new(["localhost".into(), "127.0.0.1".into()])?;
    (parameters.distinguished_name).push(DnType::CommonName, common_name);
    Ok((parameters, KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?))
}

fn pem_file(blocks: &[(&str, &[u8])]) -> Result<NamedTempFile> {
    let blocks: Vec<_> = (blocks.iter().map(|&(tag, der)| pem::Pem::new(tag, der))).collect();
    let file = NamedTempFile::new()?;
    fs::write(&file, pem::encode_many(&blocks))?;
    Ok(file)
}
