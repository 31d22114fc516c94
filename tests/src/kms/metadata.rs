//! A stand-in for the instance metadata service, which demands IMDSv2.

use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::http::{Listener, Request, Response};
use super::{Credentials, lock, random};

const ROLES: &str = "GET /latest/meta-data/iam/security-credentials/";
const ROLE: &str = "parent";

/// The service of one instance. Dropping it closes its port.
pub struct Metadata {
    listener: Listener,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    role: Option<Credentials>,
    tokens: Vec<String>,
    connections: usize,
}

impl Metadata {
    /// The instance has no role yet.
    pub fn start() -> Result<Self> {
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        let listener = Listener::start(move |mut socket| {
            lock(&shared).connections += 1;
            let request = Request::read(&mut socket)?;
            let (status, body) = lock(&shared).answer(&request);
            Response::new(status, "text/plain", &body).write(&mut socket)
        })?;
        Ok(Self { listener, state })
    }

    /// Its `HOST:PORT`.
    pub fn endpoint(&self) -> String {
        self.listener.address.to_string()
    }

    /// Gives the instance a role, or renews its credentials.
    pub fn attach(&self, credentials: Credentials) {
        lock(&self.state).role = Some(credentials);
    }

    /// How many connections it has had.
    pub fn connections(&self) -> usize {
        lock(&self.state).connections
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> (u16, String) {
        let (asked, _) = request.line.rsplit_once(' ').unwrap_or_default();
        if asked == "PUT /latest/api/token" {
            let lifetime = request.header("x-aws-ec2-metadata-token-ttl-seconds");
            if !lifetime
                .parse()
                .is_ok_and(|it: u32| (1..=21_600).contains(&it))
            {
                return (400, String::new());
            }
            let token = hex::encode(random::<28>());
            self.tokens.push(token.clone());
            return (200, token);
        }
        let token = request.header("x-aws-ec2-metadata-token");
        match (asked.strip_prefix(ROLES), &self.role) {
            _ if !self.tokens.iter().any(|issued| issued == token) => (401, String::new()),
            (Some(""), Some(_)) => (200, ROLE.into()),
            (Some(ROLE), Some(credentials)) => (200, credentials.to_json()),
            _ => (404, String::new()),
        }
    }
}
