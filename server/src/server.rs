//! Starts the server, accepts its connections, and stops it in order.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tracing::{error, info, warn};
use vsockv_attestation::is_enclave;
use vsockv_link::{Address, AddressError, Listener};
use vsockv_store::{ConfigError, Settings, Store};

use crate::clock::Clock;
use crate::local::{self, Local};
use crate::metrics::Reports;
use crate::parent::{OTHER_STOP, Parent};
use crate::pool::{Arrival, Pool};
use crate::seeding::SeedingGuard;
use crate::serve::Bounds;
use crate::storage::Storage;
use crate::tls::Tls;
use crate::worker::{self, Common};
use crate::{addresses, host};

const STOP_RETRY_PAUSE: Duration = Duration::from_secs(5);
const HALTED: &str = "a panic has interrupted a change to the keys";

/// Why the server cannot start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// The settings contradict each other, or are not safe for an enclave.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// An address is malformed.
    #[error(transparent)]
    Address(#[from] AddressError),
    /// The settings leave no address.
    #[error("there is nothing to listen on; give --listen ADDR, or a port other than 0")]
    NoListener,
    /// The system refused a socket, a thread, a file, a key or an attestation.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The stored data cannot be read, or can no longer be kept.
    #[error("{0}")]
    Storage(String),
}

/// A server that has started. Local handles work at once; other clients wait in the backlog until
/// it is run. Dropping it stops it without waiting for clients or storage.
pub struct Server {
    listeners: Vec<Listener>,
    pool: Arc<Pool>,
    parent: Parent,
    storage: Storage,
    /// Each worker holds a receiver for as long as it runs.
    stopping: watch::Sender<bool>,
    shared: local::Shared,
    /// Local handles work until this is dropped. Unlike the workers, they are not waited for.
    running: watch::Sender<()>,
    _seeding: SeedingGuard,
}

impl Server {
    /// Listens, starts the workers and has this boot's keys made. In an enclave it refuses settings
    /// that would let the parent in. It must be called within a Tokio runtime.
    pub fn bind(settings: Settings) -> Result<Self, StartError> {
        Self::start(settings, listen)
    }

    /// Like [`Self::bind`], for local handles alone: it ignores every address in `settings`. It
    /// needs no runtime, and need not be run.
    pub fn without_listeners(settings: Settings) -> Result<Self, StartError> {
        Self::start(settings, |_| Ok(Vec::new()))
    }

