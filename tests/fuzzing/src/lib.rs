//! What the fuzz targets do with their input. `fuzz/` runs them under libFuzzer, and
//! `tests/seeded.rs` on seeded mutations. None opens a socket or a file.
//!
//! | Module | Its job |
//! |---|---|
//! | `targets` | each target's body and seeds |
//! | `choices` | reads an input as a series of decisions |
//! | `requests` | makes requests of those, from the usage of every command |
//! | `rig` | a store in this process, and its clients |
//! | `records` | the private reader of RDB files of `vsockv import` |
//! | `resp`, `local_reply` | the private reply readers of the client library and of local handles |
//! | `cache` | the private cache of `vsockv tunnel` |
//! | `kms_wire`, `credential_formats` | the private readers on the way to KMS |

#[path = "../../../cli/src/tunnel/cache/mod.rs"]
#[allow(dead_code, reason = "the tunnel uses the rest")]
mod cache;
mod choices;
#[path = "../../../client-shim/src/egress/formats.rs"]
mod credential_formats;
#[path = "../../../server/src/kms/wire/mod.rs"]
#[allow(dead_code, reason = "the server uses the rest")]
mod kms_wire;
#[path = "../../../server/src/local/reply.rs"]
#[allow(dead_code, unreachable_pub, reason = "the server uses the rest")]
mod local_reply;
#[path = "../../../cli/src/moving/import/records.rs"]
#[allow(dead_code, reason = "the tool uses the rest")]
mod records;
mod requests;
#[path = "../../../client/src/resp/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the library uses the rest")]
mod resp;
mod rig;
mod targets;

pub use targets::TARGETS;

/// One thing to fuzz.
pub struct Target {
    /// The name of its file in `fuzz/fuzz_targets/`.
    pub name: &'static str,
    /// Panics if the code under test mishandles the input.
    pub body: fn(&[u8]) -> Verdict,
    /// Valid inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// How many inputs the seeded test tries.
    pub rounds: usize,
}

impl Target {
    /// The target with this name.
    pub fn named(name: &str) -> &'static Self {
        let found = TARGETS.iter().find(|target| target.name == name);
        found.expect("TARGETS has a row for each file in fuzz/fuzz_targets")
    }
}

/// How far an input got. The seeded test demands both, so that no target stays at a parser's door.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It was understood.
    Accepted,
    /// It got an error.
    Refused,
}

impl From<bool> for Verdict {
    fn from(is_accepted: bool) -> Self {
        match is_accepted {
            true => Self::Accepted,
            false => Self::Refused,
        }
    }
}

/// Stands in for the one function of its crate that `resp` calls.
mod dial {
    pub(crate) fn escaped(bytes: &[u8]) -> String {
        bytes.escape_ascii().to_string()
    }
}
