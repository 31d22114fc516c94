//! Ties a document to a TLS session, without I/O.
//!
//! The client finishes a handshake, in which the server sends its certificate and its CA's. It
//! then sends `ATTEST nonce` and gets a document. The nonce rules out a replay. The exporter, which
//! only the two ends of a session know, rules out a relay that ends TLS itself. The certificates'
//! hashes show which end the enclave is, and let later sessions rely on the CA alone.

use std::time::{Duration, SystemTime};

use aws_lc_rs::rand::{self, SystemRandom};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConnection, HandshakeKind, ProtocolVersion, RootCertStore};

use super::{SessionError, Verified, Verifier, tls, unix_seconds};
use crate::{Binding, EXPORTER_LABEL, Role};

/// A random challenge for one session.
#[derive(Debug)]
pub struct Nonce([u8; 32]);

impl Nonce {
    /// Draws one from the system's generator.
    pub fn fresh() -> Result<Self, SessionError> {
        let random = rand::generate(&SystemRandom::new()).map_err(|_| SessionError::Randomness)?;
        Ok(Self(random.expose()))
    }

    /// The argument of `ATTEST`.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

/// Evidence that a TLS session ends in an enclave that the policy allows.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Proof {
    /// The document, with the PCRs.
    pub document: Verified,
    /// Changes whenever the server starts.
    pub boot_id: [u8; 16],
    /// The server's CA. As a client's only trust anchor, it admits this boot and no other, or
    /// whatever can unseal the data if the server stores its TLS identity.
    pub ca: CertificateDer<'static>,
    /// The server's own certificate, which has the names that stock clients check.
    pub leaf: CertificateDer<'static>,
    /// What it was in a cluster when the document was made.
    pub role: Role,
}

impl Verifier {
    /// Checks the `document` that came over `connection` in answer to `nonce`.
    pub fn verify_session(
        &self,
        connection: &ClientConnection,
        nonce: &Nonce,
        document: &[u8],
        now: SystemTime,
    ) -> Result<Proof, SessionError> {
        if connection.is_handshaking()
            || connection.protocol_version() != Some(ProtocolVersion::TLSv1_3)
            || connection.handshake_kind() == Some(HandshakeKind::Resumed)
        {
            return Err(SessionError::Handshake);
        }
        let exporter = connection
            .export_keying_material([0; 32], EXPORTER_LABEL, None)
            .map_err(|_| SessionError::Handshake)?;
        let document = self.verify(document, now)?;
        if document.nonce.as_deref() != Some(nonce.as_bytes()) {
            let found = document.nonce.map_or("none".into(), hex::encode);
            return Err(SessionError::Nonce {
                expected: hex::encode(nonce.0),
                found,
            });
        }
        let attested = document.binding.as_ref().ok_or(SessionError::NoBinding)?;
        if let Some((expected, found)) = difference(&exporter, &attested.exporter) {
            return Err(SessionError::Exporter { expected, found });
        }
        let chain = connection.peer_certificates().unwrap_or_default();
        let [leaf, ca] = chain else {
            return Err(SessionError::ChainLength { found: chain.len() });
        };
        let seen = Binding::new(attested.boot_id, exporter, leaf, ca, attested.insecure);
        if let Some((expected, found)) = difference(&attested.leaf_sha256, &seen.leaf_sha256) {
            return Err(SessionError::Leaf { expected, found });
        }
        if let Some((expected, found)) = difference(&attested.ca_sha256, &seen.ca_sha256) {
            return Err(SessionError::Ca { expected, found });
        }
        check_leaf(leaf, ca, now).map_err(SessionError::LeafNotUnderCa)?;
        Ok(Proof {
            boot_id: attested.boot_id,
            ca: ca.clone().into_owned(),
            leaf: leaf.clone().into_owned(),
            role: attested.role.clone(),
            document,
        })
    }
}

fn difference(expected: &[u8], found: &[u8]) -> Option<(String, String)> {
    (expected != found).then(|| (hex::encode(expected), hex::encode(found)))
}

fn check_leaf(
    leaf: &CertificateDer<'_>,
    ca: &CertificateDer<'_>,
    now: SystemTime,
) -> Result<(), rustls::Error> {
    let mut roots = RootCertStore::empty();
    roots.add(ca.clone())?;
    let now = UnixTime::since_unix_epoch(Duration::from_secs(unix_seconds(now)));
    let algorithms = tls::provider().signature_verification_algorithms;
    let leaf = ParsedCertificate::try_from(leaf)?;
    verify_server_cert_signed_by_trust_anchor(&leaf, &roots, &[], now, algorithms.all)
}
