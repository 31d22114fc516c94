//! A temporary directory for sealed files, and their key.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::Result;
use tempfile::TempDir;

use crate::address::Address;
use crate::programs::Program;

/// The name of the snapshot's file.
pub const SNAPSHOT: &str = "snapshot";

/// The content of each file, by its name.
pub type Files = BTreeMap<String, Vec<u8>>;

/// A directory, and a key file beside it. Dropping it removes both.
#[derive(Debug)]
pub struct Disk {
    folder: TempDir,
}

impl Disk {
    /// An empty directory and a random key.
    pub fn new() -> Result<Self> {
        let mut key = [0; 32];
        fastrand::fill(&mut key);
        Self::holding(&key, &Files::new())
    }

    /// Another directory that holds `files`, with the same key.
    pub fn with_files(&self, files: &Files) -> Result<Self> {
        Self::holding(&fs::read(self.key_file())?, files)
    }

    /// A directory that holds `files`, and a key file that holds `key`.
    pub fn holding(key: &[u8], files: &Files) -> Result<Self> {
        let folder = TempDir::new()?;
        let disk = Self { folder };
        let mut options = File::options();
        options.write(true).create_new(true).mode(0o600);
        options.open(disk.key_file())?.write_all(key)?;
        fs::create_dir(disk.directory())?;
        for (name, content) in files {
            fs::write(disk.directory().join(name), content)?;
        }
        Ok(disk)
    }

    /// Another directory that holds only a copy of this one's snapshot, with the same key.
    pub fn snapshot_alone(&self) -> Result<Self> {
        let snapshot = fs::read(self.directory().join(SNAPSHOT))?;
        self.with_files(&Files::from([(SNAPSHOT.to_owned(), snapshot)]))
    }

    /// Where the sealed files are.
    pub fn directory(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// Where the key is.
    pub fn key_file(&self) -> PathBuf {
        self.folder.path().join("key")
    }

    /// The value of `--seal-key` that names the key file.
    pub fn seal_key(&self) -> String {
        format!("file:{}", self.key_file().display())
    }

    /// The names of the files, in order.
    pub fn names(&self) -> Result<Vec<String>> {
        let entries = fs::read_dir(self.directory())?;
        let names = entries.map(|entry| Ok(entry?.file_name().display().to_string()));
        let mut names = names.collect::<Result<Vec<_>>>()?;
        names.sort();
        Ok(names)
    }

    /// Reads all files. It fails if one is removed meanwhile.
    pub fn files(&self) -> Result<Files> {
        let read = |name: String| {
            let content = fs::read(self.directory().join(&name))?;
            Ok((name, content))
        };
        self.names()?.into_iter().map(read).collect()
    }

    pub(crate) fn socket(&self, program: Program) -> Address {
        Address::Unix(self.folder.path().join(program.name()))
    }
}
