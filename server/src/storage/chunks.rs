//! Seals the contents of a file in chained chunks, with AES-256-GCM under a key of that file's own.
//!
//! A chunk's nonce is its index, and its associated data is the tag before it. The key comes from a
//! random salt that is drawn for each file, and no file is ever continued by another run, so neither
//! a restart nor a rollback can repeat a nonce.

use std::io::{self, Read};

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::hkdf::{HKDF_SHA256, Prk, Salt};
use vsockv_store::StoreId;

use super::Fault;
use super::header::{self, Header, Kind};
use super::keys::{Key, random};

/// The most text in one chunk.
pub(super) const TEXT_MAX_BYTES: usize = 256 * 1024;
const TAG_BYTES: usize = 16;
/// The length, and the length inverted.
const PREFIX_BYTES: usize = 8;
const KEY_LABEL: &[u8] = b"vsockv file key";
const CHECK_LABEL: &[u8] = b"vsockv key check";
const INFALLIBLE: &str = "the lengths are within the algorithm's limits";

/// Where a file has got to.
struct Chain {
    key: LessSafeKey,
    index: u64,
    tag: [u8; TAG_BYTES],
}

pub(super) struct Sealer {
    chain: Chain,
    pub(super) salt: header::Salt,
}

pub(super) struct Opener<R> {
    file: R,
    chain: Chain,
    /// The start of the next chunk.
    offset: u64,
    chunk: Vec<u8>,
}

fn extract(key: &Key, salt: &[u8]) -> Prk {
    Salt::new(HKDF_SHA256, salt).extract(&*key.secret)
}

fn key_check(key: &Key, salt: &[u8]) -> [u8; 16] {
    let (secret, mut bytes) = (extract(key, salt), [0; 32]);
    let filled = (secret.expand(&[CHECK_LABEL], HKDF_SHA256)).and_then(|it| it.fill(&mut bytes));
    filled.expect(INFALLIBLE);
    bytes.as_chunks().0[0]
}

impl Chain {
    /// The key depends on every byte of the header, which is thus authenticated too.
    fn new(key: &Key, header: &Header) -> Self {
        let (secret, bytes) = (extract(key, &header.salt), header.encode());
        let info = [KEY_LABEL, &bytes];
        let key = UnboundKey::from(secret.expand(&info, &AES_256_GCM).expect(INFALLIBLE));
        Self {
            key: LessSafeKey::new(key),
            index: 0,
            tag: [0; TAG_BYTES],
        }
    }

    fn next_nonce(&mut self) -> Nonce {
        let mut nonce = [0; NONCE_LEN];
        nonce[..size_of::<u64>()].copy_from_slice(&self.index.to_le_bytes());
        self.index += 1;
        Nonce::assume_unique_for_key(nonce)
    }
}

impl Sealer {
    /// Begins a file, whose header it puts into `output`.
    pub(super) fn begin(
        key: &Key,
        kind: Kind,
        store: StoreId,
        number: u64,
        output: &mut Vec<u8>,
    ) -> Self {
        let salt = random();
        let header = Header {
            kind,
            store,
            number,
            salt,
            key_check: key_check(key, &salt),
            wrapped_key: if kind == Kind::Snapshot {
                key.wrapped.clone()
            } else {
                Vec::new()
            },
        };
        output.extend(header.encode());
        let chain = Chain::new(key, &header);
        Self { chain, salt }
    }

    /// Appends `text` in as many chunks as it needs.
    pub(super) fn seal(&mut self, text: &[u8], output: &mut Vec<u8>) {
        (text.chunks(TEXT_MAX_BYTES)).for_each(|text| self.seal_chunk(text, output));
    }

    /// Appends the empty chunk that ends a snapshot.
    pub(super) fn end(&mut self, output: &mut Vec<u8>) {
        self.seal_chunk(&[], output);
    }

    fn seal_chunk(&mut self, text: &[u8], output: &mut Vec<u8>) {
        let (chain, length) = (
            &mut self.chain,
            u32::try_from(text.len()).expect(INFALLIBLE),
        );
        output.extend([length, !length].into_iter().flat_map(u32::to_le_bytes));
        let start = output.len();
        output.extend_from_slice(text);
        let (nonce, before) = (chain.next_nonce(), Aad::from(chain.tag));
        let tag = chain
            .key
            .seal_in_place_separate_tag(nonce, before, &mut output[start..]);
        chain.tag.copy_from_slice(tag.expect(INFALLIBLE).as_ref());
        output.extend(chain.tag);
    }
}

impl<R: Read> Opener<R> {
    /// Goes on after `header`, under whichever of `keys` the file was written with.
    pub(super) fn new(file: R, header: &Header, keys: &[&Key]) -> Result<Self, Fault> {
        let key = keys
            .iter()
            .find(|key| key_check(key, &header.salt) == header.key_check);
        Ok(Self {
            file,
            chain: Chain::new(key.ok_or(Fault::WrongKey)?, header),
            offset: header.encode().len() as u64,
            chunk: Vec::new(),
        })
    }

    /// How much of the file has been found sound.
    pub(super) fn offset(&self) -> u64 {
        self.offset
    }

    /// The text of the next chunk, or `None` at the end of the file. What a crash can leave is
    /// [`Fault::Cut`]: a part of a chunk, perhaps with zeros where the rest was never written.
    pub(super) fn next(&mut self) -> Result<Option<&[u8]>, Fault> {
        self.fill(PREFIX_BYTES)?;
        let [length, inverted] = match self.chunk.as_chunks().0 {
            _ if self.chunk.is_empty() => return Ok(None),
            &[length, inverted] => [length, inverted].map(u32::from_le_bytes),
            _ => return Err(Fault::Cut(self.offset)),
        };
        if length != !inverted || length as usize > TEXT_MAX_BYTES {
            // No length has this in its last byte.
            return Err(self.damage(self.chunk.ends_with(&[0]))?);
        }
        let sealed_bytes = length as usize + TAG_BYTES;
        self.fill(sealed_bytes)?;
        let tag = self
            .chunk
            .last_chunk()
            .filter(|_| self.chunk.len() == sealed_bytes);
        let tag = *tag.ok_or(Fault::Cut(self.offset))?;
        let (nonce, before) = (self.chain.next_nonce(), Aad::from(self.chain.tag));
        if self
            .chain
            .key
            .open_in_place(nonce, before, &mut self.chunk)
            .is_err()
        {
            return Err(self.damage(tag.ends_with(&[0; TAG_BYTES / 2]))?);
        }
        self.chain.tag = tag;
        self.offset += (PREFIX_BYTES + sealed_bytes) as u64;
        Ok(Some(&self.chunk[..length as usize]))
    }

    fn fill(&mut self, count: usize) -> io::Result<()> {
        self.chunk.clear();
        self.chunk.reserve(count);
        (&mut self.file)
            .take(count as u64)
            .read_to_end(&mut self.chunk)
            .map(drop)
    }

    fn damage(&mut self, ends_in_zeros: bool) -> io::Result<Fault> {
        Ok(match ends_in_zeros && is_all_zeros(&mut self.file)? {
            true => Fault::Cut(self.offset),
            false => Fault::Chunk(self.offset),
        })
    }
}

/// Reads to the end, or to the first byte that is not zero.
pub(super) fn is_all_zeros(file: &mut impl Read) -> io::Result<bool> {
    let mut block = vec![0; TEXT_MAX_BYTES];
    loop {
        match file.read(&mut block)? {
            0 => return Ok(true),
            count if block[..count].iter().any(|&byte| byte != 0) => return Ok(false),
            _ => {}
        }
    }
}
