//! The names, defaults and kinds of value that these directives have in Redis 7.4.

use super::Kind::{Choice, Forbidden, Lacking, Number, Size, Switch, Text};
use super::{Foreign, Kind};

const INT_MAX: i64 = i32::MAX as i64;
const INT: Kind = Number(0, INT_MAX);
const SIGNED: Kind = Number(-INT_MAX - 1, INT_MAX);
const LONG: Kind = Number(0, i64::MAX);
const PORT: Kind = Number(0, 65_535);
const SIZE: Kind = Size(0);

const REPLICATION: Kind = Lacking("replication");
const OTHER_LOGS: Kind = Lacking("other logs than standard error and the shim's");
const OTHER_STOPS: Kind = Lacking("choosing how a signal stops it");
const KEY_FILES: Kind = Lacking("TLS keys from files; it makes its own at each start");
const OTHER_TLS: Kind = Lacking("choosing the versions and ciphers of TLS");

/// One that CONFIG SET may change.
const fn live(names: &'static str, default: &'static str, kind: Kind) -> Foreign {
    Foreign {
        names,
        default,
        kind,
        mutable: true,
        is_hidden: false,
    }
}

const fn at_start(names: &'static str, default: &'static str, kind: Kind) -> Foreign {
    Foreign {
        mutable: false,
        ..live(names, default, kind)
    }
}

const fn hidden(directive: Foreign) -> Foreign {
    Foreign {
        is_hidden: true,
        ..directive
    }
}

