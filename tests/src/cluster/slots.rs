//! The slots of keys, worked out with no code of the server's.

use std::ops::RangeInclusive;

/// How many slots a cluster has.
pub const SLOT_COUNT: u16 = 16384;

/// The slot of a key: CRC-16/XMODEM of its hash tag, or of all of it if it has none.
pub fn slot_of(key: impl AsRef<[u8]>) -> u16 {
    let key = key.as_ref();
    let tag = key.iter().position(|&byte| byte == b'{').and_then(|open| {
        let rest = &key[open + 1..];
        Some(&rest[..rest.iter().position(|&byte| byte == b'}')?])
    });
    let hashed = tag.filter(|tag| !tag.is_empty()).unwrap_or(key);
    let shift = |crc: u16, _| (crc << 1) ^ if crc & 0x8000 == 0 { 0 } else { 0x1021 };
    let add = |crc: u16, &byte: &u8| (0..8).fold(crc ^ (u16::from(byte) << 8), shift);
    hashed.iter().fold(0, add) % SLOT_COUNT
}

/// The slots of the node at `place`, when `count` nodes have one even range each.
pub fn share(place: usize, count: usize) -> RangeInclusive<u16> {
    let start = |place| usize::from(SLOT_COUNT) * place / count;
    let start = |place| u16::try_from(start(place)).expect("the place is below the count");
    start(place)..=start(place + 1) - 1
}

/// A key in one of `slots`. It is a hash tag alone, so any suffix leaves it in the same slot.
pub fn key_in(slots: RangeInclusive<u16>) -> String {
    let mut keys = (0..u32::MAX).map(|number| format!("{{{number}}}"));
    keys.find(|key| slots.contains(&slot_of(key)))
        .unwrap_or_else(|| panic!("{slots:?} holds no slot"))
}
