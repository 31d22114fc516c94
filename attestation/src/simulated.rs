//! An attester for development. Its documents prove nothing: the root's key lies in a file.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{error, fmt};

use aws_lc_rs::rand::{self, SystemRandom};
use aws_lc_rs::signature::{ECDSA_P384_SHA384_FIXED_SIGNING, EcdsaKeyPair};
use ciborium::Value;
use coset::{CborSerializable, CoseSign1Builder, HeaderBuilder, iana};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    PKCS_ECDSA_P384_SHA384, date_time_ymd,
};

use crate::attester::Claims;
use crate::{Attester, AttesterError, cbor, is_enclave};

const PCR_BYTES: usize = 48;
const FILE_MAX_BYTES: u64 = 16 * 1024;
/// As long as AWS's leaves live.
const LIFETIME: Duration = Duration::from_secs(3 * 3600);
/// Room for a verifier whose clock is behind.
const BACKDATING: Duration = Duration::from_secs(300);

type Fallible<T> = Result<T, Box<dyn error::Error + Send + Sync>>;

/// Signs documents that are shaped like AWS's, under a throwaway root.
pub struct Simulated {
    root: Issuer<'static, KeyPair>,
    root_der: Vec<u8>,
    pcr0: [u8; PCR_BYTES],
}

impl Simulated {
    /// Uses `root.key`, `root.pem` and `pcr0` in `dir`, and creates those that are missing.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, AttesterError> {
        Self::open_where(dir.as_ref(), is_enclave())
    }

    fn open_where(dir: &Path, in_enclave: bool) -> Result<Self, AttesterError> {
        if in_enclave {
            return Err(AttesterError::SimulatedInEnclave);
        }
        fs::create_dir_all(dir).map_err(|cause| AttesterError::File {
            path: dir.into(),
            cause,
        })?;
        let key = shared_file(
            dir,
            "root.key",
            0o600,
            || {
                Ok(pem::encode(&pem::Pem::new(
                    "PRIVATE KEY",
                    new_key()?.serialize_der(),
                )))
            },
            |text| Ok(KeyPair::try_from(pem::parse(text)?.contents())?),
        )?;
        let params = authority("vsockv simulated root", BasicConstraints::Unconstrained);
        let root_der = shared_file(
            dir,
            "root.pem",
            0o644,
            || {
                Ok(pem::encode(&pem::Pem::new(
                    "CERTIFICATE",
                    params.self_signed(&key)?.der().to_vec(),
                )))
            },
            |text| {
                let (der, public) = (pem::parse(text)?.into_contents(), key.public_key_raw());
                let matches = der.windows(public.len()).any(|window| window == public);
                Ok(matches
                    .then_some(der)
                    .ok_or("it does not belong to root.key")?)
            },
        )?;
        let pcr0 = shared_file(
            dir,
            "pcr0",
            0o644,
            || {
                let random = rand::generate::<[u8; PCR_BYTES]>(&SystemRandom::new());
                Ok(hex::encode(random.map_err(|_| "no randomness")?.expose()) + "\n")
            },
            |text| Ok(hex::FromHex::from_hex(text.trim()).map_err(|_| "expected 96 hex digits")?),
        )?;
        Ok(Self {
            root: Issuer::new(params, key),
            root_der,
            pcr0,
        })
    }

    fn ask(&self, claims: Claims<'_>) -> Result<Vec<u8>, AttesterError> {
        claims.check_lengths()?;
        self.sign(claims)
            .map_err(|cause| AttesterError::Signing(cause.to_string()))
    }

    /// Each document gets a new intermediate and leaf, so nothing expires in a running server.
    fn sign(&self, claims: Claims<'_>) -> Fallible<Vec<u8>> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?;
        let mut middle = authority(
            "vsockv simulated intermediate",
            BasicConstraints::Constrained(0),
        );
        let mut leaf = named(
            "vsockv simulated enclave",
            KeyUsagePurpose::DigitalSignature,
        );
        leaf.is_ca = IsCa::ExplicitNoCa;
        for params in [&mut middle, &mut leaf] {
            params.not_before = date_time_ymd(1970, 1, 1) + now.saturating_sub(BACKDATING);
            params.not_after = date_time_ymd(1970, 1, 1) + now + LIFETIME;
        }
        let (middle_key, leaf_key) = (new_key()?, new_key()?);
        let middle_der = middle.signed_by(&middle_key, &self.root)?.der().to_vec();
        let leaf_der = leaf
            .signed_by(&leaf_key, &Issuer::new(middle, middle_key))?
            .der()
            .to_vec();

        let pcr = |index| {
            if index == 0 {
                self.pcr0
            } else {
                [0; PCR_BYTES]
            }
        };
        let pcrs = (0..16_u8).map(|index| (index.into(), pcr(index)[..].into()));
        let optional = |bytes: Option<&[u8]>| bytes.map_or(Value::Null, Value::from);
        let payload = cbor::encode_map([
            ("module_id", "simulated".into()),
            ("digest", "SHA384".into()),
            ("timestamp", u64::try_from(now.as_millis())?.into()),
            ("pcrs", Value::Map(pcrs.collect())),
            ("certificate", leaf_der.into()),
            (
                "cabundle",
                Value::Array(vec![self.root_der[..].into(), middle_der.into()]),
            ),
            ("public_key", optional(claims.public_key)),
            ("user_data", optional(claims.user_data)),
            ("nonce", optional(claims.nonce)),
        ]);

        let random = SystemRandom::new();
        let signer =
            EcdsaKeyPair::from_pkcs8(&ECDSA_P384_SHA384_FIXED_SIGNING, leaf_key.serialized_der())
                .map_err(|cause| cause.to_string())?;
        let envelope = CoseSign1Builder::new()
            .protected(
                HeaderBuilder::new()
                    .algorithm(iana::Algorithm::ES384)
                    .build(),
            )
            .payload(payload)
            .try_create_signature(&[], |data| {
                signer.sign(&random, data).map(|s| s.as_ref().to_vec())
            })
            .map_err(|_| "no randomness")?;
        Ok(envelope.build().to_vec()?)
    }
}