    /// Where it listens, with the port that the system chose for a port 0.
    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.listeners.iter().map(Listener::address)
    }

    /// Opens a handle that calls the store without a socket. Its calls wait for stored data to load.
    pub fn local(&self) -> Local {
        self.storage.start();
        Local::open(self.shared.clone())
    }

    /// Says that the process does nothing but serve, so that all its growth from now on counts
    /// against `maxmemory`, fragmentation included. `release` has the process's allocator give its
    /// free pages back to the system. Without this call, only keys, clients and scripts count.
    pub fn own_process(&self, release: fn()) {
        self.shared.store.own_process(release);
    }

    /// The settings now in force, with the defaults that depend on the machine.
    pub fn settings(&self) -> Settings {
        self.shared.store.settings()
    }

    fn start(
        mut settings: Settings,
        listen: fn(&Settings) -> Result<Vec<Listener>, StartError>,
    ) -> Result<Self, StartError> {
        settings.machine_memory_bytes = host::machine_memory_bytes();
        settings.complete(is_enclave())?;
        settings.read_slot_map()?;
        // From here on there are threads, even if the start fails.
        let seeding = SeedingGuard;
        let clock = Arc::new(Clock::new());
        let tls = Arc::new(Tls::start(&settings, &clock)?);
        let parent = Parent::new(&settings)?;
        let common = Common {
            clock,
            tls,
            parent: parent.clone(),
            reports: Reports::default(),
            workers: settings.workers,
            link_timeout: settings.link_timeout,
            bounds: Arc::new(Bounds::new(settings.max_links)),
        };
        let listeners = listen(&settings)?;
        let addresses: Vec<Address> = listeners.iter().map(|l| l.address().clone()).collect();
        let (pool, inboxes) = Pool::new(settings.workers);
        let process = Box::new(host::Process::new(&addresses));
        let store = Arc::new(Store::new(settings, process, common.clock.now()));
        let storage = Storage::new(&store, &common)?;
        let stopping = watch::Sender::new(false);
        for (index, inbox) in inboxes.into_iter().enumerate() {
            worker::spawn(
                index,
                &store,
                common.clone(),
                &pool,
                inbox,
                stopping.subscribe(),
            )?;
        }
        for address in addresses {
            info!("listening on {address}");
        }
        let running = watch::Sender::new(());
        let shared = local::Shared {
            store,
            clock: common.clock,
            running: running.subscribe(),
        };
        Ok(Self {
            listeners,
            pool,
            parent,
            storage,
            stopping,
            shared,
            running,
            _seeding: seeding,
        })
    }

    /// Serves until `stop` completes, the parent asks or a client sends SHUTDOWN. Then it stores its
    /// data, takes no more connections, requests or local calls, and returns once the replies are
    /// delivered or `shutdown-timeout` has passed.
    ///
    /// If the data cannot be stored, it goes on serving; once `stop` has completed, it keeps trying.
    ///
    /// Let it return before the process exits: aws-lc aborts if a worker draws its first random number
    /// during the exit.
    ///
    /// # Errors
    ///
    /// It fails if the stored data cannot be read.
    ///
    /// # Panics
    ///
    /// If a panic has interrupted a change to the keys, it stops in the same way, and then unwinds
    /// instead of returning. What was not yet stored is lost. No other panic reaches the caller.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<(), StartError> {
        self.storage.start();
        let mut accepting = JoinSet::new();
        for listener in self.listeners {
            accepting.spawn(accept(listener, Arc::clone(&self.pool)));
        }
        let store = &self.shared.store;
        let failure = tokio::select! {
            biased;
            cause = self.storage.failed() => Some(cause),
            () = stop_when_told(stop, &self.storage) => None,
            () = stop_for_parent(&self.parent, &self.storage) => None,
            () = poll_fn(|cx| store.poll_shutdown(cx)) => {
                match store.has_halted() {
                    true => error!("{HALTED}, so none can be served any more"),
                    false => info!("a client sent SHUTDOWN"),
                }
                self.parent.call_off_stop(OTHER_STOP);
                self.storage.stop(true).await.err()
            }
        };
        drop(self.running);
        info!("the server is stopping: delivering the last replies");
        accepting.shutdown().await;
        self.stopping.send_replace(true);
        self.stopping.closed().await;
        self.storage.end().await;
        if let Some(cause) = failure.as_deref().or(store.has_halted().then_some(HALTED)) {
            self.parent.call_off_stop(cause);
        }
        self.parent.leave().await;
        info!("the server has stopped");
        if store.has_halted() {
            std::panic::resume_unwind(Box::new(HALTED));
        }
        failure.map(StartError::Storage).map_or(Ok(()), Err)
    }
}

async fn stop_when_told(stop: impl Future<Output = ()>, storage: &Storage) {
    stop.await;
    while storage.stop(false).await.is_err() {
        tokio::time::sleep(STOP_RETRY_PAUSE).await;
    }
}

async fn stop_for_parent(parent: &Parent, storage: &Storage) {
    loop {
        parent.stop_requested().await;
        info!("the parent has asked for a stop");
        match storage.stop(false).await {
            Ok(()) => return,
            Err(cause) => parent.call_off_stop(&cause),
        }
    }
}

fn listen(settings: &Settings) -> Result<Vec<Listener>, StartError> {
    let mut listeners = Vec::new();
    for wanted in addresses::wanted(settings, is_enclave())? {
        match Listener::bind(&wanted.address, settings.backlog) {
            Ok(listener) => listeners.push(listener),
            Err(error) if wanted.optional && error.kind() != ErrorKind::AddrInUse => {
                warn!("skipping an optional address: {error}");
            }
            Err(error) => return Err(error.into()),
        }
    }
    if listeners.is_empty() {
        return Err(StartError::NoListener);
    }
    Ok(listeners)
}

async fn accept(listener: Listener, pool: Arc<Pool>) {
    loop {
        match listener.accept().await {
            Ok(connection) => pool.assign(connection, Arrival::Unknown).await,
            Err(error) => warn!("{error}"),
        }
    }
}
