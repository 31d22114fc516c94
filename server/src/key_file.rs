//! The file of `seal-key file:PATH`, and of `vsockv unlock`.

use std::io;
use std::path::Path;

use vsockv_attestation::SecretFile;
use zeroize::Zeroizing;

/// Reads a key for sealed storage: exactly 32 bytes, or 64 hex digits. No error quotes the file,
/// or names it.
pub fn read_seal_key(path: &Path) -> io::Result<Zeroizing<[u8; 32]>> {
    let key = SecretFile::read(path)?.key();
    key.map_err(|cause| io::Error::new(io::ErrorKind::InvalidData, cause))
}
