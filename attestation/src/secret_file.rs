//! Files that hold one password or one key, however they were saved.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use zeroize::Zeroizing;

use crate::text;

const FILE_MAX_BYTES: usize = 64 * 1024;
const KEY_BYTES: usize = 32;

/// The bytes of such a file. They are wiped when it is dropped, as is whatever it gives.
pub struct SecretFile(Zeroizing<Vec<u8>>);

/// Why a file holds no secret. No message quotes the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum SecretError {
    #[error("it is empty")]
    Empty,
    #[error("it is not plain text; save the secret as one line of UTF-8")]
    NotText,
    #[error("line {line}: a second line with text on it; keep the secret alone in the file")]
    SecondLine { line: usize },
    #[error("it has {bytes} bytes and is not text; a key is exactly 32 bytes, or 64 hex digits")]
    KeyBytes { bytes: usize },
    #[error("it has {digits} hex digits; a key is 64 of them, or exactly 32 bytes")]
    KeyDigits { digits: usize },
    #[error("line {line}: not hex; a key is 64 hex digits and nothing else, or exactly 32 bytes")]
    NotHex { line: usize },
}

impl SecretFile {
    /// Reads a file or a pipe of up to 64 KiB.
    pub fn read(path: &Path) -> io::Result<Self> {
        // A buffer that grew would leave copies behind.
        let mut bytes = Zeroizing::new(vec![0; FILE_MAX_BYTES + 1]);
        let (mut file, mut filled) = (File::open(path)?, 0);
        while filled <= FILE_MAX_BYTES {
            match file.read(&mut bytes[filled..]) {
                Ok(0) => return Ok(Self::new(&bytes[..filled])),
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        let too_large = "it is larger than 64 KiB; is it the right file?";
        Err(io::Error::new(io::ErrorKind::InvalidData, too_large))
    }

    /// Takes a copy of what a file holds.
    pub fn new(bytes: &[u8]) -> Self {
        Self(Zeroizing::new(bytes.to_vec()))
    }

    /// All of it.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Its only line of text, without the white space around it.
    pub fn password(&self) -> Result<Zeroizing<String>, SecretError> {
        let text = self.text().ok_or(SecretError::NotText)?;
        let mut lines = (text.lines().map(str::trim).zip(1..)).filter(|(text, _)| !text.is_empty());
        match (lines.next(), lines.next()) {
            (None, _) => Err(SecretError::Empty),
            (Some((password, _)), None) => Ok(Zeroizing::new(password.into())),
            (_, Some((_, line))) => Err(SecretError::SecondLine { line }),
        }
    }

    /// Its 32 bytes, or those that its 64 hex digits stand for, among any white space.
    pub fn key(&self) -> Result<Zeroizing<[u8; KEY_BYTES]>, SecretError> {
        let (mut key, bytes) = (Zeroizing::new([0; KEY_BYTES]), self.0.len());
        if bytes == KEY_BYTES {
            key.copy_from_slice(&self.0);
            return Ok(key);
        }
        let text = self.text().ok_or(SecretError::KeyBytes { bytes })?;
        let mut digits = 0;
        for (text, line) in text.lines().zip(1..) {
            for word in text.split_whitespace() {
                let bare = word.strip_prefix("0x").filter(|_| digits == 0);
                for digit in bare.unwrap_or(word).chars() {
                    let value = digit
                        .to_digit(16)
                        .and_then(|value| u8::try_from(value).ok());
                    let value = value.ok_or(SecretError::NotHex { line })?;
                    if let Some(byte) = key.get_mut(digits / 2) {
                        *byte = *byte << 4 | value;
                    }
                    digits += 1;
                }
            }
        }
        match digits {
            0 => Err(SecretError::Empty),
            _ if digits == 2 * KEY_BYTES => Ok(key),
            _ => Err(SecretError::KeyDigits { digits }),
        }
    }

    /// Control characters show a binary file, or UTF-16 without its mark.
    fn text(&self) -> Option<Zeroizing<String>> {
        let mut text = Zeroizing::new(String::new());
        text::decode_into(&self.0, &mut text)?;
        (!text.contains(|c: char| c.is_control() && !c.is_whitespace())).then_some(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEX: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";

    fn as_people_save(line: &str) -> Vec<Vec<u8>> {
        let marked = format!("\u{feff}{line}\r\n");
        vec![
            line.into(),
            format!("{line}\n").into(),
            format!("{line}\r").into(),
            format!("\n \t{line}\u{a0} \r\n\r\n").into(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            marked.into(),
        ]
    }

    #[test]
    fn a_password_survives_every_way_of_saving_it() {
        let password = "#caf\u{e9} \"au\" lait";
        for file in as_people_save(password) {
            assert_eq!(*SecretFile::new(&file).password().unwrap(), password);
        }
    }

    #[test]
    fn a_file_that_is_more_or_less_than_a_password_is_refused() {
        for (file, error) in [
            (&b" \r\n"[..], SecretError::Empty),
            (
                b"# admin\r\n\r\nsecret",
                SecretError::SecondLine { line: 3 },
            ),
            (b"caf\xe9", SecretError::NotText),
            (b"s\0e\0c\0", SecretError::NotText),
        ] {
            assert_eq!(SecretFile::new(file).password().err(), Some(error));
        }
    }

    #[test]
    fn a_key_is_raw_or_hex_in_any_layout() {
        let key: Vec<u8> = (0..32).collect();
        let mut files = as_people_save(HEX);
        files.push(key.clone());
        files.push(format!("0x{}", HEX.to_uppercase()).into());
        files.push(format!("{}\n{}\n", &HEX[..60], &HEX[60..]).into());
        for file in files {
            assert_eq!(SecretFile::new(&file).key().unwrap()[..], key);
        }
        assert_eq!(*SecretFile::new(&[b'\n'; 32]).key().unwrap(), [b'\n'; 32]);
    }

    #[test]
    fn a_damaged_key_is_refused() {
        let (digits, line) = (|digits| SecretError::KeyDigits { digits }, 2);
        for (file, error) in [
            (Vec::new(), SecretError::Empty),
            (HEX[1..].into(), digits(63)),
            (format!("{HEX}\n{HEX}").into(), digits(128)),
            (format!("{HEX}\n# old").into(), SecretError::NotHex { line }),
            (vec![0x80; 33], SecretError::KeyBytes { bytes: 33 }),
        ] {
            assert_eq!(SecretFile::new(&file).key().err(), Some(error));
        }
        assert!(SecretFile::read("/dev/zero".as_ref()).is_err());
    }
}
