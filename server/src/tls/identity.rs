//! The certificates of one boot.
//!
//! Stock clients can pin only a CA, so there is one. It signs one leaf, and its key is gone before
//! the first handshake: whoever trusts it trusts this boot and nothing else.

use std::error::Error;
use std::io;
use std::time::{Duration, UNIX_EPOCH};

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use zeroize::Zeroizing;

const DEFAULT_NAMES: [&str; 2] = ["localhost", "127.0.0.1"];
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Nothing can renew them, and the data would be out of reach once they expire.
const LIFETIME_DAYS: u32 = 20 * 365;

pub(super) struct Identity {
    pub(super) boot_id: [u8; 16],
    pub(super) leaf: CertificateDer<'static>,
    pub(super) ca: CertificateDer<'static>,
}

impl Identity {
    /// Returns the leaf's key too.
    pub(super) fn create(
        names: Vec<String>,
        now: Duration,
    ) -> Result<(Self, PrivateKeyDer<'static>), Box<dyn Error>> {
        let mut boot_id = [0; 16];
        aws_lc_rs::rand::fill(&mut boot_id)?;
        // A trust store that holds several boots' CAs looks them up by name.
        let boot = format!("{:032x}", u128::from_be_bytes(boot_id));
        let mut ca = parameters(format!("vsockv CA {boot}"), Vec::new(), now)?;
        ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];

        let mut leaf = parameters(format!("vsockv {boot}"), names, now)?;
        leaf.is_ca = IsCa::ExplicitNoCa;
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        leaf.use_authority_key_identifier_extension = true;

        let new_key = || KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256);
        let (ca_key, leaf_key) = (Zeroizing::new(new_key()?), new_key()?);
        let identity = Self {
            boot_id,
            leaf: (leaf.signed_by(&leaf_key, &Issuer::from_params(&ca, &*ca_key))?).into(),
            ca: ca.self_signed(&*ca_key)?.into(),
        };
        Ok((identity, leaf_key.into()))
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
