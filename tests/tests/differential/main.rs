//! Sends the same seeded random requests to vsockv, through the shim, and to a real Redis, and
//! compares the replies.
//!
//! A run is a series of episodes with consecutive seeds. `VSOCKV_SEED` sets the first seed and
//! `VSOCKV_EPISODES` their number. A failure names the seed that replays it.
//!
//! | Module | Its job |
//! |---|---|
//! | `grammar`, `words` | draw commands and their arguments |
//! | `wire` | writes requests inline, and malformed ones |
//! | `script` | makes a sequence whose outcome does not depend on the clock |
//! | `rule` | says when two replies agree |
//! | `episode` | runs a script on two servers |
//! | `drift` | lists where Redis 8.8 differs from 7.4 |

mod drift;
mod episode;
mod grammar;
mod rule;
mod script;
mod wire;
mod words;

use std::env::{self, VarError};

use anyhow::{Context, Result, ensure};
use vsockv_tests::{Peer, PeerKind, Stack};

use crate::drift::{DRIFTS, Drift};
use crate::script::Script;

const DEFAULT_EPISODES: u64 = 150;

#[test]
#[ignore = "needs Redis 7.4"]
fn replies_are_those_of_redis_7_4_without_exception() -> Result<()> {
    compare_with(PeerKind::Redis74, &[])
}

#[test]
#[ignore = "needs Redis 8.8"]
fn replies_are_those_of_redis_8_8_but_for_the_listed_drift() -> Result<()> {
    compare_with(PeerKind::Redis, DRIFTS)
}

fn compare_with(kind: PeerKind, avoided: &[Drift]) -> Result<()> {
    let limit = words::BULK_MAX_BYTES.to_string();
    let flags = ["--proto-max-bulk-len", &limit];
    let peer = Peer::start_with(kind, &flags)?;
    let stack = Stack::start_with(&flags, &[])?;
    let first_seed = setting("VSOCKV_SEED", 1)?;
    let episodes = setting("VSOCKV_EPISODES", DEFAULT_EPISODES)?;
    ensure!(episodes > 0, "VSOCKV_EPISODES must be at least 1");
    for seed in (0..episodes).map(|episode| first_seed.wrapping_add(episode)) {
        let script = Script::draw(seed, avoided);
        for protocol in ["2", "3"] {
            episode::run(&script, protocol, [stack.address(), peer.unix_address()]).with_context(
                || format!("over RESP{protocol}; replay with VSOCKV_SEED={seed} VSOCKV_EPISODES=1"),
            )?;
        }
    }
    Ok(())
}

fn setting(variable: &str, default: u64) -> Result<u64> {
    match env::var(variable) {
        Err(VarError::NotPresent) => Ok(default),
        text => (text?.parse()).with_context(|| format!("{variable} must be a whole number")),
    }
}
