//! All users. A copy is cheap, and shares them until it is changed.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use subtle::Choice;

use super::{Digest, RuleError, Selector, User};

/// The user that a client is until it logs in. It always exists.
pub(crate) const DEFAULT_USER: &[u8] = b"default";

#[derive(Clone)]
pub(crate) struct Users {
    by_name: Arc<BTreeMap<Arc<[u8]>, Arc<User>>>,
    last_id: u64,
    /// `acl-pubsub-default`: whether a new selector allows every channel.
    pub(crate) all_channels: bool,
}

impl Users {
    pub(crate) fn get(&self, name: &[u8]) -> Option<&Arc<User>> {
        self.by_name.get(name)
    }

    /// The user that a client logged in as, unless it has been deleted.
    pub(crate) fn identify(&self, name: &[u8], id: u64) -> Option<&Arc<User>> {
        static IN_PROCESS: LazyLock<Arc<User>> = LazyLock::new(|| Arc::new(User::in_process()));
        let mut candidates = self.get(name).into_iter().chain([&*IN_PROCESS]);
        candidates.find(|user| user.id == id)
    }

    pub(crate) fn default_user(&self) -> &Arc<User> {
        &self.by_name[DEFAULT_USER]
    }

    /// In the order of their names.
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &Arc<User>> {
        self.by_name.values()
    }

    /// Whether a client can work without logging in.
    pub(crate) fn is_open(&self) -> bool {
        let user = self.default_user();
        user.is_enabled && user.takes_any_password
    }

    /// The user with these credentials. Every password of every user is compared, so the time of
    /// a refusal does not tell whether the name exists.
    pub(crate) fn authenticate(&self, name: &[u8], password: &[u8]) -> Option<&Arc<User>> {
        let digests = (Digest::of(name), Digest::of(password));
        let accepted = (self.iter()).fold(Choice::from(0), |found, user| {
            found | user.accepts(&digests.0, &digests.1)
        });
        if accepted.into() {
            self.get(name)
        } else {
            None
        }
    }

    /// Applies all of `rules` to a user, who is made if need be, or none of them. The error has
    /// the index of the rule at fault.
    pub(crate) fn change(
        &mut self,
        name: &[u8],
        rules: &[Vec<u8>],
    ) -> Result<(), (usize, RuleError)> {
        let mut user = match self.get(name) {
            Some(user) => User::clone(user),
            None => User::new(self.last_id + 1, name, self.all_channels),
        };
        for (index, rule) in rules.iter().enumerate() {
            user.apply(rule, self.all_channels)
                .map_err(|error| (index, error))?;
        }
        self.put(user);
        Ok(())
    }

    /// Whether neither has changed since one was copied from the other.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.by_name, &other.by_name)
    }

    /// The user that [`User::stored_rules`] describes, in the place of any with its name.
    pub(crate) fn parse_stored(&self, name: &[u8], rules: &[u8]) -> Option<User> {
        let id = self.get(name).map_or(self.last_id + 1, |user| user.id);
        let mut user = User::new(id, name, false);
        user.apply_stored(rules).ok().map(|()| user)
    }

    pub(crate) fn restore(&mut self, name: &[u8], rules: &[u8]) -> Option<()> {
        self.parse_stored(name, rules).map(|user| self.put(user))
    }

    /// What `requirepass` does.
    pub(crate) fn set_default_password(&mut self, password: Option<Digest>) {
        let mut user = User::clone(self.default_user());
        user.set_password(password);
        self.put(user);
    }

    /// Removes a user other than the default one, and returns its id.
    pub(crate) fn remove(&mut self, name: &[u8]) -> Option<u64> {
        let id = self.get(name).filter(|_| name != DEFAULT_USER)?.id;
        Arc::make_mut(&mut self.by_name).remove(name);
        Some(id)
    }

    fn put(&mut self, user: User) {
        self.last_id = self.last_id.max(user.id);
        Arc::make_mut(&mut self.by_name).insert(user.name.as_slice().into(), Arc::new(user));
    }
}

impl Default for Users {
    /// Only the default user, who needs no password and may do everything.
    fn default() -> Self {
        let mut user = User::new(0, DEFAULT_USER, true);
        (user.is_enabled, user.root) = (true, Selector::unrestricted());
        user.set_password(None);
        let mut users = Self {
            by_name: Arc::default(),
            last_id: 0,
            all_channels: false,
        };
        users.put(user);
        users
    }
}

/// Settings may be printed, and hashes must not be.
impl fmt::Debug for Users {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} users", self.by_name.len())
    }
}
