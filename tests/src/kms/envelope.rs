//! Encrypts to a recipient's RSA key, as CMS EnvelopedData.

use anyhow::{Result, anyhow, ensure};
use aws_lc_rs::cipher::{AES_256, EncryptionContext, PaddedBlockEncryptingKey, UnboundCipherKey};
use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::rsa::{OAEP_SHA256_MGF1SHA256, OaepPublicEncryptingKey, PublicEncryptingKey};

use super::random;

const PKCS: [u32; 3] = [840, 113_549, 1];
const NIST: [u32; 5] = [840, 1, 101, 3, 4];

/// The forms of BER that an envelope may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// The outer lengths are left open, and the content is in chunks.
    Chunked,
    /// The outer lengths are left open, and the content is one primitive string.
    Primitive,
    /// Every length is given.
    Definite,
}

impl Encoding {
    pub(super) fn seal(self, public_key: &[u8], plaintext: &[u8]) -> Result<Vec<u8>> {
        let recipient = PublicEncryptingKey::from_der(public_key).map_err(|it| anyhow!("{it}"))?;
        ensure!(recipient.key_size_bits() == 2048, "the key is not RSA-2048");
        let iv = random();
        let (key, content) = encrypt(recipient, iv, plaintext).map_err(|it| anyhow!("{it}"))?;

        let pkcs = |last: [u32; 2]| identifier(42, &[&PKCS[..], &last].concat());
        let nist = |last: [u32; 2]| identifier(96, &[&NIST[..], &last].concat());
        let version = || definite(0x02, &[&[2]]);
        let sha256 = definite(0x30, &[&nist([2, 1]), &definite(0x05, &[])]);
        let mask = definite(0x30, &[&pkcs([1, 8]), &sha256]);
        let hashes = definite(
            0x30,
            &[&definite(0xa0, &[&sha256]), &definite(0xa1, &[&mask])],
        );
        let name = definite(0x80, &[digest(&SHA256, public_key).as_ref()]);
        let oaep = definite(0x30, &[&pkcs([1, 7]), &hashes]);
        let recipient = definite(0x30, &[&version(), &name, &oaep, &definite(0x04, &[&key])]);

        let cipher = definite(0x30, &[&nist([1, 42]), &definite(0x04, &[&iv])]);
        let chunks = content.chunks(20).flat_map(|it| definite(0x04, &[it]));
        let content = match self {
            Self::Chunked => self.outer(0xa0, &[&Vec::from_iter(chunks)]),
            Self::Primitive | Self::Definite => definite(0x80, &[&content]),
        };
        let encrypted = self.outer(0x30, &[&pkcs([7, 1]), &cipher, &content]);
        let data = self.outer(
            0x30,
            &[&version(), &definite(0x31, &[&recipient]), &encrypted],
        );
        Ok(self.outer(0x30, &[&pkcs([7, 3]), &self.outer(0xa0, &[&data])]))
    }

    fn outer(self, tag: u8, parts: &[&[u8]]) -> Vec<u8> {
        match self {
            Self::Definite => definite(tag, parts),
            Self::Chunked | Self::Primitive => {
                [&[tag, 0x80], &parts.concat()[..], &[0, 0]].concat()
            }
        }
    }
}

/// A new AES key under the recipient's key, and `plaintext` under that.
fn encrypt(
    recipient: PublicEncryptingKey,
    iv: [u8; 16],
    plaintext: &[u8],
) -> Result<(Vec<u8>, Vec<u8>), Unspecified> {
    let (key, mut content, mut room) = (random::<32>(), plaintext.to_vec(), [0; 256]);
    PaddedBlockEncryptingKey::cbc_pkcs7(UnboundCipherKey::new(&AES_256, &key)?)?
        .less_safe_encrypt(&mut content, EncryptionContext::Iv128(iv.into()))?;
    let recipient = OaepPublicEncryptingKey::new(recipient)?;
    let key = recipient.encrypt(&OAEP_SHA256_MGF1SHA256, &key, &mut room, None)?;
    Ok((key.to_vec(), content))
}

fn definite(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let contents = parts.concat();
    let length = match contents.len().to_le_bytes() {
        [low @ ..0x80, 0, ..] => vec![low],
        [low, 0, ..] => vec![0x81, low],
        [low, high, ..] => vec![0x82, high, low],
    };
    [vec![tag], length, contents].concat()
}

/// `first` holds the first two arcs. The others are in base 128.
fn identifier(first: u8, arcs: &[u32]) -> Vec<u8> {
    let mut bytes = vec![first];
    for &arc in arcs {
        let digit = |shift: u32| (arc >> shift).to_le_bytes()[0] & 0x7f;
        let higher = [14, 7].into_iter().filter(|shift| arc >> shift > 0);
        bytes.extend(higher.map(|shift| digit(shift) | 0x80).chain([digit(0)]));
    }
    definite(0x06, &[&bytes])
}
