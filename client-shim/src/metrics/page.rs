//! The metrics, in Prometheus's text format. Every name and label is a constant of this file, or
//! the name of a route: the server contributes only numbers.

use std::fmt::Display;
use std::sync::atomic::Ordering::Relaxed;

use vsockv_link::{Figure, Figures, Health};

use super::Board;
use super::histogram::{Histogram, Spread};
use super::survey::Finding;

const MICROS_PER_SECOND: f64 = 1e6;

#[rustfmt::skip]
const SERVER_METRICS: &[(Figure, &str, &str)] = &[
    (Figure::UptimeSeconds, "uptime_seconds", "Time since the server started."),
    (Figure::Workers, "workers", "Serving threads."),
    (Figure::CpuMicros, "cpu_seconds_total", "Processor time of all threads."),
    (Figure::MemoryUsedBytes, "memory_used_bytes", "Memory that counts against maxmemory."),
    (Figure::MemoryLimitBytes, "memory_limit_bytes", "The value of maxmemory; 0 is no limit."),
    (Figure::MemoryResidentBytes, "memory_resident_bytes", "Resident memory of the process."),
    (Figure::MemoryMachineBytes, "memory_machine_bytes", "Memory of the enclave or machine."),
    (Figure::Keys, "keys", "Keys in all databases."),
    (Figure::Clients, "clients", "Connected clients, through any shim or none."),
    (Figure::ClientsLimit, "clients_limit", "The value of maxclients."),
    (Figure::ScriptBusy, "script_busy", "Whether a script makes other clients get BUSY."),
    (Figure::Loading, "loading", "Whether clients get LOADING."),
    (Figure::StorageFailing, "storage_failing", "Whether writes get MISCONF."),
    (Figure::Commands, "commands_total", "Commands run."),
    (Figure::Errors, "error_replies_total", "Error replies."),
    (Figure::Hits, "keyspace_hits_total", "Reads of keys that exist."),
    (Figure::Misses, "keyspace_misses_total", "Reads of keys that do not exist."),
    (Figure::ExpiredKeys, "expired_keys_total", "Keys deleted because their time was up."),
    (Figure::EvictedKeys, "evicted_keys_total", "Keys deleted to make room."),
    (Figure::EvictedClients, "evicted_clients_total", "Clients closed for the memory that they held."),
    (Figure::RefusedConnections, "refused_connections_total", "Connections turned away."),
    (Figure::RefusedLogins, "refused_logins_total", "Logins with wrong credentials."),
    (Figure::RefusedRequests, "refused_requests_total", "Requests that their user's rules forbid."),
    (Figure::RefusedWrites, "refused_writes_total", "Requests refused for want of memory."),
    (Figure::LinkRequests, "link_requests_total", "Requests that came over links."),
    (Figure::LinkBatches, "link_batches_total", "Batches that came over links."),
];

pub(super) fn render(findings: &[Finding]) -> String {
    let mut page = Page::default();
    for finding in findings {
        page.route = (finding.route.as_ref()).map(|name| format!("route=\"{name}\""));
        page.shim(&finding.board, finding.readiness.is_ok());
        page.links(&finding.board);
        page.server(finding.figures.as_ref());
    }
    page.families.into_iter().map(|(_, text)| text).collect()
}

#[derive(Default)]
struct Page {
    /// Names and lines. The format wants a family's samples together, whichever route they are of.
    families: Vec<(String, String)>,
    /// The place of the family that is being written.
    current: usize,
    /// The label of the route that is being written.
    route: Option<String>,
}

impl Page {
    fn shim(&mut self, board: &Board, is_ready: bool) {
        let version = concat!("version=\"", env!("CARGO_PKG_VERSION"), "\"");
        self.family("shim_info", "gauge", "The shim's version.");
        self.sample("shim_info", version, 1);
        let help = "Whether the server has its data, and answers on every link that is up.";
        self.single("shim_ready", help, u8::from(is_ready));
        let clients: usize = board.meters().iter().map(|m| m.client_count()).sum();
        self.single("shim_clients", "Connected clients.", clients);
        let help = "Connections accepted, refused ones included.";
        self.single("shim_connections_total", help, board.accepted.load(Relaxed));
        let (help, refused) = ("Connections turned away.", board.refused.load(Relaxed));
        self.single("shim_refused_connections_total", help, refused);
    }

