//! Lua scripts and functions.
//!
//! The store keeps their source. Each thread compiles what it needs in an interpreter for each
//! user. A [`Run`] has a stack of its own, which it leaves whenever it [`Need`]s something, so
//! commands run outside Lua and a script can be set aside at any point. Nothing here knows the
//! keyspace: `commands::scripting` answers the needs.
//!
//! | Module | Its job |
//! |---|---|
//! | `cache`, `catalog`, `header` | the source of scripts and of libraries, and their first line |
//! | `interpreter`, `pool` | one Lua state, and those of one thread |
//! | `shares` | how much memory the source and the states may take |
//! | `sandbox.lua`, `api`, `registration`, `library` | what a script can reach |
//! | `run`, `fiber`, `exchange` | one run, its stack, and what passes between it and the server |
//! | `to_lua`, `to_reply`, `failure` | convert replies, results and errors |
//! | `errors_held` | counts the memory of caught errors, which Lua does not see |

mod api;
mod cache;
mod catalog;
mod errors_held;
mod exchange;
mod failure;
mod fiber;
mod header;
mod interpreter;
mod library;
mod pool;
mod registration;
mod run;
mod shares;
mod to_lua;
mod to_reply;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Instant;

use parking_lot::Mutex;

use self::cache::Cache;
pub(crate) use self::cache::{Script, Sha};
pub(crate) use self::catalog::{Catalog, Library, Routine};
pub(crate) use self::exchange::{Doom, Need};
pub(crate) use self::failure::Failure;
pub(crate) use self::header::ScriptFlags;
pub(crate) use self::interpreter::Interpreter;
pub(crate) use self::run::Run;
pub(crate) use self::shares::Shares;
use crate::commands::until_nul;
use crate::resp::Words;

/// The text of an error reply.
pub(crate) type Message = Vec<u8>;

/// What all workers share.
pub(crate) struct Scripts {
    pub(crate) cache: Mutex<Cache>,
    pub(crate) catalog: Mutex<Catalog>,
    /// The script behind the gate's bar. One that ends within its first slice is never here.
    pub(crate) running: Mutex<Option<Running>>,
    /// Interpreters of another generation belong to another store, or hold deleted code.
    generation: AtomicU64,
    interpreter_bytes: Arc<AtomicUsize>,
}

/// A long script, as other clients see it.
pub(crate) struct Running {
    /// `None` for a script of EVAL.
    pub(crate) function_name: Option<Vec<u8>>,
    pub(crate) request: Words,
    pub(crate) started: Instant,
    pub(crate) has_written: bool,
    /// Another client has ordered it to end.
    pub(crate) doom: Option<Doom>,
}

impl Default for Scripts {
    fn default() -> Self {
        Self {
            cache: Mutex::default(),
            catalog: Mutex::default(),
            running: Mutex::default(),
            generation: unique_number().into(),
            interpreter_bytes: Arc::default(),
        }
    }
}

impl Scripts {
    /// Has every thread drop what it has compiled.
    pub(crate) fn retire_interpreters(&self) {
        self.generation.store(unique_number(), Relaxed);
    }

    /// What the interpreters of all threads held when they last ran.
    pub(crate) fn interpreter_bytes(&self) -> usize {
        self.interpreter_bytes.load(Relaxed)
    }
}

/// Unique in the process, because one thread may serve several stores.
fn unique_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

/// Joins the parts of a message. As in Redis, each ends at a zero byte.
fn message(parts: &[&[u8]]) -> Message {
    parts
        .iter()
        .flat_map(|part| until_nul(part))
        .copied()
        .collect()
}
