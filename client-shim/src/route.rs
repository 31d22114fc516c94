//! How links reach the server. This is all that tells `vsockv tunnel` from the shim.

use std::convert::Infallible;
use std::time::Duration;

use vsockv_link::{
    Accepted, Address, Connection, Link, Preface, Socket, Transport, TransportError,
};

use crate::Tap;

/// A way to the server. Each link's thread has a clone.
pub trait Route: Clone + Send + 'static {
    /// What a link runs over.
    type Connection: Connection;
    /// What may stand between a link and its clients. [`Infallible`] says that nothing does.
    type Tap: Tap;

    /// What the log calls the program, as in "the shim is stopping".
    const NAME: &'static str;
    /// Whatever a server says about its workers, it gets no more links for them than this.
    const LINKS_FOR_WORKERS_MAX: u16;
    /// Clients wait in the backlog for the first attempt to connect, but no longer than this.
    const FIRST_ATTEMPT_PATIENCE: Duration;

    /// Brings one link up, or fails within a bounded time. It is dropped after `silence`.
    fn dial(
        &self,
        upstream: &Address,
        ours: Preface,
        silence: Duration,
    ) -> impl Future<Output = Result<(Transport<Self::Connection>, Link), TransportError>>;

    /// Is called when a link has come up, before it has any client.
    fn tap(&self, _link: &mut Link) -> Option<Self::Tap> {
        None
    }

    /// Gets rid of a client for which there is no link. It is called within a runtime.
    fn refuse(&self, client: Accepted, cause: &str);
}

/// The shim's own route: a bare socket.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Bare;

impl Route for Bare {
    type Connection = Socket;
    type Tap = Infallible;

    const NAME: &'static str = "shim";
    const LINKS_FOR_WORKERS_MAX: u16 = 256;
    const FIRST_ATTEMPT_PATIENCE: Duration = Duration::from_millis(500);

    fn dial(
        &self,
        upstream: &Address,
        ours: Preface,
        silence: Duration,
    ) -> impl Future<Output = Result<(Transport, Link), TransportError>> {
        Transport::dial(upstream, ours, silence)
    }

    /// The client may speak anything, so it is closed without a word.
    fn refuse(&self, _client: Accepted, _cause: &str) {}
}
