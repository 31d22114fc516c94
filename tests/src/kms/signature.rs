//! Checks Signature Version 4, as AWS specifies it for a POST to `/`.

use std::time::SystemTime;

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::hmac::{self, HMAC_SHA256};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::http::Request;
use super::{Exception, REGION, random};

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const SKEW_MAX_SECONDS: u64 = 300;

/// Temporary credentials, or a user's long-term ones if the token is empty.
#[derive(Clone, Debug)]
pub struct Credentials {
    /// The ARN that they stand for.
    pub principal: String,
    /// The access key's id.
    pub id: String,
    /// Its secret.
    pub secret: String,
    /// The session token.
    pub token: String,
    /// Whether the session is over.
    pub is_expired: bool,
}

impl Credentials {
    pub(super) fn random(principal: &str) -> Self {
        Self {
            principal: principal.into(),
            id: format!("TEST{}", hex::encode_upper(random::<8>())),
            secret: BASE64_STANDARD.encode(random::<30>()),
            token: BASE64_STANDARD.encode(random::<800>()),
            is_expired: false,
        }
    }

    /// As the metadata service gives them.
    pub fn to_json(&self) -> String {
        let json = json!({
            "Code": "Success",
            "Type": "AWS-HMAC",
            "AccessKeyId": self.id,
            "SecretAccessKey": self.secret,
            "Token": self.token,
        });
        format!("{json:#}")
    }
}

/// The principal that has signed `request`.
pub(super) fn signer(request: &Request, issued: &[Credentials]) -> Result<String, Exception> {
    let incomplete = || Exception::new("IncompleteSignature", "a part is missing or unsigned");
    let parts = request.header("authorization").strip_prefix(ALGORITHM);
    let parts = parts.ok_or_else(incomplete)?.split(',').map(str::trim);
    let part = |name| parts.clone().find_map(|part| part.strip_prefix(name));
    let credential = part("Credential=").and_then(|it| it.split_once('/'));
    let (id, scope) = credential.ok_or_else(incomplete)?;
    let names = part("SignedHeaders=").ok_or_else(incomplete)?;
    let is_signed = |wanted: &&str| names.split(';').any(|name| name == *wanted);
    if !["host", "x-amz-date", "x-amz-target"].iter().all(is_signed) {
        return Err(incomplete());
    }

    let token = request.header("x-amz-security-token");
    let Some(credentials) = issued.iter().find(|it| it.id == id && it.token == token) else {
        let message = "The security token included in the request is invalid.";
        return Err(Exception::new("UnrecognizedClient", message));
    };
    if credentials.is_expired {
        let message = "The security token included in the request is expired";
        return Err(Exception::new("ExpiredToken", message));
    }
    let time = request.header("x-amz-date");
    if age_seconds(time).is_none_or(|age| age > SKEW_MAX_SECONDS) {
        return Err(Exception::new("InvalidSignature", "Signature expired"));
    }
    let is_in_scope = scope == format!("{}/{REGION}/kms/aws4_request", &time[..8]);
    let expected = signature(request, names, scope, &credentials.secret);
    if !is_in_scope || part("Signature=") != Some(&expected) {
        return Err(Exception::new("InvalidSignature", "it does not match"));
    }
    Ok(credentials.principal.clone())
}

fn signature(request: &Request, names: &str, scope: &str, secret: &str) -> String {
    let hash = |bytes: &[u8]| hex::encode(digest(&SHA256, bytes));
    let headers = names.split(';');
    let headers = String::from_iter(headers.map(|it| format!("{it}:{}\n", request.header(it))));
    let canonical = format!("POST\n/\n\n{headers}\n{names}\n{}", hash(&request.body));
    let (time, canonical) = (request.header("x-amz-date"), hash(canonical.as_bytes()));
    let statement = format!("{ALGORITHM}\n{time}\n{scope}\n{canonical}");
    let step = |key: Vec<u8>, text: &str| {
        let tag = hmac::sign(&hmac::Key::new(HMAC_SHA256, &key), text.as_bytes());
        tag.as_ref().to_vec()
    };
    let key = scope.split('/').fold(format!("AWS4{secret}").into(), step);
    hex::encode(step(key, &statement))
}

/// How far a time such as `20240131T235959Z` is from now.
fn age_seconds(time: &str) -> Option<u64> {
    let pair = |at: usize| time.get(at..at + 2)?.parse::<u8>().ok();
    let day = rcgen::date_time_ymd(time.get(..4)?.parse().ok()?, pair(4)?, pair(6)?);
    let [hours, minutes, seconds] = [pair(9)?, pair(11)?, pair(13)?].map(u64::from);
    let then = u64::try_from(day.unix_timestamp()).ok()? + hours * 3600 + minutes * 60 + seconds;
    Some(then.abs_diff(SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs()))
}
