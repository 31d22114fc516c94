//! The value of every directive.

use std::num::NonZero;
use std::time::Duration;

use super::events::KeyspaceEvents;
use super::output_limits::OutputLimits;
use super::values::Choices;

pub(super) const MIB: usize = 1024 * 1024;

pub(super) const LOG_LEVELS: &Choices<LogLevel> = &[
    ("debug", LogLevel::Debug),
    ("verbose", LogLevel::Verbose),
    ("notice", LogLevel::Notice),
    ("warning", LogLevel::Warning),
    ("nothing", LogLevel::Nothing),
];

/// How much the server logs, by Redis's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogLevel {
    /// Everything.
    Debug,
    /// Also why single clients were closed.
    Verbose,
    /// Also starts, stops and links.
    Notice,
    /// Only trouble.
    Warning,
    /// Nothing at all.
    Nothing,
}

/// The server's settings.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// `listen`: the addresses to listen on, as written.
    pub listen: Vec<String>,
    /// `port`, if it was given. Zero turns the default listener off.
    pub port: Option<u16>,
    /// `bind`: the hosts to listen on at `port`, as written.
    pub bind: Vec<String>,
    /// `unixsocket`: a further listener.
    pub unix_socket: Option<String>,
    /// `tcp-backlog`, for listeners of every kind; the most that the kernel allows if unset.
    pub backlog: Option<u32>,
    /// `workers`: the number of serving threads.
    pub workers: NonZero<u16>,
    /// `link-timeout`: the silence after which a link is closed.
    pub link_timeout: Duration,
    /// `shutdown-timeout`: how long a stopping server waits for replies to be delivered.
    pub shutdown_timeout: Duration,
    /// `loglevel`.
    pub log_level: LogLevel,
    pub(crate) databases: usize,
    pub(crate) max_clients: usize,
    /// `proto-max-bulk-len`. It stays under 4 GiB, the longest key that an entry can hold.
    pub(crate) bulk_max_bytes: usize,
    pub(crate) query_limit_bytes: usize,
    pub(super) output_limits: OutputLimits,
    /// `maxmemory-policy`, by its name.
    pub(crate) eviction_policy: &'static str,
    pub(super) keyspace_events: KeyspaceEvents,
}

impl Settings {
    /// The most replies that may wait for one client, if there is a limit.
    pub(crate) fn output_limit_bytes(&self) -> Option<usize> {
        self.output_limits.normal_bytes()
    }
}

impl Default for Settings {
    fn default() -> Self {
        let processors = std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN);
        Self {
            listen: Vec::new(),
            port: None,
            bind: Vec::new(),
            unix_socket: None,
            backlog: None,
            workers: processors.try_into().unwrap_or(NonZero::<u16>::MAX),
            link_timeout: Duration::from_secs(60),
            shutdown_timeout: Duration::from_secs(10),
            log_level: LogLevel::Notice,
            databases: 16,
            max_clients: 10_000,
            bulk_max_bytes: 512 * MIB,
            query_limit_bytes: 1024 * MIB,
            output_limits: OutputLimits::default(),
            eviction_policy: "noeviction",
            keyspace_events: KeyspaceEvents::default(),
        }
    }
}
