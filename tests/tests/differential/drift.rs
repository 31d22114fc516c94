//! The one list of where Redis 8.8 differs from Redis 7.4, which vsockv follows.
//!
//! A run against 8.8 leaves out the requests that an entry covers, because a different reply can
//! mean a different state from then on. A run against 7.4 leaves out nothing.

use std::io::Read;

use anyhow::{Result, ensure};
use vsockv_tests::{Peer, PeerKind, encode};

use crate::grammar::{UNKNOWN_COMMANDS, is_command};
use crate::wire;
use crate::words::Word;

pub(crate) const DRIFTS: &[Drift] = &[
    Drift {
        change: "the error for an unknown command without arguments no longer mentions them",
        subject: Subject::Commands {
            covers: |words| words.len() == 1 && is_command(words, UNKNOWN_COMMANDS),
            example: "GETT",
        },
    },
    Drift {
        change: "a length line is awaited beyond 64 KiB, instead of being refused",
        subject: Subject::Malformed(wire::endless_length),
    },
];

pub(crate) struct Drift {
    change: &'static str,
    subject: Subject,
}

enum Subject {
    Commands {
        covers: fn(&[Word]) -> bool,
        example: &'static str,
    },
    Malformed(fn() -> Vec<u8>),
}

impl Drift {
    pub(crate) fn covers_command(&self, words: &[Word]) -> bool {
        matches!(self.subject, Subject::Commands { covers, .. } if covers(words))
    }

    pub(crate) fn covers_malformed(&self, wire: &[u8]) -> bool {
        matches!(self.subject, Subject::Malformed(request) if request() == wire)
    }
}

#[test]
#[ignore = "needs Redis 7.4 and Redis 8.8"]
fn every_entry_is_a_difference_between_the_two_versions() -> Result<()> {
    let (old, new) = (
        Peer::start(PeerKind::Redis74)?,
        Peer::start(PeerKind::Redis)?,
    );
    for Drift { change, subject } in DRIFTS {
        let request = match subject {
            Subject::Commands { covers, example } => {
                let words: Vec<Word> = example.split(' ').map(Word::from).collect();
                ensure!(covers(&words), "the example is not covered: {change}");
                encode(&words)
            }
            Subject::Malformed(request) => request(),
        };
        let differs = whole_answer(&old, &request)? != whole_answer(&new, &request)?;
        ensure!(differs, "the two versions agree: {change}");
    }
    Ok(())
}

fn whole_answer(peer: &Peer, request: &[u8]) -> Result<Vec<u8>> {
    let (mut client, mut answer) = (peer.client()?, Vec::new());
    client.send_raw(request)?;
    // The peer may have closed already, which is part of its answer.
    client.half_close().ok();
    client.read_to_end(&mut answer)?;
    Ok(answer)
}
