//! One user: how it logs in, and its selectors.

use subtle::Choice;

use super::{Denial, Digest, RuleError, Selector};
use crate::commands::Found;
use crate::resp::{Arguments, Words};

/// No user of the settings has this id.
const IN_PROCESS_ID: u64 = u64::MAX;

#[derive(Clone)]
pub(crate) struct User {
    /// Tells this user from a deleted one that had its name.
    pub(crate) id: u64,
    pub(crate) name: Vec<u8>,
    name_digest: Digest,
    pub(crate) is_enabled: bool,
    /// `nopass`. It is never set together with `passwords`.
    pub(crate) takes_any_password: bool,
    /// Only kept and shown, since RESTORE checks every payload in full.
    skips_sanitizing: bool,
    pub(crate) passwords: Vec<Digest>,
    /// What the rules outside parentheses make.
    pub(crate) root: Selector,
    pub(crate) selectors: Vec<Selector>,
}

impl User {
    /// A user who is off and may do nothing.
    pub(super) fn new(id: u64, name: &[u8], all_channels: bool) -> Self {
        Self {
            id,
            name: name.to_vec(),
            name_digest: Digest::of(name),
            is_enabled: false,
            takes_any_password: false,
            skips_sanitizing: false,
            passwords: Vec::new(),
            root: Selector::new(all_channels),
            selectors: Vec::new(),
        }
    }

    /// The server's own process. It is not among the users, so nobody can change it or log in as it.
    pub(crate) fn in_process() -> Self {
        let mut user = Self::new(IN_PROCESS_ID, b"(local)", true);
        (user.is_enabled, user.root) = (true, Selector::unrestricted());
        user
    }

    /// Applies one rule. `all_channels` is `acl-pubsub-default`.
    pub(super) fn apply(&mut self, rule: &[u8], all_channels: bool) -> Result<(), RuleError> {
        let parse = |hash| Digest::parse(hash).ok_or(RuleError::MalformedHash);
        match (rule.to_ascii_lowercase().as_slice(), rule) {
            (b"", _) => {}
            (b"on", _) => self.is_enabled = true,
            (b"off", _) => self.is_enabled = false,
            (b"nopass", _) => self.set_password(None),
            (b"resetpass", _) => (self.takes_any_password, self.passwords) = (false, Vec::new()),
            (b"sanitize-payload", _) => self.skips_sanitizing = false,
            (b"skip-sanitize-payload", _) => self.skips_sanitizing = true,
            (b"clearselectors", _) => self.selectors.clear(),
            (b"reset", _) => *self = Self::new(self.id, &self.name, all_channels),
            (_, [b'>', password @ ..]) => self.add_password(Digest::of(password)),
            (_, [b'#', hash @ ..]) => self.add_password(parse(hash)?),
            (_, [b'<', password @ ..]) => self.remove_password(Digest::of(password))?,
            (_, [b'!', hash @ ..]) => self.remove_password(parse(hash)?)?,
            (_, [b'(', rules @ .., b')']) => {
                let (mut selector, mut words) = (Selector::new(all_channels), Words::default());
                let rules = words.split(rules).map_err(|_| RuleError::Syntax)?;
                rules.iter().try_for_each(|rule| selector.apply(rule))?;
                self.selectors.push(selector);
            }
            _ => self.root.apply(rule)?,
        }
        Ok(())
    }

    /// Makes `password` the only one, or with `None` takes any.
    pub(super) fn set_password(&mut self, password: Option<Digest>) {
        self.takes_any_password = password.is_none();
        self.passwords = password.into_iter().collect();
    }

    /// Whether these are its credentials. The work does not depend on them.
    pub(super) fn accepts(&self, name: &Digest, password: &Digest) -> Choice {
        let choice = |flag: bool| Choice::from(u8::from(flag));
        let is_known = (self.passwords.iter())
            .fold(choice(self.takes_any_password), |found, known| {
                found | known.equals(password)
            });
        self.name_digest.equals(name) & choice(self.is_enabled) & is_known
    }

