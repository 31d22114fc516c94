//! Stores what commands have done to the users.
//!
//! A change holds only for as long as the configuration says the same about that user as when it was
//! made. So a new image can always set a user right, even one whose password is lost.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::LoadError;
use crate::access::Users;
use crate::clients::{Kill, Rank};
use crate::config::Exposure;
use crate::effects::{Effect, Field, draft};
use crate::stats::Counter;
use crate::store::Store;

/// The latest effect on each user: its rules, and those that the configuration gave it.
pub(super) type StoredUsers = BTreeMap<Vec<u8>, [Option<Vec<u8>>; 2]>;

/// The effects that turn the users `before` into those `after`.
pub(super) fn write_changes(
    before: &Users,
    after: &Users,
    configured: &Users,
    effects: &mut Vec<u8>,
) {
    let rules_in = |users: &Users, name| users.get(name).map(|user| user.stored_rules());
    let all = before.iter().chain(after.iter());
    for name in BTreeSet::from_iter(all.map(|user| &user.name[..])) {
        if before.get(name).map(Arc::as_ptr) != after.get(name).map(Arc::as_ptr) {
            let (rules, configured) = (rules_in(after, name), rules_in(configured, name));
            let (rules, configured) = (rules.as_deref(), configured.as_deref());
            Effect::User {
                name,
                rules,
                configured,
            }
            .put(effects);
        }
    }
}

impl Store {
    /// Call this under the lock of the settings.
    pub(crate) fn record_users(&self, before: &Users, after: &Users) {
        if before.is_same_as(after) || self.is_loading() {
            return;
        }
        self.stats.count_shared(Counter::Changes);
        let (journal, configured) = (&self.keyspace.journal, &self.persistence.configured_users);
        if journal.is_on() {
            draft::with(|effects| write_changes(before, after, configured, effects));
            journal.before_unlock();
        }
    }

    pub(super) fn restore_users(&self, stored: &StoredUsers) -> Result<(), LoadError> {
        let configured = &self.persistence.configured_users;
        let mut changed = BTreeSet::new();
        self.change_settings(|settings| {
            for (name, [rules, then]) in stored {
                // Read and written again, since a later release may spell the same rules otherwise.
                let then = then
                    .as_ref()
                    .map(|rules| Some(configured.parse_stored(name, rules)?.stored_rules()));
                if then != configured.get(name).map(|user| Some(user.stored_rules())) {
                    continue;
                }
                changed.extend(configured.get(name).map(|user| user.id));
                match rules {
                    Some(rules) => settings
                        .users
                        .restore(name, rules)
                        .ok_or(LoadError::UnknownRule)?,
                    None => _ = settings.users.remove(name),
                }
            }
            Ok::<_, LoadError>(())
        })?;
        // While the data was loading, they could log in with a password that it has revoked.
        for client in self.clients.list() {
            let is_owner = client.waiter().is_some_and(|waiter| waiter.is_errand);
            let user_id = client.labels.lock().user_id;
            if client.rank() == Rank::Client && changed.contains(&user_id) && !is_owner {
                client.kill(Kill::Ordered);
            }
        }
        Ok(())
    }
}

impl From<Exposure> for LoadError {
    fn from(exposure: Exposure) -> Self {
        Self::Exposed(exposure.to_string())
    }
}