#[rustfmt::skip]
pub(super) const ALL: &[Foreign] = &[
    // The encodings of collections.
    live("hash-max-listpack-entries hash-max-ziplist-entries", "512", LONG),
    live("hash-max-listpack-value hash-max-ziplist-value", "64", SIZE),
    live("list-compress-depth", "0", INT),
    live("list-max-listpack-size list-max-ziplist-size", "-2", SIGNED),
    live("set-max-intset-entries", "512", LONG),
    live("set-max-listpack-entries", "128", LONG),
    live("set-max-listpack-value", "64", LONG),
    live("zset-max-listpack-entries zset-max-ziplist-entries", "128", LONG),
    live("zset-max-listpack-value zset-max-ziplist-value", "64", SIZE),
    // Memory and background work.
    live("active-defrag-cycle-max", "25", Number(1, 99)),
    live("active-defrag-cycle-min", "1", Number(1, 99)),
    live("active-defrag-ignore-bytes", "104857600", Size(1)),
    live("active-defrag-max-scan-fields", "1000", Number(1, i64::MAX)),
    live("active-defrag-threshold-lower", "10", Number(0, 1000)),
    live("active-defrag-threshold-upper", "100", Number(0, 1000)),
    live("active-expire-effort", "1", Number(1, 10)),
    live("activedefrag", "no", Switch),
    live("activerehashing", "yes", Switch),
    live("dynamic-hz", "yes", Switch),
    live("hz", "10", INT),
    live("jemalloc-bg-thread", "yes", Switch),
    live("lazyfree-lazy-eviction", "no", Switch),
    live("lazyfree-lazy-expire", "no", Switch),
    live("lazyfree-lazy-server-del", "no", Switch),
    live("lazyfree-lazy-user-del", "no", Switch),
    live("lazyfree-lazy-user-flush", "no", Switch),
    live("maxmemory-eviction-tenacity", "10", Number(0, 100)),
    // Threads, connections and the process.
    at_start("always-show-logo", "no", Switch),
    at_start("aof-rewrite-cpulist aof_rewrite_cpulist", "", Text),
    at_start("bgsave-cpulist bgsave_cpulist", "", Text),
    at_start("bio-cpulist bio_cpulist", "", Text),
    at_start("server-cpulist server_cpulist", "", Text),
    live("bind-source-addr", "", Text),
    live("crash-log-enabled", "yes", Switch),
    live("crash-memcheck-enabled", "yes", Switch),
    at_start("enable-protected-configs", "no", Choice("no yes local")),
    live("hide-user-data-from-log", "no", Switch),
    live("ignore-warnings", "", Text),
    at_start("io-threads", "1", Number(1, 128)),
    at_start("io-threads-do-reads", "no", Switch),
    live("max-new-connections-per-cycle", "10", Number(1, 1000)),
    live("max-new-tls-connections-per-cycle", "1", Number(1, 1000)),
    live("oom-score-adj-values", "0 200 800", Text),
    at_start("pidfile", "", Text),
    live("proc-title-template", "{title} {listen-addr} {server-mode}", Text),
    at_start("set-proc-title", "yes", Switch),
    at_start("syslog-facility", "local0", Text),
    at_start("syslog-ident", "redis", Text),
    live("tcp-keepalive", "300", INT),
    live("tls-prefer-server-ciphers", "no", Switch),
    live("tls-session-cache-size", "20480", INT),
    live("tls-session-cache-timeout", "300", INT),
    live("tls-session-caching", "yes", Switch),
    // The details of Redis's own files.
    live("aof-load-truncated", "yes", Switch),
    live("aof-rewrite-incremental-fsync", "yes", Switch),
    live("aof-timestamp-enabled", "no", Switch),
    live("aof-use-rdb-preamble", "yes", Switch),
    at_start("appenddirname", "appendonlydir", Text),
    at_start("appendfilename", "appendonly.aof", Text),
    at_start("dbfilename", "dump.rdb", Text),
    live("no-appendfsync-on-rewrite", "no", Switch),
    live("rdb-del-sync-files", "no", Switch),
    live("rdb-save-incremental-fsync", "yes", Switch),
    at_start("rdbchecksum", "yes", Switch),
    live("rdbcompression", "yes", Switch),
    live("sanitize-dump-payload", "no", Choice("no yes clients")),
    // The details of replication, which is off.
    live("min-replicas-max-lag min-slaves-max-lag", "10", INT),
    live("propagation-error-behavior", "ignore", Choice("ignore panic panic-on-replicas")),
    live("repl-backlog-size", "1048576", Size(1)),
    live("repl-backlog-ttl", "3600", LONG),
    live("repl-disable-tcp-nodelay", "no", Switch),
    live("repl-diskless-load", "disabled", Choice("disabled on-empty-db swapdb")),
    live("repl-diskless-sync", "yes", Switch),
    live("repl-diskless-sync-delay", "5", INT),
    live("repl-diskless-sync-max-replicas", "0", INT),
    live("repl-ping-replica-period repl-ping-slave-period", "10", Number(1, INT_MAX)),
    live("repl-timeout", "60", Number(1, INT_MAX)),
    live("replica-announce-ip slave-announce-ip", "", Text),
    live("replica-announce-port slave-announce-port", "0", PORT),
    live("replica-announced", "yes", Switch),
    live("replica-ignore-disk-write-errors", "no", Switch),
    live("replica-ignore-maxmemory slave-ignore-maxmemory", "yes", Switch),
    live("replica-lazy-flush slave-lazy-flush", "no", Switch),
    live("replica-priority slave-priority", "100", INT),
    live("replica-read-only slave-read-only", "yes", Switch),
    live("replica-serve-stale-data slave-serve-stale-data", "yes", Switch),
    live("tls-replication", "no", Switch),
    // The details of a cluster's gossip and failover, which vsockv lacks.
    live("cluster-allow-pubsubshard-when-down", "yes", Switch),
    live("cluster-allow-reads-when-down", "no", Switch),
    live("cluster-allow-replica-migration", "yes", Switch),
    live("cluster-announce-bus-port", "0", PORT),
    live("cluster-announce-hostname", "", Text),
    live("cluster-announce-human-nodename", "", Text),
    live("cluster-announce-ip", "", Text),
    live("cluster-announce-port", "0", PORT),
    live("cluster-announce-tls-port", "0", PORT),
    at_start("cluster-config-file", "nodes.conf", Text),
    live("cluster-link-sendbuf-limit", "0", SIZE),
    live("cluster-migration-barrier", "1", INT),
    live("cluster-node-timeout", "15000", LONG),
    at_start("cluster-port", "0", PORT),
    live("cluster-preferred-endpoint-type", "ip", Choice("ip hostname unknown-endpoint")),
    live("cluster-replica-no-failover cluster-slave-no-failover", "no", Switch),
    live("cluster-replica-validity-factor cluster-slave-validity-factor", "10", INT),
    live("cluster-require-full-coverage", "yes", Switch),
    live("tls-cluster", "no", Switch),
    // Aids for testing Redis itself.
    hidden(live("aof-disable-auto-gc", "no", Switch)),
    hidden(live("cluster-ping-interval", "0", LONG)),
    hidden(live("key-load-delay", "0", SIGNED)),
    hidden(live("loading-process-events-interval-bytes", "2097152", Number(1024, INT_MAX))),
    hidden(live("rdb-key-save-delay", "0", SIGNED)),
    hidden(live("use-exit-on-panic", "no", Switch)),
    hidden(live("watchdog-period", "0", INT)),
    // What must not be ignored.
    hidden(at_start("lua-enable-deprecated-api", "no", Lacking("Lua's getfenv, setfenv and newproxy"))),
    live("masterauth", "", REPLICATION),
    live("masteruser", "", REPLICATION),
    live("min-replicas-to-write min-slaves-to-write", "0", REPLICATION),
    at_start("replicaof slaveof", "", REPLICATION),
    at_start("enable-module-command", "no", Lacking("modules")),
    at_start("loadmodule", "", Forbidden("modules")),
    at_start("rename-command", "", Forbidden("renaming commands; deny them with ACL rules")),
    live("locale-collate", "", Lacking("locales; text is compared by its bytes")),
    at_start("logfile", "", OTHER_LOGS),
    at_start("syslog-enabled", "no", OTHER_LOGS),
    live("oom-score-adj", "no", Lacking("changing its OOM score")),
    live("shutdown-on-sigint", "default", OTHER_STOPS),
    live("shutdown-on-sigterm", "default", OTHER_STOPS),
    at_start("socket-mark-id", "0", Lacking("marking sockets")),
    at_start("supervised", "no", Lacking("notifying a supervisor")),
    at_start("unixsocketperm", "0", Lacking("setting a socket's mode; use the umask")),
    live("tls-port", "0", Lacking("a port for TLS alone; say `tls-required yes`")),
    live("tls-ca-cert-dir", "", Lacking("a folder of authorities; use tls-ca-cert-file")),
    live("tls-cert-file", "", KEY_FILES),
    live("tls-client-cert-file", "", KEY_FILES),
    live("tls-client-key-file", "", KEY_FILES),
    live("tls-client-key-file-pass", "", KEY_FILES),
    live("tls-key-file", "", KEY_FILES),
    live("tls-key-file-pass", "", KEY_FILES),
    live("tls-ciphers", "", OTHER_TLS),
    live("tls-ciphersuites", "", OTHER_TLS),
    live("tls-dh-params-file", "", OTHER_TLS),
    live("tls-protocols", "", OTHER_TLS),
];
