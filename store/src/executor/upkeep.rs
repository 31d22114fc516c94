//! The work that no request asks for.

use std::time::Instant;

use super::Executor;
use crate::diagnostics::Cause;
use crate::gate::Pass;
use crate::keyspace::{Backlog, View};
use crate::stats::Counter;
use crate::time::Time;

impl Executor {
    /// Does one short slice of background work, such as deleting expired keys.
    pub fn maintain(&mut self, now: Time) -> Backlog {
        self.close_overdue(now);
        if self.continue_orphan(now) {
            return Backlog::Large;
        }
        self.store.sample_gauges(&self.counters, now);
        self.refresh_settings();
        // The owner's connection is silent while other nodes copy or save.
        let is_owner = |id| (self.store.cluster.as_ref()).is_some_and(|it| it.is_claimed_by(id));
        self.store.clients.make_round(&self.settings, now, is_owner);
        self.store.gate.mind_line(now);
        let is_clearing = (self.store.keyspace).mind_capture(self.settings.storage.timeout, now);
        let least = if is_clearing {
            Backlog::Large
        } else {
            Backlog::None
        };
        let mut pass = Pass::outside(self.gate_lane);
        if self.store.is_loading()
            || !pass.enter(&self.store.gate)
            || self.store.hold.is_in_force(now)
        {
            return least;
        }
        let view = self.store.keyspace.view(now.millis(), &self.counters);
        let backlog = self.reclaim(view, now).max(least);
        let backlog = backlog.max(self.store.mind_memory(view, &self.settings.memory, now));
        self.serve_after_expiry(&mut pass, now);
        self.store.keyspace.ledger.post(&self.counters.unposted);
        match (backlog, self.store.tracking().maintain()) {
            (Backlog::None, true) => Backlog::Some,
            _ => backlog,
        }
    }

    fn reclaim(&self, view: View<'_>, now: Time) -> Backlog {
        let started = Instant::now();
        let backlog = view.reclaim();
        let duration = started.elapsed();
        (self.store.diagnostics).note_latency(Cause::ExpiryCycle, duration, now);
        self.counters.add_time(Counter::SweepNanos, duration, 1);
        self.count(Counter::SweepsCutShort, (backlog == Backlog::Large).into());
        backlog
    }
}
