//! How a session goes on after a pause.

use std::mem;
use std::sync::Arc;

use super::Executor;
use crate::blocking::{Fate, Waiter};
use crate::commands::{Call, Context, Usher};
use crate::gate::Pass;
use crate::persistence::Brake;
use crate::resp::Words;
use crate::session::{Pause, Session};
use crate::time::Time;

impl Executor {
    /// Does what the session's waker was woken for: queues the replies and pushes that have come
    /// from other workers, and runs the requests that had to wait. Returns their number.
    #[inline]
    pub fn wake(&mut self, session: &mut Session, now: Time) -> usize {
        if session.client.is_parked() {
            self.continue_parked(session, now);
            self.end_slice(session);
            return 0;
        }
        self.release_replies(session);
        if session.client.record.mailbox.has_mail() && session.is_open() {
            self.forward_mail(session, now);
        }
        if !session.is_open() {
            return 0;
        }
        match &session.client.pause {
            None | Some(Pause::Attestation(_) | Pause::Parked(_)) => return 0,
            Some(Pause::Deferred | Pause::Yielded) => {}
            Some(Pause::Export(_)) => {
                self.follow_up(session, now, |call| call.continue_export());
                self.check_output(session);
                self.settle(session);
                return 0;
            }
            Some(Pause::Blocked(waiter)) => {
                let waiter = Arc::clone(waiter);
                let Some(fate) = self.take_fate(&waiter, now) else {
                    return 0;
                };
                self.end_wait(session, &waiter, fate, now);
            }
        }
        self.go_on(session, now)
    }

    /// Answers the ATTEST that paused the session, with a bulk string or with an error that
    /// starts with its code. Then runs the requests behind it, and returns their number; one of
    /// them may pause the session again. It does nothing to a session that has ended meanwhile.
    pub fn resume(
        &mut self,
        session: &mut Session,
        answer: Result<&[u8], &str>,
        now: Time,
    ) -> usize {
        if !session.is_open() || !matches!(session.client.pause, Some(Pause::Attestation(_))) {
            return 0;
        }
        self.follow_settings(session, now);
        match answer {
            Ok(bytes) => session.replies.bulk(bytes),
            Err(message) => self.reply_error(session, message),
        }
        session.client.end_request(&mut session.replies);
        self.go_on(session, now)
    }

    /// A key that expires in the background is ready with no request behind it that would serve
    /// its waiters.
    pub(super) fn serve_after_expiry(&self, pass: &mut Pass, now: Time) {
        if self.store.keyspace.observers.interests.has_ready_keys() {
            let usher = Usher {
                store: &self.store,
                pass,
                counters: &self.counters,
                settings: &self.settings,
                settings_version: self.settings_version,
                now,
            };
            usher.serve_waiters();
        }
    }

    /// Lets `action` go on with a request whose handler has returned.
    pub(super) fn follow_up(
        &mut self,
        session: &mut Session,
        now: Time,
        action: impl FnOnce(&mut Call<'_>),
    ) {
        self.refresh_settings();
        action(&mut Call {
            arguments: Words::default().arguments(),
            reply: &mut session.replies,
            client: &mut session.client,
            pass: &mut Pass::outside(self.gate_lane),
            store: &self.store,
            settings: &self.settings,
            counters: &self.counters,
            now,
            context: Context::Client,
        });
    }

    fn end_wait(&mut self, session: &mut Session, waiter: &Waiter, fate: Fate, now: Time) {
        match fate {
            // Whoever served it has also accounted for it.
            Fate::Served(replies, earlier_mail, record) => {
                if (self.store.keyspace.journal.brakes.now()).has(Brake::RepliesWait) {
                    session.replies.withhold();
                    session.client.promise.has_written = true;
                    session.client.promise.least = record;
                }
                (session.client).deliver_mail(earlier_mail, &mut session.replies);
                session.replies.take_over(replies);
            }
            Fate::Answered(reply) => {
                let has_failed = reply.chunks_up_to(1).any(|start| start == b"-");
                session.replies.append(&reply);
                self.follow_up(session, now, |call| {
                    call.close_account_of(waiter, has_failed)
                });
            }
            Fate::Interrupted => {
                self.reply_error(session, "UNBLOCKED client unblocked via CLIENT UNBLOCK");
                self.follow_up(session, now, |call| call.close_account_of(waiter, true));
            }
            _ => {
                (waiter.on_timeout.lock())(&mut session.replies);
                self.follow_up(session, now, |call| call.close_account_of(waiter, false));
            }
        }
        session.client.end_request(&mut session.replies);
    }

    /// How the wait has ended, if it has.
    fn take_fate(&self, waiter: &Waiter, now: Time) -> Option<Fate> {
        if waiter
            .deadline
            .is_some_and(|deadline| now.moment() >= deadline)
        {
            waiter.decide(Fate::TimedOut);
        }
        let mut fate = waiter.fate.lock();
        if !matches!(*fate, Fate::Waiting) {
            return Some(mem::replace(&mut fate, Fate::Closed));
        }
        // Its timer may have rung on another worker, just after `now` was read.
        if let Some(deadline) = waiter.deadline {
            self.store.timers.set(deadline, &waiter.client);
        }
        None
    }

    fn reply_error(&self, session: &mut Session, message: &str) {
        self.counters.count_error(message.as_bytes());
        session.replies.error(message.as_bytes());
    }

    fn go_on(&mut self, session: &mut Session, now: Time) -> usize {
        session.end_pause();
        self.follow_settings(session, now);
        self.check_output(session);
        let requests = self.run_joined(session, &[], now);
        if session.is_finishing {
            session.finish();
        }
        self.settle(session);
        requests
    }
}
