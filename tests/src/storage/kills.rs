//! Kills a server or its shim at random moments under `appendfsync always`, and counts what is lost.
//!
//! In each round every writer pushes 0, 1, 2... to a list of its own. A push is a plain command, or
//! a transaction or script that also raises a counter. Another client keeps asking for rewrites.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::{self, sleep};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

use super::{ALWAYS, Keeper, Sealed};
use crate::client::Client;
use crate::reply::{Reply, show};
use crate::wait::wait_until;

/// How many clients write at once.
pub const WRITERS: usize = 8;
/// The kill comes within this time of a round's first acknowledgement.
pub const DELAY_MAX: Duration = Duration::from_millis(150);
const PIPELINE_MAX: u64 = 8;
const REWRITE_PAUSE_MAX: Duration = Duration::from_millis(60);
const SCRIPT: &str = "redis.call('RPUSH', KEYS[1], ARGV[1]) return redis.call('INCR', KEYS[2])";

/// Who gets SIGKILL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Victim {
    /// The server.
    Server,
    /// The shim, which a new one replaces under the running server.
    Shim,
    /// One straight after the other.
    Both,
}

/// What came of the kills of one victim.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// How many there were.
    pub kills: u64,
    /// Those that left a snapshot half written.
    pub during_rewrites: u64,
    /// The commands, transactions and scripts whose reply had come.
    pub acknowledged: u64,
    /// Those of them that were missing, after the kill or at the end of the run.
    pub lost: u64,
    /// The transactions and scripts of which only a part was found.
    pub torn: u64,
}

/// The acknowledgements that each writer had before one kill, and the worst that was found of them.
struct Round {
    number: u64,
    acknowledged: Vec<u64>,
    is_during_rewrite: bool,
    lost: u64,
    torn: u64,
}

const VICTIMS: [Victim; 3] = [Victim::Server, Victim::Shim, Victim::Both];

/// Kills the victims in turn, `kills` times in all, on one store. `flags` are for the server.
pub fn run(kills: u64, flags: &[&str]) -> Result<Vec<(Victim, Tally)>> {
    let mut sealed = Sealed::start(Keeper::Shim, &[&ALWAYS, flags].concat())?;
    let mut rounds = Vec::new();
    for (number, victim) in (0..kills).zip(VICTIMS.into_iter().cycle()) {
        let round = play(&mut sealed, number, victim);
        rounds.push(round.with_context(|| format!("at kill {number}, of {victim:?}"))?);
    }
    sealed.restart_server()?;
    let mut client = sealed.client()?;
    let mut tallies = VICTIMS.map(|victim| (victim, Tally::default()));
    for (index, round) in rounds.iter_mut().enumerate() {
        round.audit(&mut client)?;
        let (_, tally) = &mut tallies[index % VICTIMS.len()];
        tally.kills += 1;
        tally.during_rewrites += u64::from(round.is_during_rewrite);
        tally.acknowledged += round.acknowledged.iter().sum::<u64>();
        tally.lost += round.lost;
        tally.torn += round.torn;
    }
    Ok(tallies.into())
}

fn play(sealed: &mut Sealed, number: u64, victim: Victim) -> Result<Round> {
    wait_until("writes to be taken", || {
        Ok(sealed.client()?.call(&["SET", "probe", "1"])? == b"+OK\r\n")
    })?;
    let mut round = Round {
        number,
        acknowledged: write_until_killed(sealed, number, victim)?,
        is_during_rewrite: sealed.disk.names()?.contains(&"snapshot.new".to_owned()),
        lost: 0,
        torn: 0,
    };
    if victim == Victim::Shim {
        // The running server still has everything in memory, so only another can tell.
        let copy = sealed.disk.with_files(&sealed.disk.files()?)?;
        round.audit(&mut Sealed::open(copy, Keeper::Server, &[])?.client()?)?;
    }
    match victim {
        Victim::Server => sealed.restart_server()?,
        Victim::Shim => sealed.restart_shim()?,
        Victim::Both => sealed.restart_both()?,
    }
    round.audit(&mut sealed.client()?)?;
    Ok(round)
}

