//! A link's thread that panics is replaced, so no bug of one route needs a restart of all.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use tokio::task::spawn_blocking;
use vsockv_link::{Accepted, Address, Link, Preface, Socket, Transport, TransportError};
use vsockv_shim::{Options, Route, Shim};
use vsockv_tests::address::ANY_PORT;

use crate::{served, server};

#[derive(Clone, Default)]
struct PanicsOnce(Arc<AtomicBool>);

impl Route for PanicsOnce {
    type Connection = Socket;
    type Tap = Infallible;

    const NAME: &'static str = "shim";
    const LINKS_FOR_WORKERS_MAX: u16 = 1;
    const FIRST_ATTEMPT_PATIENCE: Duration = Duration::ZERO;

    async fn dial(
        &self,
        upstream: &Address,
        ours: Preface,
        silence: Duration,
    ) -> Result<(Transport, Link), TransportError> {
        assert!(self.0.swap(true, Relaxed), "this panic is part of the test");
        Transport::dial(upstream, ours, silence).await
    }

    fn refuse(&self, _client: Accepted, _cause: &str) {}
}

#[tokio::test]
async fn the_only_link_comes_back_after_a_panic() -> Result<()> {
    let server = server(&[])?;
    let options = Options::new(ANY_PORT.parse()?, server.address().to_string().parse()?);
    let shim = Shim::bind_with(options, PanicsOnce::default())?;
    let address = shim.address().to_string().parse()?;
    let mut outcome = Ok(Ok(()));
    let client = spawn_blocking(move || served(&address).map(drop));
    shim.run(async { outcome = client.await }).await;
    outcome?
}
