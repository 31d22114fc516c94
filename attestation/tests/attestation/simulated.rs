//! The simulated attester and its folder.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::SystemTime;
use std::{fs, thread};

use vsockv_attestation::{Attester, AttesterError, Simulated, Verified, Verifier, VerifyError};

use crate::forge::{image, pcr};

fn attest(dir: &Path) -> Vec<u8> {
    Simulated::open(dir)
        .unwrap()
        .attest(b"nonce", b"data")
        .unwrap()
}

fn verify(dir: &Path, document: &[u8]) -> Result<Verified, VerifyError> {
    let verifier = Verifier::new(image(&fs::read_to_string(dir.join("pcr0")).unwrap())).unwrap();
    verifier
        .with_root(&fs::read(dir.join("root.pem")).unwrap())
        .unwrap()
        .verify(document, SystemTime::now())
}

#[test]
fn a_document_holds_a_key_or_a_session_and_never_both() {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path();
    let document = Simulated::open(dir).unwrap().attest_key(b"key").unwrap();
    let verified = verify(dir, &document).unwrap();
    assert_eq!(verified.public_key.unwrap(), b"key");
    assert_eq!((verified.nonce, verified.user_data), (None, None));
    assert_eq!(verify(dir, &attest(dir)).unwrap().public_key, None);
}

#[test]
fn attesters_that_start_at_once_share_root_and_image() {
    let parent = tempfile::tempdir().unwrap();
    let dir = parent.path().join("new");
    thread::scope(|scope| {
        for thread in [(); 8].map(|()| scope.spawn(|| attest(&dir))) {
            let verified = verify(&dir, &thread.join().unwrap()).unwrap();
            assert_eq!(verified.nonce.unwrap(), b"nonce");
            assert_eq!(verified.user_data.unwrap(), b"data");
        }
    });
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 3);
    assert_eq!(
        dir.join("root.key")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
}

#[test]
fn another_pcr0_is_another_image_and_damage_is_reported() {
    let folder = tempfile::tempdir().unwrap();
    let dir = folder.path();
    let old = attest(dir);
    fs::write(dir.join("pcr0"), pcr(7)).unwrap();
    assert!(matches!(verify(dir, &old), Err(VerifyError::Pcr { .. })));
    assert_eq!(verify(dir, &attest(dir)).unwrap().pcrs[&0], [7; 48]);
    let too_long = Simulated::open(dir).unwrap().attest(&[0; 513], b"");
    assert!(matches!(too_long, Err(AttesterError::TooLong { .. })));

    fs::write(dir.join("pcr0"), "07").unwrap();
    assert!(
        Simulated::open(dir)
            .unwrap_err()
            .to_string()
            .contains("96 hex digits")
    );
    fs::remove_file(dir.join("root.key")).unwrap();
    assert!(
        Simulated::open(dir)
            .unwrap_err()
            .to_string()
            .contains("does not belong")
    );
}
