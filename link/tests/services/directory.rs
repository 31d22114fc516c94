//! A volume and a real directory, joined by a pipe.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, thread};

use rustix::fs::{CWD, Mode, mkfifoat};
use tempfile::TempDir;
use vsockv_link::service::pipe;
use vsockv_link::storage::{Directory, Volume};

use crate::{PATIENCE, message, noise, read_all};

struct Site {
    folder: TempDir,
    directory: Arc<Directory>,
}

impl Site {
    fn new() -> io::Result<Self> {
        let folder = TempDir::new()?;
        let directory = Arc::new(Directory::open(&folder.path().join("a/store"))?);
        Ok(Self { folder, directory })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("a/store").join(name)
    }

    fn pipe(&self) -> io::Result<UnixStream> {
        let ((near, far), directory) = (pipe()?, Arc::clone(&self.directory));
        thread::spawn(move || directory.serve(far));
        Ok(near)
    }

    fn volume(&self) -> io::Result<Volume> {
        Volume::new(self.pipe()?, PATIENCE)
    }
}

fn kind<T>(outcome: io::Result<T>) -> Option<ErrorKind> {
    outcome.err().map(|error| error.kind())
}

#[test]
fn a_published_file_replaces_the_old_one_whole_and_is_private() -> io::Result<()> {
    let (site, bytes) = (Site::new()?, noise(9_000_001));
    let mut volume = site.volume()?;
    fs::write(site.path("snapshot"), "old")?;
    fs::write(site.path("snapshot.new"), noise(9_500_000))?;
    volume.remove("snapshot.new")?;
    volume.open("snapshot.new", 0)?;
    volume.append(&bytes[..5])?;
    volume.append(&bytes[5..])?;
    assert_eq!(read_all(&mut volume, "snapshot")?, b"old");
    volume.publish("snapshot")?;
    assert_eq!(volume.list()?, [("snapshot".into(), 9_000_001)]);
    assert!(fs::read(site.path("snapshot"))? == bytes);
    assert!(read_all(&mut volume, "snapshot")? == bytes);
    for (name, mode) in [("snapshot", 0o600), ("", 0o700)] {
        assert_eq!(
            fs::metadata(site.path(name))?.permissions().mode() & 0o777,
            mode
        );
    }
    Ok(())
}

#[test]
fn opening_cuts_a_file_and_never_pads_or_invents_one() -> io::Result<()> {
    let site = Site::new()?;
    let mut volume = site.volume()?;
    fs::write(site.path("log-1"), "whole, torn")?;
    assert_eq!(kind(volume.open("log-1", 12)), Some(ErrorKind::InvalidData));
    assert_eq!(kind(volume.open("log-2", 1)), Some(ErrorKind::InvalidData));
    assert_eq!(volume.list()?, [("log-1".into(), 11)]);
    for (keep_bytes, expected) in [(11, "whole, torn!"), (5, "whole!"), (0, "!")] {
        volume.open("log-1", keep_bytes)?;
        volume.append(b"!")?;
        volume.sync()?;
        assert_eq!(fs::read_to_string(site.path("log-1"))?, expected);
    }
    Ok(())
}

#[test]
fn a_reader_may_be_dropped_anywhere() -> io::Result<()> {
    let (site, bytes) = (Site::new()?, noise(3_000_000));
    let mut volume = site.volume()?;
    fs::write(site.path("snapshot"), &bytes)?;
    volume.open("log-1", 0)?;
    for count in [0, 1, 262_144, 1_000_000, 3_000_000] {
        let mut start = vec![0; count];
        volume.read("snapshot")?.read_exact(&mut start)?;
        assert!(start == bytes[..count]);
        volume.append(&bytes[..1_000_000])?;
    }
    assert!(read_all(&mut volume, "log-1")? == bytes[..1_000_000].repeat(5));
    assert_eq!(kind(volume.read("log-2")), Some(ErrorKind::NotFound));
    volume.remove("log-2")
}

