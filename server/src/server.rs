//! Starts the server, accepts its connections, and stops it in order.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tracing::{info, warn};
use vsockv_link::{Address, AddressError, Listener};
use vsockv_store::{Settings, Store};

use crate::pool::{Arrival, Pool};
use crate::{addresses, host, worker};

/// Why the server cannot start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// An address is malformed.
    #[error(transparent)]
    Address(#[from] AddressError),
    /// The settings leave no address.
    #[error("there is nothing to listen on; give --listen ADDR, or a port other than 0")]
    NoListener,
    /// The system refused a socket or a thread.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A server that is listening. Clients wait in the backlog until it is run.
pub struct Server {
    listeners: Vec<Listener>,
    pool: Arc<Pool>,
    /// Each worker holds a receiver for as long as it runs.
    stopping: watch::Sender<bool>,
}

impl Server {
    /// Listens and starts the workers. It must be called within a Tokio runtime.
    pub fn bind(settings: Settings) -> Result<Self, StartError> {
        let listeners = listen(&settings)?;
        let addresses: Vec<Address> = listeners.iter().map(|l| l.address().clone()).collect();
        let (pool, inboxes) = Pool::new(settings.workers);
        let process = Box::new(host::Process::new(&addresses));
        let store = Arc::new(Store::new(settings, process, host::now()));
        let stopping = watch::Sender::new(false);
        for (index, inbox) in inboxes.into_iter().enumerate() {
            worker::spawn(index, &store, &pool, inbox, stopping.subscribe())?;
        }
        for address in addresses {
            info!("listening on {address}");
        }
        Ok(Self {
            listeners,
            pool,
            stopping,
        })
    }

    /// Serves until `stop` completes. Then it takes no more connections or requests, and returns
    /// once the replies are delivered or `shutdown-timeout` has passed.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let mut accepting = JoinSet::new();
        for listener in self.listeners {
            accepting.spawn(accept(listener, Arc::clone(&self.pool)));
        }
        stop.await;
        info!("the server is stopping: delivering the last replies");
        accepting.shutdown().await;
        self.stopping.send_replace(true);
        self.stopping.closed().await;
        info!("the server has stopped");
    }
}

fn listen(settings: &Settings) -> Result<Vec<Listener>, StartError> {
    let mut listeners = Vec::new();
    for wanted in addresses::wanted(settings, addresses::is_enclave())? {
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
