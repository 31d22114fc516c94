//! One thread that keeps one link up, and serves the clients given to it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tracing::{info, warn};
use vsockv_link::{Accepted, Health, Link, Preface, Transport, TransportError, spawn_runtime};

use crate::carrier::{Carrier, News};
use crate::client::Client;
use crate::gathering::Gathering;
use crate::metrics::Meter;
use crate::stalls::Allowance;
use crate::{Options, Route};

const INBOX_CLIENTS: usize = 256;
const BACK_OFF_FIRST: Duration = Duration::from_millis(20);
const BACK_OFF_MAX: Duration = Duration::from_secs(1);

/// The state of a lane's link.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Status {
    Starting,
    Up(Health),
    Down(Arc<str>),
}

impl Status {
    /// Why a link that is not up takes no client.
    pub(crate) fn excuse(&self) -> &str {
        match self {
            Self::Down(cause) => cause,
            _ => "the server has not answered yet",
        }
    }

    /// Lower is better.
    pub(crate) fn rank(&self) -> u8 {
        match self {
            Self::Up(Health::Ready) => 0,
            Self::Up(Health::Late) => 1,
            Self::Down(_) => 2,
            Self::Starting => 3,
        }
    }
}

/// A client, and a token that counts it towards its lane's load until it is dropped.
type Arrival = (Accepted, Arc<()>);

/// What ties a lane to the others.
pub(crate) struct Ties {
    pub(crate) server: watch::Sender<Preface>,
    pub(crate) stopping: watch::Receiver<bool>,
    pub(crate) allowance: Arc<Allowance>,
}

/// A lane, as the listener sees it.
pub(crate) struct Lane {
    inbox: mpsc::Sender<Arrival>,
    status: watch::Receiver<Status>,
    meter: Arc<Meter>,
}

impl Lane {
    /// Starts the thread. It ends after `stopping` has become true, or has lost its sender.
    pub(crate) fn spawn(
        index: usize,
        options: Options,
        route: impl Route,
        preface: Preface,
        meter: Arc<Meter>,
        ties: Ties,
    ) -> io::Result<Self> {
        let (inbox, arrivals) = mpsc::channel(INBOX_CLIENTS);
        let (report, status) = watch::channel(Status::Starting);
        let keeper = Keeper {
            name: format!("{} (link {index})", options.upstream),
            options,
            route,
            preface,
            meter: Arc::clone(&meter),
            arrivals,
            status: report,
            server: ties.server,
            stopping: ties.stopping,
            allowance: ties.allowance,
            clients: JoinSet::new(),
        };
        // The link queues behind the clients that are ready: that is the batching.
        spawn_runtime(format!("link-{index}"), || keeper.run())?;
        Ok(Self {
            inbox,
            status,
            meter,
        })
    }

    pub(crate) fn status(&self) -> Status {
        self.status.borrow().clone()
    }

    /// Before the shim stops, only a panic ends its thread.
    pub(crate) fn has_ended(&self) -> bool {
        self.inbox.is_closed()
    }

    pub(crate) async fn first_attempt(&mut self) {
        let _ = self.status.wait_for(|s| *s != Status::Starting).await;
    }

    pub(crate) fn client_count(&self) -> usize {
        self.meter.client_count()
    }

    pub(crate) async fn take(&self, client: Accepted) {
        let _ = self
            .inbox
            .send((client, Arc::clone(&self.meter.seats)))
            .await;
    }
}

/// A lane, as its own thread sees it.
struct Keeper<R> {
    name: String,
    options: Options,
    route: R,
    preface: Preface,
    meter: Arc<Meter>,
    arrivals: mpsc::Receiver<Arrival>,
    status: watch::Sender<Status>,
    server: watch::Sender<Preface>,
    stopping: watch::Receiver<bool>,
    allowance: Arc<Allowance>,
    clients: JoinSet<()>,
}

impl<R: Route> Keeper<R> {
    async fn run(mut self) {
        let (mut stopping, patience) = (self.stopping.clone(), self.options.shutdown_timeout);
        let overdue = async {
            stopped(&mut stopping).await;
            sleep(patience).await;
        };
        let serving = async {
            self.keep_link_up().await;
            while self.clients.join_next().await.is_some() {}
        };
        tokio::select! {
            () = serving => {}
            () = overdue => warn!("some clients had not taken their replies within the shutdown timeout"),
        }
    }

