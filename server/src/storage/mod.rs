//! Sealed storage: keeps the store's records in files that the parent can neither read nor change.
//!
//! Two threads block on the parent, so that no worker ever does. One loads the data, and then writes
//! the snapshots. The other writes the log.
//!
//! | Module | Its job |
//! |---|---|
//! | `header`, `chunks`, `secrets` | the format of a file, and its encryption |
//! | `keys` | where the seal key comes from |
//! | `opening`, `loading` | wait for the key and the files; read and check them |
//! | `custody` | the key in force, and which files are this run's |
//! | `keeper`, `saving` | snapshots, rotations and the last save; the file of a snapshot |
//! | `log` | the files of the log |

mod chunks;
mod custody;
mod error;
mod header;
mod keeper;
mod keys;
mod loading;
mod log;
mod opening;
mod saving;
mod secrets;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{io, thread};

use tokio::sync::{oneshot, watch};
use tracing::warn;
use vsockv_store::{Stop, Store, contain};

use self::error::Fault;
use self::keys::Source;
use crate::clock::Clock;
use crate::parent::Parent;
use crate::seeding::seeded;
use crate::tls::Tls;
use crate::worker::Common;

/// How often the rules for snapshots are looked at.
const TICK: Duration = Duration::from_millis(100);
/// A thread that still waits for a shim or a disk after this is left to it.
const END_PATIENCE: Duration = Duration::from_secs(1);
const PANICKED: &str = "a thread that stores the data has panicked";

/// What the two threads work with.
struct Context {
    store: Arc<Store>,
    parent: Parent,
    clock: Arc<Clock>,
    tls: Arc<Tls>,
    /// Why the server cannot go on.
    failure: watch::Sender<Option<String>>,
}

/// A server's storage, if it has any. Dropping it ends the threads, without a snapshot.
pub(crate) struct Storage {
    store: Arc<Store>,
    unstarted: Mutex<Option<(Context, Source)>>,
    /// Loses its sender when the threads have ended.
    failure: watch::Receiver<Option<String>>,
}

impl Storage {
    pub(crate) fn new(store: &Arc<Store>, common: &Common) -> io::Result<Self> {
        let (settings, (sender, failure)) = (store.settings(), watch::channel(None));
        let key = settings.storage.seal_key.as_ref();
        if key.is_none() && settings.storage.directory.is_some() {
            warn!("`dir` has no effect, and nothing is loaded or stored, without a `seal-key`");
        }
        let source = key
            .map(|key| Source::new(key, &settings, common))
            .transpose()?;
        let context = Context {
            store: Arc::clone(store),
            parent: common.parent.clone(),
            clock: Arc::clone(&common.clock),
            tls: Arc::clone(&common.tls),
            failure: sender,
        };
        Ok(Self {
            store: Arc::clone(store),
            unstarted: Mutex::new(source.map(|source| (context, source))),
            failure,
        })
    }

    /// Begins to load the data, unless it has. This is put off until the server is first used, so
    /// that the process can be measured while it is empty.
    pub(crate) fn start(&self) {
        let mut unstarted = self
            .unstarted
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some((context, source)) = unstarted.take() {
            let failure = context.failure.clone();
            let builder = thread::Builder::new().name("keeper".into());
            let keep = seeded(move || context.guard(|| context.keep(&source)));
            if let Err(cause) = builder.spawn(keep) {
                failure.send_replace(Some(format!("cannot start a thread: {cause}")));
            }
        }
    }

    /// Completes with the reason if the server cannot go on.
    pub(crate) async fn failed(&self) -> String {
        let failure = self
            .failure
            .clone()
            .wait_for(Option::is_some)
            .await
            .map(|it| it.clone());
        match failure.ok().flatten() {
            Some(cause) => cause,
            None => std::future::pending().await,
        }
    }

    /// Stores what the settings ask for at a stop, after which writes are refused. If that fails,
    /// the server goes on. A stop that `is_forced` only syncs the log, and is never called off.
    pub(crate) async fn stop(&self, is_forced: bool) -> Result<(), String> {
        let (sender, outcome) = oneshot::channel();
        self.store.ask_to_stop(Stop {
            saves: is_forced.then_some(false),
            is_forced,
            done: Box::new(|_, outcome| _ = sender.send(outcome)),
        });
        tokio::select! {
            biased;
            cause = self.failed() => Err(cause),
            outcome = outcome => outcome.unwrap_or_else(|_| Err(PANICKED.into())),
        }
    }

    /// Waits for the threads to let go of the directory.
    pub(crate) async fn end(&self) {
        self.store.end_storage();
        let mut failure = self.failure.clone();
        let ended = async { while failure.changed().await.is_ok() {} };
        let _ = tokio::time::timeout(END_PATIENCE, ended).await;
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.store.end_storage();
    }
}

impl Context {
    fn keep(&self, source: &Source) -> Result<(), String> {
        let opened = opening::open(self, source);
        let Some(keeper) = opened.map_err(|fault| fault.verdict())? else {
            return Ok(());
        };
        thread::scope(|scope| {
            let writer = keeper.log_writer();
            let write = seeded(move || {
                self.guard(|| {
                    writer.run();
                    Ok(())
                })
            });
            // A server that has gone during the load would not wait for a new thread's seeding.
            if self.store.has_storage_ended() {
                write();
            } else {
                let builder = thread::Builder::new().name("log".into());
                let spawned = builder.spawn_scoped(scope, write);
                spawned.map_err(|cause| format!("cannot start a thread: {cause}"))?;
            }
            self.guard(|| {
                keeper.run();
                Ok(())
            });
            Ok(())
        })
    }

    /// A server that cannot tell what it has stored must not go on.
    fn guard(&self, work: impl FnOnce() -> Result<(), String>) {
        let outcome = contain(work).unwrap_or_else(|panic| {
            self.store.recover(panic);
            Err(PANICKED.into())
        });
        if let Err(cause) = outcome {
            self.failure.send_replace(Some(cause.clone()));
            self.store.note_log_failure(Some(cause));
            self.store.end_storage();
        }
    }
}
