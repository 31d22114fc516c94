//! The thread that writes the log.
//!
//! It keeps what it has sealed until that is on the disk. After a failure it cuts the file back to
//! what was synced and sends the very same bytes again, so no nonce ever meets other text.

use std::io::{self, ErrorKind};
use std::thread;
use std::time::{Duration, Instant};

use tracing::{info, warn};
use vsockv_store::{Fsync, LogStart, Piece};

use super::Context;
use super::chunks::Sealer;
use super::custody::{Custody, Holdings};
use super::header::{Kind, log_name};
use crate::parent::{Lane, Volume};

/// Whatever `appendfsync` says, it syncs once it keeps this much.
const UNSYNCED_MAX_BYTES: usize = 8 << 20;
const EVERY_SECOND: Duration = Duration::from_secs(1);
/// For `appendfsync no`. It is what Linux does unasked.
const SELDOM: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Writer<'a> {
    context: &'a Context,
    custody: &'a Custody,
    log: Option<Log>,
    volume: Option<Volume>,
    is_failing: bool,
    /// The server stops with the log failing. Nothing may be written after the part that is lost.
    has_given_up: bool,
}

struct Log {
    number: u64,
    sealer: Sealer,
    synced_bytes: u64,
    unsynced: Vec<u8>,
    /// How much of that the volume has been sent, if the file is open on it.
    sent_bytes: Option<usize>,
    /// When the oldest of it was sealed.
    unsynced_since: Option<Instant>,
    /// The last record that has been sealed.
    sequence: u64,
    /// Nobody needs it any more, and it could not be written.
    is_dropped: bool,
}

impl<'a> Writer<'a> {
    pub(super) fn new(context: &'a Context, custody: &'a Custody) -> Self {
        Self {
            context,
            custody,
            log: None,
            volume: None,
            is_failing: false,
            has_given_up: false,
        }
    }

    pub(super) fn run(mut self) {
        let store = &self.context.store;
        loop {
            let is_last = store.has_storage_ended();
            let patience = self
                .time_to_sync()
                .unwrap_or(EVERY_SECOND)
                .min(EVERY_SECOND);
            let work = store.take_log_work(if is_last { Duration::ZERO } else { patience });
            work.pieces.into_iter().for_each(|piece| self.add(&piece));
            self.deliver(is_last || work.is_awaited || self.time_to_sync() == Some(Duration::ZERO));
            if is_last {
                return;
            }
        }
    }

    fn time_to_sync(&self) -> Option<Duration> {
        let log = self.log.as_ref()?;
        let age = log.unsynced_since?.elapsed();
        let interval = match self.context.store.log_policy() {
            _ if log.unsynced.len() >= UNSYNCED_MAX_BYTES => Duration::ZERO,
            None | Some(Fsync::Always) => Duration::ZERO,
            Some(Fsync::EverySecond) => EVERY_SECOND,
            Some(Fsync::No) => SELDOM,
        };
        Some(interval.saturating_sub(age))
    }

    fn add(&mut self, piece: &Piece) {
        if self
            .log
            .as_ref()
            .is_none_or(|log| log.number != piece.log.number)
        {
            // The next one is of no use without all of this.
            self.deliver(true);
            self.log = Some(self.begin(&piece.log));
        }
        if let Some(log) = self.log.as_mut().filter(|log| !log.is_dropped) {
            log.sealer.seal(&piece.records, &mut log.unsynced);
            log.sequence = piece.sequence;
            log.unsynced_since.get_or_insert_with(Instant::now);
        }
    }

    fn begin(&self, start: &LogStart) -> Log {
        let key = self.custody.key();
        let mut unsynced = Vec::new();
        let mut sealer = Sealer::begin(
            &key,
            Kind::Log,
            self.custody.id,
            start.number,
            &mut unsynced,
        );
        sealer.seal(&start.preamble, &mut unsynced);
        Log {
            number: start.number,
            sealer,
            synced_bytes: 0,
            unsynced,
            sent_bytes: None,
            unsynced_since: None,
            sequence: 0,
            is_dropped: false,
        }
    }

    /// Sends what has been sealed, and goes on trying until it has, or until nobody needs it.
    fn deliver(&mut self, must_sync: bool) {
        let store = &self.context.store;
        let Some(mut log) = self
            .log
            .take_if(|log| !log.unsynced.is_empty() && !self.has_given_up)
        else {
            return;
        };
        // A shim may have been restarted while there was nothing to write.
        let mut may_be_stale = self.volume.is_some();
        let mut must_sync = must_sync;
        while let Err(cause) = self.attempt(&mut log, must_sync) {
            (self.volume, log.sent_bytes, must_sync) = (None, None, true);
            if std::mem::take(&mut may_be_stale) && cause.kind() == ErrorKind::ConnectionAborted {
                continue;
            }
            if log.number < store.first_needed_log() || store.log_policy().is_none() {
                (log.is_dropped, log.unsynced, log.unsynced_since) = (true, Vec::new(), None);
                break;
            }
            if !std::mem::replace(&mut self.is_failing, true) {
                warn!("cannot write the log, so writes are refused until it works again: {cause}");
            }
            store.note_log_failure(Some(cause.to_string()));
            if store.has_storage_ended() {
                self.has_given_up = true;
                return;
            }
            if cause.kind() == ErrorKind::InvalidData {
                store.ask_for_rewrite(log.number);
            }
            thread::sleep(RETRY_PAUSE);
        }
        if std::mem::take(&mut self.is_failing) {
            info!("the log no longer holds writes up");
            store.note_log_failure(None);
        }
        self.log = Some(log);
    }

    fn attempt(&mut self, log: &mut Log, must_sync: bool) -> io::Result<()> {
        let volume = match &mut self.volume {
            Some(volume) => volume,
            none => none.insert(attach(self.context, self.custody, log.number)?),
        };
        if log.sent_bytes.is_none() {
            self.custody.note_log(log.number);
            volume.open(&log_name(log.number), log.synced_bytes)?;
        }
        let sent_bytes = log.sent_bytes.replace(log.unsynced.len()).unwrap_or(0);
        volume.append(&log.unsynced[sent_bytes..])?;
        if must_sync {
            volume.sync()?;
            let grown_bytes = log.unsynced.len() as u64;
            log.unsynced.clear();
            log.unsynced.shrink_to(2 * UNSYNCED_MAX_BYTES);
            log.synced_bytes += grown_bytes;
            (log.sent_bytes, log.unsynced_since) = (Some(0), None);
            (self.context.store).note_log_synced(log.number, grown_bytes, log.sequence);
        }
        Ok(())
    }
}

/// It fails with [`ErrorKind::InvalidData`] if the directory has lost what the log goes on from.
fn attach(context: &Context, custody: &Custody, number: u64) -> io::Result<Volume> {
    let mut volume = context.parent.volume(Lane::Log)?;
    let Holdings { first_log, logs } =
        custody.inspect(&mut volume, context.store.first_needed_log())?;
    match first_log.is_some_and(|first| (first..number).all(|log| logs.contains(&log))) {
        true => Ok(volume),
        false => Err(io::Error::new(
            ErrorKind::InvalidData,
            "the directory has lost what the log goes on from",
        )),
    }
}
