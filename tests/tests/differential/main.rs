//! Sends the same seeded random requests to vsockv, through the shim, and to a real Redis, and
//! compares the replies.
//!
//! A run is a series of episodes with consecutive seeds. `VSOCKV_SEED` sets the first seed and
//! `VSOCKV_EPISODES` their number. A failure names the seed that replays it.
//!
//! | Module | Its job |
//! |---|---|
//! | `family`, `families` | say what is drawn and compared for each group of commands |
//! | `grammar`, `words` | draw commands and their arguments |
//! | `wire` | writes requests inline, and malformed ones |
//! | `script` | makes a sequence whose outcome does not depend on the clock or on chance |
//! | `rule` | says when two replies agree |
//! | `episode`, `history` | run a script on two servers, and say what led to a difference |
//! | `state`, `notifications` | read the keys that an episode left, and the events that it raised |
//! | `restarts` | runs the same scripts on vsockv alone, and checks what its storage keeps of them |
//! | `drift` | states where Redis 8.8 differs from 7.4 |

mod drift;
mod episode;
mod families;
mod family;
mod grammar;
mod history;
mod notifications;
mod restarts;
mod rule;
mod script;
mod state;
mod wire;
mod words;

use std::env::{self, VarError};

use anyhow::{Context, Result, ensure};
use vsockv_tests::{Address, Peer, PeerKind, Stack};

use crate::episode::Setting;
use crate::family::Family;
use crate::script::Script;

/// For each family and pairing.
const DEFAULT_EPISODES: u64 = 25;

#[derive(Clone, Copy, PartialEq)]
enum Pairing {
    Redis74,
    /// Without the requests that have drifted.
    Redis88,
    /// A second Redis 7.4 stands in for vsockv, so a difference is a fault of the test.
    RedisItself,
}

/// Runs episodes that centre on `lead`, or else mix all families evenly.
fn compare(lead: Option<&'static Family>, pairing: Pairing) -> Result<()> {
    let limit = words::BULK_MAX_BYTES.to_string();
    let flags = ["--proto-max-bulk-len", &limit];
    let kind = match pairing {
        Pairing::Redis88 => PeerKind::Redis,
        _ => PeerKind::Redis74,
    };
    let peer = Peer::start_with(kind, &flags)?;
    if pairing == Pairing::RedisItself {
        let twin = Peer::start_with(kind, &flags)?;
        return run(lead, pairing, [twin.unix_address(), peer.unix_address()]);
    }
    let stack = Stack::start_with(&flags, &[])?;
    run(lead, pairing, [stack.address(), peer.unix_address()])
}

fn run(lead: Option<&'static Family>, pairing: Pairing, servers: [&Address; 2]) -> Result<()> {
    let first_seed = setting("VSOCKV_SEED", 1)?;
    let episodes = setting("VSOCKV_EPISODES", DEFAULT_EPISODES)?;
    ensure!(episodes > 0, "VSOCKV_EPISODES must be at least 1");
    // Redis 8.8 has events that 7.4 lacks.
    let notifications = pairing != Pairing::Redis88;
    let avoided = drift::all().filter(|_| pairing == Pairing::Redis88);
    let avoided: Vec<_> = avoided.collect();
    for seed in (0..episodes).map(|episode| first_seed.wrapping_add(episode)) {
        let script = Script::draw(seed, lead, &avoided);
        for protocol in ["2", "3"] {
            let setting = Setting {
                protocol,
                notifications,
            };
            episode::run(&script, setting, servers).with_context(|| {
                format!("over RESP{protocol}; replay with VSOCKV_SEED={seed} VSOCKV_EPISODES=1")
            })?;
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
