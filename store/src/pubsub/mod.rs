//! Who subscribes to what.
//!
//! One lock covers all subscriptions, and a message is posted to all its receivers under it. So all
//! subscribers see messages in one order, and none is on its way once a subscription has ended. The
//! lock may be taken under a key's.

mod subscriptions;

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

pub(crate) use self::subscriptions::Subscriptions;
use crate::access::User;
use crate::clients::{ClientRecord, Kill};
use crate::glob;
use crate::mail::{Mail, encode_bulks};

/// The three kinds of subscription, each with names of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Channel,
    Pattern,
    Shard,
}

/// The first words of a scope's pushes.
pub(crate) struct ScopeWords {
    pub(crate) subscribe: &'static str,
    pub(crate) unsubscribe: &'static str,
    pub(crate) message: &'static str,
}

impl Scope {
    pub(crate) const ALL: [Self; 3] = [Self::Channel, Self::Pattern, Self::Shard];

    pub(crate) fn words(self) -> ScopeWords {
        let (subscribe, unsubscribe, message) = match self {
            Self::Channel => ("subscribe", "unsubscribe", "message"),
            Self::Pattern => ("psubscribe", "punsubscribe", "pmessage"),
            Self::Shard => ("ssubscribe", "sunsubscribe", "smessage"),
        };
        ScopeWords {
            subscribe,
            unsubscribe,
            message,
        }
    }

    fn is_allowed(self, user: &User, name: &[u8]) -> bool {
        user.may_hear(name, self == Self::Pattern)
    }
}

/// By their ids.
type Subscribers = BTreeMap<u64, Arc<ClientRecord>>;
type Names = BTreeMap<Arc<[u8]>, Subscribers>;

#[derive(Default)]
pub(crate) struct Hub {
    scopes: Mutex<[Names; Scope::ALL.len()]>,
    is_in_use: AtomicBool,
}

impl Hub {
    /// Whether anybody subscribes to anything.
    pub(crate) fn is_in_use(&self) -> bool {
        self.is_in_use.load(Relaxed)
    }

    /// Sends a message to a channel or a shard channel, and returns how often it was posted.
    pub(crate) fn publish(&self, scope: Scope, channel: &[u8], payload: &[u8]) -> usize {
        let body = LazyCell::new(|| encode_bulks(&[channel, payload]));
        let post = |subscribers: &Subscribers, scope, pattern| {
            let body = Arc::clone(&body);
            let mail = Mail::Message {
                scope,
                pattern,
                body,
            };
            let reached = subscribers.values().filter(|c| c.post(mail.clone()));
            reached.count()
        };
        let scopes = self.scopes.lock();
        let direct = scopes[scope as usize].get(channel);
        let mut count = direct.map_or(0, |subscribers| post(subscribers, scope, None));
        if scope == Scope::Channel {
            for (pattern, subscribers) in &scopes[Scope::Pattern as usize] {
                if glob::matches(pattern, channel) {
                    count += post(subscribers, Scope::Pattern, Some(Arc::clone(pattern)));
                }
            }
        }
        count
    }

    /// The names that have subscribers.
    pub(crate) fn names(&self, scope: Scope) -> Vec<Arc<[u8]>> {
        self.scopes.lock()[scope as usize].keys().cloned().collect()
    }

    pub(crate) fn name_count(&self, scope: Scope) -> usize {
        self.scopes.lock()[scope as usize].len()
    }

    pub(crate) fn subscriber_count(&self, scope: Scope, name: &[u8]) -> usize {
        let scopes = self.scopes.lock();
        scopes[scope as usize].get(name).map_or(0, BTreeMap::len)
    }

    /// Closes the clients of `user` that subscribe to something which it may not hear, except for
    /// the client `spared`.
    pub(crate) fn close_forbidden(&self, user: &User, spared: u64) {
        let is_concerned = |c: &ClientRecord| c.id != spared && c.labels.lock().user_id == user.id;
        for (scope, names) in Scope::ALL.into_iter().zip(&*self.scopes.lock()) {
            let forbidden = (names.iter()).filter(|(name, _)| !scope.is_allowed(user, name));
            let subscribers = forbidden.flat_map(|(_, subscribers)| subscribers.values());
            for client in subscribers.filter(|client| is_concerned(client)) {
                client.kill(Kill::Ordered);
            }
        }
    }

    /// Ends all subscriptions to the shard channels for which `has_left` holds.
    pub(crate) fn close_shard_channels(&self, has_left: impl Fn(&[u8]) -> bool) {
        let mut scopes = self.scopes.lock();
        let closed = scopes[Scope::Shard as usize].extract_if(.., |name, _| has_left(name));
        for (name, subscribers) in closed {
            for client in subscribers.values() {
                client.post(Mail::Departure(Arc::clone(&name)));
            }
        }
        self.note_use(&*scopes);
    }

    fn note_use(&self, scopes: &[Names]) {
        (self.is_in_use).store(!scopes.iter().all(Names::is_empty), Relaxed);
    }

    fn add(&self, scope: Scope, name: Arc<[u8]>, client: &Arc<ClientRecord>) {
        let mut scopes = self.scopes.lock();
        let subscribers = scopes[scope as usize].entry(name).or_default();
        subscribers.insert(client.id, Arc::clone(client));
        self.is_in_use.store(true, Relaxed);
    }

    fn remove(&self, scope: Scope, name: &[u8], client_id: u64) {
        let mut scopes = self.scopes.lock();
        let names = &mut scopes[scope as usize];
        if let Some(subscribers) = names.get_mut(name) {
            subscribers.remove(&client_id);
            if subscribers.is_empty() {
                names.remove(name);
            }
        }
        self.note_use(&*scopes);
    }
}
