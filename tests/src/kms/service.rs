//! KMS's keys, and what a principal may do with them.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use vsockv_attestation::{Policy, Verified, Verifier};

use super::policy::{self, Decision, Facts};
use super::{Encoding, Mishap, REGION, random};

/// An error reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exception {
    /// Its `__type`.
    pub name: String,
    /// Its `message`.
    pub message: String,
}

/// A symmetric key.
#[derive(Clone, Debug)]
pub struct Key {
    /// Its policy.
    pub policy: Value,
    /// `AWS_KMS`, or `EXTERNAL` for imported material.
    pub origin: &'static str,
    /// Whether it may have replicas.
    pub is_multi_region: bool,
    /// Whether it may be used.
    pub is_enabled: bool,
}

/// What a blob stands for. The blob itself is only a random name.
#[derive(Debug)]
struct Sealed {
    arn: String,
    context: Value,
    plaintext: Vec<u8>,
}

/// KMS behind its check of the signature.
#[derive(Debug)]
pub struct Service {
    /// By their ARNs.
    pub keys: BTreeMap<String, Key>,
    /// The form of its envelopes.
    pub encoding: Encoding,
    /// The file of the root that documents must have.
    pub attestation_root: PathBuf,
    /// Each data key that it has generated, with its blob.
    pub generated: Vec<(Vec<u8>, Vec<u8>)>,
    /// The public key of each document that it has accepted.
    pub recipients: Vec<Vec<u8>>,
    blobs: BTreeMap<Vec<u8>, Sealed>,
}

impl Exception {
    pub(super) fn new(kind: &str, message: impl Display) -> Self {
        let (name, message) = (format!("{kind}Exception"), format!("{message:#}"));
        Self { name, message }
    }
}

impl Display for Exception {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.name, self.message)
    }
}

impl std::error::Error for Exception {}

impl Service {
    pub(super) fn new(attestation_root: PathBuf) -> Self {
        Self {
            keys: BTreeMap::new(),
            encoding: Encoding::Chunked,
            attestation_root,
            generated: Vec::new(),
            recipients: Vec::new(),
            blobs: BTreeMap::new(),
        }
    }

    /// Makes a key, and gives its ARN.
    pub fn create_key(&mut self, policy: Value) -> String {
        let id = hex::encode(random::<16>());
        let arn = format!("arn:stand-in:kms:{REGION}:111122223333:key/{id}");
        let key = Key {
            policy,
            origin: "AWS_KMS",
            is_multi_region: false,
            is_enabled: true,
        };
        self.keys.insert(arn.clone(), key);
        arn
    }

    /// Runs GenerateDataKey, Encrypt or Decrypt. Any other action is only authorised.
    pub fn call(&mut self, by: &str, action: &str, request: &Value) -> Result<Value, Exception> {
        self.call_with(by, action, request, None)
    }

    pub(super) fn call_with(
        &mut self,
        principal: &str,
        action: &str,
        request: &Value,
        mishap: Option<Mishap>,
    ) -> Result<Value, Exception> {
        let invalid = |cause| Exception::new("Validation", cause);
        let document = request.get("Recipient").map(|it| self.verify(it));
        let document = document.transpose().map_err(invalid)?;
        let arn = self.key_of(action, request)?;
        let context = request
            .get("EncryptionContext")
            .unwrap_or(&json!({}))
            .clone();
        self.authorise(principal, action, &arn, &context, document.as_ref())?;

        let mut reply = json!({ "KeyId": arn });
        let plaintext = match action {
            "GenerateDataKey" if request["KeySpec"] == "AES_256" => random::<32>().into(),
            "GenerateDataKey" => return Err(Exception::new("Validation", "KeySpec")),
            "Encrypt" => bytes(request, "Plaintext").map_err(invalid)?,
            "Decrypt" => match self.sealed(request)? {
                sealed if sealed.context == context => sealed.plaintext.clone(),
                _ => return Err(Exception::new("InvalidCiphertext", "")),
            },
            _ => return Ok(reply),
        };
        if action != "Decrypt" {
            let (blob, plaintext) = (random::<184>().to_vec(), plaintext.clone());
            reply["CiphertextBlob"] = BASE64_STANDARD.encode(&blob).into();
            if action == "GenerateDataKey" {
                self.generated.push((plaintext.clone(), blob.clone()));
            }
            let sealed = Sealed {
                arn: arn.clone(),
                context,
                plaintext,
            };
            self.blobs.insert(blob, sealed);
        }
        let recipient = document.and_then(|document| document.public_key);
        if action != "Encrypt" && (recipient.is_none() || mishap == Some(Mishap::Plaintext)) {
            reply["Plaintext"] = BASE64_STANDARD.encode(&plaintext).into();
        }
        if mishap == Some(Mishap::OtherKey) {
            reply["KeyId"] = format!("{arn}0").into();
        }
        if let Some(recipient) = recipient {
            let is_short = mishap == Some(Mishap::ShortKey);
            let content = if is_short {
                &plaintext[..16]
            } else {
                &plaintext
            };
            let envelope = self.encoding.seal(&recipient, content).map_err(invalid)?;
            reply["CiphertextForRecipient"] = BASE64_STANDARD.encode(envelope).into();
            self.recipients.push(recipient);
        }
        Ok(reply)
    }

