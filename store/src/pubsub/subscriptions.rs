//! What one client subscribes to.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Hub, Scope};
use crate::access::User;
use crate::resp::Replies;
use crate::session::ClientState;

/// About what one subscription takes beside its name, here and in the hub.
const SUBSCRIPTION_BYTES: usize = 320;

/// A client has this only while it subscribes to something.
pub(crate) struct Subscriptions {
    names: [BTreeSet<Arc<[u8]>>; Scope::ALL.len()],
    /// This counts against `client-query-buffer-limit`.
    held_bytes: usize,
    /// The rules that they were last held against.
    vetted_for: Arc<User>,
}

impl ClientState {
    #[inline]
    pub(crate) fn is_subscriber(&self) -> bool {
        self.subscriptions.is_some()
    }

    pub(crate) fn subscribed_bytes(&self) -> usize {
        self.subscriptions.as_ref().map_or(0, |own| own.held_bytes)
    }

    pub(crate) fn subscribed_names(&self, scope: Scope) -> Vec<Arc<[u8]>> {
        let own = self.subscriptions.iter();
        (own.flat_map(|own| &own.names[scope as usize]).cloned()).collect()
    }

    pub(crate) fn subscribe(&mut self, hub: &Hub, scope: Scope, name: &[u8]) {
        let own = self.subscriptions.get_or_insert_with(|| {
            // Another class of `client-output-buffer-limit` applies from now on.
            self.login.invalidate();
            Box::new(Subscriptions {
                names: Default::default(),
                held_bytes: 0,
                vetted_for: Arc::clone(&self.login.user),
            })
        });
        let name = Arc::<[u8]>::from(name);
        if own.names[scope as usize].insert(Arc::clone(&name)) {
            own.held_bytes += SUBSCRIPTION_BYTES + name.len();
            self.record.subscriptions[scope as usize].fetch_add(1, Relaxed);
            hub.add(scope, name, &self.record);
        }
    }

    pub(crate) fn unsubscribe(&mut self, hub: &Hub, scope: Scope, name: &[u8]) {
        if self.forget_subscription(scope, name) {
            hub.remove(scope, name, self.record.id);
        }
    }

    /// The hub has ended a subscription to a shard channel.
    pub(crate) fn note_departure(&mut self, name: &[u8], replies: &mut Replies) {
        if self.forget_subscription(Scope::Shard, name) {
            let word = Scope::Shard.words().unsubscribe;
            self.confirm_subscription(Scope::Shard, word, Some(name), replies);
        }
    }

    /// Tells the client that it has begun or ended one, and how many it has now.
    pub(crate) fn confirm_subscription(
        &self,
        scope: Scope,
        word: &str,
        name: Option<&[u8]>,
        replies: &mut Replies,
    ) {
        let count = |scope| self.record.subscription_count(scope);
        replies.push(3);
        replies.bulk(word);
        replies.optional_bulk(name);
        replies.integer(match scope {
            Scope::Shard => count(Scope::Shard),
            _ => count(Scope::Channel) + count(Scope::Pattern),
        });
    }

    /// Returns whether it had one.
    fn forget_subscription(&mut self, scope: Scope, name: &[u8]) -> bool {
        let Some(own) = &mut self.subscriptions else {
            return false;
        };
        let had_one = own.names[scope as usize].remove(name);
        if had_one {
            self.record.subscriptions[scope as usize].fetch_sub(1, Relaxed);
            own.held_bytes -= SUBSCRIPTION_BYTES + name.len();
            if own.held_bytes == 0 {
                self.subscriptions = None;
                self.login.invalidate();
            }
        }
        had_one
    }

    pub(crate) fn unsubscribe_all(&mut self, hub: &Hub) {
        for scope in Scope::ALL {
            for name in self.subscribed_names(scope) {
                self.unsubscribe(hub, scope, &name);
            }
        }
    }

    /// Whether a change to its user's rules has taken away a channel that it subscribes to. As in
    /// Redis, a client that logs in as another user keeps its subscriptions.
    pub(crate) fn has_lost_a_channel(&mut self) -> bool {
        let (Some(own), user) = (&mut self.subscriptions, &self.login.user) else {
            return false;
        };
        let earlier = std::mem::replace(&mut own.vetted_for, Arc::clone(user));
        let has_lost = |scope: Scope| {
            (own.names[scope as usize].iter()).any(|name| !scope.is_allowed(user, name))
        };
        earlier.id == user.id
            && !Arc::ptr_eq(&earlier, user)
            && Scope::ALL.into_iter().any(has_lost)
    }
}
