//! Each rule for certificates, broken alone.

use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, CustomExtension, DnType, IsCa, KeyPair, KeyUsagePurpose,
};
use vsockv_attestation::{CertificateFault as Fault, Verifier, VerifyError};

use crate::forge::{Forge, NOW, chain, image, key, pcr, time};

fn fault(forge: &Forge) -> (usize, Fault) {
    match forge.check(&forge.document()) {
        Err(VerifyError::Certificate {
            position, fault, ..
        }) => (position - 1, fault),
        other => panic!("expected a certificate's fault, found {other:?}"),
    }
}

fn spoiled(level: usize, spoil: impl FnOnce(&mut CertificateParams)) -> Fault {
    let mut chain = chain();
    spoil(&mut chain[level].0);
    let (blamed, fault) = fault(&Forge::under(&chain));
    assert_eq!(blamed, level);
    fault
}

#[test]
fn validity_includes_both_ends_and_binds_every_level() {
    let forge = Forge::new();
    for at in [NOW - 100, NOW + 100] {
        let verified = forge
            .verifier(image(&pcr(0xa0)))
            .verify(&forge.document(), time(at));
        assert!(!verified.unwrap().is_signed_by_aws());
    }
    let shift = Duration::from_secs(101);
    for level in 0..4 {
        assert_eq!(
            spoiled(level, |c| c.not_after -= shift),
            Fault::Expired {
                not_after: NOW - 1,
                at: NOW
            }
        );
        assert_eq!(
            spoiled(level, |c| c.not_before += shift),
            Fault::NotYetValid {
                not_before: NOW + 1,
                at: NOW
            }
        );
    }
}

#[test]
fn roles_are_enforced() {
    let last_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    for level in 0..3 {
        assert_eq!(
            spoiled(level, |c| c.is_ca = IsCa::ExplicitNoCa),
            Fault::NotCa
        );
        assert_eq!(spoiled(level, |c| c.is_ca = IsCa::NoCa), Fault::NotCa);
    }
    for (level, expected) in [
        (0, "keyCertSign"),
        (2, "keyCertSign"),
        (3, "digitalSignature"),
    ] {
        for usages in [vec![], vec![KeyUsagePurpose::CrlSign]] {
            assert_eq!(
                spoiled(level, |c| c.key_usages = usages),
                Fault::KeyUsage { expected }
            );
        }
    }
    assert_eq!(
        spoiled(0, |c| c.is_ca = last_ca),
        Fault::PathLength {
            allowed: 0,
            found: 2
        }
    );
    assert_eq!(
        spoiled(1, |c| c.is_ca = last_ca),
        Fault::PathLength {
            allowed: 0,
            found: 1
        }
    );
    assert_eq!(spoiled(3, |c| c.is_ca = last_ca), Fault::LeafIsCa);
}

#[test]
fn repeated_and_unknown_critical_extensions_are_refused() {
    let mut unknown = CustomExtension::from_oid_content(&[1, 2, 3, 4], vec![5, 0]);
    let twice = spoiled(1, |c| c.custom_extensions = vec![unknown.clone(); 2]);
    assert_eq!(
        twice,
        Fault::DuplicateExtension {
            oid: "1.2.3.4".into()
        }
    );
    unknown.set_criticality(true);
    let critical = spoiled(1, |c| c.custom_extensions = vec![unknown]);
    assert_eq!(
        critical,
        Fault::CriticalExtension {
            oid: "1.2.3.4".into()
        }
    );
}

#[test]
fn a_certificate_from_elsewhere_is_refused() {
    let with_leaf = |leaf: &[u8]| fault(&Forge::new().with("certificate", leaf));
    assert_eq!(
        with_leaf(&Forge::new().certificates[3]),
        (3, Fault::Signature)
    );
    let mut renamed = chain();
    renamed[2]
        .0
        .distinguished_name
        .push(DnType::CommonName, "another");
    assert!(matches!(
        with_leaf(&Forge::under(&renamed).certificates[3]),
        (3, Fault::Issuer { .. })
    ));
    assert!(matches!(
        with_leaf(b"\x30\x84\xff\xff\xff\xff"),
        (3, Fault::Malformed(_))
    ));
    let mut weaker = chain();
    weaker[1].1 = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    assert!(matches!(
        fault(&Forge::under(&weaker)),
        (1, Fault::Algorithm { .. })
    ));
}

#[test]
fn another_root_or_signer_is_refused() {
    let mut forge = Forge::new();
    let by_default = Verifier::new(image(&pcr(0xa0)))
        .unwrap()
        .verify(&forge.document(), time(NOW));
    assert!(matches!(by_default, Err(VerifyError::Root { .. })));
    assert!(matches!(
        Forge::new().check(&forge.document()),
        Err(VerifyError::Root { .. })
    ));
    forge.signer = key().serialize_der();
    assert_eq!(
        forge.check(&forge.document()).unwrap_err(),
        VerifyError::Signature
    );
}
