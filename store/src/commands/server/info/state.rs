//! The sections of INFO that show the server as it is now.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::report::Report;
use crate::clients::ClientRecord;
use crate::commands::Call;
use crate::commands::server::REDIS_VERSION;
use crate::config::Setting;

const SECONDS_PER_DAY: u64 = 24 * 60 * 60;
/// How often an idle worker does its background work, whatever `hz` says.
const UPKEEP_HERTZ: u32 = 10;

pub(super) fn server(call: &Call<'_>, report: &mut Report) {
    let process = call.store.host.process_facts();
    let uptime_seconds = call.now.since(call.store.started.moment()).as_secs();
    report.field("redis_version", REDIS_VERSION);
    report.field("vsockv_version", env!("CARGO_PKG_VERSION"));
    let build = concat!("vsockv-", env!("CARGO_PKG_VERSION"));
    report.field("redis_build_id", build);
    report.field("redis_mode", call.mode());
    report.field("os", process.operating_system);
    report.field("arch_bits", usize::BITS);
    report.field("process_id", process.id);
    report.field("process_supervised", "no");
    report.field("run_id", &call.store.run_id);
    report.field("tcp_port", process.tcp_port);
    report.field("server_time_usec", call.now.micros());
    report.field("uptime_in_seconds", uptime_seconds);
    report.field("uptime_in_days", uptime_seconds / SECONDS_PER_DAY);
    report.field("hz", UPKEEP_HERTZ);
    report.field("configured_hz", configured("hz", call));
    report.zeros(&["io_threads_active"]);
    report.field("workers", call.settings.workers);
    report.field("listeners", process.listeners.join(","));
}

fn configured(directive: &str, call: &Call<'_>) -> String {
    let setting = Setting::find(directive.as_bytes());
    setting.map(|s| s.show(call.settings)).unwrap_or_default()
}

pub(super) fn clients(call: &Call<'_>, report: &mut Report) {
    let clients = call.store.clients.list();
    let count = |holds: fn(&ClientRecord) -> bool| clients.iter().filter(|c| holds(c)).count();
    let (watched_keys, awaited_keys, needed_keys) =
        call.store.keyspace.observers.interests.census();
    report.field("connected_clients", clients.len());
    report.zeros(&["cluster_connections"]);
    report.field("maxclients", call.settings.max_clients);
    let [input_bytes, output_bytes] = call.store.stats.buffer_peaks.recent(&call.store.clients);
    report.field("client_recent_max_input_buffer", input_bytes);
    report.field("client_recent_max_output_buffer", output_bytes);
    report.field("blocked_clients", count(ClientRecord::is_blocked));
    report.field("tracking_clients", call.store.tracking().census().clients);
    report.field("pubsub_clients", count(ClientRecord::is_subscriber));
    report.field(
        "watching_clients",
        count(|c| c.watched_keys.load(Relaxed) > 0),
    );
    report.field(
        "clients_in_timeout_table",
        count(|c| c.waiter().is_some_and(|waiter| waiter.deadline.is_some())),
    );
    report.field("total_watched_keys", watched_keys);
    report.field("total_blocking_keys", awaited_keys);
    report.field("total_blocking_keys_on_nokey", needed_keys);
}

pub(super) fn replication(call: &Call<'_>, report: &mut Report) {
    report.field("role", "master");
    report.field("master_failover_state", "no-failover");
    report.field("master_replid", &call.store.run_id);
    report.zeros(&[
        "connected_slaves",
        "master_repl_offset",
        "repl_backlog_active",
        "repl_backlog_first_byte_offset",
        "repl_backlog_histlen",
    ]);
    report.field("second_repl_offset", -1);
    report.field("repl_backlog_size", configured("repl-backlog-size", call));
}

pub(super) fn cpu(call: &Call<'_>, report: &mut Report) {
    let process = call.store.host.process_facts();
    for (name, time) in [
        ("used_cpu_sys", process.system_time),
        ("used_cpu_user", process.user_time),
        ("used_cpu_sys_children", Duration::ZERO),
        ("used_cpu_user_children", Duration::ZERO),
    ] {
        report.field(name, format_args!("{:.6}", time.as_secs_f64()));
    }
}

pub(super) fn cluster(call: &Call<'_>, report: &mut Report) {
    report.field("cluster_enabled", u8::from(call.store.cluster.is_some()));
}

pub(super) fn keyspace(call: &Call<'_>, report: &mut Report) {
    for database in 0..call.store.keyspace.database_count() {
        let census = call.store.keyspace.census(database);
        let (keys, expiring, hashes) = (census.keys, census.expiring_keys, census.expiring_hashes);
        if keys > 0 {
            let mean_ttl = call.keyspace().sampled_mean_ttl(database);
            report.field(
                &format!("db{database}"),
                format_args!(
                    "keys={keys},expires={expiring},avg_ttl={mean_ttl},subexpiry={hashes}"
                ),
            );
        }
    }
}
