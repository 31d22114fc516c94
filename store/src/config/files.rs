//! Reads redis.conf, the files that it includes, and slot maps. Nothing else in this crate opens a file.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{ConfigError, Setting, Settings};
use crate::cluster::{MapError, SlotMap};
use crate::glob;

const FILE_MAX_BYTES: u64 = 1024 * 1024;
const FILES_MAX: usize = 1024;
const DEPTH_MAX: usize = 16;

impl Settings {
    /// Like [`Settings::load`], for the file at `path`, which may include others. A path with
    /// wildcards stands for all the files that it matches.
    pub fn load_file(&mut self, path: &Path) -> Result<(), ConfigError> {
        let mut paths = expand(path).map_err(|cause| unreadable(path, &cause))?;
        if paths.is_empty() {
            paths.push(path.into());
        }
        Loader::default().load_all(self, &paths)
    }
}

impl SlotMap {
    /// Reads a file that holds a map with at least one node. The errors do not name the file.
    pub fn read(path: &Path) -> Result<Self, MapError> {
        let text = File::open(path).and_then(read_whole);
        let text = text.map_err(|cause| MapError(format!("cannot read it: {cause}")))?;
        if text.contains(&0) {
            return Err(MapError(
                "it holds a zero byte, as UTF-16 does; save it as UTF-8".into(),
            ));
        }
        // Its comments may be in any encoding.
        let map = Some(Self::parse(&String::from_utf8_lossy(&text))?).filter(|it| !it.is_empty());
        map.ok_or_else(|| MapError("it has no nodes, so slots 0-16383 have none".into()))
    }
}

fn read_whole(file: File) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    match file.take(FILE_MAX_BYTES + 1).read_to_end(&mut text)? as u64 {
        ..=FILE_MAX_BYTES => Ok(text),
        _ => Err(io::Error::other(
            "it is larger than 1 MiB, so it is hardly the right file",
        )),
    }
}

#[derive(Default)]
struct Loader {
    /// The device and inode of each file that is being read, since a file has many names.
    unfinished: Vec<(u64, u64)>,
    files_opened: usize,
}

impl Loader {
    fn load_all(&mut self, settings: &mut Settings, paths: &[PathBuf]) -> Result<(), ConfigError> {
        let outcomes = paths.iter().map(|path| self.load(settings, path));
        outcomes.fold(Ok(()), Result::and)
    }

    fn load(&mut self, settings: &mut Settings, path: &Path) -> Result<(), ConfigError> {
        let text = self.open(path).map_err(|cause| unreadable(path, &cause))?;
        let outcome = settings.load_text(&text, &mut |settings, pattern| {
            let found = locate(pattern.as_ref(), path, settings);
            let paths = found.map_err(|cause| unreadable(pattern.as_ref(), &cause))?;
            self.load_all(settings, &paths)
        });
        self.unfinished.pop();
        outcome.map_err(|error| error.in_file(path))
    }

    fn open(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        let refuse = |reason: &str| Err(io::Error::other(reason));
        self.files_opened += 1;
        if self.files_opened > FILES_MAX || self.unfinished.len() >= DEPTH_MAX {
            return refuse(&format!(
                "there are more than {FILES_MAX} files, or {DEPTH_MAX} levels of them; join some"
            ));
        }
        let file = File::open(path)?;
        let identity = file.metadata().map(|found| (found.dev(), found.ino()))?;
        if self.unfinished.contains(&identity) {
            return refuse("it would include itself; remove this line, or narrow its pattern");
        }
        let text = read_whole(file)?;
        self.unfinished.push(identity);
        Ok(text)
    }
}

fn unreadable(path: &Path, cause: &io::Error) -> ConfigError {
    let path = path.display();
    ConfigError::new(format!(
        "cannot read the configuration file {path}: {cause}"
    ))
}

/// The files that an `include` names. A relative path starts where Redis would be, which is in
/// `dir`. If nothing is there, it starts beside the file that names it.
fn locate(pattern: &Path, including: &Path, settings: &Settings) -> io::Result<Vec<PathBuf>> {
    let dir = Setting::find(b"dir").map(|dir| PathBuf::from(dir.show(settings)));
    for start in [dir.as_deref(), including.parent()].into_iter().flatten() {
        let paths = expand_from(start, pattern)?;
        if !paths.is_empty() {
            return Ok(paths);
        }
    }
    match has_wildcard(pattern.as_os_str().as_bytes()) {
        true => Ok(Vec::new()),
        false => Err(io::Error::other("there is no such file")),
    }
}

fn expand(pattern: &Path) -> io::Result<Vec<PathBuf>> {
    expand_from(Path::new(""), pattern)
}

/// The paths that exist and match, in order. A wildcard matches no folder at the end of the path.
fn expand_from(start: &Path, pattern: &Path) -> io::Result<Vec<PathBuf>> {
    let literal = start.join(pattern);
    if is_present(fs::symlink_metadata(&literal))?.is_some() {
        return Ok(vec![literal]);
    }
    let mut paths = vec![start.to_owned()];
    for part in pattern {
        if !has_wildcard(part.as_bytes()) {
            paths.iter_mut().for_each(|path| path.push(part));
            continue;
        }
        for folder in std::mem::take(&mut paths) {
            add_matches(&folder, part.as_bytes(), &mut paths)?;
        }
    }
    let mut files = Vec::new();
    for path in paths {
        if is_present(fs::symlink_metadata(&path))?.is_some() && !path.is_dir() {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

fn add_matches(folder: &Path, pattern: &[u8], paths: &mut Vec<PathBuf>) -> io::Result<()> {
    // A shell's `[!a]` is Redis's `[^a]`.
    let mut pattern = pattern.to_vec();
    for at in 1..pattern.len() {
        if pattern[at - 1..=at] == *b"[!" {
            pattern[at] = b'^';
        }
    }
    let entries = is_present(fs::read_dir(Path::new(".").join(folder)))?;
    for entry in entries.into_iter().flatten() {
        let name = entry?.file_name();
        let is_hidden = name.as_bytes().starts_with(b".") && !pattern.starts_with(b".");
        if !is_hidden && glob::matches(&pattern, name.as_bytes()) {
            paths.push(folder.join(name));
        }
        if paths.len() > FILES_MAX {
            let reason = format!("it matches more than {FILES_MAX} names; narrow it");
            return Err(io::Error::other(reason));
        }
    }
    Ok(())
}

/// Only absence is passed over: a folder that cannot be read may hold settings that matter.
fn is_present<T>(found: io::Result<T>) -> io::Result<Option<T>> {
    match found {
        Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        found => found.map(Some),
    }
}

fn has_wildcard(pattern: &[u8]) -> bool {
    pattern.iter().any(|byte| b"*?[".contains(byte))
}
