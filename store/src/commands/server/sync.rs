//! SYNC, as `redis-cli --rdb` uses it: an RDB file of one instant, and then the connection ends.
//!
//! The file's length is not known before its end, so it is framed as Redis frames a transfer
//! without a disk: `$EOF:` and a random mark, the file, and the mark again. The client says that it
//! can read this with `REPLCONF capa eof`. Until the file starts, it is sent line feeds.

use std::sync::Arc;
use std::time::Duration;

use super::acl::password::random_hex;
use super::standalone::refuse;
use crate::clients::Rank;
use crate::commands::options::{choice, is_keyword};
use crate::commands::{Call, CommandError, Outcome, numbers};
use crate::keyspace::{Capture, Entry};
use crate::rdb::Dialect;
use crate::rdb::file::FileWriter;
use crate::session::{Ending, Pause};
use crate::time::{Moment, UnixMillis};

/// More is written whenever less than this waits to be sent, and up to twice as much.
pub(crate) const REFILL_BYTES: usize = 128 * 1024;
/// The slices and batches of one turn. Each is a fraction of a millisecond's work.
const TURN_STEPS_MAX: usize = 8;
const MARK_DIGITS: usize = 40;
/// How often it asks for its turn, or looks at a client that does not read.
const TICK_MILLIS: i64 = 100;
const KEEP_ALIVE: Duration = Duration::from_secs(1);
/// No snapshot can begin meanwhile. Redis gives a replica as long.
const SILENCE_MAX: Duration = Duration::from_secs(60);

const NEEDS_MARKS: &str = "ERR SYNC is refused: vsockv does not support replication, and sends an \
    RDB file only after `REPLCONF capa eof`, as `redis-cli --rdb` does";
const REPLICA_OPTIONS: [&str; 4] = ["listening-port", "ip-address", "ack", "getack"];
const DIALECTS: &[(&str, Dialect)] = &[
    ("redis-7", Dialect::Redis7),
    ("redis-8.8", Dialect::Redis8_8),
    ("valkey-9", Dialect::Valkey9),
];

/// What a client has said with REPLCONF.
#[derive(Clone, Copy, Default)]
pub(crate) struct SyncTerms {
    takes_marks: bool,
    /// It would come back for another file whenever one has ended.
    is_replica: bool,
    omits_keys: bool,
    omits_libraries: bool,
    dialect: Dialect,
}

/// A SYNC between its turns.
pub(crate) struct Export {
    mark: String,
    /// `None` while another capture runs.
    transfer: Option<Transfer>,
    next_tick: Moment,
    /// When something was last written.
    written_at: Moment,
}

struct Transfer {
    file: FileWriter,
    capture: Option<Capture>,
    /// What `file` is writing. The keyspace may have let go of a large value meanwhile.
    batch: Arc<Vec<(usize, Entry)>>,
    instant: UnixMillis,
}

pub(super) fn replconf(call: &mut Call<'_>) -> Outcome {
    if call.arguments.len().is_multiple_of(2) {
        return Err(CommandError::SYNTAX);
    }
    for index in (1..call.arguments.len()).step_by(2) {
        let (option, value) = (call.arguments.at(index), call.arguments.at(index + 1));
        let terms = &mut call.client.sync_terms;
        if is_keyword(option, "capa") {
            terms.takes_marks |= is_keyword(value, "eof");
        } else if is_keyword(option, "rdb-only") {
            terms.is_replica = numbers::integer_within(value, 0..=1)? == 0;
        } else if is_keyword(option, "rdb-filter-only") {
            if !value.is_empty() && !is_keyword(value, "functions") {
                let before = "ERR Unsupported rdb-filter-only option: ";
                return Err(CommandError::quoting(before, value, ""));
            }
            (terms.omits_keys, terms.omits_libraries) = (true, value.is_empty());
        } else if is_keyword(option, "rdb-dialect") {
            terms.dialect = choice(value, DIALECTS)?;
        } else if REPLICA_OPTIONS.iter().any(|name| is_keyword(option, name)) {
            terms.is_replica = true;
            return refuse(call, "replication");
        } else if !is_keyword(option, "version") {
            let before = "ERR Unrecognized REPLCONF option: ";
            return Err(CommandError::quoting(before, option, ""));
        }
    }
    call.reply.ok();
    Ok(())
}