    pub(super) fn is_unrestricted(&self) -> bool {
        self.root.is_unrestricted()
    }

    pub(crate) fn check(&self, command: Found, request: Arguments<'_>) -> Result<(), Denial> {
        let mut closest = Denial::Command;
        for selector in self.all_selectors() {
            match selector.check(command, request) {
                Ok(()) => return Ok(()),
                Err(denial) => closest = closest.max(denial),
            }
        }
        Err(closest)
    }

    /// Whether it may stay subscribed to a channel or a pattern, whatever its commands.
    pub(crate) fn may_hear(&self, name: &[u8], is_pattern: bool) -> bool {
        (self.all_selectors()).any(|selector| selector.allows_channel(name, is_pattern))
    }

    /// Whether a selector allows the request, and lets it read any key besides.
    pub(crate) fn may_read_all_keys(&self, command: Found, request: Arguments<'_>) -> bool {
        let mut selectors = self.all_selectors();
        selectors
            .any(|selector| selector.reads_all_keys() && selector.check(command, request).is_ok())
    }

    /// Whether it may be told the key's name, as it may if EXISTS could be allowed for that key.
    pub(crate) fn may_know_of(&self, key: &[u8]) -> bool {
        self.all_selectors()
            .any(|selector| selector.covers_key(key))
    }

    pub(crate) fn flags(&self) -> Vec<&'static str> {
        let mut flags = vec![if self.is_enabled { "on" } else { "off" }];
        flags.extend(self.takes_any_password.then_some("nopass"));
        flags.push(if self.skips_sanitizing {
            "skip-sanitize-payload"
        } else {
            "sanitize-payload"
        });
        flags
    }

    /// The `user` directive that makes this user.
    pub(crate) fn describe(&self) -> Vec<u8> {
        let mut words = vec![b"user".to_vec(), self.name.clone(), self.own_rules()];
        words.extend((self.selectors.iter()).map(|s| [b"(", &s.describe()[..], b")"].concat()));
        words.join(&b' ')
    }

    /// Its rules, with a further line for each selector. Unlike a directive, that needs no quotes.
    pub(crate) fn stored_rules(&self) -> Vec<u8> {
        let selectors = self.selectors.iter().map(Selector::describe);
        Vec::from_iter([self.own_rules()].into_iter().chain(selectors)).join(&b'\n')
    }

    /// Applies what `stored_rules` gave to a new user.
    pub(super) fn apply_stored(&mut self, rules: &[u8]) -> Result<(), RuleError> {
        for (index, line) in rules.split(|&byte| byte == b'\n').enumerate() {
            let mut words = line.split(|&byte| byte == b' ');
            if index == 0 {
                words.try_for_each(|rule| self.apply(rule, false))?;
            } else {
                let selector = self.selectors.push_mut(Selector::new(false));
                words.try_for_each(|rule| selector.apply(rule))?;
            }
        }
        Ok(())
    }

    /// Those outside parentheses.
    fn own_rules(&self) -> Vec<u8> {
        let mut words = Vec::from_iter(self.flags().into_iter().map(Vec::from));
        words
            .extend((self.passwords.iter()).map(|hash| format!("#{}", hash.to_hex()).into_bytes()));
        words.push(self.root.describe());
        words.join(&b' ')
    }

    fn all_selectors(&self) -> impl Iterator<Item = &Selector> {
        [&self.root].into_iter().chain(&self.selectors)
    }

    fn add_password(&mut self, password: Digest) {
        self.takes_any_password = false;
        if !self.passwords.contains(&password) {
            self.passwords.push(password);
        }
    }

    fn remove_password(&mut self, password: Digest) -> Result<(), RuleError> {
        let index = self.passwords.iter().position(|known| *known == password);
        self.passwords
            .remove(index.ok_or(RuleError::NoSuchPassword)?);
        Ok(())
    }
}
