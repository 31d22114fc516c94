//! Turns `user`, `requirepass` and `acl-pubsub-default` into users, whatever their order.

use std::fmt;

use super::values::Checked;
use super::{ConfigError, Exposure, Settings};
use crate::access::{DEFAULT_USER, Digest, Users, is_user_name, join_selectors};

/// A `#` word that is shorter than this is more likely a comment than a damaged hash.
const COMMENT_WORD_MAX_BYTES: usize = 32;

/// Text that printed settings must not show.
#[derive(Clone, Default)]
pub(super) struct Secret(pub(super) String);

/// One `user` directive. Its passwords have been replaced by their hashes.
#[derive(Clone)]
pub(super) struct Declaration {
    name: Vec<u8>,
    rules: Vec<Vec<u8>>,
}

impl Settings {
    /// No reason quotes a word, since a mistyped line may have its password anywhere.
    pub(super) fn declare_user(&mut self, name: &str, words: &[&str]) -> Checked {
        let name = name.as_bytes().to_vec();
        if !is_user_name(&name) || matches!(name.first(), None | Some(b'>' | b'<' | b'#')) {
            return Err("it must start with a name, which has no spaces".into());
        }
        if self.is_declared(&name) {
            return Err("this user is declared twice; put all its rules in one directive".into());
        }
        if words
            .iter()
            .any(|word| word.starts_with('#') && word.len() < COMMENT_WORD_MAX_BYTES)
        {
            return Err("a hash has 64 digits, and a comment needs a line of its own".into());
        }
        let rules = join_selectors(words.iter().map(|word| word.as_bytes()))
            .map_err(|_| "a selector lacks its closing parenthesis")?;
        let declaration = Declaration {
            name,
            rules: rules.into_iter().map(without_password).collect(),
        };
        declaration.apply_to(&mut self.users)?;
        self.declarations.push(declaration);
        self.stated.clear_password |= words.iter().any(|word| word.starts_with(['>', '<']));
        Ok(())
    }

    pub(super) fn require_password(&mut self, password: &str) -> Checked {
        if password.is_empty() && self.demands_credentials() {
            return Err(format!(
                "this change is refused: {}",
                Exposure::NoPassword(DEFAULT_USER.to_vec())
            ));
        }
        // As in Redis, the same value again does not undo what ACL SETUSER has done since.
        let digest = Digest::of(password.as_bytes());
        if digest != Digest::of(self.required_password.0.as_bytes())
            && !self.is_declared(DEFAULT_USER)
        {
            self.users
                .set_default_password((!password.is_empty()).then_some(digest));
        }
        self.stated.clear_password |= !password.is_empty();
        self.required_password = Secret(password.into());
        Ok(())
    }

    /// In a file it also holds for the users above it.
    pub(super) fn set_channel_default(&mut self, all_channels: bool) -> Checked {
        let mut users = self.users.clone();
        users.all_channels = all_channels;
        for declaration in &self.declarations {
            declaration
                .apply_to(&mut users)
                .map_err(|reason| format!("in an earlier user directive, {reason}"))?;
        }
        self.users = users;
        Ok(())
    }

    /// Redis lets `user default` win in silence, which can leave a server without its password.
    pub(super) fn check_required_password(&self) -> Result<(), ConfigError> {
        let password = self.required_password.0.as_bytes();
        if password.is_empty()
            || self
                .users
                .default_user()
                .passwords
                .contains(&Digest::of(password))
        {
            return Ok(());
        }
        Err(ConfigError::new(
            "requirepass would have no effect, since `user default` does not give that password; \
             remove one of the two",
        ))
    }

    /// From now on only commands change users.
    pub(crate) fn forget_declarations(&mut self) {
        self.declarations = Vec::new();
        self.storage.is_complete = true;
    }

    fn is_declared(&self, name: &[u8]) -> bool {
        self.declarations
            .iter()
            .any(|declared| declared.name == name)
    }
}

impl Declaration {
    fn apply_to(&self, users: &mut Users) -> Checked {
        // With `reset` in front, the index of a rule is its number.
        let rules = [&[b"reset".to_vec()], &self.rules[..]].concat();
        let changed = users.change(&self.name, &rules);
        changed
            .map_err(|(number, error)| format!("rule {number} after the name is refused: {error}"))
    }
}

fn without_password(rule: Vec<u8>) -> Vec<u8> {
    match rule.as_slice() {
        [b'>', password @ ..] => format!("#{}", Digest::of(password).to_hex()).into(),
        [b'<', password @ ..] => format!("!{}", Digest::of(password).to_hex()).into(),
        _ => rule,
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Secret")
    }
}

impl fmt::Debug for Declaration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Declaration")
    }
}
