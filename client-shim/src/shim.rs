//! Accepts clients, gives each to a lane, and stops in order.

use std::io;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, interval, timeout};
use tracing::{info, warn};
use vsockv_link::{Accepted, Address, Listener, Preface};

use crate::lane::{Lane, Status, Ties};
use crate::metrics::{Board, Endpoint};
use crate::refusal::Refusals;
use crate::services::Services;
use crate::share::Share;
use crate::stalls::Allowance;
use crate::{Bare, Route, egress};

/// Between two looks for lanes that have ended.
const SWEEP_PAUSE: Duration = Duration::from_secs(1);
pub(crate) const REFUSAL_LOG_PAUSE: Duration = Duration::from_secs(1);

/// What the shim does.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Where clients connect.
    pub listen: Address,
    /// Where the server listens.
    pub upstream: Address,
    /// The least number of links. There is always one for each of the server's workers.
    pub links: u16,
    /// How long a batch may wait for more requests, while they keep coming from many clients.
    /// Clients with a [`Filter`](crate::Filter) never wait so, since it may have work for the thread.
    pub gathering: Duration,
    /// The silence after which a link is closed.
    pub link_timeout: Duration,
    /// How long a stopping shim waits for replies to be delivered.
    pub shutdown_timeout: Duration,
    /// Further clients are refused.
    pub max_clients: usize,
    /// The most replies that may wait for all clients together. Past that, those that have read
    /// nothing for longest are closed.
    pub max_reply_bytes: usize,
    /// Where to serve metrics, readiness and liveness over HTTP.
    pub metrics: Option<Address>,
    /// What the server may reach through the shim.
    pub egress: egress::Policy,
    /// Where to keep the server's sealed files. It is made if need be, and locked.
    pub directory: Option<PathBuf>,
}

impl Options {
    /// The defaults.
    pub fn new(listen: Address, upstream: Address) -> Self {
        Self {
            listen,
            upstream,
            links: 1,
            gathering: Duration::from_micros(500),
            link_timeout: Duration::from_secs(60),
            shutdown_timeout: Duration::from_secs(10),
            max_clients: 16_384,
            max_reply_bytes: 256 * 1024 * 1024,
            metrics: None,
            egress: egress::Policy::default(),
            directory: None,
        }
    }
}

/// A shim that is listening. Clients wait in the backlog until it is run.
pub struct Shim<R = Bare> {
    listener: Listener,
    lanes: Lanes<R>,
    services: Services,
    endpoint: Option<Endpoint>,
}

impl Shim {
    /// Listens, and starts to connect. It must be called within a Tokio runtime.
    pub fn bind(options: Options) -> io::Result<Self> {
        Self::bind_with(options, Bare)
    }
}

impl<R: Route> Shim<R> {
    /// Like [`Shim::bind`], with links that take another route.
    pub fn bind_with(options: Options, route: R) -> io::Result<Self> {
        let share = Share::whole(&options);
        Self::bind_within(options, route, share, Arc::default())
    }

    /// Like [`Shim::bind_with`], for a shim that may have others beside it in the process.
    pub(crate) fn bind_within(
        options: Options,
        route: R,
        share: Share,
        board: Arc<Board>,
    ) -> io::Result<Self> {
        let listener = Listener::bind(&options.listen, None)?;
        let server = watch::Sender::new(Preface::new(0));
        let services = Services::start(&options, server.subscribe())?;
        let start = |address| Endpoint::start(address, vec![(None, Arc::clone(&board))]);
        let endpoint = options.metrics.as_ref().map(start).transpose()?;
        info!("listening on {}", listener.address());
        let mut lanes = Lanes {
            allowance: Allowance::new(options.max_reply_bytes),
            refusals: Refusals::new(share.refusals),
            share,
            options,
            route,
            board,
            has_only_local_clients: listener.is_local(),
            lanes: Vec::new(),
            server,
            stopping: watch::Sender::new(false),
            refused: 0,
            refusal_logged_at: None,
        };
        lanes.grow()?;
        Ok(Self {
            listener,
            lanes,
            services,
            endpoint,
        })
    }

    /// Where clients connect, with the real port if any free one was asked for.
    pub fn address(&self) -> &Address {
        self.listener.address()
    }

