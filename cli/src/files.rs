//! Reads small files, and writes them whole or not at all.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, ensure};
use tempfile::NamedTempFile;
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
        let mut file = draft(path, 0o644)?;
        file.write_all(bytes)?;
        finish(file, path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// An empty file beside `path`, which is removed unless it is given to [`finish`].
pub(crate) fn draft(path: &Path, mode: u32) -> io::Result<NamedTempFile> {
    // Renaming would put a file in the place of a device or a pipe.
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    // So that a missing folder is not reported with the draft's name.
    folder_of(path).metadata()?;
    tempfile::Builder::new()
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder_of(path))
}

/// Puts the draft in the place of `path`, in one step and durably.
pub(crate) fn finish(draft: NamedTempFile, path: &Path) -> io::Result<()> {
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    File::open(folder_of(path))?.sync_all()
}

fn folder_of(path: &Path) -> &Path {
    let named = path.parent().filter(|it| !it.as_os_str().is_empty());
    named.unwrap_or(Path::new("."))
}
