//! How the data is kept beyond the process.

use std::time::Duration;

use super::settings::MIB;
use super::values::{Checked, integer};
use super::{Attestation, ConfigError, Settings};
use crate::access::Digest;

/// Redis's.
const DEFAULT_SAVE_RULES: &str = "3600 1 300 100 60 10000";
const SAVE_RULES_MAX: usize = 64;
pub(crate) const NEEDS_KEY: &str =
    "data is only ever stored sealed; start the server with `seal-key kms:ARN|owner|file:PATH`";

/// Where the key comes from under which the data is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SealKey {
    /// AWS KMS, by the ARN of its key.
    Kms(String),
    /// The owner, who delivers it at each start.
    Owner,
    /// This file.
    File(String),
}

/// `appendfsync`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fsync {
    /// Before the reply.
    Always,
    /// Within a second.
    EverySecond,
    /// Seldom.
    No,
}

/// A snapshot is due once both have been reached.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SaveRule {
    pub(crate) seconds: u64,
    pub(crate) changes: u64,
}

/// The directives of sealed storage.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StorageOptions {
    /// `seal-key`. Without one, nothing is stored.
    pub seal_key: Option<SealKey>,
    /// `dir`. Without one, a shim keeps the files.
    pub directory: Option<String>,
    /// `storage-timeout`.
    pub timeout: Duration,
    /// `seal-tls-identity`.
    pub seals_tls_identity: bool,
    pub(crate) owner: Option<Digest>,
    /// `appendonly`.
    pub(crate) keeps_log: bool,
    pub(crate) fsync: Fsync,
    /// `None` until a directive gives them.
    pub(super) save_rules: Option<Vec<SaveRule>>,
    pub(crate) rewrite_percentage: u32,
    pub(crate) rewrite_min_bytes: usize,
    /// `stop-writes-on-bgsave-error`.
    pub(crate) stops_writes: bool,
    /// Every directive of the start has been applied.
    pub(super) is_complete: bool,
}

impl Default for StorageOptions {
    fn default() -> Self {
        Self {
            seal_key: None,
            directory: None,
            timeout: Duration::from_secs(10),
            seals_tls_identity: false,
            owner: None,
            keeps_log: false,
            fsync: Fsync::EverySecond,
            save_rules: None,
            rewrite_percentage: 100,
            rewrite_min_bytes: 64 * MIB,
            stops_writes: true,
            is_complete: false,
        }
    }
}

impl StorageOptions {
    /// Whether there is storage, and a shim has to keep it.
    pub fn is_with_parent(&self) -> bool {
        self.seal_key.is_some() && self.directory.is_none()
    }

    pub(crate) fn save_rules(&self) -> &[SaveRule] {
        self.save_rules.as_deref().unwrap_or_default()
    }

    /// As in Redis, the lines of a file add up, while CONFIG SET replaces them.
    pub(super) fn set_save_rules(&mut self, text: &str) -> Checked {
        let mut rules = parse_save_rules(text).ok_or("Invalid save parameters")?;
        if !rules.is_empty() {
            self.check_key()?;
            if !self.is_complete {
                rules.splice(..0, self.save_rules().iter().copied());
            }
        }
        if rules.len() > SAVE_RULES_MAX {
            return Err(format!("there may be {SAVE_RULES_MAX} rules at most"));
        }
        self.save_rules = Some(rules);
        Ok(())
    }

    /// At the start, `seal-key` may still follow.
    pub(super) fn check_key(&self) -> Checked {
        match self.is_complete && self.seal_key.is_none() {
            true => Err(NEEDS_KEY.into()),
            false => Ok(()),
        }
    }
}

fn parse_save_rules(text: &str) -> Option<Vec<SaveRule>> {
    let words = Vec::from_iter(text.split_ascii_whitespace());
    let (pairs, []) = words.as_chunks() else {
        return None;
    };
    let rule = |[seconds, changes]: &[&str; 2]| {
        Some(SaveRule {
            seconds: integer(seconds, 1..=u64::MAX).ok()?,
            changes: integer(changes, 0..=u64::MAX).ok()?,
        })
    };
    pairs.iter().map(rule).collect()
}

impl Settings {
    pub(super) fn complete_storage(&mut self) -> Result<(), ConfigError> {
        let storage = &mut self.storage;
        storage.is_complete = true;
        let Some(key) = &storage.seal_key else {
            let asked = [
                (!storage.save_rules().is_empty(), "save"),
                (storage.keeps_log, "appendonly yes"),
                (storage.seals_tls_identity, "seal-tls-identity yes"),
            ];
            return match asked.into_iter().find(|(is_asked, _)| *is_asked) {
                Some((_, name)) => Err(ConfigError::new(format!("`{name}`: {NEEDS_KEY}"))),
                None => Ok(()),
            };
        };
        if storage.save_rules.is_none() {
            storage.save_rules = parse_save_rules(DEFAULT_SAVE_RULES);
        }
        Err(ConfigError::new(match key {
            SealKey::File(_) if self.in_enclave => {
                "the parent can read an enclave's image, and so a key in a file; say \
                 `seal-key kms:ARN` or `seal-key owner`"
            }
            _ if self.in_enclave && storage.directory.is_some() => {
                "an enclave's own files end with it; remove `dir`, and run `vsockv-shim --dir DIR`"
            }
            SealKey::Owner if storage.owner.is_none() => {
                "with `seal-key owner` anyone could deliver a key; add `seal-owner HASH`, the \
                 SHA-256 of a long random credential"
            }
            SealKey::Kms(_) if self.attestation == Attestation::Off => {
                "KMS gives its keys only against an attestation; remove `attestation off`, or \
                 choose an attester"
            }
            _ => return Ok(()),
        }))
    }
}
