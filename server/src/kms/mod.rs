//! Data keys from AWS KMS, which releases them only to an attested image.
//!
//! Each request carries an attestation document that holds a fresh public key, and KMS encrypts
//! the data key to it. That envelope does not prove who made it, so TLS ends here, and the host,
//! its roots, the key and the context come from the settings alone. The parent supplies a pipe and
//! AWS credentials, and is trusted with neither.
//!
//! | Module | Its job |
//! |---|---|
//! | `place` | the key's ARN, and the host that serves it |
//! | `egress` | asks the shim for credentials and for a connection |
//! | `https` | signs one request, and exchanges it over TLS |
//! | `recipient` | the one-time key that opens an envelope |
//! | `wire` | reads what the shim and KMS send, without I/O |
//! | `error` | causes, remedies, and what is worth another try |

mod egress;
mod error;
mod https;
mod place;
mod recipient;
mod wire;

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tracing::warn;
use vsockv_store::Settings;
use zeroize::Zeroizing;

pub(crate) use self::error::KmsError;
use self::https::Https;
use self::place::Place;
use self::recipient::Recipient;
use self::wire::reply::{Delivery, Refusal};
use crate::clock::Clock;
use crate::parent::Parent;
use crate::tls::Tls;

/// The one key of the encryption context. The key policy names it too.
const CONTEXT_KEY: &str = "vsockv";
const RETRIES_MAX: u32 = 4;
/// The longest pause before the first retry. It doubles for each further one.
const FIRST_PAUSE_MAX: Duration = Duration::from_millis(250);
const NO_ATTESTER: &str = "KMS releases keys only to an attested server; set `attestation`";

type DataKey = Zeroizing<[u8; 32]>;

/// One KMS key. Its calls block.
pub(crate) struct Kms {
    arn: String,
    context: String,
    https: Https,
    parent: Parent,
    tls: Arc<Tls>,
}

impl Kms {
    /// Checks the settings, and contacts nothing.
    pub(crate) fn new(
        arn: &str,
        settings: &Settings,
        parent: &Parent,
        tls: &Arc<Tls>,
        clock: &Arc<Clock>,
    ) -> io::Result<Self> {
        let place = Place::of(arn, settings.kms.endpoint.as_deref()).map_err(io::Error::other)?;
        let https = Https::new(place, settings.kms.ca_file.as_deref(), clock)?;
        tls.notary().ok_or_else(|| io::Error::other(NO_ATTESTER))?;
        Ok(Self {
            arn: arn.into(),
            context: settings.kms.context.clone(),
            https,
            parent: parent.clone(),
            tls: Arc::clone(tls),
        })
    }

    /// A new data key, and the blob from which [`Self::decrypt`] gets it again.
    pub(crate) fn generate(&self) -> Result<(DataKey, Vec<u8>), KmsError> {
        let (key, blob) = self.call("GenerateDataKey", &json!({ "KeySpec": "AES_256" }))?;
        Ok((
            key,
            blob.ok_or(KmsError::Reply("it has no CiphertextBlob"))?,
        ))
    }

    /// The data key in `blob`, which the parent has kept and may have replaced.
    pub(crate) fn decrypt(&self, blob: &[u8]) -> Result<DataKey, KmsError> {
        let request = json!({
            "CiphertextBlob": BASE64_STANDARD.encode(blob),
            "EncryptionAlgorithm": "SYMMETRIC_DEFAULT",
        });
        Ok(self.call("Decrypt", &request)?.0)
    }

    fn call(&self, action: &str, request: &Value) -> Result<(DataKey, Option<Vec<u8>>), KmsError> {
        for retries in 0..RETRIES_MAX {
            match self.attempt(action, request.clone()) {
                Err(cause) if cause.is_brief() => warn!("trying {action} again: {cause}"),
                outcome => return outcome,
            }
            thread::sleep(jittered(FIRST_PAUSE_MAX * (1 << retries)));
        }
        self.attempt(action, request.clone())
    }

    fn attempt(
        &self,
        action: &str,
        mut request: Value,
    ) -> Result<(DataKey, Option<Vec<u8>>), KmsError> {
        // These come first, so that a server which waits for its parent makes no RSA keys.
        let credentials = egress::credentials(&self.parent)?;
        let pipe = egress::connect(&self.parent, &self.https.destination())?;

        let recipient = Recipient::generate()?;
        let notary = self.tls.notary().ok_or(KmsError::Attester)?;
        let document = notary.attest_key(recipient.public_key()?);
        // Without a KeyId, KMS would decrypt a blob of any key, such as one of the parent's own.
        request["KeyId"] = json!(self.arn);
        request["EncryptionContext"] = json!({ CONTEXT_KEY: self.context });
        request["Recipient"] = json!({
            "KeyEncryptionAlgorithm": "RSAES_OAEP_SHA_256",
            "AttestationDocument": BASE64_STANDARD.encode(document.ok_or(KmsError::Attester)?),
        });

        let response = (self.https).post(pipe, action, &request.to_string(), credentials)?;
        if response.status != 200 {
            return Err(KmsError::Refused(Refusal::read(&response)));
        }
        let delivery = Delivery::read(&response.body, &self.arn).map_err(KmsError::Reply)?;
        Ok((recipient.open(&delivery.envelope)?, delivery.blob))
    }
}

/// Any time up to `most`, so that servers which were throttled together do not return together.
fn jittered(most: Duration) -> Duration {
    let mut share = [u8::MAX];
    let _ = aws_lc_rs::rand::fill(&mut share);
    most * u32::from(share[0]) / u32::from(u8::MAX)
}
