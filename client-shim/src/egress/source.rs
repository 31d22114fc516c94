//! Where the shim gets AWS credentials. It asks anew each time, and keeps none.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use super::Destination;
use super::formats::{Credentials, body_of};

const METADATA_SERVICE: &str = "169.254.169.254:80";
const ROLES_PATH: &str = "/latest/meta-data/iam/security-credentials/";
const METADATA_SILENCE_MAX: Duration = Duration::from_secs(5);
const INPUT_MAX_BYTES: u64 = 64 * 1024;

/// `imds[:HOST:PORT]`, `file:PATH` or `env`. No source falls back to another.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CredentialSource {
    /// The instance's role, from the metadata service (IMDSv2) at this address.
    Metadata(Destination),
    /// A shared credentials file's default profile, or the JSON of a credential process.
    File(PathBuf),
    /// `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and `AWS_SESSION_TOKEN`.
    Environment,
}

impl CredentialSource {
    pub(super) fn fetch(&self) -> Result<Credentials, String> {
        let (place, outcome) = match self {
            Self::Metadata(service) => (
                format!("the metadata service at {service}"),
                from_metadata(service),
            ),
            Self::File(path) => {
                let bytes = File::open(path).and_then(read_bounded);
                let bytes = bytes.map_err(|cause| cause.to_string());
                let outcome = bytes.and_then(|bytes| Credentials::read(&bytes));
                (path.display().to_string(), outcome)
            }
            Self::Environment => {
                let names = [
                    "AWS_ACCESS_KEY_ID",
                    "AWS_SECRET_ACCESS_KEY",
                    "AWS_SESSION_TOKEN",
                ];
                let outcome = Credentials::gather(names, |name| std::env::var(name).ok());
                ("the environment".into(), outcome)
            }
        };
        outcome.map_err(|cause| format!("there are no AWS credentials in {place}: {cause}"))
    }
}

impl FromStr for CredentialSource {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text, text.split_once(':')) {
            ("env", _) => Ok(Self::Environment),
            ("imds", _) => METADATA_SERVICE.parse().map(Self::Metadata),
            (_, Some(("imds", service))) => service.parse().map(Self::Metadata),
            (_, Some(("file", path))) if !path.is_empty() => Ok(Self::File(path.into())),
            _ => Err("expected imds, imds:HOST:PORT, file:PATH or env".into()),
        }
    }
}

fn from_metadata(service: &Destination) -> Result<Credentials, String> {
    let lifetime = "X-aws-ec2-metadata-token-ttl-seconds: 60";
    let token = ask(service, "PUT /latest/api/token", lifetime).and_then(|body| one_word(&body));
    let token = token.map_err(|cause| format!("{cause}; check that IMDSv2 is on and in reach"))?;
    let token = format!("X-aws-ec2-metadata-token: {token}");
    let role = ask(service, &format!("GET {ROLES_PATH}"), &token).and_then(|body| one_word(&body));
    let role = role.map_err(|cause| format!("{cause}; check that the instance has a role"))?;
    Credentials::read(&ask(service, &format!("GET {ROLES_PATH}{role}"), &token)?)
}

/// Under HTTP/1.0 a body is never in chunks, and ends with the connection.
fn ask(service: &Destination, request: &str, header: &str) -> Result<Vec<u8>, String> {
    let head = format!(
        "{request} HTTP/1.0\r\nHost: {service}\r\n{header}\r\nContent-Length: 0\r\n\
         Connection: close\r\n\r\n"
    );
    let response = (service.connect(METADATA_SILENCE_MAX)).and_then(|mut socket| {
        socket.write_all(head.as_bytes())?;
        read_bounded(socket)
    });
    body_of(&response.map_err(|cause| cause.to_string())?).map(Vec::from)
}

/// What goes into the next request must not be able to add a line to it.
fn one_word(body: &[u8]) -> Result<String, String> {
    match body.trim_ascii() {
        word if word.is_empty() || !word.iter().all(u8::is_ascii_graphic) => {
            Err("its answer is not one word".into())
        }
        word => Ok(String::from_utf8_lossy(word).into()),
    }
}

fn read_bounded(input: impl Read) -> io::Result<Vec<u8>> {
    let (mut start, mut bytes) = (input.take(INPUT_MAX_BYTES + 1), Vec::new());
    start.read_to_end(&mut bytes)?;
    match start.limit() {
        0 => Err(io::Error::other("it is larger than 64 KiB")),
        _ => Ok(bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This only parses: nothing here is resolved or dialled.
    #[test]
    fn only_the_bare_word_means_the_real_metadata_service() {
        let at = |address: &str| Ok(CredentialSource::Metadata(address.parse().unwrap()));
        assert_eq!("imds".parse(), at(METADATA_SERVICE));
        assert_eq!("imds:127.0.0.1:8".parse(), at("127.0.0.1:8"));
        for text in [
            "",
            "imds:",
            "imds:localhost",
            "IMDS",
            "file:",
            "env:x",
            "auto",
        ] {
            assert!(text.parse::<CredentialSource>().is_err(), "{text}");
        }
    }
}
