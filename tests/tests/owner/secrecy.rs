//! No key, credential or private key shows to the parent, or to an administrator.

use anyhow::Result;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use vsockv_tests::storage::Disk;
use vsockv_tests::{Client, PATIENCE, ask, show};

use crate::{CREDENTIAL, KEY, NEXT_KEY, OK, Owner, check_error, position};

const FLAGS: &str = "--seal-tls-identity yes --loglevel debug --slowlog-log-slower-than 0 \
    --slowlog-max-len 1000";
/// How a P-256 key begins in PKCS #8, after its length.
const PRIVATE_KEY: &[u8] = b"\x02\x01\x00\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01";

fn holds(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

/// Sends the secrets in requests that fail, in every way that a slip might.
fn fumble(client: &mut Client) -> Result<()> {
    let key = hex::encode(NEXT_KEY);
    for request in [
        &["SEAL", "UNLOCK", &key, CREDENTIAL][..],
        &["SEAL", "UNLOCK", CREDENTIAL],
        &["SEAL", "UNLOCK", CREDENTIAL, &key, "no position"],
        &["SEAL", "ROTATE", CREDENTIAL, &key, &key],
        &["SEAL", "ROTATE", CREDENTIAL, &key[..63]],
        &["SEAL", "UNLCK", CREDENTIAL, &key],
    ] {
        check_error(client, request, "")?;
    }
    client.check(&["MULTI"], OK)?;
    client.call(&["SEAL", "UNLOCK", CREDENTIAL, &key])?;
    client.call(&["EXEC"]).map(drop)
}

#[test]
fn nothing_shows_in_files_logs_or_diagnostics() -> Result<()> {
    let owner = Owner::new()?;
    let sealed = owner.locked(Disk::new()?, FLAGS)?;
    let (mut monitor, mut seen) = (sealed.client()?, Vec::new());
    monitor.check(&["MONITOR"], OK)?;
    fumble(&mut owner.tls_client(&sealed)?)?;
    let unlock = owner.unlock(&sealed, "key", "")?;
    seen.push(("unlock", unlock.wait_for_success(PATIENCE)?.into_bytes()));
    seen.extend((sealed.disk.files()?.into_values()).map(|file| ("a first file", file)));
    fumble(&mut owner.tls_client(&sealed)?)?;
    let rotate = owner.rotate(&sealed, "--new-key-file next-key")?;
    seen.push(("rotate", rotate.wait_for_success(PATIENCE)?.into_bytes()));
    position(owner.attest(&sealed, "--write-ca ca.pem")?)?;

    let mut admin = sealed.client()?;
    admin.check(&["SET", "the", "last"], OK)?;
    while !seen
        .last()
        .is_some_and(|(_, line)| holds(line, b"\"last\""))
    {
        seen.push(("MONITOR", monitor.read_raw()?));
    }
    for request in [
        "SLOWLOG GET -1",
        "CONFIG GET *",
        "ACL LOG",
        "CLIENT LIST",
        "INFO everything",
    ] {
        admin.send_raw(format!("{request}\r\n"))?;
        seen.push((request, admin.read_raw()?));
    }
    assert!(ask(&mut admin, "SLOWLOG LEN")?.integer()? > 0);
    seen.push(("the server's log", sealed.server.log()?.into()));
    seen.push(("the shim's log", sealed.keeper().log()?.into()));
    seen.extend((sealed.crash()?.files()?.into_values()).map(|file| ("a file", file)));

    let ca = CertificateDer::from_pem_file(owner.folder.path().join("ca.pem"))?;
    let mut secrets = vec![CREDENTIAL.into(), PRIVATE_KEY.into(), ca.to_vec()];
    for key in [KEY, NEXT_KEY] {
        secrets.extend([key[1..17].to_vec(), hex::encode(&key[..16]).into()]);
    }
    let own = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    assert!(holds(own.serialized_der(), PRIVATE_KEY));
    for (place, bytes) in &seen {
        for secret in &secrets {
            assert!(!holds(bytes, secret), "{place} shows {}", show(secret));
        }
    }
    Ok(())
}
