//! What all workers share.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use crate::access::{Deadlines, Log};
use crate::clients::Clients;
use crate::cluster::Cluster;
use crate::config::{Exposure, LogLevel, Settings};
use crate::diagnostics::Diagnostics;
use crate::executor::tunnels::Carriers;
use crate::gate::Gate;
use crate::gauges::Gauges;
use crate::hold::Hold;
use crate::keyspace::{Keyspace, SlotCounts};
use crate::memory::Budget;
use crate::persistence::{Brake, Persistence};
use crate::pubsub::Hub;
use crate::shutdown::ShutdownSignal;
use crate::stats::Stats;
use crate::time::Time;
use crate::timers::Timers;
use crate::tracking::Tracking;

/// The program around the store, which knows what needs the operating system.
pub trait Host: Send + Sync {
    /// The state of the process now, for INFO.
    fn process_facts(&self) -> ProcessFacts;

    /// CONFIG SET has changed `loglevel`.
    fn change_log_level(&self, _level: LogLevel) {}

    /// The resident memory that no file backs. It is asked often, after [`Store::own_process`].
    fn private_bytes(&self) -> usize {
        self.process_facts().resident_bytes
    }
}

/// What INFO says about the process.
#[derive(Clone, Debug, Default)]
pub struct ProcessFacts {
    /// The process id.
    pub id: u32,
    /// The kernel's name, release and machine.
    pub operating_system: String,
    /// The addresses that the server listens on.
    pub listeners: Vec<String>,
    /// The port of the first TCP listener, or zero.
    pub tcp_port: u16,
    /// Resident memory.
    pub resident_bytes: usize,
    /// The machine's memory.
    pub system_memory_bytes: usize,
    /// Processor time in user mode.
    pub user_time: Duration,
    /// Processor time in the kernel.
    pub system_time: Duration,
}

/// The keys, clients and settings of one server.
pub struct Store {
    pub(crate) keyspace: Keyspace,
    pub(crate) budget: Budget,
    pub(crate) persistence: Persistence,
    /// Only in cluster mode.
    pub(crate) cluster: Option<Cluster>,
    pub(crate) gate: Arc<Gate>,
    pub(crate) timers: Timers,
    #[cfg(feature = "scripting")]
    pub(crate) scripts: crate::scripting::Scripts,
    pub(crate) clients: Arc<Clients>,
    pub(crate) carriers: Carriers,
    pub(crate) deadlines: Deadlines,
    pub(crate) access_log: Mutex<Log>,
    pub(crate) stats: Stats,
    pub(crate) gauges: Gauges,
    pub(crate) diagnostics: Diagnostics,
    pub(crate) hold: Hold,
    pub(crate) shutdown: ShutdownSignal,
    pub(crate) host: Box<dyn Host>,
    pub(crate) started: Time,
    /// Tells one run of the server from another. It is no secret.
    pub(crate) run_id: String,
    settings: RwLock<Settings>,
    /// Rises with every change, so that workers can keep a copy of the settings.
    settings_version: AtomicU64,
}

impl Store {
    /// The code of every library of functions.
    pub(crate) fn library_sources(&self) -> Vec<Box<[u8]>> {
        #[cfg(feature = "scripting")]
        return Vec::from_iter(
            (self.scripts.catalog.lock().libraries()).map(|it| it.0.source.clone()),
        );
        #[cfg(not(feature = "scripting"))]
        Vec::new()
    }

    /// An empty store.
    pub fn new(mut settings: Settings, host: Box<dyn Host>, now: Time) -> Self {
        settings.forget_declarations();
        let mut keyspace = Keyspace::new(settings.databases);
        let cluster = settings.cluster.is_enabled.then(|| {
            keyspace.slot_counts = SlotCounts::counting();
            Cluster::new(
                settings.cluster.membership.clone(),
                &keyspace.journal.brakes,
            )
        });
        keyspace.observers.follow(&settings);
        keyspace.usage.follow(&settings);
        let clients = Arc::<Clients>::default();
        clients.follow(&settings);
        let budget = Budget::default();
        budget.follow(&settings);
        (keyspace.journal.brakes).set(Brake::Loading, settings.storage.seal_key.is_some());
        Self {
            persistence: Persistence::new(&settings, now),
            cluster,
            gate: Gate::new(settings.workers.get().into(), &keyspace.journal),
            keyspace,
            budget,
            timers: Timers::default(),
            #[cfg(feature = "scripting")]
            scripts: Default::default(),
            clients,
            carriers: Carriers::default(),
            deadlines: Deadlines::default(),
            access_log: Mutex::default(),
            stats: Stats::default(),
            gauges: Gauges::new(now),
            diagnostics: Diagnostics::new(&settings),
            hold: Hold::default(),
            shutdown: ShutdownSignal::default(),
            host,
            started: now,
            run_id: format!("{:032x}{:08x}", fastrand::u128(..), fastrand::u32(..)),
            settings: RwLock::new(settings),
            settings_version: AtomicU64::new(0),
        }
    }

    /// The settings now in force.
    pub fn settings(&self) -> Settings {
        self.settings.read().clone()
    }

    pub(crate) fn hub(&self) -> &Hub {
        &self.keyspace.observers.hub
    }

    #[inline]
    pub(crate) fn tracking(&self) -> &Tracking {
        &self.keyspace.observers.tracking
    }

    pub(crate) fn settings_version(&self) -> u64 {
        self.settings_version.load(Acquire)
    }

    /// Applies all of `change`, or none of it if it fails or would leave an enclave open. Every
    /// change passes here, so no command can forget that check.
    pub(crate) fn change_settings<E: From<Exposure>>(
        &self,
        change: impl FnOnce(&mut Settings) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut settings = self.settings.write();
        let mut changed = settings.clone();
        change(&mut changed)?;
        changed.check_credentials()?;
        self.keyspace.observers.follow(&changed);
        self.keyspace.usage.follow(&changed);
        self.budget.follow(&changed);
        self.clients.follow(&changed);
        self.diagnostics.follow(&changed);
        if changed.log_level != settings.log_level {
            self.host.change_log_level(changed.log_level);
        }
        self.follow_storage_options(&changed.storage);
        self.record_users(&settings.users, &changed.users);
        let are_users_same = settings.users.is_same_as(&changed.users);
        *settings = changed;
        self.settings_version.fetch_add(1, Release);
        // Only now, so that whatever a cache asks once it has heard is judged by the new rules.
        if !are_users_same {
            self.tracking().revoke_feeds();
        }
        Ok(())
    }
}
