//! Files that are not as the server left them are refused, with the cause, and left as they are.

use anyhow::{Context, Result, ensure};
use vsockv_tests::storage::{ALWAYS, Disk, Files, Keeper, SNAPSHOT, Sealed};

use crate::parts::{PREFIX_BYTES, Parts, TAG_BYTES, VERSION_AT, logs};
use crate::{KEEPERS, ONE_WORKER, random_bytes, refusal, run, sample, stored};

const UNAUTHENTIC: &str = "fails authentication";
const MISNAMED: &str = "renamed or reordered";

/// A snapshot of several chunks and three logs of several records, which load as they are.
struct Store {
    disk: Disk,
    files: Files,
    logs: [String; 3],
}

impl Store {
    fn new() -> Result<Self> {
        Self::on(Disk::new()?)
    }

    fn on(disk: Disk) -> Result<Self> {
        let sealed = Sealed::open(disk, Keeper::Server, &ALWAYS)?;
        sample::store(&mut sealed.client()?)?;
        run(&mut sealed.client()?, "SAVE")?;
        write_some(&sealed)?;
        Self::continuing(sealed.crash()?)
    }

    /// Adds the second and the third log.
    fn continuing(disk: Disk) -> Result<Self> {
        let mut sealed = Sealed::open(disk, Keeper::Server, &ALWAYS)?;
        write_some(&sealed)?;
        sealed.restart_server()?;
        write_some(&sealed)?;
        let (state, disk) = (sealed.state()?, sealed.crash()?);
        let files = disk.files()?;
        stored(disk.with_files(&files)?)?.check_equals(&state)?;
        let logs = logs(&files).try_into().ok().context("not three logs")?;
        Ok(Self { disk, files, logs })
    }

    /// The same store, with a history of its own from the second log on.
    fn fork(&self) -> Result<Self> {
        let mut files = self.files.clone();
        files.retain(|name, _| !self.logs[1..].contains(name));
        Self::continuing(self.disk.with_files(&files)?)
    }

    /// The snapshot, a log that another follows, and the last log.
    fn one_of_each(&self) -> [&str; 3] {
        [SNAPSHOT, &self.logs[1], &self.logs[2]]
    }

    fn parts(&self, name: &str) -> Result<Parts> {
        Parts::of(&self.files[name])
    }

    /// Fails unless the files, with `content` in place of one, are refused for `cause`.
    fn check_replaced(&self, name: &str, content: Vec<u8>, cause: &[&str]) -> Result<()> {
        self.check_changed(cause, |files| drop(files.insert(name.to_owned(), content)))
    }

    fn check_changed(&self, cause: &[&str], change: impl FnOnce(&mut Files)) -> Result<()> {
        let mut files = self.files.clone();
        change(&mut files);
        check_refused(self.disk.with_files(&files)?, Keeper::Server, cause)
    }
}

/// Each write waits for its reply, and so has a chunk of its own.
fn write_some(sealed: &Sealed) -> Result<()> {
    let mut client = sealed.client()?;
    let push = |_| {
        run(
            &mut client,
            &format!("RPUSH steps {}", fastrand::u32(1000..9999)),
        )
    };
    (0..4).try_for_each(push)
}

fn check_refused(disk: Disk, keeper: Keeper, cause: &[&str]) -> Result<()> {
    let before = disk.files()?;
    let sealed = Sealed::launch(disk, keeper, &[&ALWAYS[..], &ONE_WORKER].concat())?;
    let log = refusal(&sealed)?;
    let names_it = |line: &str| cause.iter().all(|words| line.contains(words));
    ensure!(
        log.lines().any(names_it),
        "the cause is not {cause:?}:\n{log}"
    );
    ensure!(sealed.crash()?.files()? == before, "a file was changed");
    Ok(())
}

#[test]
fn a_changed_byte_in_any_part_of_any_file() -> Result<()> {
    let store = Store::new()?;
    for name in store.one_of_each() {
        let parts = store.parts(name)?;
        // The header's narrowest fields come first.
        let in_header = (0..parts.header.len()).filter(|at| *at < 16 || at % 8 == 7);
        let mut offsets = Vec::from_iter(in_header.chain([parts.header.len() - 1]));
        let chunks = Vec::from_iter(parts.starts().into_iter().zip(&parts.chunks));
        for (start, chunk) in [
            chunks[0],
            chunks[chunks.len() / 2],
            chunks[chunks.len() - 1],
        ] {
            let tag = chunk.len() - TAG_BYTES;
            let within = [0, 2, 4, PREFIX_BYTES, tag - 1, tag, chunk.len() - 1];
            offsets.extend(within.map(|at| start + at));
        }
        for at in offsets {
            let mut content = store.files[name].clone();
            let bit = 1 << fastrand::u8(..8);
            content[at] ^= bit;
            let cause = match at {
                ..VERSION_AT => "no file of vsockv's",
                _ if at < VERSION_AT + 2 => "format version",
                _ if at < parts.header.len() => "header has been changed",
                _ => UNAUTHENTIC,
            };
            let outcome = store.check_replaced(name, content, &[name, cause]);
            outcome.with_context(|| format!("with bit {bit:#x} of byte {at} of {name} changed"))?;
        }
    }
    Ok(())
}

