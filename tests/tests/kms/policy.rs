//! What the parent's role can do by itself under the policy of `deploy/kms`, and that script.

use std::fs;

use anyhow::{Context, Result};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeySize, PrivateDecryptingKey};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;
use vsockv_attestation::{Attester, Simulated};
use vsockv_tests::raw::content;
use vsockv_tests::tls::Simulation;

use crate::site::{
    ADMINISTRATOR, CONTEXT, PARENT, Site, loaded, open_door, open_policy, pcr0, policy, script,
};

const OK: &str = "OK";
const DENIED: &str = "AccessDeniedException";
/// With each of these the parent could learn a data key, plant one, or come to be allowed to.
const WAYS_IN: [&str; 13] = [
    "Decrypt",
    "GenerateDataKey",
    "Encrypt",
    "ReEncryptFrom",
    "ReEncryptTo",
    "GenerateDataKeyWithoutPlaintext",
    "GenerateDataKeyPair",
    "GenerateDataKeyPairWithoutPlaintext",
    "CreateGrant",
    "GetParametersForImport",
    "ImportKeyMaterial",
    "ReplicateKey",
    "PutKeyPolicy",
];

/// The outcome of a call that has all that the parent knows: the key, the context and the blob.
fn outcome(site: &Site, principal: &str, action: &str, document: Option<&[u8]>) -> String {
    let service = &mut site.kms.state().service;
    let mut request = json!({
        "KeyId": site.arn,
        "KeySpec": "AES_256",
        "EncryptionContext": { "vsockv": CONTEXT },
        "Plaintext": BASE64_STANDARD.encode([0; 32]),
        "CiphertextBlob": BASE64_STANDARD.encode(&service.generated[0].1),
    });
    if let Some(document) = document {
        request["Recipient"] = json!({
            "KeyEncryptionAlgorithm": "RSAES_OAEP_SHA_256",
            "AttestationDocument": BASE64_STANDARD.encode(document),
        });
    }
    let outcome = service.call(principal, action, &request);
    outcome.map_or_else(|exception| exception.name, |_| OK.into())
}

/// The policy after someone has carelessly allowed everything.
fn loosened(mut policy: Value) -> Result<Value> {
    let statements = policy["Statement"].as_array_mut();
    statements.context("no Statement")?.push(open_door());
    Ok(policy)
}

#[test]
fn the_parent_can_neither_read_a_data_key_nor_plant_one() -> Result<()> {
    let site = Site::new()?;
    site.store_data(&[])?;
    assert_eq!(outcome(&site, ADMINISTRATOR, "PutKeyPolicy", None), OK);
    assert_eq!(outcome(&site, ADMINISTRATOR, "Decrypt", None), DENIED);
    let ours = policy(CONTEXT, &['a'])?;
    for (policy, expected) in [
        (ours.clone(), DENIED),
        (loosened(ours)?, DENIED),
        (open_policy(), OK),
    ] {
        site.put_policy(policy)?;
        for action in WAYS_IN {
            assert_eq!(outcome(&site, PARENT, action, None), expected, "{action}");
        }
    }
    Ok(())
}

#[test]
fn no_document_that_the_parent_can_get_opens_the_key() -> Result<()> {
    let site = Site::new()?;
    let boot = site.boot(&[])?;
    loaded(&boot.server)?;
    site.put_policy(loosened(policy(CONTEXT, &['a'])?)?)?;
    let own_key = PrivateDecryptingKey::generate(KeySize::Rsa2048).ok();
    let own_key = own_key.and_then(|key| key.public_key().as_der().ok());
    let own_key = own_key.context("no RSA key")?;
    let document = |attester: &Simulation, image| {
        fs::write(attester.path("pcr0"), pcr0(image))?;
        anyhow::Ok(Simulated::open(attester.path(""))?.attest_key(own_key.as_ref())?)
    };

    let address = boot.server.address();
    let mut client = site.attester.attested_ca(address, &[])?.client(address)?;
    let from_the_server = client.call(&["ATTEST", "sixteen bytes ok"])?;
    assert!(from_the_server.starts_with(b"$"));
    for (document, expected) in [
        (content(&from_the_server).to_vec(), "ValidationException"),
        (document(&Simulation::new()?, 'a')?, "ValidationException"),
        (document(&site.attester, 'b')?, DENIED),
        // Debug mode.
        (document(&site.attester, '0')?, DENIED),
        // Only the image itself can make this one.
        (document(&site.attester, 'a')?, OK),
    ] {
        for action in ["Decrypt", "GenerateDataKey"] {
            assert_eq!(outcome(&site, PARENT, action, Some(&document)), expected);
        }
    }
    Ok(())
}

#[test]
fn a_key_that_may_exist_elsewhere_is_of_no_use() -> Result<()> {
    let site = Site::new()?;
    for (origin, is_multi_region) in [("EXTERNAL", false), ("AWS_KMS", true)] {
        for key in site.kms.state().service.keys.values_mut() {
            (key.origin, key.is_multi_region) = (origin, is_multi_region);
        }
        site.check_refusal(&[], "with an explicit deny")?;
    }
    Ok(())
}

#[test]
fn the_script_refuses_a_policy_that_would_let_the_parent_in() {
    let said = |outcome: Result<Value>| format!("{:#}", outcome.unwrap_err());
    assert!(said(policy(CONTEXT, &['a', '0'])).contains("debug mode"));
    assert!(said(policy(CONTEXT, &['x', 'a'])).contains("has no PCR0"));
    assert!(said(policy("a\"b", &['a'])).contains("a context is"));
    for (administrator, cause) in [
        (PARENT, "could rewrite the policy"),
        (
            "arn:stand-in:iam::111122223333:root",
            "one IAM role or user",
        ),
        ("*", "one IAM role or user"),
    ] {
        let outcome = script(&["policy", administrator, PARENT, CONTEXT]);
        assert!(said(outcome.map(Value::from)).contains(cause));
    }
}

#[test]
fn the_script_writes_settings_that_work() -> Result<()> {
    let (site, folder) = (Site::new()?, TempDir::new()?);
    let (settings, roots) = (
        folder.path().join("vsockv.conf"),
        folder.path().join("kms-ca.pem"),
    );
    fs::write(&settings, "maxclients 99")?;
    fs::copy(site.kms.ca_file(), &roots)?;
    let run = |arn: &str| script(&["settings", &folder.path().to_string_lossy(), arn, CONTEXT]);
    assert!(run(&site.arn.replace("key/", "alias/")).is_err());
    run(&site.arn)?;
    assert!(run(&site.arn).is_err());

    let server = vsockv_tests::Server::start_with(&[
        &settings.to_string_lossy(),
        site.attester.flag(),
        &format!("--kms-endpoint={}", site.kms.endpoint()),
        &format!("--kms-ca-cert-file={}", roots.display()),
    ])?;
    let _shim = site.start_shim(
        &server,
        &[&site.allowing_kms(), &site.reading_credentials()],
    )?;
    loaded(&server)?;
    assert_eq!(site.calls(), ["GenerateDataKey OK"]);
    Ok(())
}