    fn links(&mut self, board: &Board) {
        let meters = board.meters();
        let healths: Vec<_> = meters.iter().map(|meter| meter.health()).collect();
        self.family("shim_links", "gauge", "Links by their state.");
        for (labels, health) in [
            ("state=\"up\"", Some(Health::Ready)),
            ("state=\"late\"", Some(Health::Late)),
            ("state=\"down\"", None),
        ] {
            let count = healths.iter().filter(|&&found| found == health).count();
            self.sample("shim_links", labels, count);
        }
        let opened: u64 = meters.iter().map(|meter| meter.links_opened.get()).sum();
        self.single("shim_links_opened_total", "Links that came up.", opened);
        let writes: u64 = meters.iter().map(|meter| meter.writes.get()).sum();
        self.single("shim_link_writes_total", "Writes to links.", writes);
        let full: u64 = meters.iter().map(|meter| meter.full_writes.get()).sum();
        self.single("shim_link_full_writes_total", "Writes of 32 KiB.", full);
        let sent = Histogram::spread(meters.iter().map(|meter| &meter.sent));
        self.histogram("shim_sent_batch_bytes", "Batches sent.", &sent, 1.0);
        let received = Histogram::spread(meters.iter().map(|meter| &meter.received));
        let help = "Batches received.";
        self.histogram("shim_received_batch_bytes", help, &received, 1.0);
        let times = Histogram::spread(meters.iter().map(|meter| &meter.round_trips));
        let help = "Time from a ping to its pong, for a sample of the batches.";
        self.histogram("shim_round_trip_seconds", help, &times, MICROS_PER_SECOND);
    }

    fn server(&mut self, figures: Option<&Figures>) {
        let help = "Whether the server gave its figures for this scrape.";
        self.single("server_reporting", help, u8::from(figures.is_some()));
        for &(figure, name, help) in SERVER_METRICS {
            let name = format!("server_{name}");
            match (figure, figures.and_then(|figures| figures.get(figure))) {
                (Figure::CpuMicros, Some(micros)) => {
                    self.single(&name, help, micros as f64 / MICROS_PER_SECOND);
                }
                (_, Some(value)) => self.single(&name, help, value),
                (_, None) => {}
            }
        }
    }

    fn single(&mut self, name: &str, help: &str, value: impl Display) {
        let is_counter = name.ends_with("_total");
        self.family(name, if is_counter { "counter" } else { "gauge" }, help);
        self.sample(name, "", value);
    }

    fn histogram(&mut self, name: &str, help: &str, spread: &Spread, steps_per_unit: f64) {
        self.family(name, "histogram", help);
        let [bucket, sum, count] = ["bucket", "sum", "count"].map(|part| format!("{name}_{part}"));
        for &(bound, within) in &spread.within {
            let bound = bound as f64 / steps_per_unit;
            self.sample(&bucket, &format!("le=\"{bound}\""), within);
        }
        self.sample(&bucket, "le=\"+Inf\"", spread.count);
        self.sample(&sum, "", spread.sum as f64 / steps_per_unit);
        self.sample(&count, "", spread.count);
    }

    fn family(&mut self, name: &str, kind: &str, help: &str) {
        let known = self.families.iter().position(|(known, _)| known == name);
        self.current = known.unwrap_or(self.families.len());
        if known.is_none() {
            let head = format!("# HELP vsockv_{name} {help}\n# TYPE vsockv_{name} {kind}\n");
            self.families.push((name.into(), head));
        }
    }

    fn sample(&mut self, name: &str, label: &str, value: impl Display) {
        let labels = match (self.route.as_deref(), label) {
            (None, "") => String::new(),
            (None, only) | (Some(only), "") => format!("{{{only}}}"),
            (Some(route), label) => format!("{{{route},{label}}}"),
        };
        self.families[self.current].1 += &format!("vsockv_{name}{labels} {value}\n");
    }
}
