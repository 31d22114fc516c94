//! Attestation documents, their certificates, and policy files. No input is signed, so none may pass.

use std::time::{Duration, UNIX_EPOCH};

use ciborium::Value;
use vsockv_attestation::{
    Binding, CertificateFault, Policy, SecretFile, Verifier, VerifyError, read_document,
    unverified_timestamp_ms,
};

use super::{check_message, owned};
use crate::Verdict;

/// A self-signed authority whose key was never kept.
const ROOT: &str = include_str!("root.pem");
/// Within its validity.
const NOW: Duration = Duration::from_secs(2_000_000_000);

/// The input is tried as a saved file, as a payload and as a binding.
pub(super) fn document(input: &[u8]) -> Verdict {
    let verifier = any_image();
    if let Ok(document) = read_document(input).inspect_err(check_message) {
        refusal(&verifier, &document);
    }
    if let Ok(binding) = Binding::decode(input).inspect_err(check_message) {
        assert_eq!(Binding::decode(&binding.encode()), Ok(binding));
    }
    // The root is compared once everything has been read.
    let refusal = refusal(&verifier, &envelope(input));
    matches!(refusal, VerifyError::Root { .. }).into()
}

/// The input is trusted as the root, and is the leaf too, so the checks of a chain all meet it.
pub(super) fn chain(input: &[u8]) -> Verdict {
    let Ok(verifier) = any_image().with_root(input).inspect_err(check_message) else {
        return Verdict::Refused;
    };
    let refusal = refusal(&verifier, &envelope(&payload(input)));
    let last_check = CertificateFault::LeafIsCa;
    matches!(refusal, VerifyError::Certificate { fault, .. } if fault == last_check).into()
}

pub(super) fn policy(input: &[u8]) -> Verdict {
    let mut policy = Policy::default();
    let is_read = (policy.allow_images_in(input)).inspect_err(check_message);
    // A file that is accepted names an image, and one that is refused adds none.
    assert_eq!(is_read.is_ok(), Verifier::new(policy).is_ok());
    is_read.is_ok().into()
}

/// The input is tried as the file of a password, and of a key.
pub(super) fn secret(input: &[u8]) -> Verdict {
    let file = SecretFile::new(input);
    let password = file.password().inspect_err(check_message);
    if let Ok(password) = &password {
        let saved = SecretFile::new(format!("{}\r\n", password.as_str()).as_bytes());
        assert_eq!(saved.password().as_ref(), Ok(password));
    }
    let key = file.key().inspect_err(check_message);
    if let Ok(key) = &key {
        let digits: String = key.iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(SecretFile::new(digits.as_bytes()).key().as_ref(), Ok(key));
    }
    (password.is_ok() || key.is_ok()).into()
}

fn any_image() -> Verifier {
    let mut policy = Policy::default();
    policy.allow_empty = true;
    Verifier::new(policy).expect("the policy may be empty")
}

fn refusal(verifier: &Verifier, document: &[u8]) -> VerifyError {
    let _ = unverified_timestamp_ms(document);
    let refusal = verifier.verify(document, UNIX_EPOCH + NOW);
    let refusal = refusal.expect_err("it has no signature");
    check_message(&refusal);
    refusal
}

fn envelope(payload: &[u8]) -> Vec<u8> {
    const ES384: &[u8] = b"\xa1\x01\x38\x22";
    let (headers, signature) = (Value::Map(Vec::new()), &[0; 96][..]);
    encode(&vec![ES384.into(), headers, payload.into(), signature.into()].into())
}

fn payload(certificate: &[u8]) -> Vec<u8> {
    let fields: [(&str, Value); 8] = [
        ("module_id", "a".into()),
        ("digest", "SHA384".into()),
        ("timestamp", 1.into()),
        ("pcrs", Value::Map(vec![(0.into(), [1; 48][..].into())])),
        ("certificate", certificate.into()),
        ("cabundle", Value::Array(vec![certificate.into()])),
        ("user_data", Value::Null),
        ("nonce", b"a"[..].into()),
    ];
    encode(&Value::Map(
        fields.map(|(key, value)| (key.into(), value)).into(),
    ))
}

fn encode(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes).expect("a vector takes it");
    bytes
}

pub(super) fn document_seeds() -> Vec<Vec<u8>> {
    let binding = Binding::new([1; 16], [2; 32], b"leaf", b"authority", false).encode();
    let mut seeds = vec![payload(b"a"), envelope(&payload(b"a")), binding];
    seeds.extend(owned(&[
        &b"\"hEShATgi oEA=\"\r\n"[..],
        b"\xff\xfe0\x00x\x008\x004\x00",
    ]));
    seeds
}

pub(super) fn chain_seeds() -> Vec<Vec<u8>> {
    let der = pem::parse(ROOT).expect("it is PEM").into_contents();
    vec![der, ROOT.into()]
}

pub(super) fn secret_seeds() -> Vec<Vec<u8>> {
    let hex = format!("\u{feff}0x{}\r\n", "0aF7".repeat(16));
    let utf16 = hex.encode_utf16().flat_map(u16::to_le_bytes).collect();
    vec![hex.into(), utf16, vec![0x80; 32], b" pass word\n\n".into()]
}

pub(super) fn policy_seeds() -> Vec<Vec<u8>> {
    let pcr = "0a".repeat(48);
    owned(&[
        format!("\u{feff}# Remark\r\n0x{pcr} # Another\n"),
        format!("```\n[{{\"Measurements\": {{\"PCR0\": \"{pcr}\", \"pcr8\": [\"{pcr}\"]}}}}]"),
        format!("Start building the Enclave\n{{\"PCR1\": \"{pcr}\", \"a\": [1, {{}}]}}"),
    ])
}
