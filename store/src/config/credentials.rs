//! The credentials that an enclave demands, at its start and after every change.
//!
//! The parent can connect like anyone else, and can read the image. TLS alone keeps nothing from it.

use super::complete::OR_INSECURE;
use super::{ClientCertificates, ConfigError, Settings};
use crate::access::{Digest, User};

const QUOTED_NAME_MAX_BYTES: usize = 64;

/// How the users fall short of what an enclave demands.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Exposure {
    #[error("{} would let anyone in, with no password or the empty one", mention(.0))]
    NoPassword(Vec<u8>),
    #[error("no user could log in")]
    LockedOut,
}

impl Settings {
    pub(super) fn requires_certificates(&self) -> bool {
        self.tls_client_ca_file.is_some()
            && self.tls_client_certificates == ClientCertificates::Required
    }

    /// Whether no user may be open to all. Required certificates keep the parent out too. But where
    /// they name users, an open one would let each holder past its own user's rules.
    pub(super) fn demands_credentials(&self) -> bool {
        self.certificates_log_in || (self.fails_closed() && !self.requires_certificates())
    }

    pub(crate) fn check_credentials(&self) -> Result<(), Exposure> {
        if !self.demands_credentials() {
            return Ok(());
        }
        let empty = Digest::of(b"");
        let enabled = || self.users.iter().filter(|user| user.is_enabled);
        let is_open = |user: &User| user.takes_any_password || user.passwords.contains(&empty);
        if let Some(user) = enabled().find(|user| is_open(user)) {
            return Err(Exposure::NoPassword(user.name.clone()));
        }
        match enabled().any(|user| self.certificates_log_in || !user.passwords.is_empty()) {
            true => Ok(()),
            false => Err(Exposure::LockedOut),
        }
    }

    pub(super) fn check_image_credentials(&self) -> Result<(), ConfigError> {
        self.check_credentials().map_err(|exposure| {
            if self.certificates_log_in {
                return ConfigError::new(format!(
                    "with `tls-auth-clients-user CN` {exposure}, whatever a certificate says; say \
                     `user default off`, and give no enabled user `nopass`"
                ));
            }
            ConfigError::new(format!(
                "an enclave needs credentials, but {exposure}; give each enabled user the SHA-256 \
                 of a long random password, as in `user default on #HASH ~* &* +@all` (or say \
                 `user default off` beside other users), or require client certificates with \
                 `tls-ca-cert-file PATH`, {OR_INSECURE}"
            ))
        })
    }

    pub(super) fn refuse_clear_passwords(&self) -> Result<(), ConfigError> {
        if !self.stated.clear_password {
            return Ok(());
        }
        Err(ConfigError::new(
            "the configuration holds a password in clear (requirepass, or a > or < rule), and the \
             parent can read an enclave's image; choose a new password and give only its SHA-256, \
             as in `user default on #HASH ~* &* +@all`",
        ))
    }
}

/// Names a user, unless its name is too odd or too long to be surely no more than a name.
fn mention(name: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.@".contains(byte);
    match name.len() <= QUOTED_NAME_MAX_BYTES && name.iter().all(is_plain) {
        true => format!("the user '{}'", name.escape_ascii()),
        false => "a user".into(),
    }
}
