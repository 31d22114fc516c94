//! What follows a request and a turn: the limits on what a session holds.

use super::Executor;
use crate::clients::Kill;
use crate::session::{Ending, Session};
use crate::stats::Counter;

impl Executor {
    /// Ends a session's turn: reports its changes, enforces its limit, and frees what it no longer needs.
    pub(super) fn settle(&self, session: &mut Session) {
        self.store.keyspace.ledger.post(&self.counters.unposted);
        self.store.tracking().broadcast();
        self.deliver_mail(session);
        self.release_replies(session);
        let held_bytes = session.unfinished.len().max(session.parser.index_bytes())
            + session.client.held_bytes();
        let is_stopped = session.client.ending == Some(Ending::QueryLimit);
        if is_stopped || held_bytes > self.query_limit_bytes(session) {
            self.count(Counter::QueryLimitDisconnections, 1);
            session.end(blame(session, Ending::QueryLimit));
        } else if let Some(ending) = session.client.ending {
            // A transaction that has killed its own client still owes it the rest of its reply.
            if !(ending == Ending::Killed && session.client.is_parked()) {
                session.end(ending);
            }
        }
        session.parser.trim();
        session.publish_sizes();
    }

    /// A transaction or a script that is parked has no record yet.
    #[inline]
    pub(super) fn release_replies(&self, session: &mut Session) {
        if session.replies.is_withholding() && !session.client.is_parked() {
            (self.store).release_replies(&mut session.client, &mut session.replies);
        }
    }

    #[inline]
    pub(super) fn check_output(&self, session: &mut Session) {
        if session.replies.has_overflowed() {
            self.end_overflowed(session);
        }
    }

    #[cold]
    fn end_overflowed(&self, session: &mut Session) {
        if session.client.record.was_killed_for(Kill::Evicted) {
            session.client.ending = Some(Ending::Evicted);
            return;
        }
        let ending = blame(session, Ending::OutputLimit);
        if session.client.ending.replace(ending) != Some(ending) {
            self.count(Counter::OutputLimitDisconnections, 1);
        }
    }
}

/// The log warns of a passed limit, which a stranger must not be able to fill it with.
fn blame(session: &Session, limit: Ending) -> Ending {
    match session.client.login.is_anonymous {
        true => Ending::AnonymousLimit,
        false => limit,
    }
}
