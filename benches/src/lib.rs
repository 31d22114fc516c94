//! Microbenchmarks of the parser, the framing and the keyspace.
//!
//! They are in `benches/`, and this library builds their input. Each one checks its result once
//! before it is timed. `cargo test --benches` runs those checks and one untimed iteration.

/// A request, as a client writes it.
pub fn request(words: &[&[u8]]) -> Vec<u8> {
    let mut bytes = format!("*{}\r\n", words.len()).into_bytes();
    bytes.extend(words.iter().flat_map(|word| bulk(word)));
    bytes
}

/// A bulk string.
pub fn bulk(word: &[u8]) -> Vec<u8> {
    [format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat()
}

/// A different 16-byte key for each number.
pub fn key(number: usize) -> Vec<u8> {
    format!("key:{number:012}").into_bytes()
}
