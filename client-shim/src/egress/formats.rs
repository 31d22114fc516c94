//! Reads credentials in the forms that AWS gives them. No message quotes its input.

use serde_json::Value;

const WORD_MAX_BYTES: usize = 8 * 1024;

/// Three words of visible ASCII, of which the last may be empty.
pub(super) struct Credentials([String; 3]);

impl Credentials {
    /// Looks up the key's id, its secret and the session token under their `names`.
    pub(super) fn gather(
        names: [&str; 3],
        find: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let words = names.map(|name| find(name).unwrap_or_default());
        for (index, (name, word)) in names.iter().zip(&words).enumerate() {
            if word.is_empty() && index < 2 {
                return Err(format!("{name} is missing"));
            }
            if word.len() > WORD_MAX_BYTES || !word.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(format!("{name} is too long, or not one word of ASCII"));
            }
        }
        Ok(Self(words))
    }

    /// JSON from the metadata service or a credential process, or a shared credentials file.
    pub(super) fn read(bytes: &[u8]) -> Result<Self, String> {
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}').trim_start();
        if !text.starts_with('{') {
            let names = [
                "aws_access_key_id",
                "aws_secret_access_key",
                "aws_session_token",
            ];
            let found = Self::gather(names, |name| in_default_profile(text, name));
            return found.map_err(|cause| format!("{cause} in the profile [default]"));
        }
        let json: Value = serde_json::from_str(text).map_err(|_| "the JSON is malformed")?;
        let token = match json.get("Token") {
            Some(_) => "Token",
            None => "SessionToken",
        };
        let find = |name: &str| json[name].as_str().map(String::from);
        Self::gather(["AccessKeyId", "SecretAccessKey", token], find)
    }

    pub(super) fn words(&self) -> String {
        self.0.join(" ").trim_end().into()
    }
}

fn in_default_profile(text: &str, name: &str) -> Option<String> {
    let lines = text.lines().map(str::trim);
    let lines = lines.skip_while(|&line| line != "[default]").skip(1);
    let lines = lines.take_while(|line| !line.starts_with('['));
    let mut pairs = lines.filter_map(|line| line.split_once('='));
    let (_, value) = pairs.find(|(key, _)| key.trim_end().eq_ignore_ascii_case(name))?;
    Some(value.trim_start().into())
}

/// The body of a whole HTTP/1.0 response, if its status is 200.
pub(super) fn body_of(response: &[u8]) -> Result<&[u8], String> {
    let head_end = response.windows(4).position(|bytes| bytes == b"\r\n\r\n");
    let (head, body) = response.split_at(head_end.map_or(0, |at| at + 4));
    let mut words = head.split(u8::is_ascii_whitespace);
    let is_http = words.next().is_some_and(|it| it.starts_with(b"HTTP/1."));
    let status = words.next().and_then(|it| str::from_utf8(it).ok());
    match status.and_then(|status| status.parse::<u16>().ok()) {
        Some(200) if is_http => Ok(body),
        Some(status) if is_http => Err(format!("it answers with status {status}")),
        _ => Err("its answer is not HTTP".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, String> {
        Credentials::read(text.as_bytes()).map(|credentials| credentials.words())
    }

    #[test]
    fn reads_each_form() {
        let profiles = "[other]\naws_session_token=x\n[default]\r\n# aws_access_key_id = old\n\
                        aws_access_key_id = I\r\naws_secret_access_key=s=\n[z]\naws_session_token=y";
        assert_eq!(read(profiles).unwrap(), "I s=");
        for token in ["Token", "SessionToken"] {
            let json = format!(r#" {{"AccessKeyId":"I","SecretAccessKey":"s","{token}":"t"}}"#);
            assert_eq!(read(&json).unwrap(), "I s t");
        }
    }

    #[test]
    fn refuses_what_would_not_fit_a_line_and_quotes_nothing() {
        for (text, cause) in [
            (r#"{"AccessKeyId":"I"}"#, "SecretAccessKey is missing"),
            (
                r#"{"AccessKeyId":"I","SecretAccessKey":"hush\n"}"#,
                "not one word",
            ),
            (r#"{"AccessKeyId":"hush"#, "malformed"),
            (
                "[other]\naws_access_key_id=hush",
                "aws_access_key_id is missing",
            ),
        ] {
            let said = read(text).unwrap_err();
            assert!(said.contains(cause) && !said.contains("hush"), "{said}");
        }
    }
}
