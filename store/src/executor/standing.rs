//! Keeps a session's rights, limits and deadline in step with its login and with the settings.

use super::Executor;
use crate::access::{Awaited, Ticket};
use crate::clients::{Kill, Rank};
use crate::session::{Ending, Session};
use crate::time::{Moment, Time};

/// Room for the largest request that a client may send before it logs in.
const ANONYMOUS_INPUT_MAX_BYTES: usize = 192 * 1024;
/// Room for the refusals of a few thousand pipelined requests, so that a client with a wrong
/// password usually gets to read that.
const ANONYMOUS_REPLIES_MAX_BYTES: usize = 128 * 1024;

impl Executor {
    /// A new login has no version, so one comparison notices both kinds of change.
    #[inline]
    pub(super) fn follow_settings(&mut self, session: &mut Session, now: Time) {
        if session.client.login.version != self.store.settings_version() {
            self.refresh_session(session, now.moment());
        }
    }

    #[cold]
    pub(super) fn refresh_session(&mut self, session: &mut Session, now: Moment) {
        self.refresh_settings();
        let client = &mut session.client;
        let is_known = (client.login).refresh(&self.settings.users, self.settings_version);
        if !is_known || client.has_lost_a_channel() {
            client.ending.get_or_insert(Ending::Killed);
            return;
        }
        let class_bytes = self.settings.output_limit(client.is_subscriber()).hard();
        let login = &client.login;
        let anonymous_bytes = login
            .is_anonymous
            .then(|| login.owed_bytes + ANONYMOUS_REPLIES_MAX_BYTES);
        let limits = anonymous_bytes.into_iter().chain(class_bytes);
        session.replies.set_limit(limits.min());
        self.refresh_deadline(session, now);
        let record = &session.client.record;
        if record.rank() <= Rank::Client {
            record.set_rank(match session.is_anonymous() {
                true => Rank::Stranger,
                false => Rank::Client,
            });
        }
    }

    pub(super) fn query_limit_bytes(&self, session: &Session) -> usize {
        match session.client.login.is_anonymous {
            true => ANONYMOUS_INPUT_MAX_BYTES,
            false => self.settings.query_limit_bytes,
        }
    }

    pub(super) fn close_overdue(&self, now: Time) {
        let overdue = self.store.deadlines.take_overdue(now.moment());
        if overdue.is_empty() {
            return;
        }
        // An idle client has not noticed if the password was lifted, and nor has an idle worker.
        let settings = self.store.settings();
        for (awaited, record) in overdue {
            let is_kept_out = !settings.users.is_open() || settings.protects_from(&record.peer);
            let is_owner = record.waiter().is_some_and(|waiter| waiter.is_errand);
            if awaited == Awaited::Tls || (is_kept_out && !is_owner) {
                record.kill(Kill::Overdue);
            }
        }
    }

    /// One deadline covers the handshake and the login, and nothing else moves it.
    fn refresh_deadline(&self, session: &mut Session, now: Moment) {
        let (client, timeout_seconds) = (&session.client, self.settings.auth_timeout_seconds);
        let awaited = if self.settings.tls_required && !client.is_secured {
            Some(Awaited::Tls)
        } else {
            // One that protected mode will refuse must not keep its place by saying nothing.
            let is_unwelcome =
                !client.login.is_authenticated && self.settings.protects_from(&client.record.peer);
            (client.login.is_anonymous || is_unwelcome).then_some(Awaited::Login)
        };
        let held = session.ticket.take();
        if let Some(awaited) = awaited.filter(|_| timeout_seconds > 0) {
            let fresh = now.after_millis(i64::from(timeout_seconds) * 1000);
            let deadline = held.map_or(fresh, |ticket| ticket.deadline);
            let ticket = session.ticket.insert(Ticket { deadline, awaited });
            self.store.deadlines.put(*ticket, &client.record);
        } else if let Some(ticket) = held {
            self.store.deadlines.remove(ticket, client.record.id);
        }
    }
}
