//! The start of every file, which anyone can read. docs/storage-format.md has the layout.

use std::io::Read;

use vsockv_store::StoreId;

use super::Fault;

const MAGIC: [u8; 8] = *b"vsockv\x1a\n";
const VERSION: u16 = 1;
/// The magic, the version and the length, which no later version moves.
const START_BYTES: usize = 12;

pub(super) const SNAPSHOT: &str = "snapshot";
pub(super) const NEW_SNAPSHOT: &str = "snapshot.new";
const LOG_PREFIX: &str = "log-";

pub(super) type Salt = [u8; 32];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Snapshot = 1,
    Log = 2,
}

pub(super) struct Header {
    pub(super) kind: Kind,
    pub(super) store: StoreId,
    /// Of a log, or of the first log after a snapshot.
    pub(super) number: u64,
    /// Makes the file's key its own.
    pub(super) salt: Salt,
    /// Tells a wrong key from a changed file.
    pub(super) key_check: [u8; 16],
    /// The seal key as KMS has encrypted it, or nothing.
    pub(super) wrapped_key: Vec<u8>,
}

pub(super) fn log_name(number: u64) -> String {
    format!("{LOG_PREFIX}{number:010}")
}

/// The numbers of the logs among `files`, in order.
pub(super) fn log_numbers(files: &[(String, u64)]) -> Vec<u64> {
    let number = |name: &str| {
        let number = name.strip_prefix(LOG_PREFIX)?.parse().ok()?;
        (number < u64::MAX && log_name(number) == name).then_some(number)
    };
    let mut numbers = Vec::from_iter(files.iter().filter_map(|(name, _)| number(name)));
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}

impl Header {
    pub(super) fn encode(&self) -> Vec<u8> {
        let number = self.number.to_le_bytes();
        let fields = [
            &[self.kind as u8][..],
            &self.store,
            &number,
            &self.salt,
            &self.key_check,
        ];
        let body = [&fields.concat()[..], &self.wrapped_key].concat();
        let length = u16::try_from(START_BYTES + body.len() + size_of::<u32>());
        let length = length.expect("a reply from KMS is short").to_le_bytes();
        let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes(), &length, &body].concat();
        bytes.extend(crc32c::crc32c(&bytes).to_le_bytes());
        bytes
    }

    pub(super) fn read(file: &mut impl Read) -> Result<Self, Fault> {
        let mut bytes = Vec::new();
        file.take(START_BYTES as u64).read_to_end(&mut bytes)?;
        if !MAGIC.iter().zip(&bytes).all(|(ours, found)| ours == found) {
            return Err(Fault::NotOurs);
        }
        let Some(&[v0, v1, l0, l1]) = bytes.get(MAGIC.len()..) else {
            return Err(Fault::Cut(bytes.len() as u64));
        };
        let (version, length) = (u16::from_le_bytes([v0, v1]), u16::from_le_bytes([l0, l1]));
        if version != VERSION {
            return Err(Fault::Version(version));
        }
        let body_bytes = usize::from(length).saturating_sub(START_BYTES);
        file.take(body_bytes as u64).read_to_end(&mut bytes)?;
        let header = Self::decode(&bytes);
        match header.filter(|header| header.encode() == bytes) {
            Some(header) => Ok(header),
            // A changed length must not pass for the end of the file.
            None if bytes.len() < usize::from(length).min(Self::LEAST_BYTES) => {
                Err(Fault::Cut(bytes.len() as u64))
            }
            None => Err(Fault::Header),
        }
    }

    const LEAST_BYTES: usize = START_BYTES + 1 + 16 + 8 + 32 + 16 + 4;

    /// The checksum is checked by encoding it again.
    fn decode(bytes: &[u8]) -> Option<Self> {
        let (&kind, rest) = bytes.get(START_BYTES..)?.split_first()?;
        let (&store, rest) = rest.split_first_chunk()?;
        let (&number, rest) = rest.split_first_chunk()?;
        let (&salt, rest) = rest.split_first_chunk()?;
        let (&key_check, rest) = rest.split_first_chunk()?;
        let (wrapped_key, _checksum) = rest.split_last_chunk::<4>()?;
        Some(Self {
            kind: [Kind::Snapshot, Kind::Log]
                .into_iter()
                .find(|&known| known as u8 == kind)?,
            store,
            number: u64::from_le_bytes(number),
            salt,
            key_check,
            wrapped_key: wrapped_key.into(),
        })
    }
}
