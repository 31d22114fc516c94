//! Packs the guest's only file system, as a cpio archive of the "newc" format.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::programs::{find_tool, output_of};

const FOLDER_MODE: usize = 0o040_755;
const FILE_MODE: usize = 0o100_755;
const LINK_MODE: usize = 0o120_777;
const LOADER_CACHE: &str = "/etc/ld.so.cache";

/// An archive with BusyBox, `init.sh`, the programs, and kernel modules to load in their order.
pub(super) fn pack(programs: &[PathBuf], modules: &[PathBuf]) -> Result<Vec<u8>> {
    let mut archive = Archive::default();
    for folder in ["/dev", "/proc", "/sys", "/tmp"] {
        archive.add(Path::new(folder), FOLDER_MODE, &[]);
    }
    archive.add(Path::new("/init"), FILE_MODE, include_bytes!("init.sh"));
    let busybox = find_tool("busybox", "install Debian's busybox-static")?;
    archive.copy_program(&busybox, Path::new("/bin/busybox"))?;
    if let Ok(cache) = fs::read(LOADER_CACHE) {
        archive.add(Path::new(LOADER_CACHE), FILE_MODE, &cache);
    }
    for (rank, module) in modules.iter().enumerate() {
        let name = module.file_name().unwrap_or_default().display();
        archive.copy(module, Path::new(&format!("/modules/{rank}-{name}")))?;
    }
    // Programs and libraries keep their paths, so that each finds the versions it has on the host.
    for program in programs {
        let path = fs::canonicalize(program)
            .with_context(|| format!("cannot put {} into the guest", program.display()))?;
        archive.copy_program(&path, &path)?;
        let link = Path::new("/programs").join(program.file_name().unwrap_or_default());
        archive.add(&link, LINK_MODE, path.as_os_str().as_bytes());
    }
    archive.append(b"TRAILER!!!", 0, &[]);
    Ok(archive.bytes)
}

#[derive(Default)]
struct Archive {
    bytes: Vec<u8>,
    paths: BTreeSet<PathBuf>,
}

impl Archive {
    fn copy_program(&mut self, source: &Path, target: &Path) -> Result<()> {
        // `ldd` fails for what loads no library: a static program, a script or data.
        let ldd = find_tool("ldd", "install Debian's libc-bin")?;
        let listing = output_of(Command::new(ldd).arg(source)).unwrap_or_default();
        for library in libraries(&listing) {
            self.copy(library, &without_parent_steps(library))?;
        }
        self.copy(source, target)
    }

    fn copy(&mut self, source: &Path, target: &Path) -> Result<()> {
        let content =
            fs::read(source).with_context(|| format!("cannot read {}", source.display()))?;
        self.add(target, FILE_MODE, &content);
        Ok(())
    }

    /// Adds an entry, after the folders above it: the kernel creates none by itself.
    fn add(&mut self, path: &Path, mode: usize, content: &[u8]) {
        let mut partial = PathBuf::new();
        let mut steps = path.components().skip(1).peekable();
        while let Some(step) = steps.next() {
            partial.push(step);
            if self.paths.insert(partial.clone()) {
                let name = partial.as_os_str().as_bytes();
                match steps.peek() {
                    Some(_) => self.append(name, FOLDER_MODE, &[]),
                    None => self.append(name, mode, content),
                }
            }
        }
    }

    fn append(&mut self, name: &[u8], mode: usize, content: &[u8]) {
        // Inode, mode, owner, group, links, time, size, four device numbers, name size, checksum.
        let inode = self.paths.len();
        let fields = [
            inode,
            mode,
            0,
            0,
            1,
            0,
            content.len(),
            0,
            0,
            0,
            0,
            name.len() + 1,
            0,
        ];
        let header = fields.map(|field| format!("{field:08x}")).concat();
        self.append_padded(&[b"070701", header.as_bytes(), name, b"\0"].concat());
        self.append_padded(content);
    }

    fn append_padded(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
    }
}

/// The files in a listing by `ldd`, the loader among them.
fn libraries(listing: &str) -> impl Iterator<Item = &Path> {
    listing.lines().filter_map(|line| {
        let (path, _address) = line[line.find('/')?..].rsplit_once(" (")?;
        Some(Path::new(path))
    })
}

/// Resolves `..` by the text alone, which is how the guest, free of the host's links, sees it.
fn without_parent_steps(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for step in path.components() {
        if step == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(step);
        }
    }
    resolved
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_libraries_and_the_loader() {
        let listing = "\tlinux-vdso.so.1 (0x7f)\n\
                       \tlibssl.so.3 => /my peers/bin/../lib/libssl.so.3 (0x7e)\n\
                       \t/lib64/ld-linux-x86-64.so.2 (0x7d)\n";
        let found: Vec<PathBuf> = libraries(listing).map(without_parent_steps).collect();
        let expected = ["/my peers/lib/libssl.so.3", "/lib64/ld-linux-x86-64.so.2"];
        assert_eq!(found, expected.map(PathBuf::from));
    }
}
