//! Checks that every effect of every command is stored. It needs no peer.
//!
//! A script is played in short runs of requests. After each the server is killed, and must come back
//! as it was. Some runs follow a BGSAVE in one pipeline, and that snapshot must show none of them.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use vsockv_tests::storage::{ALWAYS, Keeper, Place, Sealed, State, wait_for_save};
use vsockv_tests::{Client, encode, show};

use crate::family::Family;
use crate::grammar::is_command;
use crate::script::{PINNED_DEADLINE, Script, Step};
use crate::{history, setting, words};

/// One with small collections and one with large, for each family.
const DEFAULT_EPISODES: u64 = 2;
/// Later requests hide what earlier ones did, so a shorter run finds more.
const DEFAULT_RUN_STEPS_MAX: u64 = 160;

/// Gives the first keys of each family many segments, in the families' own words.
const ENLARGE: &str = "
    for n = 1, 3000 do
        redis.call('RPUSH', 'l1', n % 300)
        redis.call('SADD', 's1', n)
        redis.call('HSET', 'h1', n, n)
        redis.call('ZADD', 'z1', n % 70 / 4, n)
        redis.call('XADD', 'x', '0-' .. n, 'f', n)
        if n % 9 == 0 then redis.call('HPEXPIREAT', 'h1', 4102444800000 + n, 'FIELDS', 1, n) end
    end
    redis.call('XGROUP', 'CREATE', 'x', 'h', 0)
    redis.call('XREADGROUP', 'GROUP', 'h', 'bob', 'COUNT', 700, 'STREAMS', 'x', '>')
    redis.call('SET', 'a', ('abc'):rep(1e5))";

/// Runs episodes that centre on `lead`, or else mix all families evenly.
pub(crate) fn run(lead: Option<&'static Family>) -> Result<()> {
    let limit = words::BULK_MAX_BYTES.to_string();
    let settings = [
        "--proto-max-bulk-len",
        &limit,
        "--auto-aof-rewrite-percentage",
        "0",
    ];
    let first_seed = setting("VSOCKV_SEED", 1)?;
    let episodes = setting("VSOCKV_EPISODES", DEFAULT_EPISODES)?;
    let steps_max = setting("VSOCKV_RUN_STEPS", DEFAULT_RUN_STEPS_MAX)?.try_into()?;
    ensure!(episodes > 0 && steps_max > 0, "nothing would be checked");
    for seed in (0..episodes).map(|episode| first_seed.wrapping_add(episode)) {
        let sealed = Sealed::start(Keeper::Server, &[&ALWAYS[..], &settings].concat())?;
        episode(sealed, seed, lead, steps_max)
            .with_context(|| format!("replay with VSOCKV_SEED={seed} VSOCKV_EPISODES=1"))?;
    }
    Ok(())
}

fn episode(
    mut sealed: Sealed,
    seed: u64,
    lead: Option<&'static Family>,
    steps_max: usize,
) -> Result<()> {
    let mut script = Script::draw(seed, lead, &[]);
    script.steps.retain(|step| !is_levelling(step));
    if seed.is_multiple_of(2) {
        (sealed.client()?).check(&["EVAL", ENLARGE, "0"], "$-1\r\n")?;
    }
    let (mut random, mut before) = (Rng::with_seed(seed), sealed.state()?);
    let mut steps = 0..0;
    while steps.end < script.steps.len() {
        let length = random.usize(1..=steps_max);
        steps = steps.end..script.steps.len().min(steps.end + length);
        let is_saving = random.u8(..3) == 0;
        play(&mut sealed.client()?, &script, steps.clone(), is_saving)?;
        if is_saving {
            wait_for_save(&mut sealed.client()?)?;
            let copy = Sealed::open(sealed.disk.snapshot_alone()?, Keeper::Server, &[])?;
            compare(&copy.state()?, &before, &script, steps.end)
                .with_context(|| format!("in a snapshot from before request {}", steps.start))?;
        }
        before = sealed.state()?;
        let restarted = sealed.restart_server().and_then(|()| sealed.state());
        restarted
            .and_then(|after| compare(&after, &before, &script, steps.end))
            .with_context(|| format!("in the replay of requests {steps:?}"))?;
    }
    Ok(())
}

/// Whether a step only makes two servers equal again, and so hides what the clock or chance did.
fn is_levelling(step: &Step) -> bool {
    let pin = [PINNED_DEADLINE, b"XX"].map(<[u8]>::to_vec);
    step.wire.is_none() || step.words.get(2..4) == Some(&pin)
}

fn play(client: &mut Client, script: &Script, steps: Range<usize>, is_saving: bool) -> Result<()> {
    // A restart forgets the settings and the selected database.
    let is_lasting = |step: &&Step| is_command(&step.words, "CONFIG SELECT");
    let lasting = script.steps[..steps.start].iter().filter(is_lasting);
    let mut wires = Vec::from_iter(lasting.filter_map(|step| step.wire.clone()));
    let save_at = wires.len();
    wires.extend(is_saving.then(|| encode(&["BGSAVE"])));
    wires.extend(
        script.steps[steps]
            .iter()
            .filter_map(|step| step.wire.clone()),
    );
    let mut replies = Vec::new();
    client.pipeline(&wires, &mut replies)?;
    let reply = &replies[save_at];
    ensure!(
        !is_saving || reply[0] == b'+',
        "BGSAVE gave {}",
        show(reply)
    );
    Ok(())
}

fn compare(found: &State, expected: &State, script: &Script, steps: usize) -> Result<()> {
    found
        .check_equals(expected)
        .with_context(|| match found.difference(expected) {
            Some(Place::Key(_, key)) => history::of_keys(script, &[key], steps),
            _ => history::of_keys(script, &[], steps),
        })
}
