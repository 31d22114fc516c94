//! The link on which the shim serves the server: its storage, and its way out to the network.
//!
//! ```text
//! a thread for each pipe: directory or egress ⇄ pipe ⇄ services thread ⇄ link
//! ```
//!
//! It is dialled only once a lane has met a server that wants one of these, so any other server,
//! such as an older one, never sees it.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};
use tracing::{info, warn};
use vsockv_link::service::{STORAGE_TAKEN, Service, ServiceLink, spawn_provider};
use vsockv_link::storage::{Directory, Lane};
use vsockv_link::{Address, LinkError, Preface, Transport, TransportError, spawn_runtime};

use crate::lane::{back_off, stopped};
use crate::{Options, egress};

/// So many errands may run at once.
const EGRESS_PIPES: usize = 4;
/// Each provider offers one pipe at a time, and there are fewer providers than this.
const OFFERS_MAX: usize = 16;
/// A link that ends sooner, as a refused one does, is not worth a line of the log when it comes up.
const SETTLING_TIME: Duration = Duration::from_millis(200);

type Offer = (Service, UnixStream);

/// The services, as the shim sees them. Dropping this stops them.
pub(crate) struct Services {
    stopping: watch::Sender<bool>,
}

impl Services {
    /// `server` has what the server said at the lanes' latest handshake.
    pub(crate) fn start(options: &Options, server: watch::Receiver<Preface>) -> io::Result<Self> {
        let (offers, offered) = mpsc::channel(OFFERS_MAX);
        let mut preface = Preface::new(0);
        if let Some(path) = &options.directory {
            let directory = Arc::new(Directory::open(path)?);
            for lane in Lane::ALL {
                let service = Service::Storage(lane, directory.identity());
                let directory = Arc::clone(&directory);
                provide(&offers, service, move |pipe| directory.serve(pipe))?;
            }
            preface.offers_storage = true;
        }
        if !options.egress.allowed.is_empty() || options.egress.credentials.is_some() {
            for _ in 0..EGRESS_PIPES {
                let policy = options.egress.clone();
                provide(&offers, Service::Egress, move |pipe| {
                    egress::serve(pipe, &policy)
                })?;
            }
            preface.offers_egress = true;
        }
        let stopping = watch::Sender::new(false);
        if preface.offers_storage || preface.offers_egress {
            let keeper = Keeper {
                upstream: options.upstream.clone(),
                link_timeout: options.link_timeout,
                preface,
                server,
                offered,
                stopping: stopping.subscribe(),
                last_trouble: None,
            };
            spawn_runtime("services".into(), || keeper.run())?;
        }
        Ok(Self { stopping })
    }

    pub(crate) async fn stop(self) {
        self.stopping.send_replace(true);
        self.stopping.closed().await;
    }
}

/// Keeps one stream of this service open, and gives it to `serve` once the server has written.
fn provide(
    offers: &mpsc::Sender<Offer>,
    service: Service,
    serve: impl Fn(UnixStream) + Send + 'static,
) -> io::Result<()> {
    let offers = offers.clone();
    let offer = move |pipe| offers.blocking_send((service, pipe)).is_ok();
    spawn_provider("service".into(), offer, serve)
}

struct Keeper {
    upstream: Address,
    link_timeout: Duration,
    preface: Preface,
    server: watch::Receiver<Preface>,
    offered: mpsc::Receiver<Offer>,
    stopping: watch::Receiver<bool>,
    /// Attempts that fail alike share a line of the log.
    last_trouble: Option<String>,
}

impl Keeper {
    async fn run(mut self) {
        let (mut pause, mut stopping) = (Duration::ZERO, self.stopping.clone());
        loop {
            let dialed = tokio::select! {
                () = stopped(&mut stopping) => return,
                dialed = self.dial_after(pause) => dialed,
            };
            let started = Instant::now();
            match dialed {
                Ok(link) => self.carry(link).await,
                Err(cause) => self.report_down(&cause),
            }
            pause = back_off(pause, started);
        }
    }

    async fn dial_after(&mut self, pause: Duration) -> Result<ServiceLink, TransportError> {
        let ours = self.preface;
        // A lane that gets through shows that the server is back.
        tokio::select! {
            () = sleep(pause) => {}
            Ok(()) = self.server.changed() => {}
        }
        let is_wanted = |theirs: &Preface| ours.shares_service_with(theirs);
        (self.server.wait_for(is_wanted).await.map(drop)).map_err(io::Error::other)?;
        let (transport, link) = Transport::dial(&self.upstream, ours, self.link_timeout).await?;
        Ok(ServiceLink::new(transport, link))
    }

    async fn carry(&mut self, mut link: ServiceLink) {
        if !self.preface.shares_service_with(link.link().peer()) {
            return link
                .leave("this server wants none of the shim's services")
                .await;
        }
        // The pipes of what this server does not want wait here for the next.
        let mut unwanted = Vec::new();
        let (mut settled, mut has_settled) = (std::pin::pin!(sleep(SETTLING_TIME)), false);
        let reason = loop {
            tokio::select! {
                biased;
                () = stopped(&mut self.stopping) => break "the shim is stopping".into(),
                Some((service, pipe)) = self.offered.recv() => match link.link().offers(service) {
                    true => link.open(service, pipe),
                    false => unwanted.push(pipe),
                },
                Err(cause) = link.carry() => {
                    self.report_down(&cause);
                    break cause.to_string();
                }
                () = &mut settled, if !has_settled => {
                    (has_settled, self.last_trouble) = (true, None);
                    info!("services are attached to {}", self.upstream);
                }
            }
        };
        link.leave(&reason).await;
    }

    fn report_down(&mut self, cause: &TransportError) {
        let (upstream, trouble) = (&self.upstream, Some(cause.to_string()));
        if matches!(cause, TransportError::Link(LinkError::Farewell(why)) if why == STORAGE_TAKEN) {
            // If it went on trying, it could win at the next restart, with old data or none.
            self.preface.offers_storage = false;
            warn!(
                "--dir stays unused, as {STORAGE_TAKEN}; to use it, stop that shim and restart this one"
            );
        } else if std::mem::replace(&mut self.last_trouble, trouble) != self.last_trouble {
            warn!("services are not attached to {upstream}: {cause}; trying again");
        }
    }
}
