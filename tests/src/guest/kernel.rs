//! The guest's kernel: Debian's, unpacked into a cache and never installed.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::process::Process;
use crate::programs::output_of;

const FOLDER_VARIABLE: &str = "VSOCKV_GUEST_KERNEL";
/// A meta-package of Debian 12, which depends on the current build of that kernel.
const PACKAGE: &str = "linux-image-6.12-cloud-amd64";
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(600);

/// An unpacked kernel package.
pub(super) struct Kernel {
    folder: PathBuf,
}

impl Kernel {
    /// Finds the kernel, and downloads it if need be.
    pub(super) fn locate() -> Result<Self> {
        if let Some(folder) = env::var_os(FOLDER_VARIABLE) {
            return Ok(Self {
                folder: folder.into(),
            });
        }
        let cache = env::var_os("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".cache")))
            .context("there is no folder to cache a kernel in: set XDG_CACHE_HOME")?
            .join("vsockv");
        let folder = cache.join(PACKAGE);
        if !folder.exists() {
            download(&cache, &folder).with_context(|| {
                format!(
                    "cannot get {PACKAGE}: on Debian 12 run `apt-get update`; elsewhere unpack \
                     that kernel with `dpkg-deb -x` and set {FOLDER_VARIABLE} to the folder"
                )
            })?;
        }
        Ok(Self { folder })
    }

    /// The file to boot.
    pub(super) fn image(&self) -> Result<PathBuf> {
        entry_starting(&self.folder.join("boot"), "vmlinuz-")
    }

    /// A module, compressed or not, from a folder such as `drivers/misc`.
    pub(super) fn module(&self, folder: &str, name: &str) -> Result<PathBuf> {
        let release = entry_starting(&self.folder.join("lib/modules"), "")
            .or_else(|_| entry_starting(&self.folder.join("usr/lib/modules"), ""))?;
        entry_starting(&release.join("kernel").join(folder), &format!("{name}.ko"))
    }
}

fn download(cache: &Path, folder: &Path) -> Result<()> {
    let mut apt_cache = Command::new("apt-cache");
    let dependencies = output_of(apt_cache.env("LC_ALL", "C").args(["depends", PACKAGE]))?;
    let build = dependencies
        .lines()
        .find_map(|line| line.trim().strip_prefix("Depends: "))
        .context("apt knows no build of it")?;

    fs::create_dir_all(cache)?;
    let work = TempDir::new_in(cache)?;
    let mut apt_get = Command::new("apt-get");
    Process::run(
        apt_get.current_dir(&work).args(["download", "-qq", build]),
        DOWNLOAD_TIMEOUT,
    )?;
    let package = entry_starting(work.path(), "linux-image-")?;
    let unpacked = work.path().join("unpacked");
    output_of(
        Command::new("dpkg-deb")
            .arg("-x")
            .arg(package)
            .arg(&unpacked),
    )?;

    // The cache appears whole or not at all. Losing the race to another test is no failure.
    match fs::rename(unpacked, folder) {
        Err(_) if folder.exists() => Ok(()),
        outcome => Ok(outcome?),
    }
}

fn entry_starting(folder: &Path, prefix: &str) -> Result<PathBuf> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .find(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
        .with_context(|| format!("the guest's kernel lacks {}/{prefix}*", folder.display()))
}
