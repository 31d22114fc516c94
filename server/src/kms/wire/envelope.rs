//! The CMS EnvelopedData (RFC 5652) in which KMS sends a key.
//!
//! It is BER, which DER readers refuse: a length may be left open until two zero bytes, and a
//! string may come in chunks. This reads the one shape that KMS makes, without recursion.

const INTEGER: u8 = 0x02;
const OCTET_STRING: u8 = 0x04;
const OBJECT_IDENTIFIER: u8 = 0x06;
const SEQUENCE: u8 = 0x30;
const SET: u8 = 0x31;
/// The tag `[0]`.
const FIRST_FIELD: u8 = 0x80;
const CONSTRUCTED: u8 = 0x20;
/// In a tag's low bits, it says that more bytes of tag follow.
const LONG_TAG: u8 = 0x1f;
const END_OF_CONTENTS: &[u8] = &[0, 0];

/// 1.2.840.113549.1.7.3
const ENVELOPED_DATA: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x07\x03";
/// 1.2.840.113549.1.7.1
const DATA: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01";
/// 1.2.840.113549.1.1.7
const RSAES_OAEP: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x01\x07";
/// 2.16.840.1.101.3.4.1.42
const AES_256_CBC: &[u8] = b"\x60\x86\x48\x01\x65\x03\x04\x01\x2a";

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Envelope {
    /// An AES key, under RSA-OAEP.
    pub(crate) key: Vec<u8>,
    pub(crate) iv: [u8; 16],
    /// Under that AES key, in CBC mode.
    pub(crate) content: Vec<u8>,
}

impl Envelope {
    pub(crate) fn read(bytes: &[u8]) -> Option<Self> {
        let mut whole = Elements(bytes);
        let mut wrapper = whole.enter_kind(ENVELOPED_DATA)?;
        let mut data = wrapper.enter(FIRST_FIELD | CONSTRUCTED)?.enter(SEQUENCE)?;
        let _version = data.enter(INTEGER)?;

        let mut recipients = data.enter(SET)?;
        let mut recipient = recipients.enter(SEQUENCE)?;
        let (_version, _name) = (recipient.enter(INTEGER)?, recipient.next()?);
        // With other hashes than were asked for, the key does not decrypt.
        let _hashes = recipient.enter_kind(RSAES_OAEP)?;
        let key = recipient.string(OCTET_STRING)?;

        let mut encrypted = data.enter_kind(DATA)?;
        let iv = encrypted.enter_kind(AES_256_CBC)?.string(OCTET_STRING)?;
        let (iv, content) = (iv.try_into().ok()?, encrypted.string(FIRST_FIELD)?);
        let is_all = [whole, recipients, encrypted]
            .iter()
            .all(|it| it.0.is_empty());
        is_all.then_some(Self { key, iv, content })
    }
}

/// The elements of one level that are still to be read.
struct Elements<'a>(&'a [u8]);

