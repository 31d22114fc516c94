//! The session of code in the server's own process, which could read the keys' memory anyway.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use super::Executor;
use crate::access::{Login, User};
use crate::clients::{Peer, Rank};
use crate::resp::Protocol;
use crate::session::Session;
use crate::stats::Counter;
use crate::time::Time;

const ADDRESS: &str = "local:0";

impl Executor {
    /// Like [`Self::connect`], for a session in RESP3 that may do everything. Neither `maxclients`
    /// nor `tls-required` stops it, so nothing from outside the process may ever reach it.
    pub fn connect_in_process(&mut self, waker: Waker, now: Time) -> Session {
        let peer = Peer {
            address: ADDRESS.into(),
            local_address: ADDRESS.into(),
            is_local: true,
        };
        let (record, _) = self.store.clients.admit(peer, waker, now, usize::MAX);
        record.protocol.store(Protocol::Resp3 as u8, Relaxed);
        record.set_rank(Rank::InProcess);
        let user = Arc::new(User::in_process());
        let mut session = Session::new(Arc::clone(&self.store), record, Login::new(&user, true));
        // This also names the user in CLIENT LIST.
        session.client.set_login(Login::new(&user, true));
        session.replies.protocol = Protocol::Resp3;
        (session.client.is_secured, session.is_screened) = (true, true);
        self.follow_settings(&mut session, now);
        self.count(Counter::ConnectionsReceived, 1);
        session
    }
}

impl Session {
    /// Whether a request has yet to be answered. Its waker is woken when it may go on.
    pub fn is_waiting(&self) -> bool {
        self.client.pause.is_some() || self.replies.is_withholding()
    }
}
