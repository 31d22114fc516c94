//! Builds RDB byte by byte, with nothing from the code under test.

use std::sync::LazyLock;

/// An element of a listpack or a ziplist.
#[derive(Clone, Copy)]
pub(crate) enum Item<'a> {
    Int(i64),
    Str(&'a str),
}

pub(crate) fn checksum(bytes: &[u8]) -> [u8; 8] {
    const POLYNOMIAL: u64 = 0x95ac_9329_ac4b_c9b5;
    static TABLE: LazyLock<[u64; 256]> = LazyLock::new(|| {
        let shift = |crc: u64, _| (crc >> 1) ^ ((crc & 1) * POLYNOMIAL);
        std::array::from_fn(|byte| (0..8).fold(byte as u64, shift))
    });
    let table = &*TABLE;
    let step = |crc: u64, byte: &u8| table[usize::from(crc.to_le_bytes()[0] ^ byte)] ^ (crc >> 8);
    bytes.iter().fold(0, step).to_le_bytes()
}

pub(crate) fn payload(body: &[u8], version: u16) -> Vec<u8> {
    let covered = [body, &version.to_le_bytes()].concat();
    [&covered[..], &checksum(&covered)].concat()
}

pub(crate) fn file(header: &str, records: &[u8]) -> Vec<u8> {
    let covered = [header.as_bytes(), records, &[0xff]].concat();
    [&covered[..], &checksum(&covered)].concat()
}

/// A key's record in a file. `body` is a tag and its value.
pub(crate) fn key(name: &str, body: &[u8]) -> Vec<u8> {
    [&body[..1], &string(name), &body[1..]].concat()
}

pub(crate) fn length(length: u64) -> Vec<u8> {
    match (u8::try_from(length), u32::try_from(length)) {
        (Ok(short @ ..64), _) => vec![short],
        (_, Ok(long)) => [&[0x80][..], &long.to_be_bytes()].concat(),
        _ => [&[0x81][..], &length.to_be_bytes()].concat(),
    }
}

pub(crate) fn lengths(all: &[u64]) -> Vec<u8> {
    all.iter().copied().flat_map(length).collect()
}

pub(crate) fn string(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&length(bytes.as_ref().len() as u64), bytes.as_ref()].concat()
}

pub(crate) fn strings(all: &[&str]) -> Vec<u8> {
    all.iter().flat_map(string).collect()
}

/// A tag and one string.
pub(crate) fn packed(tag: u8, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [vec![tag], string(bytes)].concat()
}

/// A compressed string of `1 + 264 * repeats` times `byte`.
pub(crate) fn compressed(byte: u8, repeats: usize) -> Vec<u8> {
    let tokens = [vec![0, byte], [0xe0, 0xff, 0].repeat(repeats)].concat();
    let sizes = lengths(&[tokens.len() as u64, 1 + 264 * repeats as u64]);
    [vec![0xc3], sizes, tokens].concat()
}

fn little(value: usize, width: usize) -> Vec<u8> {
    value.to_le_bytes()[..width].into()
}

/// Its strings are under 64 bytes.
pub(crate) fn listpack(items: &[Item<'_>]) -> Vec<u8> {
    let mut body = Vec::new();
    for item in items {
        let element = match *item {
            Item::Int(small @ 0..128) => vec![small.to_le_bytes()[0]],
            Item::Int(value) => [&[0xf4][..], &value.to_le_bytes()].concat(),
            Item::Str(text) => [little(0x80 + text.len(), 1), text.into()].concat(),
        };
        body.extend([&element[..], &little(element.len(), 1)].concat());
    }
    let header = [little(body.len() + 7, 4), little(items.len(), 2)].concat();
    [header, body, vec![0xff]].concat()
}

/// A length in a zipmap, or the size of a ziplist's previous element.
fn old_length(length: usize) -> Vec<u8> {
    match length {
        ..254 => little(length, 1),
        _ => [vec![254], little(length, 4)].concat(),
    }
}

pub(crate) fn ziplist(items: &[Item<'_>]) -> Vec<u8> {
    let (mut body, mut last) = (Vec::new(), 0);
    for item in items {
        let element = match *item {
            Item::Int(small @ 0..=12) => vec![0xf1 + small.to_le_bytes()[0]],
            Item::Int(value) => {
                let forms = [(0xfe, 1), (0xc0, 2), (0xf0, 3), (0xd0, 4)];
                let fits = |form: &(u8, usize)| matches!(value >> (8 * form.1 - 1), 0 | -1);
                let (first, width) = forms.into_iter().find(fits).unwrap_or((0xe0, 8));
                [&[first][..], &value.to_le_bytes()[..width]].concat()
            }
            Item::Str(text) => match u16::try_from(text.len()) {
                Ok(middle @ 64..16_384) => {
                    [&(0x4000 | middle).to_be_bytes(), text.as_bytes()].concat()
                }
                _ => string(text),
            },
        };
        let element = [old_length(last), element].concat();
        last = element.len();
        body.extend(element);
    }
    let sizes = [body.len() + 11, body.len() + 10 - last].map(|size| little(size, 4));
    [sizes.concat(), little(items.len(), 2), body, vec![0xff]].concat()
}

/// Each value is followed by two spare bytes.
pub(crate) fn zipmap(pairs: &[(&str, &str)]) -> Vec<u8> {
    let mut bytes = little(pairs.len(), 1);
    for &(name, value) in pairs {
        bytes.extend([old_length(name.len()), name.into(), old_length(value.len())].concat());
        bytes.extend([b"\x02", value.as_bytes(), b"??"].concat());
    }
    [bytes, vec![0xff]].concat()
}

pub(crate) fn intset(width: usize, members: &[i64]) -> Vec<u8> {
    let body = members
        .iter()
        .flat_map(|it| it.to_le_bytes()[..width].to_vec());
    [little(width, 4), little(members.len(), 4), body.collect()].concat()
}

/// The ID `millis-0`, as nodes and pending lists have it.
pub(crate) fn id(millis: u64) -> Vec<u8> {
    [millis.to_be_bytes(), [0; 8]].concat()
}

/// A stream's node, whose entries `millis-0` each have the field `f`.
pub(crate) fn node(base: u32, entries: &[i64]) -> Vec<u8> {
    use Item::{Int, Str};
    let count = entries.len().try_into().unwrap_or(0);
    let mut items = vec![Int(count), Int(0), Int(1), Str("f"), Int(0)];
    for millis in entries {
        items.extend([
            Int(2),
            Int(millis - i64::from(base)),
            Int(0),
            Str("v"),
            Int(4),
        ]);
    }
    [string(id(base.into())), string(listpack(&items))].concat()
}

/// A group's pending list, and its consumers as streams before Redis 7.2 have them.
pub(crate) fn pending(ids: &[u64], consumers: &[(&str, &[u64])]) -> Vec<u8> {
    const MOMENT: [u8; 8] = 1_700_000_000_000i64.to_le_bytes();
    let mut bytes = length(ids.len() as u64);
    for &millis in ids {
        bytes.extend([id(millis), MOMENT.into(), length(3)].concat());
    }
    bytes.extend(length(consumers.len() as u64));
    for &(name, own) in consumers {
        bytes.extend([string(name), MOMENT.into(), length(own.len() as u64)].concat());
        bytes.extend(own.iter().copied().flat_map(id));
    }
    bytes
}

/// The ID of a module's type.
pub(crate) fn module(name: &str) -> Vec<u8> {
    const LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    let add = |id: u64, letter| id << 6 | LETTERS.find(letter).unwrap_or(0) as u64;
    length(name.chars().fold(0, add) << 10 | 3)
}