impl Attester for Simulated {
    fn attest(&mut self, nonce: &[u8], user_data: &[u8]) -> Result<Vec<u8>, AttesterError> {
        self.ask(Claims::of_session(nonce, user_data))
    }

    fn attest_key(&mut self, public_key: &[u8]) -> Result<Vec<u8>, AttesterError> {
        self.ask(Claims::of_key(public_key))
    }
}

impl fmt::Debug for Simulated {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Simulated").finish_non_exhaustive()
    }
}

/// Reads a file, after creating it if it is missing. It appears whole and is never replaced, so
/// servers that start at once all read what the first of them wrote.
fn shared_file<T>(
    dir: &Path,
    name: &str,
    mode: u32,
    create: impl FnOnce() -> Fallible<String>,
    parse: impl FnOnce(&str) -> Fallible<T>,
) -> Result<T, AttesterError> {
    let path = dir.join(name);
    let load = || {
        if !path.try_exists()? {
            let mut file = tempfile::NamedTempFile::new_in(dir)?;
            file.write_all(create().map_err(io::Error::other)?.as_bytes())?;
            file.as_file()
                .set_permissions(Permissions::from_mode(mode))?;
            match file.persist_noclobber(&path) {
                Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => {
                    return Err(lost.error);
                }
                _ => {}
            }
        }
        let mut text = String::new();
        File::open(&path)?
            .take(FILE_MAX_BYTES)
            .read_to_string(&mut text)?;
        parse(&text)
            .map_err(|cause| io::Error::other(format!("{cause}; delete it to get a new one")))
    };
    load().map_err(|cause| AttesterError::File { path, cause })
}

fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&PKCS_ECDSA_P384_SHA384)
}

fn named(name: &str, usage: KeyUsagePurpose) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.key_usages = vec![usage];
    params
}

fn authority(name: &str, constraints: BasicConstraints) -> CertificateParams {
    let mut params = named(name, KeyUsagePurpose::KeyCertSign);
    params.is_ca = IsCa::Ca(constraints);
    params
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_enclave_refuses_it_and_writes_nothing() {
        let dir = tempfile::tempdir().unwrap();
        let refusal = Simulated::open_where(dir.path(), true);
        assert!(matches!(refusal, Err(AttesterError::SimulatedInEnclave)));
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
    }
}
