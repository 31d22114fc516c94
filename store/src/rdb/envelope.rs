//! Versions and checksums.

use std::ops::RangeInclusive;

use crc::{CRC_64_REDIS, Crc, Digest, Table};

use super::Error;

/// A tag never changes its meaning within either line of versions.
const REDIS_VERSIONS: RangeInclusive<u16> = 0..=17;
const VALKEY_VERSIONS: RangeInclusive<u16> = 80..=81;

static CRC: Crc<u64, Table<16>> = Crc::<u64, Table<16>>::new(&CRC_64_REDIS);

/// A version of the format that can be read. Valkey parted from Redis's numbers after 11.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version(pub(super) u16);

impl Version {
    /// The first that has DUMP.
    pub(super) const REDIS_2_6: Self = Self(6);
    pub(super) const REDIS_4_0: Self = Self(8);
    pub(super) const REDIS_5_0: Self = Self(9);
    pub(super) const REDIS_7_0: Self = Self(10);
    pub(super) const REDIS_7_2: Self = Self(11);
    pub(super) const REDIS_7_4: Self = Self(12);
    pub(super) const VALKEY_9_0: Self = Self(80);

    /// The version with this number.
    pub fn new(number: u16) -> Result<Self, Error> {
        match REDIS_VERSIONS.contains(&number) || VALKEY_VERSIONS.contains(&number) {
            true => Ok(Self(number)),
            false => Err(Error::UnknownVersion(number)),
        }
    }

    /// Its number.
    pub fn number(self) -> u16 {
        self.0
    }

    pub(super) fn is_valkeys(self) -> bool {
        VALKEY_VERSIONS.contains(&self.0)
    }
}

/// The CRC-64 of the bytes so far.
#[derive(Clone)]
pub struct Checksum(Digest<'static, u64, Table<16>>);

impl Default for Checksum {
    fn default() -> Self {
        Self(CRC.digest())
    }
}

impl Checksum {
    /// Takes in more bytes.
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// As it is stored.
    pub fn bytes(&self) -> [u8; 8] {
        self.0.clone().finalize().to_le_bytes()
    }
}

/// Makes a payload of a tag and its value, or of the records of libraries.
pub fn seal(body: &mut Vec<u8>, version: Version) {
    body.extend(version.0.to_le_bytes());
    body.extend(CRC.checksum(body).to_le_bytes());
}

/// What [`seal`] was given, if the checksum is right and the version known.
pub(crate) fn unseal(payload: &[u8]) -> Option<(&[u8], Version)> {
    let (covered, checksum) = payload.split_last_chunk()?;
    let (body, number) = covered.split_last_chunk()?;
    let version = Version::new(u16::from_le_bytes(*number)).ok()?;
    (CRC.checksum(covered).to_le_bytes() == *checksum).then_some((body, version))
}
