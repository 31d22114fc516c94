//! Text files as editors, shells and mail save them.

/// Decodes UTF-8, or UTF-16 with a byte-order mark, which is what PowerShell's `>` writes.
pub(crate) fn decode(file: &[u8]) -> Option<String> {
    let mut text = String::new();
    decode_into(file, &mut text).map(|()| text)
}

/// Like [`decode`]. The empty `text` is allocated once and gets the only copy, so a secret can be
/// wiped from it, also after a failure.
pub(crate) fn decode_into(file: &[u8], text: &mut String) -> Option<()> {
    // Two bytes of UTF-16 make at most three of UTF-8.
    text.reserve_exact(file.len() + file.len() / 2);
    let (bytes, unit): (_, fn([u8; 2]) -> u16) = match file {
        [0xff, 0xfe, rest @ ..] => (rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => (rest, u16::from_be_bytes),
        _ => return tidy(str::from_utf8(file).ok()?.chars().map(Some), text),
    };
    let (pairs, []) = bytes.as_chunks() else {
        return None;
    };
    let characters = char::decode_utf16(pairs.iter().copied().map(unit));
    tidy(characters.map(Result::ok), text)
}

/// Like [`decode`], for a file whose remarks may be in any encoding.
pub(crate) fn decode_lossy(file: &[u8]) -> String {
    let repaired = || decode(String::from_utf8_lossy(file).as_bytes());
    decode(file).or_else(repaired).unwrap_or_default()
}

/// Every line ends in a line feed alone. Joined files have marks in the middle too.
fn tidy(characters: impl Iterator<Item = Option<char>>, text: &mut String) -> Option<()> {
    let mut previous = None;
    for character in characters {
        match (previous, character?) {
            (Some('\r'), '\n') | (_, '\u{feff}') => {}
            (_, '\r') => text.push('\n'),
            (_, other) => text.push(other),
        }
        previous = character;
    }
    Some(())
}
