//! Reads small files, and writes them whole or not at all.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, ensure};
use vsockv_attestation::SecretFile;
use zeroize::Zeroizing;

const FILE_MAX_BYTES: usize = 1 << 20;

pub(crate) fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let bytes = File::open(path).map_err(Into::into).and_then(read_from);
    bytes.with_context(|| format!("cannot read {}", path.display()))
}

pub(crate) fn read_from(source: impl Read) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source
        .take(FILE_MAX_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= FILE_MAX_BYTES,
        "it is larger than 1 MiB; is it the right file?"
    );
    Ok(bytes)
}

/// The only line of the file that `flag` names.
pub(crate) fn read_password(flag: &str, path: &Path) -> anyhow::Result<Zeroizing<String>> {
    let read = || anyhow::Ok(SecretFile::read(path)?.password()?);
    read().with_context(|| format!("{flag} {}", path.display()))
}

/// Replaces `path` in one step, with a file that holds nothing secret.
pub(crate) fn publish(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let write = || -> io::Result<()> {
        // Renaming would put a file in the place of a device or a pipe.
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o644))
            .tempfile_in(path.parent().unwrap_or(Path::new(".")))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
