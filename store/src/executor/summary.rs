//! The whole server in a few numbers, none of which tells one key or client from another.

use super::Executor;
use crate::stats::{Counter, Totals};
use crate::store::ProcessFacts;
use crate::time::Time;

/// The server's aggregate figures at one moment.
#[non_exhaustive]
pub struct Summary {
    /// The time since the start.
    pub uptime_seconds: u64,
    /// `workers`.
    pub workers: u16,
    /// What the operating system says.
    pub process: ProcessFacts,
    /// INFO's `used_memory`.
    pub used_bytes: usize,
    /// `maxmemory`, or zero.
    pub limit_bytes: usize,
    /// Keys in all databases.
    pub keys: usize,
    /// Connected clients.
    pub clients: usize,
    /// `maxclients`.
    pub max_clients: usize,
    /// A script has run past `busy-reply-threshold`.
    pub is_busy: bool,
    /// Clients get LOADING.
    pub is_loading: bool,
    /// Writes get MISCONF.
    pub is_storage_failing: bool,
    totals: Totals,
}

impl Summary {
    /// A count since the start, whatever CONFIG RESETSTAT has done.
    pub fn total(&self, counter: Counter) -> u64 {
        self.totals.get(counter)
    }
}

impl Executor {
    /// Measures the store. It visits every shard and client, but does not wait for a script.
    pub fn summary(&self, now: Time) -> Summary {
        let (store, settings) = (&self.store, self.store.settings());
        let databases = 0..store.keyspace.database_count();
        let view = store.keyspace.view(now.millis(), &self.counters);
        Summary {
            uptime_seconds: now.since(store.started.moment()).as_secs(),
            workers: settings.workers.get(),
            process: store.host.process_facts(),
            used_bytes: store.note_peak(view).0,
            limit_bytes: settings.memory_limit_bytes(),
            keys: databases.map(|d| store.keyspace.census(d).keys).sum(),
            clients: store.clients.list().len(),
            max_clients: settings.max_clients,
            is_busy: store.gate.busy_error().is_some(),
            is_loading: store.is_loading(),
            is_storage_failing: store.is_storage_failing(),
            totals: store.stats.since_start(),
        }
    }
}
