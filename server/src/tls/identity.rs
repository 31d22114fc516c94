//! The server's certificates.
//!
//! Stock clients can pin only a CA, so there is one. It signs one leaf, and its key is gone before
//! the first handshake: whoever trusts it trusts the holder of the leaf's key and nothing else.
//! That is this boot alone, unless the identity is sealed.

use std::collections::BTreeSet;
use std::error::Error;
use std::io;
use std::time::{Duration, UNIX_EPOCH};

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use rustls::pki_types::{CertificateDer, ServerName};
use zeroize::Zeroizing;

const DEFAULT_NAMES: [&str; 2] = ["localhost", "127.0.0.1"];
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Nothing can renew them, and the data would be out of reach once they expire.
const LIFETIME_DAYS: u32 = 20 * 365;

pub(super) struct Identity {
    pub(super) names: Vec<String>,
    pub(super) leaf: CertificateDer<'static>,
    pub(super) ca: CertificateDer<'static>,
    /// The leaf's, in PKCS #8.
    pub(super) key: Zeroizing<Vec<u8>>,
}

impl Identity {
    pub(super) fn create(
        boot_id: [u8; 16],
        names: Vec<String>,
        now: Duration,
    ) -> Result<Self, Box<dyn Error>> {
        // A trust store that holds several boots' CAs looks them up by name.
        let boot = format!("{:032x}", u128::from_be_bytes(boot_id));
        let mut ca = parameters(format!("vsockv CA {boot}"), Vec::new(), now)?;
        ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];

        let mut leaf = parameters(format!("vsockv {boot}"), names.clone(), now)?;
        leaf.is_ca = IsCa::ExplicitNoCa;
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        leaf.use_authority_key_identifier_extension = true;

        let new_key = || KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).map(Zeroizing::new);
        let (ca_key, leaf_key) = (new_key()?, new_key()?);
        Ok(Self {
            names,
            leaf: (leaf.signed_by(&*leaf_key, &Issuer::from_params(&ca, &*ca_key))?).into(),
            ca: ca.self_signed(&*ca_key)?.into(),
            key: Zeroizing::new(leaf_key.serialize_der()),
        })
    }

    pub(super) fn has_names_of(&self, other: &Self) -> bool {
        let set = |of: &Self| BTreeSet::from_iter(of.names.iter().map(|name| name.to_lowercase()));
        set(self) == set(other)
    }
}

fn parameters(
    common_name: String,
    names: Vec<String>,
    now: Duration,
) -> Result<CertificateParams, rcgen::Error> {
    let mut parameters = CertificateParams::new(names)?;
    parameters.distinguished_name = DistinguishedName::new();
    (parameters.distinguished_name).push(DnType::CommonName, common_name);
    // Backdated, for clients whose clocks are behind.
    parameters.not_before = (UNIX_EPOCH + now.saturating_sub(DAY)).into();
    parameters.not_after = (UNIX_EPOCH + now + DAY * LIFETIME_DAYS).into();
    Ok(parameters)
}

/// The leaf's names, given those of `tls-name`.
pub(super) fn checked_names(given: &[String]) -> io::Result<Vec<String>> {
    given.iter().try_for_each(|name| check_name(name))?;
    Ok(match given {
        [] => DEFAULT_NAMES.map(String::from).to_vec(),
        given => given.to_vec(),
    })
}

fn check_name(name: &str) -> io::Result<()> {
    match ServerName::try_from(name.strip_prefix("*.").unwrap_or(name)) {
        Ok(_) => Ok(()),
        Err(_) => Err(io::Error::other(format!(
            "tls-name {name:?} is neither a host name nor an IP address; give one, without a port"
        ))),
    }
}
