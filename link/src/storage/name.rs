//! The names of a store's files. All else in its directory is somebody else's.

use std::fmt;

pub(super) const NAME_MAX_BYTES: usize = 48;

/// `snapshot`, `log-` and digits, or `vsockv-` and `a-z0-9-`; then perhaps `.new`. The third form
/// lets a later server keep other files with an earlier shim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name<'a>(&'a str);

impl<'a> Name<'a> {
    /// Returns `None` for any other name, and so for every path.
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        let stem = bytes.strip_suffix(b".new").unwrap_or(bytes);
        let follows = |prefix: &[u8], is_allowed: fn(&u8) -> bool| {
            let rest = stem.strip_prefix(prefix).unwrap_or_default();
            !rest.is_empty() && rest.iter().all(is_allowed)
        };
        let is_ours = stem == b"snapshot"
            || follows(b"log-", u8::is_ascii_digit)
            || follows(
                b"vsockv-",
                |b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'),
            );
        let text = str::from_utf8(bytes).ok()?;
        (is_ours && bytes.len() <= NAME_MAX_BYTES).then_some(Self(text))
    }

    /// The name as text.
    pub fn as_str(self) -> &'a str {
        self.0
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.0)
    }
}
