//! The life of a data key: restarts, upgrades, rotation, and files that are not this store's.

use std::collections::BTreeSet;

use anyhow::Result;
use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use vsockv_tests::kms::Encoding;
use vsockv_tests::storage::Disk;

use crate::site::{CONTEXT, Site, loaded, open_policy, policy};

fn holds(haystack: &[u8], needle: &[u8]) -> bool {
    haystack.windows(needle.len()).any(|bytes| bytes == needle)
}

fn all_bytes(disk: &Disk) -> Result<Vec<u8>> {
    Ok(disk.files()?.into_values().flatten().collect())
}

#[test]
fn data_survives_restarts_and_the_parent_sees_no_key() -> Result<()> {
    let site = Site::new()?;
    site.store_data(&[])?;
    assert_eq!(site.calls(), ["GenerateDataKey OK"]);

    let mut seen = Vec::new();
    for encoding in [Encoding::Chunked, Encoding::Primitive, Encoding::Definite] {
        site.kms.state().service.encoding = encoding;
        let boot = site.check_data(&["--loglevel", "debug"])?;
        assert_eq!(site.calls(), ["Decrypt OK"]);
        seen.extend((boot.server.process.log()? + &boot.shim.process.log()?).bytes());
    }
    seen.extend(all_bytes(&site.disk)?);

    let kms = site.kms.state();
    let ((key, blob), credentials) = (&kms.service.generated[0], &kms.credentials[0]);
    assert!(holds(&seen, blob) && !holds(&seen, key));
    for secret in [
        &hex::encode(key),
        &BASE64_STANDARD.encode(key),
        &credentials.secret,
    ] {
        assert!(!holds(&seen, secret.as_bytes()));
    }
    assert_eq!(BTreeSet::from_iter(&kms.service.recipients).len(), 4);
    Ok(())
}

#[test]
fn a_new_image_gets_the_data_once_the_policy_lists_it() -> Result<()> {
    let site = Site::new()?;
    site.store_data(&[])?;
    site.install_image('b')?;
    site.check_refusal(&[], "must list the parent's role, this image's PCR0")?;
    site.put_policy(policy(CONTEXT, &['a', 'b'])?)?;
    site.check_data(&[])?;
    site.install_image('a')?;
    site.check_data(&[])?;
    site.put_policy(policy(CONTEXT, &['b'])?)?;
    site.check_refusal(&[], "AccessDeniedException")
}

#[test]
fn rotation_makes_a_new_data_key_and_a_failed_one_keeps_the_old() -> Result<()> {
    let site = Site::new()?;
    let credential = "7".repeat(64);
    let owner = hex::encode(digest(&SHA256, credential.as_bytes()));
    let boot = site.boot(&["--seal-owner", &owner])?;
    let mut writer = loaded(&boot.server)?;
    let address = boot.server.address();
    let mut owner = site.attester.attested_ca(address, &[])?.client(address)?;

    site.put_policy(policy(CONTEXT, &[])?)?;
    let reply = String::from_utf8(owner.call(&["SEAL", "ROTATE", &credential])?)?;
    assert!(
        reply.starts_with('-') && reply.contains("AccessDenied"),
        "{reply}"
    );
    writer.check(&["SET", "colour", "teal"], "+OK\r\n")?;

    site.put_policy(policy(CONTEXT, &['a'])?)?;
    let reply = String::from_utf8(owner.call(&["SEAL", "ROTATE", &credential])?)?;
    assert!(reply.starts_with('$'), "{reply}");
    drop(boot);
    let (stored, generated) = (
        all_bytes(&site.disk)?,
        site.kms.state().service.generated.clone(),
    );
    let are_stored = generated.iter().map(|(_, blob)| holds(&stored, blob));
    assert_eq!(Vec::from_iter(are_stored), [false, true]);
    site.check_data(&[]).map(drop)
}

/// The parent has a key of its own, whose data keys it can read, and makes a store under it.
#[test]
fn a_store_under_another_key_is_refused() -> Result<()> {
    let site = Site::new()?;
    let own_key = format!("kms:{}", site.kms.state().service.create_key(open_policy()));
    site.store_data(&["--seal-key", &own_key])?;
    site.check_refusal(&[], "made under another seal-key")?;
    assert_eq!(
        site.calls(),
        ["GenerateDataKey OK", "Decrypt IncorrectKeyException"]
    );
    Ok(())
}

#[test]
fn a_store_of_another_context_is_refused() -> Result<()> {
    let site = Site::new()?;
    site.check_refusal(&["--kms-context", "staging"], "AccessDeniedException")?;
    site.put_policy(policy("staging", &['a'])?)?;
    site.store_data(&["--kms-context", "staging"])?;
    site.put_policy(policy(CONTEXT, &['a'])?)?;
    site.check_refusal(&[], "InvalidCiphertextException")
}
