//! A store's files on a disk. Every one is reached through the directory's own descriptor, and no
//! symbolic link in it is followed.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::num::NonZero;
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::{self, Advice, AtFlags, Dir, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

use super::Name;
use super::message::FILES_MAX;

/// A program that is ending frees the lock a moment after its successor may have begun.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);
const LOCK_PAUSE: Duration = Duration::from_millis(10);
/// The disk starts on each such part of a file while the next arrives.
const WRITE_BACK_BYTES: u64 = 4 * 1024 * 1024;
/// No sync has more than this to write, so even on a slow disk none seems to stall.
const UNSYNCED_MAX_BYTES: u64 = 64 * 1024 * 1024;

/// A directory that this program alone keeps a store in, until it is dropped or the program ends.
pub struct Directory {
    handle: File,
    identity: [u8; 16],
}

impl Directory {
    /// Makes the directory if need be, and locks it.
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::try_open(path).map_err(failed("keep files in", &path.display().to_string()))
    }

    fn try_open(path: &Path) -> io::Result<Self> {
        let path = &std::path::absolute(path)?;
        let missing = path.ancestors().take_while(|path| !path.exists()).count();
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let handle = File::from(fs::open(path, flags, Mode::empty())?);
        // A file is only as durable as the path to it.
        for parent in path.canonicalize()?.ancestors().skip(1).take(missing) {
            File::open(parent)?.sync_all()?;
        }
        lock(&handle)?;
        let Stat { st_dev, st_ino, .. } = fs::fstat(&handle)?;
        let identity = (u128::from(st_dev) << 64 | u128::from(st_ino)).to_le_bytes();
        Ok(Self { handle, identity })
    }

    /// What tells it from every other directory on this machine.
    pub fn identity(&self) -> [u8; 16] {
        self.identity
    }

    /// Anything but a plain file under one of the store's names is an error: if it were left out,
    /// the store might seem to be empty.
    pub(super) fn list(&self) -> io::Result<Vec<(String, u64)>> {
        let unlisted = |cause: Errno| failed("list", "the directory")(cause);
        let mut files = Vec::new();
        for entry in Dir::read_from(&self.handle).map_err(unlisted)? {
            let entry = entry.map_err(unlisted)?;
            let Some(name) = Name::new(entry.file_name().to_bytes()).map(Name::as_str) else {
                continue;
            };
            let size = match fs::statat(&self.handle, name, AtFlags::SYMLINK_NOFOLLOW) {
                // The other lane has just removed it.
                Err(Errno::NOENT) => continue,
                found => found.map_err(io::Error::from).and_then(plain_size),
            };
            if files.len() == FILES_MAX {
                let cause = format!("the directory holds over {FILES_MAX} of a store's files");
                return Err(io::Error::other(cause));
            }
            files.push((name.to_owned(), size.map_err(failed("list", name))?));
        }
        files.sort();
        files.dedup_by(|(one, _), (other, _)| one == other);
        Ok(files)
    }

    pub(super) fn read(&self, name: Name<'_>) -> io::Result<File> {
        let opened = self.open_file(name, OFlags::RDONLY);
        let (file, _) = opened.map_err(failed("read", name.as_str()))?;
        let _ = fs::fadvise(&file, 0, None, Advice::Sequential);
        Ok(file)
    }

    pub(super) fn append_to(&self, name: Name<'_>, keep_bytes: u64) -> io::Result<Appender<'_>> {
        let file = self.cut(name, keep_bytes);
        Ok(Appender {
            directory: self,
            file: file.map_err(failed("open", name.as_str()))?,
            name: name.to_string(),
            is_name_durable: false,
            length: keep_bytes,
            written_back: keep_bytes,
            synced: keep_bytes,
        })
    }

    pub(super) fn remove(&self, name: Name<'_>) -> io::Result<()> {
        let outcome = match fs::unlinkat(&self.handle, name.as_str(), AtFlags::empty()) {
            Ok(()) => self.handle.sync_all(),
            Err(Errno::NOENT) => Ok(()),
            Err(cause) => Err(cause.into()),
        };
        outcome.map_err(failed("remove", name.as_str()))
    }

    fn cut(&self, name: Name<'_>, keep_bytes: u64) -> io::Result<File> {
        let short = |state: String| {
            let cause = format!("it {state}, and should have {keep_bytes} bytes");
            Err(io::Error::new(ErrorKind::InvalidData, cause))
        };
        let mut flags = OFlags::WRONLY;
        flags.set(OFlags::CREATE, keep_bytes == 0);
        match self.open_file(name, flags) {
            Err(cause) if cause.kind() == ErrorKind::NotFound && keep_bytes > 0 => {
                short("is missing".into())
            }
            Err(cause) => Err(cause),
            Ok((_, size)) if size < keep_bytes => short(format!("has {size} bytes")),
            Ok((file, size)) if size == keep_bytes => Ok(file),
            Ok((file, _)) => file.set_len(keep_bytes).map(|()| file),
        }
    }

    /// A plain file, and its size.
    fn open_file(&self, name: Name<'_>, flags: OFlags) -> io::Result<(File, u64)> {
        // Opening a FIFO would wait for its other end.
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = match fs::openat(&self.handle, name.as_str(), flags, Mode::RUSR | Mode::WUSR) {
            Err(Errno::LOOP | Errno::NXIO | Errno::ISDIR) => return Err(not_plain()),
            opened => File::from(opened?),
        };
        let size = plain_size(fs::fstat(&file)?)?;
        Ok((file, size))
    }
}

/// A file that grows at its end. After any error it must not be used again: a second sync may
/// succeed although the bytes of the first are lost.
pub(super) struct Appender<'a> {
    directory: &'a Directory,
    file: File,
    name: String,
    is_name_durable: bool,
    length: u64,
    /// The lengths at which the disk was last set to work, and last waited for.
    written_back: u64,
    synced: u64,
}

