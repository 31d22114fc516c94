//! The storage protocol, the directory behind it, and the link that carries pipes.

mod carrier;
mod codec;
mod directory;
mod liars;

use std::io::{self, Read};
use std::time::Duration;

use vsockv_link::storage::Volume;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

fn noise(count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    fastrand::Rng::with_seed(count as u64).fill(&mut bytes);
    bytes
}

fn read_all(volume: &mut Volume, name: &str) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    volume.read(name)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A message as the specification lays it out.
fn message(kind: u8, payload: &[u8]) -> Vec<u8> {
    let length = u32::try_from(payload.len()).expect("it is short");
    [&[kind][..], &length.to_le_bytes(), payload].concat()
}
