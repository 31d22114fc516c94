//! The clients that track keys, and where their invalidations go.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::Feed;
use crate::access::{User, Users};
use crate::clients::ClientRecord;
use crate::mail::{Mail, encode_bulks};
use crate::resp::Protocol;

/// Which keys a client is told about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Those that it has read.
    Reads,
    /// Those that it has read just after CLIENT CACHING.
    OptIn,
    /// Those that it has read, but not just after CLIENT CACHING.
    OptOut,
    /// Those that start with one of its prefixes.
    Broadcast,
}

/// One client's tracking, as other workers see it.
pub(crate) struct Tracker {
    pub(super) client: Arc<ClientRecord>,
    pub(crate) mode: Mode,
    /// It is not told of its own changes.
    pub(crate) no_loop: bool,
    pub(super) redirect: Option<Arc<ClientRecord>>,
    pub(super) is_broken: AtomicBool,
    /// Its rules when its cache was last known to be empty.
    pub(super) cached_as: Mutex<Arc<User>>,
}

#[derive(Default)]
pub(super) struct Trackers {
    pub(super) by_id: BTreeMap<u64, Arc<Tracker>>,
    /// The ids of those in [`Mode::Broadcast`].
    pub(super) by_prefix: BTreeMap<Arc<[u8]>, BTreeSet<u64>>,
    /// The tunnels' caches for which somebody has logged in, by their ids among the readers.
    pub(super) feeds: BTreeMap<u64, Arc<Feed>>,
    pub(super) users: Users,
}

/// The invalidation of some keys, encoded once for all who get it.
pub(super) struct Notice<'a> {
    keys: &'a [&'a [u8]],
    mail: Mail,
}

impl<'a> Notice<'a> {
    pub(super) fn of(keys: &'a [&'a [u8]]) -> Self {
        let mail = Mail::Invalidation(Some((keys.len(), encode_bulks(keys))));
        Self { keys, mail }
    }
}

impl Tracker {
    /// The id of the client that gets its invalidations, or zero if it gets them itself.
    pub(crate) fn redirect_id(&self) -> u64 {
        self.redirect.as_ref().map_or(0, |target| target.id)
    }

    /// Whether an invalidation has found that client gone.
    pub(crate) fn is_broken(&self) -> bool {
        self.is_broken.load(Relaxed)
    }

    /// Whether it wants to hear of a change by the client `origin`.
    pub(super) fn minds(&self, origin: u64) -> bool {
        !self.no_loop || origin != self.client.id
    }

    /// Has it forget all that it has cached.
    pub(super) fn reset(&self) {
        self.send(Mail::Invalidation(None));
    }

    fn send(&self, mail: Mail) {
        let takes_pushes = |c: &ClientRecord| c.protocol.load(Relaxed) == Protocol::Resp3 as u8;
        let mail = match &self.redirect {
            None => mail,
            Some(target) if target.has_gone() => {
                self.is_broken.store(true, Relaxed);
                Mail::BrokenRedirect(target.id)
            }
            Some(target) => {
                if takes_pushes(target) || target.is_subscriber() {
                    target.post(mail);
                }
                return;
            }
        };
        if takes_pushes(&self.client) {
            self.client.post(mail);
        }
    }
}

impl Trackers {
    /// Where the tracker redirects to a client whose user may not know of the keys, that client is
    /// only told to forget everything.
    pub(super) fn tell(&self, tracker: &Tracker, notice: &Notice<'_>) {
        let knows_all = |user: &Arc<User>| notice.keys.iter().all(|key| user.may_know_of(key));
        match &tracker.redirect {
            Some(target) if !self.user_of(target).is_some_and(knows_all) => tracker.reset(),
            _ => tracker.send(notice.mail.clone()),
        }
    }

    /// `None` if the user has been deleted.
    pub(super) fn user_of(&self, client: &ClientRecord) -> Option<&Arc<User>> {
        let labels = client.labels.lock();
        self.users.identify(&labels.user_name, labels.user_id)
    }
}
