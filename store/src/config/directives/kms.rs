//! The directives that say how `seal-key kms:ARN` reaches KMS. Only the measured image may set them.

use super::{Directive, Takes};
use crate::config::values::Checked;

const CONTEXT_MAX_BYTES: usize = 128;

/// How the server reaches KMS.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KmsOptions {
    /// `kms-endpoint`: the host, if it is not the one of the key's region.
    pub endpoint: Option<String>,
    /// `kms-ca-cert-file`: the authorities that sign the host's certificate.
    pub ca_file: Option<String>,
    /// `kms-context`: the value of `vsockv` in the encryption context.
    pub context: String,
}

impl Default for KmsOptions {
    fn default() -> Self {
        Self {
            endpoint: None,
            ca_file: None,
            context: "default".into(),
        }
    }
}

pub(super) const DIRECTIVES: &[Directive] = &[
    Directive {
        name: "kms-ca-cert-file",
        form: "PATH",
        summary: "Names the PEM file of the authorities that sign KMS's certificate",
        mutable: false,
        takes: Takes::One,
        set: |s, path| {
            s.kms.ca_file = (!path.is_empty()).then(|| path.into());
            Ok(())
        },
        show: |s| s.kms.ca_file.clone().unwrap_or_default(),
    },
    Directive {
        name: "kms-context",
        form: "NAME",
        summary: "Binds data keys to this name, so that stores under one KMS key stay apart",
        mutable: false,
        takes: Takes::One,
        set: |s, text| context(text).map(|name| s.kms.context = name),
        show: |s| s.kms.context.clone(),
    },
    Directive {
        name: "kms-endpoint",
        form: "HOST[:PORT]",
        summary: "Names KMS's host, in place of the one of the key's region",
        mutable: false,
        takes: Takes::One,
        set: |s, text| {
            s.kms.endpoint = (!text.is_empty()).then(|| text.into());
            Ok(())
        },
        show: |s| s.kms.endpoint.clone().unwrap_or_default(),
    },
];

/// The name also stands in a key policy, where other characters have meanings.
fn context(text: &str) -> Checked<String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
    if !(1..=CONTEXT_MAX_BYTES).contains(&text.len()) || !text.bytes().all(is_plain) {
        return Err(format!(
            "argument must be 1 to {CONTEXT_MAX_BYTES} letters, digits, dots, dashes or underscores"
        ));
    }
    Ok(text.into())
}