    /// Returns when the shim stops.
    async fn keep_link_up(&mut self) {
        let mut pause = Duration::ZERO;
        while let Some(dialed) = self.dial_after(pause).await {
            let started = Instant::now();
            match dialed {
                Ok((transport, link)) => self.carry(transport, link).await,
                Err(cause) => self.report_down(&cause),
            }
            pause = back_off(pause, started);
        }
    }

    /// Returns `None` when the shim stops.
    async fn dial_after(
        &mut self,
        pause: Duration,
    ) -> Option<Result<(Transport<R::Connection>, Link), TransportError>> {
        let dialing = async {
            sleep(pause).await;
            let Options {
                upstream,
                link_timeout,
                ..
            } = &self.options;
            self.route.dial(upstream, self.preface, *link_timeout).await
        };
        // These were on their way here when the link went down.
        let closing_arrivals = async {
            while let Some((client, _)) = self.arrivals.recv().await {
                self.route.refuse(client, self.status.borrow().excuse());
            }
        };
        tokio::select! {
            biased;
            () = stopped(&mut self.stopping) => None,
            () = closing_arrivals => None,
            dialed = dialing => Some(dialed),
        }
    }

    async fn carry(&mut self, transport: Transport<R::Connection>, mut link: Link) {
        self.status.send_replace(Status::Up(Health::Ready));
        self.server.send_replace(*link.peer());
        info!("link is up to {}", self.name);
        let (meter, allowance) = (Arc::clone(&self.meter), Arc::clone(&self.allowance));
        let tap = self.route.tap(&mut link);
        let gathering = Gathering::new(self.options.gathering);
        let mut carrier = Carrier::new(transport, link, tap, meter, allowance, gathering);
        carrier.exchange().borrow_mut().ask_for_log();
        let mut stopping = self.stopping.clone();
        let mut stop = std::pin::pin!(stopped(&mut stopping));
        let mut draining = false;
        let outcome = loop {
            tokio::select! {
                biased;
                Some((accepted, seat)) = self.arrivals.recv() => {
                    if let Some(client) = Client::open(carrier.exchange(), accepted, seat) {
                        self.clients.spawn_local(client.serve());
                    }
                }
                Some(_) = self.clients.join_next() => {}
                () = &mut stop, if !draining => {
                    draining = true;
                    carrier.drain();
                }
                news = carrier.next_news() => match news {
                    Ok(News::Health(health)) => self.report_health(health),
                    Ok(News::Drained) => break Ok(()),
                    Err(cause) => break Err(cause),
                },
            }
        };
        let reason = match outcome {
            Ok(()) => format!("the {} is stopping", R::NAME),
            Err(cause) => {
                self.report_down(&cause);
                cause.to_string()
            }
        };
        carrier.leave(&reason).await;
    }

    fn report_health(&self, health: Health) {
        self.status.send_replace(Status::Up(health));
        match health {
            Health::Late => warn!("{} has missed a heartbeat; the link stays open", self.name),
            Health::Ready => info!("{} answers again", self.name),
        }
    }

    /// Attempts that fail alike share a line of the log.
    fn report_down(&self, cause: &TransportError) {
        let status = Status::Down(cause.to_string().into());
        if self.status.send_replace(status.clone()) != status {
            warn!("link is down to {}: {cause}; trying again", self.name);
        }
    }
}

/// The pause that follows `pause`, after an attempt that ended or came up at `started`.
pub(crate) fn back_off(pause: Duration, started: Instant) -> Duration {
    // A link that fails as soon as it is up must not reset the back-off.
    let lasted = started.elapsed() >= BACK_OFF_MAX;
    let doubled = if lasted { Duration::ZERO } else { pause * 2 };
    doubled.clamp(BACK_OFF_FIRST, BACK_OFF_MAX)
}

pub(crate) async fn stopped(stopping: &mut watch::Receiver<bool>) {
    let _ = stopping.wait_for(|&stopping| stopping).await;
}
