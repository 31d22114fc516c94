//! The JSON with which KMS delivers a key, or refuses to.

use std::fmt::{self, Display};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use vsockv_link::printable;

use super::QUOTED_MAX_BYTES;
use super::http::Response;

/// The limit that KMS documents for a CiphertextBlob and a CiphertextForRecipient.
const FIELD_MAX_BYTES: usize = 6144;
const NAME_MAX_BYTES: usize = 64;

/// The reply to GenerateDataKey or Decrypt.
pub(crate) struct Delivery {
    pub(crate) envelope: Vec<u8>,
    pub(crate) blob: Option<Vec<u8>>,
}

/// An error reply, in printable text.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub(crate) status: u16,
    pub(crate) name: String,
    message: String,
}

impl Delivery {
    pub(crate) fn read(body: &[u8], arn: &str) -> Result<Self, &'static str> {
        let reply: Value = serde_json::from_slice(body).map_err(|_| "it is not JSON")?;
        if reply["KeyId"] != arn {
            return Err("it is about another key");
        }
        // Whoever sends one has ignored the Recipient, and so has not checked the image.
        if !reply["Plaintext"].is_null() && reply["Plaintext"] != "" {
            return Err("it holds a Plaintext");
        }
        let bytes = |name: &str| {
            let bytes = BASE64_STANDARD.decode(reply[name].as_str()?).ok()?;
            (1..=FIELD_MAX_BYTES)
                .contains(&bytes.len())
                .then_some(bytes)
        };
        Ok(Self {
            envelope: bytes("CiphertextForRecipient").ok_or("it has no CiphertextForRecipient")?,
            blob: bytes("CiphertextBlob"),
        })
    }
}

impl Refusal {
    /// A load balancer's page gives a refusal with a status alone.
    pub(crate) fn read(response: &Response) -> Self {
        let reply: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        // The whole form is `NAMESPACE#NAME:URI`.
        let name = reply["__type"].as_str().unwrap_or_default();
        let name = name.split_once(':').map_or(name, |(start, _)| start);
        let name = name.split_once('#').map_or(name, |(_, end)| end);
        let message = reply["message"].as_str().or(reply["Message"].as_str());
        Self {
            status: response.status,
            name: printable(name.as_bytes(), NAME_MAX_BYTES),
            message: printable(message.unwrap_or_default().as_bytes(), QUOTED_MAX_BYTES),
        }
    }
}

impl Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.as_str() {
            "" => write!(formatter, "with status {}", self.status)?,
            name => formatter.write_str(name)?,
        }
        match self.message.as_str() {
            "" => Ok(()),
            message => write!(formatter, " ({message})"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_read_in_each_of_its_spellings() {
        for (body, said) in [
            (r#"{"__type":"A","message":"b\nc"}"#, "A (b?c)"),
            (r#"{"__type":"a.b#A:http://c#d","Message":"b"}"#, "A (b)"),
            (r#"{"__type":"A"}"#, "A"),
            ("[1]", "with status 400"),
            ("<html>", "with status 400"),
        ] {
            let (status, body) = (400, body.into());
            assert_eq!(Refusal::read(&Response { status, body }).to_string(), said);
        }
    }

    #[test]
    fn a_plaintext_must_be_absent_null_or_empty() {
        let is_read = |more: &str| {
            let body = format!(r#"{{"KeyId":"k","CiphertextForRecipient":"AA=="{more}}}"#);
            Delivery::read(body.as_bytes(), "k").is_ok()
        };
        assert!(is_read("") && is_read(r#","Plaintext":null"#) && is_read(r#","Plaintext":"""#));
        assert!(!is_read(r#","Plaintext":"AA==""#) && !is_read(r#","Plaintext":[0]"#));
    }
}
