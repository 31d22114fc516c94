//! The aggregate figures that a shim may ask for. The parent reads them, so they are numbers alone.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use vsockv_link::{Figure, Figures, Link, StreamId};
use vsockv_store::{Counter, Executor, Time, contain};

/// However often shims ask, the store is measured no more often than this.
const REPORT_LIFETIME: Duration = Duration::from_secs(1);

/// The counters that add up to each figure.
#[rustfmt::skip]
const COUNTED: &[(Figure, &[Counter])] = &[
    (Figure::Commands, &[Counter::CommandsProcessed]),
    (Figure::Errors, &[Counter::ErrorReplies]),
    (Figure::Hits, &[Counter::KeyspaceHits]),
    (Figure::Misses, &[Counter::KeyspaceMisses]),
    (Figure::ExpiredKeys, &[Counter::ExpiredKeys]),
    (Figure::EvictedKeys, &[Counter::EvictedKeys]),
    (Figure::EvictedClients, &[Counter::EvictedClients, Counter::QueryLimitDisconnections, Counter::OutputLimitDisconnections]),
    (Figure::RefusedConnections, &[Counter::ConnectionsRejected]),
    (Figure::RefusedLogins, &[Counter::DeniedLogins]),
    (Figure::RefusedRequests, &[Counter::DeniedCommands, Counter::DeniedKeys, Counter::DeniedChannels]),
    (Figure::RefusedWrites, &[Counter::OutOfMemoryErrors]),
    (Figure::LinkRequests, &[Counter::LinkRequests]),
    (Figure::LinkBatches, &[Counter::LinkBatchesRead]),
];

/// The latest report and when it was made, for all workers.
#[derive(Clone, Default)]
pub(crate) struct Reports(Arc<Mutex<Option<(Instant, Figures)>>>);

impl Reports {
    fn latest(&self, executor: &Executor, now: Time) -> Vec<u8> {
        let mut latest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        latest.take_if(|(made, _)| made.elapsed() >= REPORT_LIFETIME);
        // A store that has halted cannot be measured, and the link must live to carry the reason.
        let figures =
            || contain(|| measure(executor, now)).unwrap_or_else(|_| Figures::from_iter([]));
        let make = || (Instant::now(), figures());
        latest.get_or_insert_with(make).1.encode()
    }
}

fn measure(executor: &Executor, now: Time) -> Figures {
    let summary = executor.summary(now);
    let (process, wide) = (&summary.process, |count: usize| count as u64);
    let cpu_micros = (process.user_time + process.system_time).as_micros();
    let measured = [
        (Figure::UptimeSeconds, summary.uptime_seconds),
        (Figure::Workers, summary.workers.into()),
        (Figure::CpuMicros, cpu_micros.try_into().unwrap_or(u64::MAX)),
        (Figure::MemoryUsedBytes, wide(summary.used_bytes)),
        (Figure::MemoryLimitBytes, wide(summary.limit_bytes)),
        (Figure::MemoryResidentBytes, wide(process.resident_bytes)),
        (
            Figure::MemoryMachineBytes,
            wide(process.system_memory_bytes),
        ),
        (Figure::Keys, wide(summary.keys)),
        (Figure::Clients, wide(summary.clients)),
        (Figure::ClientsLimit, wide(summary.max_clients)),
        (Figure::ScriptBusy, summary.is_busy.into()),
        (Figure::Loading, summary.is_loading.into()),
        (Figure::StorageFailing, summary.is_storage_failing.into()),
    ];
    let sum = |counters: &[Counter]| counters.iter().map(|&c| summary.total(c)).sum();
    let counted = (COUNTED.iter()).map(|&(figure, counters)| (figure, sum(counters)));
    measured.into_iter().chain(counted).collect()
}

/// The server's end of a metrics stream.
pub(crate) struct Reporter {
    pub(crate) stream: StreamId,
    unsent: Vec<u8>,
}

impl Reporter {
    pub(crate) fn new(stream: StreamId) -> Self {
        let unsent = Vec::new();
        Self { stream, unsent }
    }

    /// Takes a request. One that comes while a report is leaving is answered by that report.
    pub(crate) fn ask(&mut self, reports: &Reports, executor: &Executor, now: Time) {
        if self.unsent.is_empty() {
            self.unsent = reports.latest(executor, now);
        }
    }

    pub(crate) fn can_send(&self, link: &Link) -> bool {
        !self.unsent.is_empty() && link.sendable(self.stream) > 0
    }

    pub(crate) fn send(&mut self, link: &mut Link) {
        if self.can_send(link) {
            let count = self.unsent.len().min(link.sendable(self.stream));
            link.send(self.stream, self.unsent.drain(..count).as_slice());
        }
    }
}
