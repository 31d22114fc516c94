//! Byte streams to a server, plain or attested, for those who bring their own protocol.
//!
//! An attested dial finishes a TLS handshake with a peer that it does not trust yet, sends nothing
//! but `ATTEST`, and checks the document that comes back. Only then is there a [`Stream`], so
//! nothing can be written to a peer that has not proved what it is.
//!
//! The parent can boot one image twice, and both copies pass the policy. So a [`Dialer`] and its
//! clones talk to one boot at a time: a new boot id ends every stream to the old one, which is
//! refused from then on.

mod boots;
mod challenge;
mod error;
mod identity;
mod outgoing;
mod stream;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use vsockv_attestation::{Role, Verifier, client_config};
use vsockv_link::{Address, Socket};

use self::boots::Boots;
pub(crate) use self::error::escaped;
pub use self::error::{DialError, IdentityError};
pub use self::identity::Identity;
use self::outgoing::Tally;
pub use self::outgoing::Writes;
pub use self::stream::Stream;
use self::tls::Tls;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);
/// How often one dial starts, if each time another dial changes the boot under it.
const ATTEMPTS_MAX: u32 = 3;

/// Makes streams to one address. Its clones share one boot id.
///
/// ```no_run
/// use tokio::io::AsyncWriteExt;
/// use vsockv_client::dial::Dialer;
/// use vsockv_client::{Policy, Verifier};
///
/// # async fn run(pcr0: &str) -> Result<(), Box<dyn std::error::Error>> {
/// let mut policy = Policy::default();
/// policy.allow_image(pcr0)?;
/// let dialer = Dialer::attested("vsock:16:6379".parse()?, Verifier::new(policy)?, None);
/// let mut stream = dialer.dial().await?;
/// stream.write_all(b"PING\r\n").await?;
/// stream.flush().await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Dialer {
    address: Address,
    timeout: Duration,
    trust: Option<Arc<Trust>>,
    min_position: Option<Arc<str>>,
    refuses_nodes: bool,
    tally: Arc<Tally>,
}

#[derive(Debug)]
struct Trust {
    verifier: Verifier,
    identity: Option<Identity>,
    boots: Boots,
}

impl Dialer {
    /// Without TLS or proof. Whoever carries the bytes can read and change them.
    pub fn plain(address: Address) -> Self {
        Self {
            address,
            timeout: DEFAULT_TIMEOUT,
            trust: None,
            min_position: None,
            refuses_nodes: false,
            tally: Arc::default(),
        }
    }

    /// With TLS that must end in an enclave which `verifier` accepts.
    pub fn attested(address: Address, verifier: Verifier, identity: Option<Identity>) -> Self {
        let trust = Trust {
            verifier,
            identity,
            boots: Boots::default(),
        };
        Self {
            trust: Some(Arc::new(trust)),
            ..Self::plain(address)
        }
    }

    /// Bounds each whole dial, proof included. The default is 15 seconds.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Refuses a server whose stored history does not contain `position`, which is text that
    /// `SEAL POSITION` or `vsockv attest` gave earlier.
    ///
    /// Each dial checks this on the proved session, before there is a [`Stream`]. A plain dialer
    /// could believe no answer, so its dials fail.
    #[must_use]
    pub fn with_min_position(mut self, position: &str) -> Self {
        self.min_position = Some(position.into());
        self
    }

    /// Refuses a server whose proof says that it is a node of a cluster.
    #[must_use]
    pub fn without_cluster_nodes(mut self) -> Self {
        self.refuses_nodes = true;
        self
    }

    /// Where it dials.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The boot that its live streams end in, once one has been proved.
    pub fn boot_id(&self) -> Option<[u8; 16]> {
        self.trust.as_ref()?.boots.current()
    }

    /// What all its streams have written to their sockets so far.
    pub fn writes(&self) -> Writes {
        self.tally.read()
    }

    /// Connects once. An attested dialer asks for a fresh proof every time.
    pub async fn dial(&self) -> Result<Stream, DialError> {
        let dialing = async {
            match &self.trust {
                Some(trust) => self.dial_attested(trust).await,
                None if self.min_position.is_some() => Err(DialError::NoPosition(
                    "a plain dialer can believe none; use Dialer::attested".into(),
                )),
                None => self.open(None).await,
            }
        };
        let finished = tokio::time::timeout(self.timeout, dialing).await;
        finished.map_err(|_| DialError::TimedOut {
            address: self.address.clone(),
            limit: self.timeout,
        })?
    }

    async fn dial_attested(&self, trust: &Trust) -> Result<Stream, DialError> {
        let started = Instant::now();
        let config = match &trust.identity {
            Some(identity) => identity.config(),
            None => Arc::new(client_config(None)?),
        };
        for _ in 0..ATTEMPTS_MAX {
            let current_at_start = trust.boots.current();
            let mut stream = self.open(Some(Tls::new(Arc::clone(&config))?)).await?;
            let (proof, document) = challenge::prove(&mut stream, &trust.verifier).await?;
            // Every refusal comes before `admit`, which retires the boot that has served so far.
            if self.refuses_nodes && !matches!(proof.role, Role::Standalone) {
                return Err(DialError::ClusterNode);
            }
            if let Some(minimum) = &self.min_position {
                let time_left = self.timeout.saturating_sub(started.elapsed());
                challenge::check_position(&mut stream, minimum, time_left).await?;
            }
            if let Some(lease) = trust.boots.admit(proof.boot_id, current_at_start)? {
                stream.set_proved(proof, document, lease);
                return Ok(stream);
            }
        }
        Err(DialError::BootKeepsChanging)
    }

    async fn open(&self, tls: Option<Tls>) -> Result<Stream, DialError> {
        let connected = Socket::connect(&self.address).await;
        let socket = connected.map_err(|cause| DialError::Connect {
            address: self.address.clone(),
            cause,
        })?;
        Ok(Stream::new(socket, tls, Arc::clone(&self.tally)))
    }
}