#[test]
fn foreign_files_are_neither_listed_nor_reached() -> io::Result<()> {
    let site = Site::new()?;
    fs::create_dir(site.path("lost+found"))?;
    let names = ["notes", "snapshot.bak", "../snapshot"];
    for name in names {
        fs::write(site.path(name), "mine")?;
        let mut volume = site.volume()?;
        assert_eq!(volume.list()?, []);
        assert_eq!(kind(volume.remove(name)), Some(ErrorKind::InvalidInput));

        // The directory checks for itself, and ends the pipe.
        let (mut raw, mut replies) = (site.pipe()?, Vec::new());
        raw.set_read_timeout(Some(PATIENCE))?;
        raw.write_all(&[message(1, &[1, 0, 1, 0]), message(9, name.as_bytes())].concat())?;
        raw.read_to_end(&mut replies)?;
        assert_eq!(replies[..8], [129, 2, 0, 0, 0, 1, 0, 132]);
        assert_eq!(fs::read(site.path(name))?, b"mine");
    }
    Ok(())
}

#[test]
fn what_is_no_plain_file_is_an_error_and_is_left_alone() -> io::Result<()> {
    let site = Site::new()?;
    fs::write(site.path("../outside"), "mine")?;
    symlink("../outside", site.path("snapshot"))?;
    symlink("../absent", site.path("log-1"))?;
    mkfifoat(CWD, site.path("log-2"), Mode::RWXU)?;
    fs::create_dir(site.path("log-3"))?;
    let mut volume = site.volume()?;
    for name in ["snapshot", "log-1", "log-2", "log-3"] {
        let opened = volume.open(name, 0);
        for outcome in [opened, volume.read(name).map(drop), volume.list().map(drop)] {
            let cause = outcome.expect_err("it is refused").to_string();
            assert!(cause.contains("not a plain file"), "{cause}");
        }
    }
    assert_eq!(fs::read(site.path("../outside"))?, b"mine");
    assert!(!site.path("../absent").exists());
    Ok(())
}

#[test]
fn after_a_failed_append_nothing_succeeds_and_the_cause_is_told() -> io::Result<()> {
    let site = Site::new()?;
    fs::write(site.path("snapshot"), "good")?;
    let mut volume = site.volume()?;
    // No file is open, so these fail. There are more than the pipe holds.
    let failure = (0..64).try_for_each(|_| volume.append(&[0; 262_144]));
    let cause = failure.expect_err("a later append tells").to_string();
    assert!(cause.contains("kind 6"), "{cause}");
    assert!(volume.open("snapshot.new", 0).is_err());
    assert!(volume.sync().is_err() && volume.publish("snapshot").is_err());
    assert_eq!(site.volume()?.list()?, [("snapshot".into(), 4)]);
    Ok(())
}

#[test]
fn a_later_version_alone_is_refused_with_the_remedy() -> io::Result<()> {
    let (mut raw, mut reply) = (Site::new()?.pipe()?, Vec::new());
    raw.set_read_timeout(Some(PATIENCE))?;
    raw.write_all(&message(1, &[2, 0, 3, 0]))?;
    raw.read_to_end(&mut reply)?;
    assert!(reply[0] == 132 && reply.ends_with(b"upgrade the older side"));
    Ok(())
}

#[test]
fn a_directory_has_one_user_at_a_time_under_any_name() -> io::Result<()> {
    let Site { folder, directory } = Site::new()?;
    let (alias, identity) = (folder.path().join("alias"), directory.identity());
    symlink("a/store", &alias)?;
    assert_eq!(kind(Directory::open(&alias)), Some(ErrorKind::ResourceBusy));
    assert_ne!(Directory::open(folder.path())?.identity(), identity);
    drop(directory);
    assert_eq!(Directory::open(&alias)?.identity(), identity);
    Ok(())
}
