//! Runs a shim for each route of a file.
//!
//! A route has its own threads, from the one that accepts its clients to those that write its
//! files, and its own limits. Routes have in common the process's descriptors, which `share`
//! divides, the log, for which none of them waits, and the listener for metrics.

use std::future::pending;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};
use tracing::{error, warn};
use vsockv_link::{log, spawn_runtime};

use crate::config::{Config, ROUTES_MAX};
use crate::lane::stopped;
use crate::metrics::{Board, Endpoint};
use crate::share::Share;
use crate::{Bare, Options, Shim};

/// Between two attempts to start a route.
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// For a route whose thread is held up, as by a stalled disk, when the program starts or stops.
const STRAGGLER_PATIENCE: Duration = Duration::from_secs(5);

/// Routes that are starting or serving. Dropping this stops them.
pub struct Routes {
    /// Whether each route's first attempt has succeeded. It closes once all have made theirs.
    first_attempts: mpsc::Receiver<bool>,
    /// Each route holds a receiver for as long as it runs.
    stopping: watch::Sender<bool>,
    shutdown_timeout: Duration,
    _endpoint: Option<Endpoint>,
}

impl Routes {
    /// Starts them, for a process that may open so many `descriptors`.
    pub fn start(config: Config, descriptors: u64) -> io::Result<Self> {
        let shares = divide(&config, descriptors)?;
        let boards: Vec<_> = (config.routes.iter())
            .map(|(name, _)| (Some(name.as_str().into()), Arc::<Board>::default()))
            .collect();
        let start = |address| Endpoint::start(address, boards.clone());
        let endpoint = config.common.metrics.as_ref().map(start).transpose()?;
        let (report, first_attempts) = mpsc::channel(ROUTES_MAX);
        let (stopping, mut shutdown_timeout) = (watch::Sender::new(false), Duration::ZERO);
        let routes = config.routes.into_iter().zip(shares).zip(boards);
        for (((name, options), share), (_, board)) in routes {
            shutdown_timeout = shutdown_timeout.max(options.shutdown_timeout);
            let keeper = Keeper {
                options,
                share,
                board,
                stopping: stopping.subscribe(),
                first_attempt: Some(report.clone()),
            };
            spawn_runtime(format!("route-{name}"), move || {
                log::speak_for(Some(&name));
                keeper.run()
            })?;
        }
        Ok(Self {
            first_attempts,
            stopping,
            shutdown_timeout,
            _endpoint: endpoint,
        })
    }

    /// Calls `announce` once the routes have started, and serves until `stop` completes. It fails
    /// if no route can start, as when the program already runs.
    pub async fn run(
        mut self,
        announce: impl FnOnce(),
        stop: impl Future<Output = ()>,
    ) -> io::Result<()> {
        let outcome = tokio::select! {
            () = stop => Ok(()),
            () = self.until_all_fail(announce) => {
                Err(io::Error::other("no route can start; the lines above say why"))
            }
        };
        self.stopping.send_replace(true);
        let patience = self.shutdown_timeout + STRAGGLER_PATIENCE;
        if timeout(patience, self.stopping.closed()).await.is_err() {
            warn!("leaves a route behind that has not stopped within its shutdown timeout");
        }
        outcome
    }

    /// Returns only if the first attempt of every route fails.
    async fn until_all_fail(&mut self, announce: impl FnOnce()) {
        let first_attempts = &mut self.first_attempts;
        loop {
            match first_attempts.recv().await {
                None => return,
                Some(false) => {}
                Some(true) => break,
            }
        }
        let the_rest = async { while first_attempts.recv().await.is_some() {} };
        let _ = timeout(STRAGGLER_PATIENCE, the_rest).await;
        announce();
        pending().await
    }
}

fn divide(config: &Config, descriptors: u64) -> io::Result<Vec<Share>> {
    let wanted = config.routes.iter().map(|(_, options)| Share {
        is_watched: config.common.metrics.is_some(),
        ..Share::whole(options)
    });
    let mut shares: Vec<_> = wanted.collect();
    let limit = descriptors.try_into().unwrap_or(usize::MAX);
    Share::fit(&mut shares, limit).map_err(|least| {
        io::Error::other(format!(
            "these routes need at least {least} open files, and {limit} are allowed; raise that limit"
        ))
    })?;
    Ok(shares)
}

/// A route, as its own thread sees it.
struct Keeper {
    options: Options,
    share: Share,
    board: Arc<Board>,
    stopping: watch::Receiver<bool>,
    first_attempt: Option<mpsc::Sender<bool>>,
}

impl Keeper {
    /// Starts the route again and again, since restarting the program would cut the others off.
    async fn run(mut self) {
        let Share { clients, links, .. } = self.share;
        if clients < self.options.max_clients || links < self.options.links {
            warn!(
                "its share of the open files is enough for only {clients} clients and {links} links; raise the limit on open files"
            );
        }
        let mut last_trouble = None;
        loop {
            let trouble = match self.serve().await {
                Ok(()) => return,
                Err(cause) => Some(cause.to_string()),
            };
            // Attempts that fail alike share a line of the log.
            if let Some(cause) = trouble.as_ref().filter(|_| trouble != last_trouble) {
                error!("{cause}; trying again");
            }
            last_trouble = trouble;
            self.report(false);
            tokio::select! {
                () = stopped(&mut self.stopping) => return,
                () = sleep(RETRY_PAUSE) => {}
            }
        }
    }

    async fn serve(&mut self) -> io::Result<()> {
        let (options, board) = (self.options.clone(), Arc::clone(&self.board));
        let shim = Shim::bind_within(options, Bare, self.share, board)?;
        self.report(true);
        let mut stopping = self.stopping.clone();
        // As a task of its own, it can panic without ending this one.
        let serving = spawn_local(shim.run(async move { stopped(&mut stopping).await }));
        Ok(serving.await?)
    }

    fn report(&mut self, has_started: bool) {
        if let Some(first_attempt) = self.first_attempt.take() {
            let _ = first_attempt.try_send(has_started);
        }
    }
}