fn write_until_killed(sealed: &Sealed, round: u64, victim: Victim) -> Result<Vec<u64>> {
    let counts: Vec<AtomicU64> = (0..WRITERS).map(|_| AtomicU64::new(0)).collect();
    let is_killing = AtomicBool::new(false);
    let clients = (0..=WRITERS).map(|_| sealed.client());
    let clients = clients.collect::<Result<Vec<_>>>()?;
    thread::scope(|scope| {
        let (counts, is_killing) = (&counts, &is_killing);
        let start = |(index, mut client): (usize, Client)| {
            scope.spawn(move || {
                let outcome = match counts.get(index) {
                    Some(count) => write(&mut client, &keys(round, index), count),
                    None => rewrite(&mut client),
                };
                // Only the kill may end a client.
                outcome
                    .or_else(|error| is_killing.load(Ordering::SeqCst).then_some(()).ok_or(error))
            })
        };
        let threads: Vec<_> = clients.into_iter().enumerate().map(start).collect();
        let has_begun = wait_until("an acknowledgement", || {
            Ok(counts.iter().any(|count| count.load(Ordering::SeqCst) > 0))
        });
        sleep(DELAY_MAX.mul_f64(fastrand::f64()));
        is_killing.store(true, Ordering::SeqCst);
        if victim != Victim::Server {
            sealed.keeper().kill()?;
        }
        if victim != Victim::Shim {
            sealed.server.kill()?;
        }
        for thread in threads {
            thread.join().map_err(|_| anyhow!("a client panicked"))??;
        }
        has_begun
    })?;
    Ok(counts.into_iter().map(AtomicU64::into_inner).collect())
}

/// A writer's list and its counter.
fn keys(round: u64, writer: usize) -> [String; 2] {
    ["list", "counter"].map(|kind| format!("{kind}:{round}:{writer}"))
}

fn is_counted(number: u64) -> bool {
    number % 4 >= 2
}

/// Ends only with an error.
fn write(client: &mut Client, [list, counter]: &[String; 2], count: &AtomicU64) -> Result<()> {
    let spell = |number: u64| match (is_counted(number), number % 2) {
        (false, _) => format!("RPUSH {list} {number}\r\n"),
        (true, 0) => format!("MULTI\r\nRPUSH {list} {number}\r\nINCR {counter}\r\nEXEC\r\n"),
        (true, _) => format!("EVAL \"{SCRIPT}\" 2 {list} {counter} {number}\r\n"),
    };
    loop {
        let first = count.load(Ordering::SeqCst);
        let writes = Vec::from_iter((first..=first + fastrand::u64(..PIPELINE_MAX)).map(spell));
        client.send_raw(writes.concat())?;
        for write in writes {
            for request in write.lines() {
                let reply = client.read_raw()?;
                ensure!(reply[0] != b'-', "{request} gave {}", show(&reply));
            }
            count.fetch_add(1, Ordering::SeqCst);
        }
    }
}

/// Ends only with an error. A refusal is none, since the last rewrite may still run.
fn rewrite(client: &mut Client) -> Result<()> {
    loop {
        sleep(REWRITE_PAUSE_MAX.mul_f64(fastrand::f64()));
        client.call(&["BGREWRITEAOF"])?;
    }
}

impl Round {
    fn audit(&mut self, client: &mut Client) -> Result<()> {
        let (mut lost, mut torn) = (0, 0);
        for (writer, &acknowledged) in self.acknowledged.iter().enumerate() {
            let [list, counter] = keys(self.number, writer);
            let read = "return {redis.call('LRANGE', KEYS[1], 0, -1), redis.call('GET', KEYS[2])}";
            let reply = client.query(&["EVAL_RO", read, "2", &list, &counter])?;
            let [entries, counted] = reply.items()? else {
                return Err(anyhow!("the audit gave {reply:?}"));
            };
            let parse = |reply: &Reply| match reply {
                Reply::Null => Ok(0),
                _ => Ok(reply.text()?.parse()?),
            };
            let entries = entries.items()?.iter().map(parse);
            let entries = entries.collect::<Result<Vec<u64>>>()?;
            ensure!(entries.is_sorted_by(|a, b| a < b), "{list} is out of order");
            let kept = entries.iter().filter(|&&number| number < acknowledged);
            lost += acknowledged - kept.count() as u64;
            let whole = entries.iter().filter(|&&number| is_counted(number));
            torn += parse(counted)?.abs_diff(whole.count() as u64);
        }
        (self.lost, self.torn) = (self.lost.max(lost), self.torn.max(torn));
        Ok(())
    }
}
