//! Puts requests on the wire in each way that the protocol allows, and in ways that it does not.

use fastrand::Rng;
use vsockv_tests::encode;

use crate::words::{BULK_MAX_BYTES, Word, pick};

/// The longest line that a server waits for the end of.
const LINE_MAX_BYTES: usize = 64 * 1024;
/// A request whose second word is still to come.
const START: &[u8] = b"*2\r\n$4\r\nECHO\r\n";
const NOT_NUMBERS: &str = "|x|+1|01|1 | 1|1.0|-|-0|2147483648|99999999999999999999";

/// A request as an array or inline, sometimes after an empty one, which gets no reply.
pub(crate) fn well_formed(random: &mut Rng, words: &[Word]) -> Vec<u8> {
    let mut wire = Vec::new();
    if random.u8(..50) == 0 {
        wire = pick(random, "\r\n|\n| \t\r\n|*0\r\n|*-1\r\n|*-77\r\n");
    }
    let escaped_bytes: usize = words.iter().map(|word| 4 * word.len() + 4).sum();
    if random.u8(..8) > 0 || escaped_bytes >= LINE_MAX_BYTES {
        wire.extend(encode(words));
        return wire;
    }
    for word in words {
        wire.extend(quote(random, word));
        wire.extend(pick(random, " | | |  |\t"));
    }
    wire.truncate(wire.len() - random.usize(..2));
    wire.extend(pick(random, "\r\n|\n"));
    wire
}

/// A request that gets a protocol error. A server must read all of it to find that out, or it
/// arrives in one piece, so the close that follows loses no reply.
pub(crate) fn malformed(random: &mut Rng) -> Vec<u8> {
    let bad_length = |length: &[u8]| [START, b"$", length, b"\r\nx\r\n"].concat();
    match random.u8(..12) {
        0 => endless(b'x'),
        1 => endless(b'*'),
        2 => endless_length(),
        3 | 4 => [b"*", &pick(random, NOT_NUMBERS)[..], b"\r\nPING\r\n"].concat(),
        5 | 6 => bad_length(&pick(random, NOT_NUMBERS)),
        7 => bad_length(&pick(random, &format!("-1|{}", BULK_MAX_BYTES + 1))),
        8 | 9 => {
            let marker = Some(random.u8(1..)).filter(|&byte| byte != b'$');
            [START, &[marker.unwrap_or(b'*')], b"1\r\nx\r\n"].concat()
        }
        _ => {
            let word = pick(random, r#""a|'a|"a"b|'a'b|"a\"|'a\'|a"|"a\"#);
            [b"ECHO ", &word[..], b"\r\nPING\r\n"].concat()
        }
    }
}

pub(crate) fn endless_length() -> Vec<u8> {
    [START, &endless(b'$')].concat()
}

fn endless(marker: u8) -> Vec<u8> {
    [vec![marker], vec![b'1'; LINE_MAX_BYTES]].concat()
}

fn quote(random: &mut Rng, word: &[u8]) -> Vec<u8> {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !br#""'\"#.contains(byte);
    match (word.iter().all(is_plain), random.u8(..4)) {
        (true, 0) => [b"'", word, b"'"].concat(),
        (true, 1..3) if !word.is_empty() => word.to_vec(),
        _ => format!("\"{}\"", word.escape_ascii()).into(),
    }
}
