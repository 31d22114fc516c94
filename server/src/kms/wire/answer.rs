//! The line with which the shim answers on an egress pipe.

use vsockv_link::printable;

use super::QUOTED_MAX_BYTES;

pub(crate) const ANSWER_MAX_BYTES: u64 = 32 * 1024;

/// They go into headers, so none holds a space or a line break, and the id no separator.
pub(crate) struct Credentials {
    pub(crate) id: String,
    pub(crate) secret: String,
    pub(crate) token: Option<String>,
}

/// The words after `OK`, or the cause of the refusal.
pub(crate) fn read(line: &[u8]) -> Result<&str, String> {
    let line = line.strip_suffix(b"\n").ok_or("its answer is cut short")?;
    if let Some(cause) = line.strip_prefix(b"ERR ") {
        return Err(printable(cause, QUOTED_MAX_BYTES));
    }
    let words = match str::from_utf8(line) {
        Ok("OK") => Some(""),
        line => line.ok().and_then(|line| line.strip_prefix("OK ")),
    };
    words.ok_or_else(|| "its answer is malformed".into())
}

impl Credentials {
    pub(crate) fn read(words: &str) -> Option<Self> {
        let word = |word: &str| {
            let is_word = !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_graphic());
            is_word.then(|| word.to_owned())
        };
        let mut words = words.splitn(3, ' ').map(word);
        let credentials = Self {
            id: words.next()??,
            secret: words.next()??,
            token: match words.next() {
                Some(token) => Some(token?),
                None => None,
            },
        };
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        credentials.id.bytes().all(is_plain).then_some(credentials)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_cannot_add_to_a_header() {
        let read = |words| Credentials::read(words).map(|it| (it.id, it.secret, it.token));
        assert_eq!(read("I s/+"), Some(("I".into(), "s/+".into(), None)));
        assert_eq!(read("I s t=").unwrap().2.unwrap(), "t=");
        for words in [
            "",
            "I",
            "I  t",
            "I s ",
            "I s t u",
            "I s t\rx:y",
            "I/x s",
            "I,x s",
            "I s é",
        ] {
            assert_eq!(read(words), None, "{words}");
        }
    }

    #[test]
    fn a_refusal_is_clipped_and_printable() {
        let line = format!("ERR a\r\x1b{}\n", "b".repeat(9000));
        let expected = format!("a??{}", "b".repeat(QUOTED_MAX_BYTES - 3));
        assert_eq!(read(line.as_bytes()), Err(expected));
        assert_eq!(read(b"OK\n"), Ok(""));
        for line in ["", "OK", "OK I s", "OKAY\n", "\n"] {
            assert!(read(line.as_bytes()).is_err(), "{line}");
        }
    }
}
