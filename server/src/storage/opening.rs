//! Gets from the start of the server to data that is served: waits for the storage and the key.

use std::thread;
use std::time::{Duration, Instant};

use tracing::{info, warn};
use vsockv_store::{Errand, Position};

use super::keeper::Keeper;
use super::keys::{Secret, Source};
use super::loading::load;
use super::{Context, Fault, TICK};

const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// Gives `None` if the server stops first.
pub(super) fn open<'a>(
    context: &'a Context,
    source: &'a Source,
) -> Result<Option<Keeper<'a>>, Fault> {
    if let Source::Owner = source {
        return Ok(await_owner(context, source));
    }
    let mut last_cause = String::new();
    while !context.store.has_storage_ended() {
        match attempt(context, source, None, None) {
            Err(fault) if fault.may_pass() => {
                if std::mem::replace(&mut last_cause, fault.to_string()) != last_cause {
                    warn!("the data cannot be loaded yet: {fault}");
                }
                thread::sleep(RETRY_PAUSE);
            }
            outcome => return outcome.map(Some),
        }
    }
    Ok(None)
}

fn await_owner<'a>(context: &'a Context, source: &'a Source) -> Option<Keeper<'a>> {
    let store = &context.store;
    info!("the data is locked until `vsockv unlock` delivers its key");
    while !store.has_storage_ended() {
        let Some(Errand::Unlock {
            key,
            minimum,
            answer,
        }) = store.next_errand(TICK)
        else {
            continue;
        };
        let fault = match attempt(context, source, Some(&key), minimum) {
            Ok(keeper) => {
                store.answer_owner(answer, Ok(()));
                return Some(keeper);
            }
            Err(fault) => fault,
        };
        warn!("an unlock has failed, and the data stays locked: {fault}");
        let error = match fault.root() {
            Fault::WrongKey => format!("WRONGKEY {fault}"),
            Fault::Rollback(error) => error.clone(),
            _ if fault.may_pass() => format!("TRYAGAIN {fault}"),
            _ => format!("ERR {}", fault.verdict()),
        };
        store.answer_owner(answer, Err(error));
    }
    None
}

fn attempt<'a>(
    context: &'a Context,
    source: &'a Source,
    given: Option<&Secret>,
    minimum: Option<Position>,
) -> Result<Keeper<'a>, Fault> {
    let (store, started) = (&context.store, Instant::now());
    let loaded = load(context, source, given, minimum)?;
    let is_sealed = store.settings().storage.seals_tls_identity;
    let stored = loaded.tls_identity.filter(|_| is_sealed);
    let is_adopted = match stored.map(|identity| context.tls.adopt_identity(&identity)) {
        Some(Ok(true)) => true,
        Some(Err(cause)) => {
            warn!("{cause}; a new one replaces it, so pin that");
            false
        }
        Some(Ok(false)) => {
            warn!(
                "the stored TLS identity does not fit tls-name, so a new one replaces it; pin that"
            );
            false
        }
        None => false,
    };
    let identity = is_sealed
        .then(|| context.tls.export_identity().ok())
        .flatten();
    let keeper = Keeper::new(context, source, loaded.custody, identity);
    if loaded.is_new {
        keeper.save_now(None)?;
        info!("there were no files, so a new store has been made");
    } else {
        info!("the data has been loaded in {:.3?}", started.elapsed());
        // The data is there to be read, even if the disk is full.
        if is_sealed && !is_adopted && keeper.save_now(None).is_err() {
            store.ask_for_rewrite(u64::MAX);
        }
    }
    store.open(context.clock.now());
    Ok(keeper)
}
