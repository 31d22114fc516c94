//! The value of every directive.

use std::num::NonZero;
use std::time::Duration;

use super::KmsOptions;
use super::cluster::ClusterOptions;
use super::events::KeyspaceEvents;
use super::foreign::KeptValues;
use super::memory::MemoryOptions;
use super::output_limits::{Limit, OutputLimits};
use super::shares::ClientsMemory;
use super::storage::StorageOptions;
use super::users::{Declaration, Secret};
use super::values::Choices;
use crate::access::Users;
use crate::diagnostics;
use crate::types::stream::SegmentLimits;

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

/// Where attestation documents come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attestation {
    /// Nowhere: ATTEST fails.
    Off,
    /// The Nitro Security Module.
    Nsm,
    /// A simulated attester, which writes its root and its PCR0 into this folder.
    Simulated(String),
}

/// Whether a TLS client must show a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientCertificates {
    /// None is asked for.
    No,
    /// One that is shown must be valid.
    Optional,
    /// A valid one must be shown.
    Required,
}

/// What the configuration said, where the values alone do not tell.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Stated {
    pub(super) attestation: bool,
    pub(super) tls_required: bool,
    pub(super) client_certificates: bool,
    pub(super) max_clients: bool,
    pub(super) max_links: bool,
    pub(super) bulk_max: bool,
    pub(super) query_limit: bool,
    pub(super) clients_memory: bool,
    /// Any line held a password in clear, even one that a later line undid.
    pub(super) clear_password: bool,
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
    /// `maxlinks`: the most links at once.
    pub max_links: usize,
    /// `shutdown-timeout`: how long a stopping server waits for replies to be delivered.
    pub shutdown_timeout: Duration,
    /// `loglevel`.
    pub log_level: LogLevel,
    /// `disable-thp`.
    pub disables_huge_pages: bool,
    /// `log-format json`.
    pub logs_json: bool,
    /// `export-metrics`: a shim may ask for the aggregate figures.
    pub exports_metrics: bool,
    /// `attestation`.
    pub attestation: Attestation,
    /// `tls-name`: the names in the server's certificate. None means localhost and 127.0.0.1.
    pub tls_names: Vec<String>,
    /// `tls-ca-cert-file`: the authorities that sign clients' certificates.
    pub tls_client_ca_file: Option<String>,
    /// `tls-auth-clients`. It has no effect without `tls_client_ca_file`.
    pub tls_client_certificates: ClientCertificates,
    /// `insecure-enclave`: an enclave may run without TLS, credentials or attestation.
    pub insecure_enclave: bool,
    /// The directives of sealed storage.
    pub storage: StorageOptions,
    /// The `kms-` directives.
    pub kms: KmsOptions,
    pub(crate) cluster: ClusterOptions,
    pub(crate) tls_required: bool,
    /// `tls-auth-clients-user CN`.
    pub(crate) certificates_log_in: bool,
    pub(crate) protected_mode: bool,
    pub(crate) debug_command: bool,
    pub(crate) in_enclave: bool,
    pub(crate) users: Users,
    /// The `user` directives, until the server starts.
    pub(super) declarations: Vec<Declaration>,
    /// `requirepass`, only for CONFIG GET to show.
    pub(super) required_password: Secret,
    pub(crate) access_log_entries_max: usize,
    pub(crate) auth_timeout_seconds: u32,
    pub(super) stated: Stated,
    pub(crate) databases: usize,
    pub(crate) max_clients: usize,
    /// `timeout`. Zero means never.
    pub(crate) idle_timeout: Duration,
    pub(super) clients_memory: ClientsMemory,
    /// `proto-max-bulk-len`. It stays under 4 GiB, the longest key that an entry can hold.
    pub(crate) bulk_max_bytes: usize,
    pub(crate) query_limit_bytes: usize,
    /// `hll-sparse-max-bytes`.
    pub(crate) sparse_sketch_max_bytes: usize,
    pub(super) output_limits: OutputLimits,
    /// `busy-reply-threshold`. Zero means never.
    pub(crate) busy_threshold_millis: u64,
    pub(crate) lua_memory_bytes: usize,
    /// `stream-node-max-entries` and `stream-node-max-bytes`.
    pub(crate) stream_segment_limits: SegmentLimits,
    pub(crate) memory: MemoryOptions,
    /// What a percentage of memory refers to. The server fills it in.
    pub machine_memory_bytes: usize,
    pub(crate) keyspace_events: KeyspaceEvents,
    /// `tracking-table-max-keys`. Zero means no limit.
    pub(crate) tracked_keys_max: usize,
    pub(crate) diagnostics: diagnostics::Options,
    /// Of the directives that have no effect.
    pub(super) kept: KeptValues,
}

impl Settings {
    /// The most replies that may wait for one client, if there is a limit.
    pub(crate) fn output_limit_bytes(&self) -> Option<usize> {
        self.output_limit(false).hard()
    }

    /// Another class applies while a client subscribes to something.
    pub(crate) fn output_limit(&self, is_subscriber: bool) -> Limit {
        self.output_limits.of(is_subscriber)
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
            disables_huge_pages: false,
            logs_json: false,
            exports_metrics: true,
            attestation: Attestation::Off,
            tls_names: Vec::new(),
            tls_client_ca_file: None,
            tls_client_certificates: ClientCertificates::Required,
            insecure_enclave: false,
            storage: StorageOptions::default(),
            kms: KmsOptions::default(),
            cluster: ClusterOptions::default(),
            tls_required: false,
            certificates_log_in: false,
            protected_mode: true,
            debug_command: false,
            in_enclave: false,
            users: Users::default(),
            declarations: Vec::new(),
            required_password: Secret::default(),
            access_log_entries_max: 128,
            auth_timeout_seconds: 10,
            stated: Stated::default(),
            databases: 16,
            max_clients: 10_000,
            max_links: 1024,
            idle_timeout: Duration::ZERO,
            clients_memory: ClientsMemory::Bytes(0),
            bulk_max_bytes: 512 * MIB,
            query_limit_bytes: 1024 * MIB,
            sparse_sketch_max_bytes: 3000,
            output_limits: OutputLimits::default(),
            busy_threshold_millis: 5000,
            lua_memory_bytes: 256 * MIB,
            stream_segment_limits: SegmentLimits::DEFAULT,
            memory: MemoryOptions::default(),
            machine_memory_bytes: 0,
            keyspace_events: KeyspaceEvents::default(),
            tracked_keys_max: 1_000_000,
            diagnostics: diagnostics::Options::default(),
            kept: KeptValues::new(),
        }
    }
}