    /// Any image passes here: it is for the key's policy to choose.
    fn verify(&self, recipient: &Value) -> anyhow::Result<Verified> {
        let algorithm = &recipient["KeyEncryptionAlgorithm"];
        anyhow::ensure!(algorithm == "RSAES_OAEP_SHA_256", "KeyEncryptionAlgorithm");
        let mut any_image = Policy::default();
        (any_image.allow_empty, any_image.allow_debug) = (true, true);
        let verifier = Verifier::new(any_image)?.with_root(&fs::read(&self.attestation_root)?)?;
        let document = bytes(recipient, "AttestationDocument")?;
        let document = verifier.verify(&document, SystemTime::now())?;
        anyhow::ensure!(
            document.public_key.is_some(),
            "the document has no public key"
        );
        Ok(document)
    }

    /// Decrypt needs no KeyId, and then uses whichever key made the blob.
    fn key_of(&self, action: &str, request: &Value) -> Result<String, Exception> {
        match (action, request["KeyId"].as_str()) {
            ("Decrypt", named) => match &self.sealed(request)?.arn {
                arn if named.is_none_or(|named| named == arn) => Ok(arn.clone()),
                _ => Err(Exception::new("IncorrectKey", "the blob is of another key")),
            },
            (_, named) => Ok(named.unwrap_or_default().into()),
        }
    }

    fn sealed(&self, request: &Value) -> Result<&Sealed, Exception> {
        let blob =
            bytes(request, "CiphertextBlob").map_err(|it| Exception::new("Validation", it))?;
        (self.blobs.get(&blob)).ok_or_else(|| Exception::new("InvalidCiphertext", ""))
    }

    fn authorise(
        &self,
        principal: &str,
        action: &str,
        arn: &str,
        context: &Value,
        document: Option<&Verified>,
    ) -> Result<(), Exception> {
        let missing = || Exception::new("NotFound", format!("Key '{arn}' does not exist"));
        let key = self.keys.get(arn).ok_or_else(missing)?;
        let mut facts = Facts::from([
            ("kms:KeyOrigin".into(), key.origin.into()),
            ("kms:MultiRegion".into(), key.is_multi_region.to_string()),
        ]);
        for (name, value) in context.as_object().into_iter().flatten() {
            let value = value.as_str().unwrap_or_default();
            facts.insert(format!("kms:EncryptionContext:{name}"), value.into());
        }
        if let Some(pcr0) = document.and_then(|document| document.pcrs.get(&0)) {
            let name = "kms:RecipientAttestation:ImageSha384";
            facts.insert(name.into(), hex::encode(pcr0));
        }
        let decision = policy::decide(&key.policy, principal, &format!("kms:{action}"), &facts);
        let reason = match decision.map_err(|it| Exception::new("MalformedPolicyDocument", it))? {
            Decision::Allowed if key.is_enabled => return Ok(()),
            Decision::Allowed => return Err(Exception::new("Disabled", "the key is disabled")),
            Decision::Denied => "with an explicit deny in a resource-based policy",
            Decision::NotAllowed => "because no resource-based policy allows the action",
        };
        let message =
            format!("User: {principal} is not authorized to perform: kms:{action} {reason}");
        Err(Exception::new("AccessDenied", message))
    }
}

fn bytes(object: &Value, name: &'static str) -> anyhow::Result<Vec<u8>> {
    Ok(BASE64_STANDARD.decode(object[name].as_str().context(name)?)?)
}
