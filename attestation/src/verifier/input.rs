//! Files as editors, shells and mail save them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use x509_cert::Certificate;
use x509_cert::der::Decode;

use super::InputError;

/// Returns the binary form of a document that was saved as binary, base64 or hex.
pub fn read_document(file: &[u8]) -> Result<Vec<u8>, InputError> {
    // A document starts with an array of four or with tag 18, and no text does.
    if let [0x84, ..] | [0xd2, 0x84, ..] = file {
        return Ok(file.to_vec());
    }
    let text = text(file).ok_or_else(|| InputError::Encoding("found other binary data".into()))?;
    let text: String = text.split_whitespace().collect();
    let text = text.trim_matches('"');
    let digits = text.strip_prefix("0x").unwrap_or(text);
    let decoded = if digits.is_empty() {
        Err("found nothing".into())
    } else if digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        hex::decode(digits).map_err(|_| "found an odd number of hex digits".into())
    } else {
        let standard = text
            .trim_end_matches('=')
            .replace('-', "+")
            .replace('_', "/");
        STANDARD_NO_PAD
            .decode(standard)
            .map_err(|cause| format!("found text that is not base64 ({cause})"))
    };
    decoded.map_err(InputError::Encoding)
}

pub(super) fn read_root(file: &[u8]) -> Result<Vec<u8>, InputError> {
    if Certificate::from_der(file).is_ok() {
        return Ok(file.to_vec());
    }
    // Text around the block may be in any encoding.
    let text = text(file).unwrap_or_else(|| String::from_utf8_lossy(file).into());
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut blocks = pem::parse_many(text).map_err(|cause| InputError::Root(cause.to_string()))?;
    blocks.retain(|block| block.tag() == "CERTIFICATE");
    let [block] = &blocks[..] else {
        return Err(InputError::Root(format!("found {}", blocks.len())));
    };
    Certificate::from_der(block.contents()).map_err(|cause| InputError::Root(cause.to_string()))?;
    Ok(block.contents().to_vec())
}

/// Decodes UTF-8, or UTF-16 with a byte-order mark, which is what PowerShell's `>` writes.
pub(super) fn text(file: &[u8]) -> Option<String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, []) = bytes.as_chunks() else {
            return None;
        };
        char::decode_utf16(pairs.iter().copied().map(unit))
            .collect::<Result<String, _>>()
            .ok()
    };
    let text = match file {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        _ => str::from_utf8(file).ok()?.into(),
    };
    // Joined files have marks in the middle too.
    Some(text.replace('\u{feff}', ""))
}
