//! The part of a session that commands see.

use std::sync::Arc;

use super::Ending;
use super::holdings::Holdings;
use crate::access::Login;
use crate::blocking::Waiter;
use crate::clients::ClientRecord;
use crate::commands::parking::Parked;
use crate::commands::sync::{Export, SyncTerms};
use crate::gate::Place;
use crate::mail::Mail;
use crate::pace::Pace;
use crate::persistence::Promise;
use crate::pubsub::Subscriptions;
use crate::resp::Replies;
use crate::tracking::{Feed, OwnTracking};
use crate::transaction::Transaction;

/// What a request waits for. Until it is answered, the requests behind it stay buffered.
pub(crate) enum Pause {
    /// An attestation document. The nonce is here until the server takes it.
    Attestation(Option<Vec<u8>>),
    /// A change to a key, or a timeout.
    Blocked(Arc<Waiter>),
    /// Its turn. The request has not started, and is tried again when the session is woken.
    Deferred,
    /// The other work of its worker. It has woken itself.
    Yielded,
    /// The next slice of its long script or transaction.
    Parked(Box<Parked>),
    /// Its SYNC's turn, or room for more of the file. Nothing follows that.
    Export(Box<Export>),
}

/// Which replies a client wants, by CLIENT REPLY.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum ReplyMode {
    #[default]
    On,
    Off,
    SkipNext,
}

/// The part of a session that commands may change.
pub(crate) struct ClientState {
    pub(crate) record: Arc<ClientRecord>,
    pub(crate) login: Login,
    pub(crate) database: usize,
    pub(crate) reply_mode: ReplyMode,
    pub(crate) ending: Option<Ending>,
    pub(crate) pause: Option<Pause>,
    pub(crate) place: Place,
    pub(crate) pace: Pace,
    pub(crate) promise: Promise,
    pub(crate) transaction: Transaction,
    pub(crate) subscriptions: Option<Box<Subscriptions>>,
    pub(crate) tracking: Option<Box<OwnTracking>>,
    /// That of the cache in the tunnel that carries it.
    pub(crate) feed: Option<Arc<Feed>>,
    pub(super) holdings: Holdings,
    pub(crate) sync_terms: SyncTerms,
    /// Its commands count as uses of their keys, unless CLIENT NO-TOUCH is on.
    pub(crate) touches: bool,
    /// Its TLS handshake has finished.
    pub(crate) is_secured: bool,
    /// Its request is a read during a CLIENT PAUSE, which must not even delete an expired key.
    pub(crate) keeps_expired_keys: bool,
    /// Its request found `maxmemory` passed, and nothing to evict.
    pub(crate) is_out_of_memory: bool,
}

impl ClientState {
    pub(crate) fn new(record: Arc<ClientRecord>, login: Login) -> Self {
        Self {
            record,
            login,
            database: 0,
            reply_mode: ReplyMode::default(),
            ending: None,
            pause: None,
            place: Place::default(),
            pace: Pace::default(),
            promise: Promise::default(),
            transaction: Transaction::default(),
            subscriptions: None,
            tracking: None,
            feed: None,
            holdings: Holdings::default(),
            sync_terms: SyncTerms::default(),
            touches: true,
            is_secured: false,
            keeps_expired_keys: false,
            is_out_of_memory: false,
        }
    }

    pub(crate) fn set_login(&mut self, login: Login) {
        let mut labels = self.record.labels.lock();
        labels.user_id = login.user.id;
        labels.user_name.clone_from(&login.user.name);
        self.login = login;
    }

    pub(crate) fn set_no_touch(&mut self, is_on: bool) {
        self.record.labels.lock().no_touch = is_on;
        self.touches = !is_on;
    }

    /// Whether the next request may run now.
    #[inline]
    pub(crate) fn is_ready(&self) -> bool {
        self.ending.is_none() && self.pause.is_none()
    }

    #[inline]
    pub(crate) fn is_parked(&self) -> bool {
        matches!(self.pause, Some(Pause::Parked(_)))
    }

    pub(crate) fn yield_turn(&mut self) {
        self.pause = Some(Pause::Yielded);
        self.record.wake();
    }

    /// Moves its oldest mail, up to `count` pieces, into `replies`, which must end in a whole one.
    pub(crate) fn deliver_mail(&mut self, count: usize, replies: &mut Replies) {
        let mail = self.record.take_mail(count);
        replies.unmuted(|replies| {
            for mail in &mail {
                match mail {
                    Mail::Departure(channel) => self.note_departure(channel, replies),
                    _ => mail.write(replies, self.is_subscriber()),
                }
            }
        });
    }

    /// Settles whether the next reply is wanted. That cannot wait for the next request, which may
    /// be one that cannot be parsed.
    #[inline]
    pub(crate) fn end_request(&mut self, replies: &mut Replies) {
        replies.set_muted(self.reply_mode != ReplyMode::On);
        if self.reply_mode == ReplyMode::SkipNext {
            self.reply_mode = ReplyMode::On;
        }
        if self.tracking.as_ref().is_some_and(|own| own.is_marked) {
            self.spend_caching_mark();
        }
    }
}
