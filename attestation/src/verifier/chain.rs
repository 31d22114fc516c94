//! A document's certificates. They come in order, so there is one path to check and none to build.
//!
//! webpki would ignore key usage and the root's own validity, both of which AWS asks for.

use std::collections::BTreeSet;

use aws_lc_rs::signature::{ECDSA_P384_SHA384_ASN1, UnparsedPublicKey};
use x509_cert::der::asn1::{AnyRef, ObjectIdentifier};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::{self, Decode, Reader, SliceReader};
use x509_cert::ext::pkix::{BasicConstraints, KeyUsage};
use x509_cert::{Certificate, TbsCertificate};

use super::{CertificateFault as Fault, VerifyError};

const ECDSA_WITH_SHA384: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.4.3.3");
const EC_PUBLIC_KEY: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.2.1");
const P384: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.132.0.34");

/// Checks a chain whose first certificate is already trusted, and returns the key of its last.
pub(super) fn leaf_key(chain: &[Vec<u8>], at: u64) -> Result<Vec<u8>, VerifyError> {
    let count = chain.len();
    let mut issuer: Option<Certificate> = None;
    for (der, position) in chain.iter().zip(1..) {
        let checked = check(der, issuer.as_ref(), count - position, at);
        issuer = Some(checked.map_err(|fault| VerifyError::Certificate {
            position,
            count,
            fault,
        })?);
    }
    let leaf = issuer.ok_or(VerifyError::Signature)?;
    Ok(public_key(&leaf).to_vec())
}

fn check(
    der: &[u8],
    issuer: Option<&Certificate>,
    below: usize,
    at: u64,
) -> Result<Certificate, Fault> {
    let certificate = Certificate::from_der(der).map_err(malformed)?;
    check_algorithms(&certificate)?;
    if let Some(issuer) = issuer {
        check_issuer(der, &certificate, issuer)?;
    }
    let body = certificate.tbs_certificate();
    let not_before = body.validity().not_before.to_unix_duration().as_secs();
    let not_after = body.validity().not_after.to_unix_duration().as_secs();
    if at < not_before {
        return Err(Fault::NotYetValid { not_before, at });
    }
    if at > not_after {
        return Err(Fault::Expired { not_after, at });
    }
    check_extensions(body)?;
    check_role(body, below)?;
    Ok(certificate)
}

fn check_algorithms(certificate: &Certificate) -> Result<(), Fault> {
    let body = certificate.tbs_certificate();
    let key = &body.subject_public_key_info().algorithm;
    let curve = key
        .parameters
        .as_ref()
        .and_then(|curve| curve.decode_as().ok());
    for (expected, found) in [
        (EC_PUBLIC_KEY, key.oid),
        (P384, curve.unwrap_or(key.oid)),
        (ECDSA_WITH_SHA384, body.signature().oid),
        (ECDSA_WITH_SHA384, certificate.signature_algorithm().oid),
    ] {
        if found != expected {
            return Err(Fault::Algorithm {
                found: found.to_string(),
            });
        }
    }
    Ok(())
}

fn check_issuer(der: &[u8], certificate: &Certificate, issuer: &Certificate) -> Result<(), Fault> {
    let expected = issuer.tbs_certificate().subject();
    let found = certificate.tbs_certificate().issuer();
    if found != expected {
        return Err(Fault::Issuer {
            expected: expected.to_string(),
            found: found.to_string(),
        });
    }
    // The signature covers the bytes as they came, which a re-encoding might not give back.
    let sequence = AnyRef::from_der(der).map_err(malformed)?;
    let mut reader = SliceReader::new(sequence.value()).map_err(malformed)?;
    let signed = reader.tlv_bytes().map_err(malformed)?;
    let signature = certificate.signature().as_bytes().ok_or(Fault::Signature)?;
    UnparsedPublicKey::new(&ECDSA_P384_SHA384_ASN1, public_key(issuer))
        .verify(signed, signature)
        .map_err(|_| Fault::Signature)
}

fn check_extensions(body: &TbsCertificate) -> Result<(), Fault> {
    let mut seen = BTreeSet::new();
    for extension in body.extensions().into_iter().flatten() {
        let oid = extension.extn_id;
        if !seen.insert(oid) {
            return Err(Fault::DuplicateExtension {
                oid: oid.to_string(),
            });
        }
        if extension.critical && ![BasicConstraints::OID, KeyUsage::OID].contains(&oid) {
            return Err(Fault::CriticalExtension {
                oid: oid.to_string(),
            });
        }
    }
    Ok(())
}

/// `below` counts the certificates after this one, the leaf included.
fn check_role(body: &TbsCertificate, below: usize) -> Result<(), Fault> {
    let constraints = body
        .get_extension::<BasicConstraints>()
        .map_err(malformed)?;
    let authority = constraints.map(|(_, found)| found).filter(|found| found.ca);
    let usage = body.get_extension::<KeyUsage>().map_err(malformed)?;
    let (expected, allows): (_, fn(&KeyUsage) -> bool) = match (authority, below.checked_sub(1)) {
        (None, None) => ("digitalSignature", KeyUsage::digital_signature),
        (Some(_), None) => return Err(Fault::LeafIsCa),
        (None, Some(_)) => return Err(Fault::NotCa),
        (Some(authority), Some(found)) => {
            let allowed = authority
                .path_len_constraint
                .map_or(usize::MAX, usize::from);
            if found > allowed {
                return Err(Fault::PathLength { allowed, found });
            }
            ("keyCertSign", KeyUsage::key_cert_sign)
        }
    };
    if !usage.is_some_and(|(_, usage)| allows(&usage)) {
        return Err(Fault::KeyUsage { expected });
    }
    Ok(())
}

fn public_key(certificate: &Certificate) -> &[u8] {
    certificate
        .tbs_certificate()
        .subject_public_key_info()
        .subject_public_key
        .raw_bytes()
}

fn malformed(cause: der::Error) -> Fault {
    Fault::Malformed(cause.to_string())
}