    /// Serves until `stop` completes. Then it takes no more clients or requests, and returns once
    /// the replies are delivered or the shutdown timeout has passed.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let Self {
            listener,
            mut lanes,
            services,
            endpoint: _endpoint,
        } = self;
        let mut stop = pin!(stop);
        let is_stopped_early = tokio::select! {
            _ = timeout(R::FIRST_ATTEMPT_PATIENCE, lanes.lanes[0].first_attempt()) => false,
            () = &mut stop => true,
        };
        if !is_stopped_early {
            lanes.take_clients(&listener, stop).await;
        }
        lanes.board.is_stopping.store(true, Relaxed);
        drop(listener);
        info!("the {} is stopping: delivering the last replies", R::NAME);
        lanes.stopping.send_replace(true);
        lanes.stopping.closed().await;
        // Until now, replies may have been waiting for the disk.
        services.stop().await;
        info!("the {} has stopped", R::NAME);
    }
}

struct Lanes<R> {
    options: Options,
    route: R,
    board: Arc<Board>,
    allowance: Arc<Allowance>,
    refusals: Refusals,
    share: Share,
    has_only_local_clients: bool,
    lanes: Vec<Lane>,
    /// What the server said at the latest handshake.
    server: watch::Sender<Preface>,
    /// Each lane holds a receiver for as long as it runs.
    stopping: watch::Sender<bool>,
    /// Clients refused since the last line about it.
    refused: u64,
    refusal_logged_at: Option<Instant>,
}

impl<R: Route> Lanes<R> {
    async fn take_clients(&mut self, listener: &Listener, stop: impl Future<Output = ()>) {
        let mut server = self.server.subscribe();
        server.mark_changed();
        let (mut stop, mut sweeps) = (pin!(stop), interval(SWEEP_PAUSE));
        loop {
            tokio::select! {
                biased;
                () = &mut stop => break,
                Ok(()) = server.changed() => {
                    if let Err(cause) = self.grow() {
                        warn!("cannot start a thread for another link: {cause}");
                    }
                }
                _ = sweeps.tick() => if self.lanes.iter().any(Lane::has_ended) {
                    server.mark_changed();
                },
                accepted = listener.accept() => match accepted {
                    Ok(client) => self.assign(client).await,
                    Err(error) => warn!("{error}"),
                },
            }
        }
    }

    /// Starts the lanes that are missing, and those that have ended.
    fn grow(&mut self) -> io::Result<()> {
        let for_workers = R::LINKS_FOR_WORKERS_MAX.min(self.server.borrow().workers);
        let wanted = self.options.links.max(for_workers);
        for index in 0..(self.lanes.len()).max(wanted.clamp(1, self.share.links).into()) {
            if self.lanes.get(index).is_some_and(|lane| !lane.has_ended()) {
                continue;
            }
            let ties = Ties {
                server: self.server.clone(),
                stopping: self.stopping.subscribe(),
                allowance: Arc::clone(&self.allowance),
            };
            let mut preface = Preface::new(0);
            preface.has_only_local_clients = self.has_only_local_clients;
            // One copy of the server's log is enough.
            preface.offers_log = index == 0;
            preface.offers_metrics = self.share.is_watched;
            let meter = self.board.lane(index);
            let (options, route) = (self.options.clone(), self.route.clone());
            let lane = Lane::spawn(index, options, route, preface, meter, ties)?;
            match self.lanes.get_mut(index) {
                Some(ended) => *ended = lane,
                None => self.lanes.push(lane),
            }
        }
        Ok(())
    }

    /// Gives a client to the healthiest lane with the fewest clients, or closes it.
    async fn assign(&mut self, client: Accepted) {
        self.board.accepted.fetch_add(1, Relaxed);
        if self.lanes.iter().map(Lane::client_count).sum::<usize>() >= self.share.clients {
            self.refusals.refuse(client);
            return self.note_refusal(match self.share.clients < self.options.max_clients {
                true => "its share of the open files is used up; raise the limit on those",
                false => "--max-clients is reached; raise that, or close idle clients",
            });
        }
        let lanes = self.lanes.iter().map(|lane| (lane.status(), lane));
        let best = lanes.min_by_key(|(status, lane)| (status.rank(), lane.client_count()));
        match best.expect("there is at least one lane") {
            (Status::Up(_), lane) => lane.take(client).await,
            (status, _) => {
                let (upstream, cause) = (&self.options.upstream, status.excuse());
                self.route.refuse(client, cause);
                self.note_refusal(&format!("there is no link to {upstream}: {cause}"));
            }
        }
    }

    /// Clients retry in tight loops, so they share a line of the log.
    fn note_refusal(&mut self, cause: &str) {
        self.board.refused.fetch_add(1, Relaxed);
        self.refused += 1;
        if (self.refusal_logged_at).is_none_or(|at| at.elapsed() >= REFUSAL_LOG_PAUSE) {
            self.refusal_logged_at = Some(Instant::now());
            let count = std::mem::take(&mut self.refused);
            warn!("closed {count} new client(s), as {cause}");
        }
    }
}
