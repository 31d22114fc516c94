//! One serving thread. Its connections never leave it, so nothing here is locked or sent.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::num::NonZero;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::{JoinSet, yield_now};
use tokio::time::{sleep, timeout};
use tracing::warn;
use vsockv_link::{MESSAGE_MAX_BYTES, spawn_watched_runtime};
use vsockv_store::{Backlog, Executor, Settings, Shutdown, Store};

use crate::clock::Clock;
use crate::metrics::Reports;
use crate::parent::Parent;
use crate::pool::{Job, Pool};
use crate::tls::Tls;
use crate::{background, cycles, serve, timers};

const IDLE_MAINTENANCE_PAUSE: Duration = Duration::from_millis(100);
const BUSY_MAINTENANCE_PAUSE: Duration = Duration::from_millis(1);
/// Past `shutdown-timeout`, a link has this long to tell its shim that it gives up.
const FAREWELL_GRACE: Duration = Duration::from_millis(250);

/// What all workers share, beside the store and the pool.
#[derive(Clone)]
pub(crate) struct Common {
    pub(crate) clock: Arc<Clock>,
    pub(crate) tls: Arc<Tls>,
    pub(crate) parent: Parent,
    pub(crate) reports: Reports,
    pub(crate) workers: NonZero<u16>,
    pub(crate) link_timeout: Duration,
    pub(crate) bounds: Arc<serve::Bounds>,
}

/// What the tasks of one worker share. None holds a borrow across an `await`.
pub(crate) struct Worker {
    pub(crate) index: usize,
    pub(crate) executor: RefCell<Executor>,
    /// One buffer serves the reads and writes of all direct clients.
    pub(crate) scratch: RefCell<Box<[u8]>>,
    /// As they were at the start.
    pub(crate) settings: Settings,
    pub(crate) common: Common,
    pub(crate) pool: Arc<Pool>,
    store: Arc<Store>,
    stopping: watch::Receiver<bool>,
}

/// Starts a worker's thread. It ends after `stopping` has become true, or has lost its sender.
pub(crate) fn spawn(
    index: usize,
    store: &Arc<Store>,
    common: Common,
    pool: &Arc<Pool>,
    inbox: mpsc::Receiver<Job>,
    stopping: watch::Receiver<bool>,
) -> io::Result<()> {
    let worker = Worker {
        index,
        executor: RefCell::new(Executor::new(Arc::clone(store))),
        scratch: RefCell::new(vec![0; MESSAGE_MAX_BYTES].into()),
        settings: store.settings(),
        common,
        pool: Arc::clone(pool),
        store: Arc::clone(store),
        stopping,
    };
    let timers = (index == 0).then(|| timers::keep(Arc::clone(store), worker.common.clock.clone()));
    spawn_watched_runtime(format!("worker-{index}"), cycles::catch_up, || async {
        timers.map(tokio::task::spawn_local);
        cycles::start(worker.executor.borrow().cycles());
        Rc::new(worker).run(inbox).await;
        cycles::stop();
    })
}

impl Worker {
    /// Completes when the server starts to stop.
    pub(crate) async fn stopped(&self) {
        let _ = self.stopping.clone().wait_for(|&stopping| stopping).await;
    }

    pub(crate) fn shutdown_timeout(&self) -> Duration {
        self.store.settings().shutdown_timeout
    }

    async fn run(self: Rc<Self>, mut inbox: mpsc::Receiver<Job>) {
        self.executor.borrow_mut().reside();
        // It goes on while the connections drain, since they may wait for an orphaned script.
        let maintenance = tokio::task::spawn_local(Rc::clone(&self).maintain());
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Some(job) = inbox.recv() => {
                    connections.spawn_local(serve::connection(Rc::clone(&self), job));
                }
                Some(_) = connections.join_next() => {}
                () = self.stopped() => break,
            }
        }
        drop(inbox);
        self.executor.borrow_mut().stop();
        let all_ended = async {
            while connections.join_next().await.is_some() {}
            while self.executor.borrow().has_orphan() {
                sleep(BUSY_MAINTENANCE_PAUSE).await;
            }
        };
        let patience = match self.store.shutdown() {
            Some(Shutdown::Prompt) => Duration::ZERO,
            _ => self.shutdown_timeout(),
        };
        if timeout(patience + FAREWELL_GRACE, all_ended).await.is_err() {
            let count = connections.len();
            warn!("{count} connections had not taken their replies within shutdown-timeout");
        }
        maintenance.abort();
    }

    async fn maintain(self: Rc<Self>) {
        loop {
            let slice = || (self.executor.borrow_mut()).maintain(self.common.clock.now());
            let slice = || cycles::time_upkeep(slice);
            match background::step(&self.store, "the maintenance task", slice) {
                Ok(Backlog::None) => {
                    let orphan = poll_fn(|cx| self.executor.borrow().poll_orphan(cx));
                    let _ = timeout(IDLE_MAINTENANCE_PAUSE, orphan).await;
                }
                Ok(Backlog::Some) => sleep(BUSY_MAINTENANCE_PAUSE).await,
                Ok(Backlog::Large) => yield_now().await,
                Err(pause) => sleep(pause).await,
            }
        }
    }
}
