//! Stand-ins on loopback for AWS KMS and the instance metadata service.
//!
//! They follow AWS's documentation, and share no code with the server's KMS client. Their ARNs are
//! in a partition that does not exist, so no AWS host can be derived from them.
//!
//! | Module | Its job |
//! |---|---|
//! | `http` | a listener that answers one request on each connection |
//! | `signature` | checks Signature Version 4 |
//! | `service` | keys, blobs and the actions on them |
//! | `policy` | evaluates a key policy |
//! | `envelope` | writes CMS in BER |
//! | `metadata` | IMDSv2 |

mod envelope;
mod http;
mod metadata;
mod policy;
mod service;
mod signature;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

pub use self::envelope::Encoding;
use self::http::{Listener, Request, Response};
pub use self::metadata::Metadata;
pub use self::service::{Exception, Key, Service};
pub use self::signature::Credentials;
use crate::tls::Authority;

const REGION: &str = "loopback-1";

/// What goes wrong with one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    /// Status 400 with a ThrottlingException.
    Throttled,
    /// Status 500 with a KMSInternalException.
    Internal,
    /// Status 503 with a page of HTML.
    Unavailable,
    /// The connection ends with no response.
    HungUp,
    /// The reply holds the plaintext too. KMS never does this, nor the two below.
    Plaintext,
    /// The reply names another key.
    OtherKey,
    /// The envelope holds 16 bytes.
    ShortKey,
}

/// All that the stand-in knows and has seen. Tests may change any of it.
#[derive(Debug)]
pub struct State {
    /// The keys.
    pub service: Service,
    /// Those that it has issued.
    pub credentials: Vec<Credentials>,
    /// For the next requests, in order.
    pub mishaps: VecDeque<Mishap>,
    /// Each request's action and outcome, such as `Decrypt OK`.
    pub calls: Vec<String>,
}

/// KMS over TLS, under a CA of its own. Dropping it closes its port.
pub struct StandIn {
    listener: Listener,
    authority: Authority,
    state: Arc<Mutex<State>>,
}

impl StandIn {
    /// It trusts documents under the root in this file, which need not exist yet.
    pub fn start(attestation_root: PathBuf) -> Result<Self> {
        let authority = Authority::new()?;
        let own = authority.issue("a stand-in for KMS")?;
        let config = ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(own.chain()?, own.private_key()?)?;
        let state = Arc::new(Mutex::new(State {
            service: Service::new(attestation_root),
            credentials: Vec::new(),
            mishaps: VecDeque::new(),
            calls: Vec::new(),
        }));
        let (config, shared) = (Arc::new(config), Arc::clone(&state));
        let listener = Listener::start(move |socket| {
            let mut stream = StreamOwned::new(ServerConnection::new(Arc::clone(&config))?, socket);
            let request = Request::read(&mut stream)?;
            let response = lock(&shared).respond(&request);
            response.map_or(Ok(()), |response| response.write(&mut stream))
        })?;
        Ok(Self {
            listener,
            authority,
            state,
        })
    }

    /// Its `HOST:PORT`.
    pub fn endpoint(&self) -> String {
        self.listener.address.to_string()
    }

    /// The PEM file of its CA.
    pub fn ca_file(&self) -> &Path {
        self.authority.ca.path()
    }

    /// Requests wait while this is held.
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// New credentials of a role.
    pub fn issue(&self, principal: &str) -> Credentials {
        let credentials = Credentials::random(principal);
        self.state().credentials.push(credentials.clone());
        credentials
    }
}

impl State {
    fn respond(&mut self, request: &Request) -> Option<Response> {
        let action = request.header("x-amz-target");
        let action = action.strip_prefix("TrentService.").unwrap_or_default();
        let mishap = self.mishaps.pop_front();
        let (status, outcome) = match mishap {
            Some(Mishap::HungUp | Mishap::Unavailable) => {
                self.calls.push(format!("{action} unanswered"));
                let page = Response::new(503, "text/html", "<h1>Service Unavailable</h1>");
                return (mishap == Some(Mishap::Unavailable)).then_some(page);
            }
            Some(Mishap::Throttled) => (400, Err(Exception::new("Throttling", "Rate exceeded"))),
            Some(Mishap::Internal) => (500, Err(Exception::new("KMSInternal", ""))),
            _ => (400, self.answer(action, request, mishap)),
        };
        let name = outcome.as_ref().map_or_else(|it| &it.name[..], |_| "OK");
        self.calls.push(format!("{action} {name}"));
        let (status, body) = match outcome {
            Ok(reply) => (200, reply),
            Err(it) => (status, json!({ "__type": it.name, "message": it.message })),
        };
        Some(Response::new(status, JSON, &body.to_string()))
    }

    fn answer(
        &mut self,
        action: &str,
        request: &Request,
        mishap: Option<Mishap>,
    ) -> Result<Value, Exception> {
        if request.line != "POST / HTTP/1.1" || request.header("content-type") != JSON {
            return Err(Exception::new("UnknownOperation", ""));
        }
        let principal = signature::signer(request, &self.credentials)?;
        let body = serde_json::from_slice(&request.body);
        let body = body.map_err(|cause| Exception::new("Serialization", cause))?;
        self.service.call_with(&principal, action, &body, mishap)
    }
}

const JSON: &str = "application/x-amz-json-1.1";

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

fn random<const BYTES: usize>() -> [u8; BYTES] {
    std::array::from_fn(|_| fastrand::u8(..))
}
