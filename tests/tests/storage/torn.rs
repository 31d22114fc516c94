//! A crash can cut the last log anywhere. What is left loads as far as its last whole record.

use anyhow::{Context, Result};
use vsockv_tests::storage::{ALWAYS, Disk, Keeper, SNAPSHOT, Sealed, State};

use crate::parts::{Parts, last_log};
use crate::{ONE_WORKER, check_restart, run, run_for, stored};

/// The files of a server, with its state at each length that its log had after a reply.
struct History {
    disk: Disk,
    log: String,
    states: Vec<(usize, State)>,
}

impl History {
    /// Each of `writes` is one record.
    fn of(writes: &[&str]) -> Result<Self> {
        let mut sealed = Sealed::start(Keeper::Server, &ALWAYS)?;
        run(&mut sealed.client()?, "SET saved 1; SAVE; SET earlier log")?;
        sealed.restart_server()?;
        let mut states = vec![(0, sealed.state()?)];
        let mut log = String::new();
        for write in writes {
            run(&mut sealed.client()?, write)?;
            let files = sealed.disk.files()?;
            log = last_log(&files)?;
            states.push((files[&log].len(), sealed.state()?));
        }
        let disk = sealed.crash()?;
        Ok(Self { disk, log, states })
    }

    fn parts(&self) -> Result<Parts> {
        Parts::of(&self.disk.files()?[&self.log])
    }

    fn check_cut(&self, length: usize, goes_on: bool) -> Result<()> {
        self.check_unwritten(length, 0, goes_on)
    }

    /// The log has `length` bytes, and then so many `zeros`.
    fn check_unwritten(&self, length: usize, zeros: usize, goes_on: bool) -> Result<()> {
        let mut files = self.disk.files()?;
        let log = files.get_mut(&self.log).context("no log")?;
        log.truncate(length);
        log.resize(length + zeros, 0);
        let is_whole = |(end, _): &&(usize, State)| *end <= length;
        let (_, expected) = self.states.iter().rfind(is_whole).context("no state")?;
        let flags = [&ALWAYS[..], &ONE_WORKER].concat();
        let mut sealed = Sealed::open(self.disk.with_files(&files)?, Keeper::Server, &flags)?;
        sealed.state()?.check_equals(expected)?;
        if goes_on {
            run(&mut sealed.client()?, "RPUSH list afterwards")?;
            check_restart(&mut sealed).context("after writing on")?;
        }
        Ok(())
    }
}

#[test]
fn a_log_that_is_cut_at_any_byte_gives_its_whole_records() -> Result<()> {
    let history = History::of(&["MSET a 1 b 2", "MULTI; DEL a; RPUSH list x; EXEC"])?;
    for length in 0..=history.parts()?.joined().len() {
        let outcome = history.check_cut(length, length % 8 == 0);
        outcome.with_context(|| format!("cut at {length}"))?;
    }
    Ok(())
}

/// After a power cut, a file system may have the new length of a file without its new bytes.
#[test]
fn zeros_in_place_of_a_tail_count_as_a_cut() -> Result<()> {
    let history = History::of(&["SET a 1", "SET b 2"])?;
    let starts = history.parts()?.starts();
    let last = starts[starts.len() - 1];
    for length in [0, starts[0], last, last + 2, last + 5, last + 12] {
        let outcome = history.check_unwritten(length, 4096, true);
        outcome.with_context(|| format!("zeros from {length}"))?;
    }
    Ok(())
}

#[test]
fn a_record_of_several_chunks_is_kept_whole_or_not_at_all() -> Result<()> {
    let script = "EVAL \"for i = 1, 12 do redis.call('SET', i, ('x'):rep(5e4)) end\" 0";
    let transaction = "MULTI; DEL 1; SETRANGE wide 600000 x; COPY wide copy; DEL 2; EXEC";
    let history = History::of(&["SET small 1", script, transaction])?;
    let starts = history.parts()?.starts();
    assert!(starts.len() > history.states.len() + 1, "{starts:?}");
    for start in starts {
        for (length, goes_on) in [(start, true), (start + 9, false)] {
            let outcome = history.check_cut(length, goes_on);
            outcome.with_context(|| format!("cut at {length}"))?;
        }
    }
    Ok(())
}

#[test]
fn a_crash_in_the_middle_of_a_rewrite_loses_nothing() -> Result<()> {
    let sealed = Sealed::start(Keeper::Server, &ALWAYS)?;
    let mut client = sealed.client()?;
    run_for(&mut client, 0..100, "RPUSH list {}")?;
    let old = sealed.disk.files()?;
    run(&mut client, "SAVE; RPUSH list after")?;
    let (expected, disk) = (sealed.state()?, sealed.crash()?);
    let new = disk.files()?;

    let mut with_old_logs = old.clone();
    with_old_logs.extend(new.clone());
    let mut unpublished = with_old_logs.clone();
    let half = new[SNAPSHOT][..new[SNAPSHOT].len() / 2].to_vec();
    unpublished.insert("snapshot.new".to_owned(), half);
    unpublished.insert(SNAPSHOT.to_owned(), old[SNAPSHOT].clone());
    for files in [with_old_logs, unpublished] {
        stored(disk.with_files(&files)?)?.check_equals(&expected)?;
    }
    Ok(())
}