impl Elements<'_> {
    /// The next element's tag and contents.
    fn next(&mut self) -> Option<(u8, Self)> {
        let (tag, length) = self.header()?;
        if let Some(length) = length {
            return Some((tag, Self(self.0.split_off(..length)?)));
        }
        let (start, mut open_lengths) = (self.0, 1_usize);
        while open_lengths > 0 {
            if let Some(rest) = self.0.strip_prefix(END_OF_CONTENTS) {
                (self.0, open_lengths) = (rest, open_lengths - 1);
            } else if let (_, Some(length)) = self.header()? {
                self.0.split_off(..length)?;
            } else {
                open_lengths += 1;
            }
        }
        let length = start.len() - self.0.len() - END_OF_CONTENTS.len();
        Some((tag, Self(&start[..length])))
    }

    /// A tag, and its length unless that is left open.
    fn header(&mut self) -> Option<(u8, Option<usize>)> {
        let (tag, first) = (*self.0.split_off_first()?, *self.0.split_off_first()?);
        let length = match first {
            0..=0x7f => Some(first.into()),
            0x80 if tag & CONSTRUCTED != 0 => None,
            0x81..=0x84 => {
                let digits = self.0.split_off(..usize::from(first - 0x80))?.iter();
                Some(digits.fold(0, |sum, &digit| sum << 8 | usize::from(digit)))
            }
            _ => return None,
        };
        (tag & LONG_TAG != LONG_TAG).then_some((tag, length))
    }

    fn enter(&mut self, wanted: u8) -> Option<Self> {
        let (tag, contents) = self.next()?;
        (tag == wanted).then_some(contents)
    }

    /// The rest of a sequence that starts with the identifier `kind`.
    fn enter_kind(&mut self, kind: &[u8]) -> Option<Self> {
        let mut sequence = self.enter(SEQUENCE)?;
        (sequence.enter(OBJECT_IDENTIFIER)?.0 == kind).then_some(sequence)
    }

    /// A string of bytes, whole or in chunks.
    fn string(&mut self, wanted: u8) -> Option<Vec<u8>> {
        let (tag, mut contents) = self.next()?;
        if tag == wanted {
            return Some(contents.0.into());
        }
        let mut joined = Vec::new();
        while !contents.0.is_empty() {
            joined.extend_from_slice(contents.enter(OCTET_STRING)?.0);
        }
        (tag == wanted | CONSTRUCTED).then_some(joined)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With every length left open, but for that of the recipients, which has the long form.
    fn envelope(cipher: &[u8], recipient_count: u8, content: &[u8]) -> Vec<u8> {
        let recipient = [
            b"\x30\x80\x02\x01\x02\x80\x02\0\0\x30\x0b\x06\x09",
            RSAES_OAEP,
        ];
        let recipient = [&recipient.concat()[..], b"\x04\x01K\0\0"].concat();
        let recipients = recipient.repeat(recipient_count.into());
        #[rustfmt::skip]
        let parts: [&[u8]; 13] = [
            b"\x30\x80\x06\x09", ENVELOPED_DATA, b"\xa0\x80\x30\x80\x02\x01\x02",
            &[SET, 0x82, 0, recipients.len().try_into().unwrap()], &recipients,
            b"\x30\x80\x06\x09", DATA, b"\x30\x1d\x06\x09", cipher, b"\x04\x10", &[7; 16],
            content, &[0; 8],
        ];
        parts.concat()
    }

    #[test]
    fn content_is_whole_or_in_chunks() {
        let contents: [&[u8]; 3] = [
            b"\x80\x03a\0\0",
            b"\xa0\x80\x04\x01a\x04\0\x04\x02\0\0\0\0",
            b"\xa0\x05\x04\x03a\0\0",
        ];
        for content in contents {
            let bytes = envelope(AES_256_CBC, 1, content);
            let (key, iv, content) = (b"K".into(), [7; 16], b"a\0\0".into());
            assert_eq!(Envelope::read(&bytes), Some(Envelope { key, iv, content }));
            assert!((0..bytes.len()).all(|length| Envelope::read(&bytes[..length]).is_none()));
        }
    }

    #[test]
    fn refuses_every_other_shape() {
        let whole = b"\x80\x01a";
        for bytes in [
            envelope(DATA, 1, whole),
            envelope(AES_256_CBC, 0, whole),
            envelope(AES_256_CBC, 2, whole),
            envelope(AES_256_CBC, 1, b""),
            envelope(AES_256_CBC, 1, b"\x80\x80\x04\x01a\0\0"),
            envelope(AES_256_CBC, 1, b"\x80\x84\xff\xff\xff\xffa"),
            envelope(AES_256_CBC, 1, b"\xa1\x03\x04\x01a"),
            [envelope(AES_256_CBC, 1, whole), vec![0]].concat(),
            b"\x30\x80".repeat(100_000),
        ] {
            assert_eq!(Envelope::read(&bytes), None);
        }
    }
}
