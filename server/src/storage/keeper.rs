//! What the thread that keeps the data does once it is loaded: snapshots, rotations and the last save.

use std::io::{self, ErrorKind};
use std::thread;
use std::time::{Duration, Instant};

use tracing::{info, warn};
use vsockv_store::{Errand, Snapshot, Stop};
use zeroize::Zeroizing;

use super::custody::Custody;
use super::keys::{Key, Secret, Source};
use super::log::Writer;
use super::saving::{Envelope, save};
use super::secrets::Secrets;
use super::{Context, TICK};

const GATE_POLL: Duration = Duration::from_millis(1);

pub(super) struct Keeper<'a> {
    context: &'a Context,
    source: &'a Source,
    custody: Custody,
    tls_identity: Option<Zeroizing<Vec<u8>>>,
}

impl<'a> Keeper<'a> {
    pub(super) fn new(
        context: &'a Context,
        source: &'a Source,
        custody: Custody,
        tls_identity: Option<Zeroizing<Vec<u8>>>,
    ) -> Self {
        Self {
            context,
            source,
            custody,
            tls_identity,
        }
    }

    pub(super) fn log_writer(&self) -> Writer<'_> {
        Writer::new(self.context, &self.custody)
    }

    pub(super) fn run(&self) {
        let store = &self.context.store;
        loop {
            let snapshot = match store.next_errand(TICK) {
                Some(Errand::Save(snapshot)) => Some(snapshot),
                Some(Errand::Rotate { key, answer }) => {
                    store.answer_owner(answer, self.rotate(key.as_ref()));
                    continue;
                }
                Some(Errand::Stop(stop)) => {
                    self.stop(stop);
                    continue;
                }
                None if store.has_storage_ended() => return store.dismiss_savers(),
                None | Some(Errand::Unlock { .. }) => store.due_snapshot(self.context.clock.now()),
            };
            if let Some(snapshot) = snapshot {
                // It has been logged, and shows in INFO.
                let _ = self.store(snapshot, None, || store.is_stop_waiting());
            }
        }
    }

    /// Begins a snapshot before all others who read the keys, and stores it under `new_key` if given.
    pub(super) fn save_now(&self, new_key: Option<&Key>) -> io::Result<()> {
        let (store, clock) = (&self.context.store, &self.context.clock);
        let snapshot = self.insist(|| Ok(store.begin_urgent_snapshot(clock.now())))?;
        self.store(snapshot, new_key, || store.has_storage_ended())
    }

    fn store(
        &self,
        mut snapshot: Snapshot,
        new_key: Option<&Key>,
        must_yield: impl Fn() -> bool,
    ) -> io::Result<()> {
        let (store, started, key) = (&self.context.store, Instant::now(), self.custody.key());
        let identity = self.tls_identity.as_ref().map(|bytes| &bytes[..]);
        let envelope = Envelope {
            custody: &self.custody,
            key: new_key.unwrap_or(&key),
            secrets: &Secrets::encode(new_key.and(Some(&key)), identity),
        };
        let (outcome, now) = (
            save(self.context, &mut snapshot, &envelope, must_yield),
            self.context.clock.now(),
        );
        match &outcome {
            Ok(bytes) => {
                info!(
                    "a snapshot of {bytes} bytes has been stored in {:.3?}",
                    started.elapsed()
                );
                store.end_snapshot(snapshot, Ok(*bytes), now);
            }
            Err(cause) if cause.kind() == ErrorKind::Interrupted => store.cancel_snapshot(snapshot),
            Err(cause) => {
                warn!("a snapshot has failed, and the files before it stay in place: {cause}");
                store.end_snapshot(snapshot, Err(&cause.to_string()), now);
            }
        }
        outcome.map(drop)
    }

    /// Tries `work` until it gives something, which a long script can put off.
    fn insist<T>(&self, work: impl Fn() -> Result<Option<T>, &'static str>) -> io::Result<T> {
        let deadline = Instant::now() + self.context.store.settings().storage.timeout;
        while Instant::now() < deadline {
            if let Some(outcome) = work().map_err(io::Error::other)? {
                return Ok(outcome);
            }
            thread::sleep(GATE_POLL);
        }
        Err(io::Error::other(
            "a script or a transaction has run for all of storage-timeout",
        ))
    }

    /// The error is a reply.
    fn rotate(&self, given: Option<&Secret>) -> Result<(), String> {
        let key = self.source.key(None, given);
        let key =
            key.map_err(|fault| format!("ERR there is no new key, so the old one stays: {fault}"))?;
        if key.secret == self.custody.key().secret {
            return Err("ERR the new key is the one in force; make another".into());
        }
        self.save_now(Some(&key)).map_err(|cause| {
            format!(
                "ERR the rotation has failed, and either key may be in force, so keep both: {cause}"
            )
        })?;
        self.custody.set_key(key);
        info!("the seal key has been rotated");
        // The log went on under the old key meanwhile, which the first snapshot therefore holds.
        self.save_now(None).map_err(|cause| {
            format!("ERR the new key is in force, but some data is under the old one until the next snapshot: {cause}")
        })
    }

    fn stop(&self, stop: Stop) {
        let store = &self.context.store;
        store.hold_writes(true);
        let outcome = match store.has_storage_ended() {
            true => Ok(()),
            false => self
                .store_all(stop.saves)
                .map_err(|cause| cause.to_string()),
        };
        match &outcome {
            Err(cause) if !stop.is_forced => {
                warn!("the server goes on, since it cannot store its data: {cause}")
            }
            Err(cause) => warn!("the server stops, though it cannot store its data: {cause}"),
            Ok(()) => {}
        }
        let outcome = if stop.is_forced { Ok(()) } else { outcome };
        if outcome.is_ok() {
            store.end_storage();
        }
        store.hold_writes(false);
        (stop.done)(store, outcome);
    }

    fn store_all(&self, saves: Option<bool>) -> io::Result<()> {
        let store = &self.context.store;
        let is_quiet = || store.is_quiet().map(|is_quiet| is_quiet.then_some(()));
        match saves {
            // A script that is still running is not waited for.
            Some(false) => _ = is_quiet(),
            _ => self.insist(is_quiet)?,
        }
        match saves.unwrap_or_else(|| store.saves_at_stop()) {
            true => self.save_now(None),
            false => store.flush_log().map_err(io::Error::other),
        }
    }
}
