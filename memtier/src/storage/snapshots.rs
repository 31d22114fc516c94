//! Measures the times to save and to load, and the memory that a snapshot adds under writes.

use std::fs;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use vsockv_tests::storage::{Disk, wait_for_save};
use vsockv_tests::{Client, Program};

use super::CONTENDERS;
use super::data::Data;
use super::subject::{PATIENCE, POLL_PAUSE, Subject};
use crate::deployment::Contender;
use crate::memory::SETTLE_TIME;
use crate::options::{SnapshotsPlan, name};
use crate::pipeline::{OK, Pipeline};
use crate::report::{self, Output};
use crate::turns::{Rounds, join};

/// How many keys the writer changes before it waits for the replies.
const BATCH_KEYS: u64 = 200;

/// One life of a server, and the load that follows it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Measured {
    pub(crate) rss_bytes: f64,
    pub(crate) added_bytes: f64,
    /// The keys that the writer changed in a second, while the snapshot ran.
    pub(crate) changes_per_second: f64,
    pub(crate) background_seconds: f64,
    pub(crate) save_seconds: f64,
    /// Of a peer that does not try to compress.
    pub(crate) plain_save_seconds: Option<f64>,
    pub(crate) file_bytes: f64,
    pub(crate) load_seconds: f64,
}

pub(crate) fn run(plan: &SnapshotsPlan) -> Result<()> {
    let contenders = plan.scope.contenders(CONTENDERS)?;
    let software = report::software(&contenders)?;
    let output = Output::prepare(&plan.scope, "snapshots")?;
    // Now, so that the build is in no time.
    Program::Server.path()?;
    let mut results = Vec::new();
    for data in plan.data() {
        let unmeasured = |&contender| Rounds {
            contender,
            rounds: Vec::new(),
        };
        let mut stacks = Vec::from_iter(contenders.iter().map(unmeasured));
        for round in 1..=plan.rounds.get() {
            for stack in &mut stacks {
                let turn = format!(
                    "{}, round {round}, {}",
                    name(&data),
                    stack.contender.label()
                );
                eprintln!("{turn}");
                (stack.rounds).push(measure(plan, data, stack.contender).context(turn)?);
            }
        }
        results.push((data, stacks));
    }
    report::write_snapshots(&output, plan, &software, &results)
}

fn measure(plan: &SnapshotsPlan, data: Data, contender: Contender) -> Result<Measured> {
    let (keys, flags) = (data.keys(plan.bytes()), plan.server.words());
    let (subject, _) = Subject::start(contender, Disk::new()?, &flags)?;
    Pipeline::connect(&subject.address())?.repeat(keys, |batch, key| data.store(batch, key))?;
    // This comes first, since memory that an earlier snapshot freed would hide what it takes.
    let mut measured = under_writes(plan, data, &subject)?;
    let mut client = subject.client()?;
    if contender.peer().is_some() {
        measured.added_bytes += client.info::<f64>("persistence", "rdb_last_cow_size")?;
        client.check(&["CONFIG", "SET", "rdbcompression", "no"], OK)?;
        measured.plain_save_seconds = Some(time_save(&mut client)?);
        client.check(&["CONFIG", "SET", "rdbcompression", "yes"], OK)?;
    }
    measured.save_seconds = time_save(&mut client)?;

    let disk = subject.kill()?;
    for name in disk.names()? {
        measured.file_bytes += fs::metadata(disk.directory().join(name))?.len() as f64;
    }
    let (subject, load_time) = Subject::start(contender, disk, &flags)?;
    measured.load_seconds = load_time.as_secs_f64();
    (subject.client()?).check(&["DBSIZE"], format!(":{keys}\r\n"))?;
    Ok(measured)
}

fn time_save(client: &mut Client) -> Result<f64> {
    let start = Instant::now();
    client.check(&["SAVE"], OK)?;
    Ok(start.elapsed().as_secs_f64())
}

fn under_writes(plan: &SnapshotsPlan, data: Data, subject: &Subject) -> Result<Measured> {
    let (changes, is_over) = (AtomicU64::new(0), AtomicBool::new(false));
    let mut pipeline = Pipeline::connect(&subject.address())?;
    let (keys, rate) = (data.keys(plan.bytes()), plan.rate.get());
    let pace = Duration::from_secs(BATCH_KEYS) / rate;
    let write = || {
        let mut due = Instant::now();
        while !is_over.load(Relaxed) {
            pipeline.repeat(BATCH_KEYS, |batch, _| {
                data.rewrite(batch, fastrand::u64(..keys))
            })?;
            changes.fetch_add(BATCH_KEYS, Relaxed);
            // A writer that was held back does not catch up, so the report shows it.
            due = (due + pace).max(Instant::now());
            sleep(due.saturating_duration_since(Instant::now()));
        }
        Ok::<_, anyhow::Error>(())
    };
    thread::scope(|scope| {
        let writer = scope.spawn(write);
        sleep(SETTLE_TIME);
        let measured = save_in_background(subject, &changes);
        is_over.store(true, Relaxed);
        join(writer).and(measured)
    })
}

fn save_in_background(subject: &Subject, changes: &AtomicU64) -> Result<Measured> {
    let (server, mut client) = (subject.server(), subject.client()?);
    let rss_bytes = server.rss_bytes()?;
    // This sets the kernel's high-water mark back to the present RSS.
    fs::write(format!("/proc/{}/clear_refs", server.id()), "5")?;
    let (start, changes_before) = (Instant::now(), changes.load(Relaxed));
    client.check(&["BGSAVE"], "+Background saving started\r\n")?;
    while client.info::<u8>("persistence", "rdb_bgsave_in_progress")? == 1 {
        ensure!(start.elapsed() < PATIENCE, "the save does not end");
        sleep(POLL_PAUSE);
    }
    wait_for_save(&mut client)?;
    let background_seconds = start.elapsed().as_secs_f64();
    Ok(Measured {
        rss_bytes: rss_bytes as f64,
        added_bytes: server.peak_rss_bytes()?.saturating_sub(rss_bytes) as f64,
        changes_per_second: (changes.load(Relaxed) - changes_before) as f64 / background_seconds,
        background_seconds,
        ..Measured::default()
    })
}
