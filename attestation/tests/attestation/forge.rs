//! Builds documents without the crate's help. A test spoils one thing in a valid one.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P384_SHA384_FIXED_SIGNING, EcdsaKeyPair};
use ciborium::Value;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    date_time_ymd,
};
use vsockv_attestation::{Policy, Verified, Verifier, VerifyError};

pub(crate) const NOW: u64 = 1_800_000_000;

pub(crate) fn time(seconds: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(seconds)
}

pub(crate) fn key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap()
}

pub(crate) fn cbor(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes).unwrap();
    bytes
}

pub(crate) fn pcr(byte: u8) -> String {
    hex::encode([byte; 48])
}

pub(crate) fn pcrs(entries: &[(u8, u8)]) -> Value {
    Value::Map(
        entries
            .iter()
            .map(|&(index, byte)| (index.into(), vec![byte; 48].into()))
            .collect(),
    )
}

pub(crate) fn image(pcr0: &str) -> Policy {
    let mut policy = Policy::default();
    policy.allow_image(pcr0).unwrap();
    policy
}

/// A root, two intermediates and a leaf, each valid for 100 seconds either side of `NOW`.
pub(crate) fn chain() -> Vec<(CertificateParams, KeyPair)> {
    let certificate = |level: u8| {
        let mut params = CertificateParams::default();
        params
            .distinguished_name
            .push(DnType::CommonName, format!("level {level}"));
        params.not_before = date_time_ymd(1970, 1, 1) + Duration::from_secs(NOW - 100);
        params.not_after = params.not_before + Duration::from_secs(200);
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        if level < 3 {
            params.is_ca = IsCa::Ca(BasicConstraints::Constrained(2 - level));
            params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        } else {
            params.is_ca = IsCa::ExplicitNoCa;
        }
        (params, key())
    };
    (0..4).map(certificate).collect()
}

pub(crate) struct Forge {
    pub(crate) certificates: Vec<Vec<u8>>,
    pub(crate) fields: Vec<(Value, Value)>,
    pub(crate) signer: Vec<u8>,
}

impl Forge {
    pub(crate) fn new() -> Self {
        Self::under(&chain())
    }

    pub(crate) fn under(chain: &[(CertificateParams, KeyPair)]) -> Self {
        let issue = |(level, (params, key)): (usize, &(CertificateParams, KeyPair))| {
            let (issuer, issuer_key) = &chain[level.saturating_sub(1)];
            params
                .signed_by(key, &Issuer::from_params(issuer, issuer_key))
                .unwrap()
                .der()
                .to_vec()
        };
        let certificates: Vec<_> = chain.iter().enumerate().map(issue).collect();
        let (leaf, bundle) = certificates.split_last().unwrap();
        let fields = vec![
            ("module_id".into(), "forged".into()),
            ("digest".into(), "SHA384".into()),
            ("timestamp".into(), (NOW * 1000).into()),
            ("pcrs".into(), pcrs(&[(0, 0xa0), (1, 0xa1), (8, 0xa8)])),
            ("certificate".into(), leaf[..].into()),
            (
                "cabundle".into(),
                Value::Array(bundle.iter().map(|der| der[..].into()).collect()),
            ),
            ("nonce".into(), Value::Null),
        ];
        Self {
            certificates,
            fields,
            signer: chain.last().unwrap().1.serialize_der(),
        }
    }

    pub(crate) fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.fields.retain(|(key, _)| key.as_text() != Some(field));
        self.fields.push((field.into(), value.into()));
        self
    }

    pub(crate) fn document(&self) -> Vec<u8> {
        self.sign(&cbor(&Value::Map(self.fields.clone())))
    }

    pub(crate) fn sign(&self, payload: &[u8]) -> Vec<u8> {
        let header = Value::from(vec![0xa1_u8, 0x01, 0x38, 0x22]);
        let signed = vec![
            "Signature1".into(),
            header.clone(),
            Value::Bytes(vec![]),
            payload.into(),
        ];
        let random = SystemRandom::new();
        let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P384_SHA384_FIXED_SIGNING, &self.signer);
        let signature = key.unwrap().sign(&random, &cbor(&signed.into())).unwrap();
        cbor(&Value::Array(vec![
            header,
            Value::Map(vec![]),
            payload.into(),
            signature.as_ref().into(),
        ]))
    }

    pub(crate) fn verifier(&self, policy: Policy) -> Verifier {
        Verifier::new(policy)
            .unwrap()
            .with_root(&self.certificates[0])
            .unwrap()
    }

    pub(crate) fn check(&self, document: &[u8]) -> Result<Verified, VerifyError> {
        self.verifier(image(&pcr(0xa0))).verify(document, time(NOW))
    }

    pub(crate) fn verify(&self, policy: Policy) -> Result<Verified, VerifyError> {
        self.verifier(policy).verify(&self.document(), time(NOW))
    }
}
