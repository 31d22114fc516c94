//! Client certificates.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{RootCertStore, ServerConnection};
use vsockv_attestation::PemBlock;
use vsockv_store::{ClientCertificates, Settings};
use x509_cert::Certificate;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, Tag, Tagged};

const FILE_MAX_BYTES: u64 = 4 * 1024 * 1024;

pub(super) fn verifier(
    settings: &Settings,
    provider: &Arc<CryptoProvider>,
) -> io::Result<Arc<dyn ClientCertVerifier>> {
    let demand = settings.tls_client_certificates;
    let path = settings.tls_client_ca_file.as_ref();
    let Some(path) = path.filter(|_| demand != ClientCertificates::No) else {
        return Ok(WebPkiClientVerifier::no_client_auth());
    };
    let unusable = |cause: &dyn Display| {
        let remedy = "it must hold the clients' CA certificates, in PEM";
        io::Error::other(format!("tls-ca-cert-file {path:?}: {cause}; {remedy}"))
    };
    let roots = read_roots(path).map_err(|cause| unusable(&cause))?;
    let mut builder = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
    if demand == ClientCertificates::Optional {
        builder = builder.allow_unauthenticated();
    }
    builder.build().map_err(|cause| unusable(&cause))
}

/// The certificates in a PEM file, of which there is at least one.
pub(crate) fn read_roots(path: &str) -> io::Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    let blocks = PemBlock::all_in(&read(path)?).map_err(io::Error::other)?;
    for block in blocks.iter().filter(|b| b.label.ends_with("CERTIFICATE")) {
        let root = CertificateDer::from_pem_slice(block.pem.as_bytes());
        if !root.is_ok_and(|root| roots.add(root).is_ok()) {
            let line = block.line;
            return Err(io::Error::other(format!(
                "line {line}: the block is not a plain X.509 certificate, or is damaged"
            )));
        }
    }
    match roots.is_empty() {
        true => Err(io::Error::other("it holds no certificate")),
        false => Ok(roots),
    }
}

fn read(path: &str) -> io::Result<Vec<u8>> {
    let (mut start, mut bytes) = (File::open(path)?.take(FILE_MAX_BYTES + 1), Vec::new());
    start.read_to_end(&mut bytes)?;
    match start.limit() {
        0 => Err(io::Error::other("it is larger than 4 MiB")),
        _ => Ok(bytes),
    }
}

/// The common name in the client's verified certificate, if it has exactly one.
pub(super) fn common_name(connection: &ServerConnection) -> Option<String> {
    let certificate = Certificate::from_der(connection.peer_certificates()?.first()?).ok()?;
    let attributes = certificate.tbs_certificate().subject().iter();
    let mut names = attributes.filter(|attribute| attribute.oid == COMMON_NAME);
    let (Some(name), None) = (names.next(), names.next()) else {
        return None;
    };
    let is_text = matches!(name.value.tag(), Tag::Utf8String | Tag::PrintableString);
    let text = str::from_utf8(name.value.value()).ok();
    text.filter(|_| is_text).map(String::from)
}