impl Appender<'_> {
    pub(super) fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let written = self.file.write_all_at(bytes, self.length);
        written.map_err(failed("write", &self.name))?;
        self.length += bytes.len() as u64;
        let fresh_bytes = self.length - self.written_back;
        if self.length - self.synced >= UNSYNCED_MAX_BYTES {
            self.sync_data()?;
        } else if fresh_bytes >= WRITE_BACK_BYTES {
            // On dirty pages this advice starts the writing, and does not wait for it.
            let length = NonZero::new(fresh_bytes);
            let _ = fs::fadvise(&self.file, self.written_back, length, Advice::DontNeed);
            self.written_back = self.length;
        }
        Ok(())
    }

    pub(super) fn sync(&mut self) -> io::Result<()> {
        self.sync_data()?;
        if !self.is_name_durable {
            self.sync_name()?;
        }
        Ok(())
    }

    pub(super) fn publish(&mut self, name: Name<'_>) -> io::Result<()> {
        self.sync_data()?;
        let handle = &self.directory.handle;
        fs::renameat(handle, &self.name, handle, name.as_str())
            .map_err(failed("rename", &self.name))?;
        self.name = name.to_string();
        self.sync_name()
    }

    fn sync_data(&mut self) -> io::Result<()> {
        self.file.sync_data().map_err(failed("sync", &self.name))?;
        (self.written_back, self.synced) = (self.length, self.length);
        Ok(())
    }

    fn sync_name(&mut self) -> io::Result<()> {
        (self.directory.handle.sync_all()).map_err(failed("sync the name of", &self.name))?;
        self.is_name_durable = true;
        Ok(())
    }
}

fn lock(handle: &File) -> io::Result<()> {
    let started = Instant::now();
    loop {
        match handle.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(cause)) => return Err(cause),
            Err(TryLockError::WouldBlock) if started.elapsed() >= LOCK_PATIENCE => {
                let cause = "another program is using it; stop that, or choose another directory";
                return Err(io::Error::new(ErrorKind::ResourceBusy, cause));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
        }
    }
}

fn plain_size(found: Stat) -> io::Result<u64> {
    let is_plain = FileType::from_raw_mode(found.st_mode) == FileType::RegularFile;
    let size = u64::try_from(found.st_size).ok().filter(|_| is_plain);
    size.ok_or_else(not_plain)
}

fn not_plain() -> io::Error {
    io::Error::other("it is not a plain file, and links are not followed; move it away")
}

/// Says what could not be done to what, and keeps the kind of the error.
pub(super) fn failed<E: Into<io::Error>>(verb: &str, name: &str) -> impl FnOnce(E) -> io::Error {
    move |cause| {
        let cause: io::Error = cause.into();
        io::Error::new(cause.kind(), format!("cannot {verb} {name}: {cause}"))
    }
}