#[test]
fn chunks_that_are_swapped_dropped_or_repeated() -> Result<()> {
    type Change = fn(&mut Vec<Vec<u8>>);
    let changes: [(&str, Change); 6] = [
        ("first two swapped", |chunks| chunks.swap(0, 1)),
        ("reversed", |chunks| chunks[1..].reverse()),
        ("first dropped", |chunks| drop(chunks.remove(0))),
        ("second dropped", |chunks| drop(chunks.remove(1))),
        ("first repeated", |chunks| {
            chunks.insert(1, chunks[0].clone())
        }),
        ("last repeated", |chunks| {
            chunks.extend_from_within(chunks.len() - 1..)
        }),
    ];
    let store = Store::new()?;
    for name in store.one_of_each() {
        for (what, change) in changes {
            let mut parts = store.parts(name)?;
            assert!(parts.chunks.len() >= 3);
            change(&mut parts.chunks);
            let cause = match (name, what) {
                (SNAPSHOT, "last repeated") => "bytes follow its end",
                _ => UNAUTHENTIC,
            };
            let outcome = store.check_replaced(name, parts.joined(), &[name, cause]);
            outcome.with_context(|| format!("{name}, {what}"))?;
        }
    }
    Ok(())
}

#[test]
fn chunks_and_files_of_another_store_or_fork() -> Result<()> {
    let store = Store::new()?;
    let stranger = Store::on(store.disk.with_files(&Files::new())?)?;
    let fork = store.fork()?;
    let [_, middle, last] = store.one_of_each();
    for (other, cause, names) in [
        (&stranger, "another store", &store.one_of_each()[..]),
        (&fork, "two copies are mixed", &[middle, last]),
    ] {
        for &name in names {
            let outcome = store.check_replaced(name, other.files[name].clone(), &[cause]);
            outcome.with_context(|| format!("with another's {name}"))?;
            let mut parts = store.parts(name)?;
            parts.chunks[1] = other.parts(name)?.chunks.swap_remove(1);
            let outcome = store.check_replaced(name, parts.joined(), &[name, UNAUTHENTIC]);
            outcome.with_context(|| format!("with a chunk of another's {name}"))?;
        }
    }
    let mut parts = store.parts(last)?;
    parts.chunks[1] = store.parts(middle)?.chunks.swap_remove(1);
    store.check_replaced(last, parts.joined(), &[last, UNAUTHENTIC])
}

#[test]
fn files_that_are_swapped_or_missing() -> Result<()> {
    let store = Store::new()?;
    let [first, middle, last] = store.logs.each_ref().map(String::as_str);
    for (one, other) in [(first, middle), (middle, last), (SNAPSHOT, first)] {
        let swap = |files: &mut Files| {
            files.insert(one.to_owned(), store.files[other].clone());
            files.insert(other.to_owned(), store.files[one].clone());
        };
        (store.check_changed(&[one, MISNAMED], swap))
            .with_context(|| format!("{one} for {other}"))?;
    }
    for missing in [SNAPSHOT, first, middle] {
        let outcome = store.check_changed(&[missing, "is missing"], |files| {
            drop(files.remove(missing))
        });
        outcome.with_context(|| format!("without {missing}"))?;
    }
    let close_the_gap = |files: &mut Files| {
        files.remove(last);
        files.insert(middle.to_owned(), store.files[last].clone());
    };
    store.check_changed(&[middle, MISNAMED], close_the_gap)
}

#[test]
fn an_older_snapshot_under_newer_logs() -> Result<()> {
    let store = Store::new()?;
    let sealed = Sealed::open(
        store.disk.with_files(&store.files)?,
        Keeper::Server,
        &ALWAYS,
    )?;
    run(&mut sealed.client()?, "SET between 1; SAVE; SET after 1")?;
    let mut files = sealed.crash()?.files()?;
    files.insert(SNAPSHOT.to_owned(), store.files[SNAPSHOT].clone());
    check_refused(
        store.disk.with_files(&files)?,
        Keeper::Server,
        &["leaves a gap"],
    )
}

#[test]
fn only_the_last_log_may_be_cut() -> Result<()> {
    let store = Store::new()?;
    for name in [SNAPSHOT, &store.logs[1]] {
        let (content, starts) = (&store.files[name], store.parts(name)?.starts());
        let last = starts[starts.len() - 1];
        for length in [
            0,
            11,
            starts[0],
            starts[1],
            last,
            last + 3,
            content.len() - 1,
        ] {
            // A log may have been torn, so only the next one shows what it lacks.
            let cause = match name == SNAPSHOT {
                true => "cut short",
                false => "a part is missing",
            };
            let outcome = store.check_replaced(name, content[..length].to_vec(), &[cause]);
            outcome.with_context(|| format!("{name} cut at {length}"))?;
        }
    }
    let lengthened = [&store.files[SNAPSHOT][..], b"x"].concat();
    store.check_replaced(SNAPSHOT, lengthened, &["bytes follow its end"])
}

#[test]
fn a_wrong_key_an_unknown_version_and_a_foreign_file() -> Result<()> {
    let store = Store::new()?;
    for keeper in KEEPERS {
        let wrong_key = Disk::holding(&random_bytes(32), &store.files)?;
        check_refused(wrong_key, keeper, &["another key"])?;
    }
    for name in store.one_of_each() {
        let mut content = store.files[name].clone();
        content[VERSION_AT] = 99;
        store.check_replaced(name, content, &[name, "format version 99"])?;
        store.check_replaced(name, random_bytes(5000), &[name, "no file of vsockv's"])?;
    }
    Ok(())
}
