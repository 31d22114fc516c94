//! What a metrics stream carries: reports of numbered figures. Nothing in them can be text.
//!
//! ```text
//! | count, 1 byte | count times: figure, 1 byte | value, 8 bytes |
//! ```

use std::collections::BTreeMap;

const ENTRY_BYTES: usize = 1 + size_of::<u64>();

/// One of the server's aggregate figures. A number is never given another meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Figure {
    /// The time since the start, in seconds.
    UptimeSeconds = 0,
    /// Serving threads.
    Workers = 1,
    /// The processor time of the process, in microseconds.
    CpuMicros = 2,
    /// The memory that counts against `maxmemory`.
    MemoryUsedBytes = 3,
    /// `maxmemory`, or zero for no limit.
    MemoryLimitBytes = 4,
    /// The resident memory of the process.
    MemoryResidentBytes = 5,
    /// The memory of the machine.
    MemoryMachineBytes = 6,
    /// Keys in all databases.
    Keys = 7,
    /// Connected clients.
    Clients = 8,
    /// `maxclients`.
    ClientsLimit = 9,
    /// One while a script has run past `busy-reply-threshold`, else zero.
    ScriptBusy = 10,
    /// Commands run. This and the following count from the start.
    Commands = 11,
    /// Error replies.
    Errors = 12,
    /// Reads of keys that exist.
    Hits = 13,
    /// Reads of keys that do not.
    Misses = 14,
    /// Keys deleted because their time was up.
    ExpiredKeys = 15,
    /// Keys deleted to make room.
    EvictedKeys = 16,
    /// Clients closed for the memory that they held.
    EvictedClients = 17,
    /// Connections turned away.
    RefusedConnections = 18,
    /// Logins with wrong credentials.
    RefusedLogins = 19,
    /// Requests that their user's rules forbid.
    RefusedRequests = 20,
    /// Requests refused for want of memory.
    RefusedWrites = 21,
    /// Requests that came over links.
    LinkRequests = 22,
    /// Batches that came over links.
    LinkBatches = 23,
    /// One while clients get LOADING, else zero.
    Loading = 24,
    /// One while writes get MISCONF, else zero.
    StorageFailing = 25,
}

/// One report.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Figures(BTreeMap<u8, u64>);

/// Why received bytes are not the report that was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FiguresError {
    /// Bytes follow its end.
    #[error("the server sent more than was asked for")]
    Surplus,
    /// Two entries have this number.
    #[error("the server gave figure {0} twice")]
    Repeated(u8),
}

impl Figures {
    /// The figure, if the server gave it.
    pub fn get(&self, figure: Figure) -> Option<u64> {
        self.0.get(&(figure as u8)).copied()
    }

    /// The bytes on the wire.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = vec![u8::try_from(self.0.len()).expect("a report has 255 figures at most")];
        for (&figure, value) in &self.0 {
            bytes.push(figure);
            bytes.extend(value.to_le_bytes());
        }
        bytes
    }

    /// Reads one report, or returns `None` if `bytes` is only the start of one.
    pub fn decode(bytes: &[u8]) -> Result<Option<Self>, FiguresError> {
        let whole = bytes
            .split_first()
            .and_then(|(&count, rest)| rest.split_at_checked(usize::from(count) * ENTRY_BYTES));
        let entries = match whole {
            None => return Ok(None),
            Some((entries, [])) => entries.as_chunks::<ENTRY_BYTES>().0,
            Some(_) => return Err(FiguresError::Surplus),
        };
        let mut figures = BTreeMap::new();
        for &[figure, ref value @ ..] in entries {
            if figures.insert(figure, u64::from_le_bytes(*value)).is_some() {
                return Err(FiguresError::Repeated(figure));
            }
        }
        Ok(Some(Self(figures)))
    }
}

impl FromIterator<(Figure, u64)> for Figures {
    fn from_iter<I: IntoIterator<Item = (Figure, u64)>>(pairs: I) -> Self {
        let numbered = pairs.into_iter().map(|(name, value)| (name as u8, value));
        Self(numbered.collect())
    }
}
