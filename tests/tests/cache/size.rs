//! The flags, and the memory that they bound.

use anyhow::Result;
use vsockv_tests::{Client, PATIENCE, Process, Program, encode};

use crate::rig::{Rig, send, text, words};
use crate::{MIB, ONE_WORKER};

const CACHE_BYTES: usize = 2 * MIB;
const FLAGS: &str = "--cache 2mb --cache-staleness 60000";
/// For buffers and the allocator's own pages.
const SLACK_BYTES: usize = 10 * MIB;

/// Sends `form` with each number for `#`, in pipelines of a hundred, and expects one reply to all.
fn repeat(client: &mut Client, form: &str, count: usize, reply: &str) -> Result<()> {
    for first in (0..count).step_by(100) {
        let request = |number: usize| encode(&words(&form.replace('#', &number.to_string())));
        client.send_raw(Vec::from_iter((first..first + 100).map(request)).concat())?;
        (0..100).try_for_each(|_| client.expect(reply))?;
    }
    Ok(())
}

fn assert_bounded(rig: &Rig, rss_before: u64) -> Result<()> {
    let growth = rig.tunnel.process.peak_rss_bytes()? - rss_before;
    eprintln!("the tunnel has grown by {growth} bytes");
    assert!(growth < (CACHE_BYTES + SLACK_BYTES) as u64);
    Ok(())
}

#[test]
fn the_cache_holds_no_more_than_its_size_and_makes_room_for_new_entries() -> Result<()> {
    const KEYS: usize = 6000;
    let mut rig = Rig::start_with(ONE_WORKER, FLAGS)?;
    let (mut client, value) = (rig.client("PING")?, "v".repeat(4096));
    repeat(&mut rig.outsider, "SETRANGE # 4095 v", KEYS, ":4096\r\n")?;
    let reply = text("\0".repeat(value.len() - 1) + "v");
    let rss_before = rig.tunnel.process.rss_bytes()?;
    assert_eq!(rig.warm(&mut client, "GET 0")?, reply);
    repeat(&mut client, "GET #", KEYS, &reply)?;
    let before = rig.server_reads()?;
    repeat(&mut client, "GET #", KEYS, &reply)?;
    let hits = KEYS as u64 - (rig.server_reads()? - before);
    assert!(hits <= (CACHE_BYTES / value.len()) as u64, "{hits}");
    assert_bounded(&rig, rss_before)?;
    rig.outside(&format!("SET late {value}"))?;
    assert_eq!(rig.warm(&mut client, "GET late")?, text(value));
    Ok(())
}

#[test]
fn requests_and_the_entries_themselves_count_too() -> Result<()> {
    let mut rig = Rig::start_with(ONE_WORKER, FLAGS)?;
    let mut client = rig.client("PING")?;
    rig.warm(&mut client, "GET first")?;
    let rss_before = rig.tunnel.process.rss_bytes()?;
    let long = "k".repeat(2000);
    for (form, count) in [("GET #", 60_000), (&format!("HGET one {long}#"), 10_000)] {
        repeat(&mut client, form, count, crate::NULL)?;
        assert_bounded(&rig, rss_before)?;
    }
    Ok(())
}

#[test]
fn a_client_that_reads_none_of_its_hits_holds_up_nobody_and_costs_the_tunnel_little() -> Result<()>
{
    const COPIES: usize = 4000;
    let mut rig = Rig::start_with(ONE_WORKER, FLAGS)?;
    let (mut slow, mut quick) = (rig.client("SETRANGE k 12000 v")?, rig.client("PING")?);
    let reply = rig.warm(&mut slow, "GET k")?;
    let rss_before = rig.tunnel.process.rss_bytes()?;
    send(&mut slow, &["GET k"; COPIES].join(";"))?;
    (0..100).try_for_each(|_| quick.check(&["GET", "k"], &reply))?;
    (0..COPIES).try_for_each(|_| slow.expect(&reply))?;
    assert_bounded(&rig, rss_before)
}

#[test]
fn bad_values_are_refused_with_the_name_of_their_flag() -> Result<()> {
    let rig = Rig::start(ONE_WORKER)?;
    for (flags, named) in [
        ("--cache=", "--cache"),
        ("--cache=0", "--cache"),
        ("--cache=-1mb", "--cache"),
        ("--cache=much", "--cache"),
        ("--cache=64parsecs", "--cache"),
        ("--cache=99999999999999999999gb", "--cache"),
        ("--cache=17179869184gb", "--cache"),
        ("--cache=1mb --cache-staleness=0", "--cache-staleness"),
        ("--cache=1mb --cache-staleness=-5", "--cache-staleness"),
        ("--cache=1mb --cache-staleness=1s", "--cache-staleness"),
        (
            "--cache=1mb --cache-staleness=18446744073709551615",
            "--cache-staleness",
        ),
        ("--cache-staleness=500", "--cache <"),
    ] {
        let mut command = Program::Cli.command()?;
        command.args(["tunnel", "--listen", "tcp:127.0.0.1:0"]);
        rig.simulation.aim(&mut command, rig.stack.address())?;
        let process = Process::spawn(command.args(words(flags)))?;
        let status = process
            .wait_for_exit(PATIENCE)
            .map_err(|error| error.context(flags))?;
        let log = process.log()?;
        assert!(
            status.code() == Some(2) && log.contains(named),
            "{flags}: {log}"
        );
    }
    Ok(())
}
