//! Checks the directives against each other, and against what an enclave demands.

use super::{Attestation, ClientCertificates, ConfigError, Settings};

pub(super) const OR_INSECURE: &str =
    "or say `insecure-enclave yes`, which verifiers refuse by default";

impl Settings {
    /// Fills in the defaults that depend on where the server runs, and refuses settings that
    /// contradict each other or leave an enclave open. Call it once, after the last directive.
    pub fn complete(&mut self, in_enclave: bool) -> Result<(), ConfigError> {
        self.in_enclave = in_enclave;
        self.complete_cluster()?;
        self.check_memory()?;
        self.check_client_certificates()?;
        // Or a plain client would walk past the demand for a certificate.
        self.tls_required |= self.requires_certificates() && !self.stated.tls_required;
        if in_enclave {
            self.refuse_clear_passwords()?;
            self.complete_attestation()?;
            self.fit_clients_to_machine();
        }
        if self.fails_closed() {
            self.require_tls()?;
        }
        self.complete_storage()?;
        self.check_required_password()?;
        self.check_image_credentials()
    }

    pub(super) fn fails_closed(&self) -> bool {
        self.in_enclave && !self.insecure_enclave
    }

    fn check_client_certificates(&self) -> Result<(), ConfigError> {
        let asked = self.tls_client_certificates != ClientCertificates::No;
        let has_authority = self.tls_client_ca_file.is_some();
        if asked && self.stated.client_certificates && !has_authority {
            return Err(ConfigError::new(
                "tls-auth-clients asks for client certificates, but nothing can check them; \
                 add `tls-ca-cert-file PATH`, or say `tls-auth-clients no`",
            ));
        }
        if self.certificates_log_in && !(asked && has_authority) {
            return Err(ConfigError::new(
                "`tls-auth-clients-user CN` needs client certificates; add \
                 `tls-ca-cert-file PATH`, and set tls-auth-clients to yes or optional",
            ));
        }
        Ok(())
    }

    fn complete_attestation(&mut self) -> Result<(), ConfigError> {
        if !self.stated.attestation {
            self.attestation = Attestation::Nsm;
        }
        match self.attestation {
            Attestation::Simulated(_) => Err(ConfigError::new(
                "simulated attestation is refused in an enclave; say `attestation nsm`",
            )),
            Attestation::Off if self.fails_closed() => Err(ConfigError::new(format!(
                "with `attestation off` no client can tell this enclave from an impostor; \
                 say `attestation nsm`, {OR_INSECURE}"
            ))),
            _ => Ok(()),
        }
    }

    fn require_tls(&mut self) -> Result<(), ConfigError> {
        if self.stated.tls_required && !self.tls_required {
            return Err(ConfigError::new(format!(
                "with `tls-required no` the parent can read this enclave's traffic; \
                 remove it, {OR_INSECURE}"
            )));
        }
        self.tls_required = true;
        Ok(())
    }
}
