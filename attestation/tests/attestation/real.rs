//! Documents that AWS signed, read where they lie.

use std::fs;
use std::path::Path;

use vsockv_attestation::{CertificateFault as Fault, Verifier, VerifyError};

use crate::forge::{Forge, image, pcr, time};

#[test]
#[ignore = "needs the AWS-signed documents in ../shared/attestation"]
fn real_documents_verify_only_as_they_are() {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/attestation");
    let manifest = fs::read(dir.join("manifest.json"))
        .expect("put the documents and manifest.json in ../shared/attestation");
    let manifest: serde_json::Value = serde_json::from_slice(&manifest).unwrap();
    let entries = manifest["documents"].as_array().unwrap();
    assert!(entries.len() >= 4);
    for entry in entries {
        let document = fs::read(dir.join(entry["file"].as_str().unwrap())).unwrap();
        let (pcr0, timestamp_ms) = (
            entry["pcr0"].as_str().unwrap(),
            entry["timestamp_ms"].as_u64().unwrap(),
        );
        let at = timestamp_ms / 1000;
        let verifier = |pcr0: &str, allow_debug| {
            let mut policy = image(pcr0);
            policy.allow_debug = allow_debug;
            Verifier::new(policy).unwrap()
        };
        let right = verifier(pcr0, true);
        let verified = right.verify(&document, time(at)).unwrap();
        assert!(verified.is_signed_by_aws());
        assert_eq!(verified.timestamp_ms, timestamp_ms);
        assert_eq!(entry["module_id"], verified.module_id);
        let strict = verifier(pcr0, false).verify(&document, time(at));
        assert_eq!(
            entry["debug_mode"],
            strict.err() == Some(VerifyError::Debug)
        );

        let late = right.verify(&document, time(at + 4 * 3600));
        assert!(matches!(
            late,
            Err(VerifyError::Certificate {
                fault: Fault::Expired { .. },
                ..
            })
        ));
        let early = right.verify(&document, time(at - 4 * 3600));
        assert!(matches!(
            early,
            Err(VerifyError::Certificate {
                fault: Fault::NotYetValid { .. },
                ..
            })
        ));
        let other = verifier(&pcr(1), true).verify(&document, time(at));
        assert!(matches!(other, Err(VerifyError::Pcr { index: 0, .. })));
        assert!(matches!(
            Forge::new().check(&document),
            Err(VerifyError::Root { .. })
        ));
        for index in (0..document.len()).step_by(13) {
            let mut changed = document.clone();
            changed[index] ^= 1;
            assert!(right.verify(&changed, time(at)).is_err(), "byte {index}");
        }
    }
}
