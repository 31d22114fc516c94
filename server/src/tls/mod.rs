//! TLS 1.3 that ends in this process, on keys that were born here, and its attestation.

mod channel;
mod clients;
mod handshaker;
mod identity;
mod keys;
mod records;
mod stored;

use std::io;
use std::sync::{Arc, OnceLock};

use rustls::pki_types::UnixTime;
use rustls::time_provider::TimeProvider;
use rustls::{ServerConfig, ServerConnection};
use tokio::sync::oneshot;
use tracing::error;
use vsockv_attestation::{Attester, Binding, EXPORTER_LABEL, Nsm, Place, Role};
use vsockv_store::cluster::Membership;
use vsockv_store::{Attestation, Settings};
use zeroize::Zeroizing;

pub(crate) use self::channel::Channel;
pub(crate) use self::clients::read_roots;
use self::handshaker::Handshaker;
use self::identity::Identity;
use self::keys::{Boot, Keys};
pub(crate) use self::records::Records;
use crate::clock::Clock;
use crate::enclave;
use crate::notary::{Answer, Notary};
use crate::seeding::seeded;

/// The first byte of a ClientHello. It starts neither RESP nor a link.
pub(crate) const FIRST_BYTE: u8 = 0x16;

/// What all TLS sessions of one boot share.
pub(crate) struct Tls {
    /// Made beside the start: the first random number is slow, as aws-lc first gathers
    /// entropy of its own. A TLS client that comes so soon holds up its worker until then.
    boot: Arc<OnceLock<Option<Boot>>>,
    insecure: bool,
    handshaker: Handshaker,
    notary: Option<Notary>,
}

impl Tls {
    /// Starts the attester, which sets `clock`, and then has this boot's keys made.
    pub(crate) fn start(settings: &Settings, clock: &Arc<Clock>) -> io::Result<Self> {
        let names = identity::checked_names(&settings.tls_names)?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = clients::verifier(settings, &provider)?;
        let time = Arc::new(CertificateTime(Arc::clone(clock)));
        let builder = ServerConfig::builder_with_details(provider, time)
            .with_protocol_versions(&[&rustls::version::TLS13])
            .map_err(io::Error::other)?
            .with_client_cert_verifier(verifier);

        let attester = open_attester(&settings.attestation)?;
        let notary = attester.map(|attester| Notary::start(attester, Arc::clone(clock)));
        let tls = Self {
            boot: Arc::default(),
            insecure: settings.insecure_enclave,
            handshaker: Handshaker::start()?,
            notary: notary.transpose()?,
        };
        let (boot, now) = (Arc::clone(&tls.boot), clock.since_epoch());
        std::thread::Builder::new()
            .name("keys".into())
            .spawn(seeded(move || {
                let made = Boot::new(builder, names, now);
                let made =
                    made.inspect_err(|cause| error!("cannot make the keys for TLS: {cause}"));
                boot.get_or_init(|| made.ok());
            }))?;
        Ok(tls)
    }

    /// The identity of new handshakes, with its key, for sealed storage to keep.
    pub(crate) fn export_identity(&self) -> io::Result<Zeroizing<Vec<u8>>> {
        self.boot()?.keys().identity.encode()
    }

    /// Has new handshakes use an identity that was exported. Returns false, and changes nothing,
    /// if it is for other `tls-name`s.
    pub(crate) fn adopt_identity(&self, stored: &[u8]) -> io::Result<bool> {
        self.boot()?.adopt(Identity::decode(stored)?)
    }

    /// There is none with `attestation off`.
    pub(crate) fn notary(&self) -> Option<&Notary> {
        self.notary.as_ref()
    }

    fn boot(&self) -> io::Result<&Boot> {
        let boot = self.boot.wait().as_ref();
        boot.ok_or_else(|| io::Error::other("there are no keys for TLS; the log has the cause"))
    }

    fn connect(&self) -> Option<(ServerConnection, Arc<Keys>)> {
        let keys = self.boot().ok()?.keys();
        Some((ServerConnection::new(Arc::clone(&keys.config)).ok()?, keys))
    }

    /// Asks for a document that binds `connection`, which began with `keys`. The nonce is all that
    /// its client chooses.
    fn attest(
        &self,
        connection: &ServerConnection,
        keys: &Keys,
        nonce: Vec<u8>,
        membership: Option<&Membership>,
    ) -> Option<oneshot::Receiver<Answer>> {
        let exporter = connection.export_keying_material([0; 32], EXPORTER_LABEL, None);
        let (boot_id, Identity { leaf, ca, .. }) = (self.boot().ok()?.id, &keys.identity);
        let mut binding = Binding::new(boot_id, exporter.ok()?, leaf, ca, self.insecure);
        binding.role = membership.map_or(Role::Standalone, role_of);
        Some(self.notary()?.ask(nonce, binding))
    }
}

fn role_of(node: &Membership) -> Role {
    let next = node.change.as_ref().map(|(next, _)| next.sha256());
    match node.name.is_empty() {
        true => Role::Unplaced,
        false => Role::Node(Place::new(&node.name, node.map.sha256(), next)),
    }
}

fn open_attester(attestation: &Attestation) -> io::Result<Option<Box<dyn Attester>>> {
    match attestation {
        Attestation::Off => Ok(None),
        Attestation::Nsm => {
            let nsm = Nsm::open().map_err(io::Error::other)?;
            enclave::await_entropy()?;
            Ok(Some(Box::new(nsm)))
        }
        #[cfg(feature = "simulated")]
        Attestation::Simulated(folder) => {
            let simulated = vsockv_attestation::Simulated::open(folder);
            tracing::warn!("attestation is simulated: it proves nothing, and is for development");
            Ok(Some(Box::new(simulated.map_err(io::Error::other)?)))
        }
        #[cfg(not(feature = "simulated"))]
        Attestation::Simulated(_) => Err(io::Error::other(
            "this build has no simulated attester; build it with the feature `simulated`",
        )),
    }
}

/// Certificates expire by the server's clock, not the system's.
#[derive(Debug)]
pub(crate) struct CertificateTime(pub(crate) Arc<Clock>);

impl TimeProvider for CertificateTime {
    fn current_time(&self) -> Option<UnixTime> {
        Some(UnixTime::since_unix_epoch(self.0.since_epoch()))
    }
}