pub(super) fn sync(call: &mut Call<'_>) -> Outcome {
    if call.client.record.rank() == Rank::InProcess {
        return refuse(call, "sending a file to a local handle");
    } else if call.client.sync_terms.is_replica {
        return refuse(call, "replication");
    } else if !call.client.sync_terms.takes_marks {
        return Err(CommandError::new(NEEDS_MARKS));
    }
    let mut export = Export {
        // Whoever could guess it could end the file early, with a value that holds it.
        mark: random_hex(MARK_DIGITS)?,
        transfer: None,
        next_tick: call.now.moment(),
        written_at: call.now.moment(),
    };
    export.try_to_begin(call);
    call.client.pause = Some(Pause::Export(Box::new(export)));
    call.client.record.wake();
    Ok(())
}

impl Call<'_> {
    /// Gives the client's SYNC a turn. The client is paused again unless it has ended.
    pub(crate) fn continue_export(&mut self) {
        let Some(Pause::Export(mut export)) = self.client.pause.take() else {
            return;
        };
        let has_ticked = self.now.moment() >= export.next_tick;
        if has_ticked {
            export.next_tick = self.now.moment().after_millis(TICK_MILLIS);
        }
        if has_ticked && export.transfer.is_none() {
            export.try_to_begin(self);
        }
        self.client.ending = export.write_more(self);
        match self.client.ending {
            Some(Ending::Finished) => {}
            Some(_) => self.reply.clear(),
            None => {
                // Setting one moment twice makes one timer.
                (self.store.timers).set(export.next_tick, &self.client.record);
                self.client.pause = Some(Pause::Export(export));
            }
        }
    }
}

impl Export {
    fn try_to_begin(&mut self, call: &mut Call<'_>) {
        if call.pass.shut(&call.store.gate) {
            self.transfer = Transfer::begin(call);
            call.pass.leave();
        }
        if self.transfer.is_some() {
            send(call, format!("$EOF:{}\r\n", self.mark).into());
            self.written_at = call.now.moment();
        }
    }

    /// Returns how the client ends, if it does.
    fn write_more(&mut self, call: &mut Call<'_>) -> Option<Ending> {
        let silence = call.now.since(self.written_at);
        let Some(transfer) = &mut self.transfer else {
            if silence >= KEEP_ALIVE && call.reply.waiting_bytes() == 0 {
                send(call, b"\n".into());
                self.written_at = call.now.moment();
            }
            return None;
        };
        if call.reply.waiting_bytes() >= REFILL_BYTES {
            return (transfer.is_lost() || silence > SILENCE_MAX).then_some(Ending::SlowExport);
        }
        self.written_at = call.now.moment();
        for _ in 0..TURN_STEPS_MAX {
            if call.reply.waiting_bytes() >= 2 * REFILL_BYTES {
                return None;
            } else if let Some(slice) = transfer.file.next_slice() {
                send(call, slice);
            } else if !transfer.take_batch(call) {
                if transfer.is_lost() {
                    return Some(Ending::SlowExport);
                }
                send(call, [&transfer.file.end(), self.mark.as_bytes()].concat());
                return Some(Ending::Finished);
            }
        }
        call.client.record.wake();
        None
    }
}

impl Transfer {
    /// The gate is shut. It fails while another capture runs.
    fn begin(call: &Call<'_>) -> Option<Self> {
        let (terms, keyspace) = (call.client.sync_terms, &call.store.keyspace);
        let capture = match terms.omits_keys {
            true => None,
            false => Some(keyspace.begin_capture()?),
        };
        let fields_expire = !terms.omits_keys && keyspace.has_expiring_fields();
        let libraries = match terms.omits_libraries {
            true => Vec::new(),
            false => call.store.library_sources(),
        };
        Some(Self {
            file: FileWriter::new(terms.dialect, fields_expire, libraries),
            capture,
            batch: Arc::default(),
            instant: call.now.millis(),
        })
    }

    /// Returns false if there are no more keys.
    fn take_batch(&mut self, call: &Call<'_>) -> bool {
        let keyspace = &call.store.keyspace;
        let written = Arc::into_inner(std::mem::take(&mut self.batch));
        (written.into_iter().flatten()).for_each(|(_, entry)| keyspace.discard(entry));
        let Some(batch) = (self.capture.as_mut()).and_then(|it| it.next_batch(keyspace)) else {
            return false;
        };
        self.batch = Arc::new(batch);
        self.file.add(Arc::clone(&self.batch), self.instant);
        true
    }

    fn is_lost(&self) -> bool {
        self.capture.as_ref().is_some_and(Capture::is_lost)
    }
}

/// The file is paced, so it needs no limit. CLIENT REPLY does not drop it.
fn send(call: &mut Call<'_>, bytes: Vec<u8>) {
    call.reply.set_limit(None);
    call.reply.unmuted(|reply| reply.encoded(&Arc::new(bytes)));
}
