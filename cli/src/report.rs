//! Prints what was proved, and what was not.

use std::io::{self, Write};

use vsockv_attestation::{Role, Verified};

use crate::trust::Trust;

pub(crate) fn line(name: &str, value: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{name:<11} {value}")
}

pub(crate) fn print(claim: &str, document: &Verified, trust: &Trust) -> io::Result<()> {
    line("verified", claim)?;
    let owner = if document.is_signed_by_aws() {
        "AWS Nitro Enclaves"
    } else {
        "NOT AWS's"
    };
    line(
        "root",
        &format!("{owner}, SHA-256 {}", hex::encode(document.root_sha256)),
    )?;
    line("module", &document.module_id.escape_default().to_string())?;
    let (seconds, milliseconds) = (document.timestamp_ms / 1000, document.timestamp_ms % 1000);
    line(
        "signed",
        &format!("at Unix time {seconds}.{milliseconds:03}"),
    )?;
    for (&index, value) in &document.pcrs {
        if index == 0 || value.iter().any(|&byte| byte != 0) {
            line(&format!("PCR{index}"), &hex::encode(value))?;
        }
    }
    let opaque = document
        .user_data
        .as_ref()
        .filter(|_| document.binding.is_none());
    for (name, value) in [
        ("nonce", document.nonce.as_ref()),
        ("public key", document.public_key.as_ref()),
        ("user data", opaque),
    ] {
        if let Some(value) = value {
            line(name, &hex::encode(value))?;
        }
    }
    if let Some(binding) = &document.binding {
        line("boot id", &hex::encode(binding.boot_id))?;
        line("CA", &format!("SHA-256 {}", hex::encode(binding.ca_sha256)))?;
        print_role(&binding.role)?;
    }
    warnings(document, trust).try_for_each(|warning| line("warning", warning))
}

/// What a document that has passed does not show.
pub(crate) fn warnings(document: &Verified, trust: &Trust) -> impl Iterator<Item = &'static str> {
    let insecure = document
        .binding
        .as_ref()
        .is_some_and(|binding| binding.insecure);
    [
        (
            !document.is_signed_by_aws(),
            "the root is not AWS's: nothing shows that this is a real enclave",
        ),
        (
            document.debug,
            "debug mode: the image is not measured, and the parent sees its console",
        ),
        (
            insecure,
            "the image says `insecure-enclave yes`: it may serve without TLS or credentials",
        ),
        (
            trust.names_no_pcr(),
            "the policy is empty: any image would have passed",
        ),
    ]
    .into_iter()
    .filter_map(|(applies, warning)| applies.then_some(warning))
}

fn print_role(role: &Role) -> io::Result<()> {
    let place = match role {
        Role::Standalone => return Ok(()),
        Role::Node(place) => place,
        _ => {
            return line(
                "role",
                "a node of a cluster, but not placed or not loaded yet",
            );
        }
    };
    line("role", &format!("node {} of a cluster", place.name))?;
    map_hash("map", place.map_sha256)?;
    (place.next_map_sha256).map_or(Ok(()), |hash| map_hash("next map", hash))
}

pub(crate) fn map_hash(name: &str, sha256: [u8; 32]) -> io::Result<()> {
    line(name, &format!("SHA-256 {}", hex::encode(sha256)))
}
