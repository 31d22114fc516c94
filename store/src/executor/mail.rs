//! When a session's mail joins its replies.

use std::sync::Arc;

use super::Executor;
use crate::blocking::Fate;
use crate::session::{Pause, Session};
use crate::time::Time;

impl Executor {
    /// For a session that has been woken, and may have nothing else to do.
    #[cold]
    pub(super) fn forward_mail(&mut self, session: &mut Session, now: Time) {
        self.follow_settings(session, now);
        self.settle(session);
    }

    /// Call this only between two requests.
    #[inline]
    pub(super) fn deliver_mail(&self, session: &mut Session) {
        if session.client.record.mailbox.has_mail() {
            self.deliver_unless_held(session);
        }
    }

    #[cold]
    fn deliver_unless_held(&self, session: &mut Session) {
        let (client, replies) = (&mut session.client, &mut session.replies);
        if client.ending.is_some() {
            return;
        }
        if let Some(Pause::Blocked(waiter)) = &client.pause {
            // Mail must not overtake an answer, and under this lock none can come.
            let waiter = Arc::clone(waiter);
            let fate = waiter.fate.lock();
            if matches!(*fate, Fate::Waiting) {
                client.deliver_mail(usize::MAX, replies);
            }
        } else if let None | Some(Pause::Deferred | Pause::Yielded | Pause::Attestation(_)) =
            client.pause
        {
            // In any other pause, a request is half run.
            client.deliver_mail(usize::MAX, replies);
        }
        self.check_output(session);
    }
}
