//! Who waits for the disk: replies under `appendfsync always`, and WAITAOF.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;

use super::brakes::Applied;
use super::{Answer, Brake, Brakes, Reasons};
use crate::clients::ClientRecord;
use crate::resp::Replies;
use crate::session::{ClientState, Ending};
use crate::store::Store;
use crate::time::Time;

const SAVE_FAILED: &str = "MISCONF Redis is configured to save RDB snapshots, but it's currently \
    unable to persist to disk. Commands that may modify the data set are disabled, because this \
    instance is configured to report errors during writes if RDB snapshotting fails \
    (stop-writes-on-bgsave-error option). Please check the Redis logs for details about the RDB error.";

/// What a client's withheld replies wait for.
#[derive(Default)]
pub(crate) struct Promise {
    /// Once that record is durable, so many bytes may go.
    due: Option<(u64, usize)>,
    /// A record that they have seen, though it may not be in the journal yet.
    pub(crate) least: u64,
    /// One of them acknowledges a write.
    pub(crate) has_written: bool,
}

/// What is done once a record is durable.
type Deed = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(super) struct Awaiting {
    durable_sequence: AtomicU64,
    /// By their ids, each with the record that it waits for.
    clients: Mutex<BTreeMap<u64, (u64, Arc<ClientRecord>)>>,
    deeds: Mutex<BTreeMap<u64, (u64, Deed)>>,
}

impl Awaiting {
    pub(super) fn advance(&self, durable_sequence: u64, brakes: &Brakes) {
        self.durable_sequence.store(durable_sequence, Release);
        let must_wait = replies_wait(brakes.now());
        let mut clients = self.clients.lock();
        let due = clients.extract_if(.., |_, (wanted, _)| {
            *wanted <= durable_sequence || !must_wait
        });
        due.for_each(|(_, (_, client))| client.wake());
        let mut deeds = self.deeds.lock();
        let due = deeds.extract_if(.., |_, (wanted, _)| *wanted <= durable_sequence);
        due.for_each(|(_, (_, deed))| deed());
    }

    fn is_durable(&self, sequence: u64) -> bool {
        sequence <= self.durable_sequence.load(Acquire)
    }
}

/// While the log fails, and after its end, reads go on, and may see what is not durable.
fn replies_wait(brakes: Applied) -> bool {
    brakes.has(Brake::RepliesWait) && !brakes.has(Brake::LogFailing) && !brakes.has(Brake::Closed)
}

impl Store {
    /// The error for a write, if it cannot be stored.
    pub(crate) fn storage_refusal(&self, brakes: Applied) -> Option<String> {
        if brakes.has(Brake::Closed) {
            Some("ERR the server is stopping, and stores no more writes".into())
        } else if brakes.has(Brake::LogFailing) {
            let cause = self.desk().log_failure.clone();
            let cause = cause.as_deref().unwrap_or("it has only just recovered");
            Some(format!("MISCONF Errors writing to the AOF file: {cause}"))
        } else {
            brakes.has(Brake::SaveFailing).then(|| SAVE_FAILED.into())
        }
    }

    pub(crate) fn is_all_durable(&self) -> bool {
        let is_logged = self.desk().has_whole_log();
        is_logged && (self.persistence.awaiting).is_durable(self.keyspace.journal.sequence())
    }

    /// Does `deed` once every change so far is durable, unless the client asks for another, or goes.
    pub(crate) fn once_durable(&self, client_id: u64, deed: Deed) {
        let (journal, desk) = (&self.keyspace.journal, self.desk());
        let wanted = desk.covering_sequence(journal);
        (self.persistence.awaiting.deeds.lock()).insert(client_id, (wanted, deed));
        self.announce(&desk);
        journal.hurry();
    }

    /// Answers OK once every change so far is durable, by the log or else by a snapshot.
    pub(crate) fn confirm_once_stored(&self, answer: Answer, now: Time) {
        let desk = self.desk();
        let is_logged = desk.options.keeps_log && desk.has_whole_log();
        drop(desk);
        if is_logged {
            let client_id = answer.0.client.id;
            self.once_durable(client_id, Box::new(move || answer.give(Replies::ok)));
        } else {
            let reasons = Reasons {
                clients: vec![answer],
                ..Reasons::default()
            };
            self.ask_for_snapshot(reasons, false, now);
        }
    }

    pub(crate) fn forget_in_storage(&self, client_id: u64) {
        self.keyspace.journal.brakes.forget(client_id);
        self.persistence.awaiting.clients.lock().remove(&client_id);
        self.persistence.awaiting.deeds.lock().remove(&client_id);
    }

    /// Lets go of the withheld replies that have seen only durable changes, and has the client woken
    /// for the rest. They must end in a whole reply.
    #[inline(never)]
    pub(crate) fn release_replies(&self, client: &mut ClientState, replies: &mut Replies) {
        let (journal, awaiting) = (&self.keyspace.journal, &self.persistence.awaiting);
        let (latest, promise) = (
            journal.sequence().max(client.promise.least),
            &mut client.promise,
        );
        // Under this lock, no advance is missed.
        let mut clients = awaiting.clients.lock();
        if let Some((_, bytes)) = promise.due.take_if(|due| awaiting.is_durable(due.0)) {
            replies.release(bytes);
        }
        let is_free = replies.withheld_bytes() == 0 || awaiting.is_durable(latest);
        let brakes = journal.brakes.now();
        if !is_free && replies_wait(brakes) {
            let (wanted, _) = *promise
                .due
                .get_or_insert((latest, replies.withheld_bytes()));
            if clients
                .insert(client.record.id, (wanted, Arc::clone(&client.record)))
                .is_none()
            {
                drop(clients);
                journal.hurry();
            }
            return;
        }
        drop(clients);
        let is_broken = std::mem::take(promise).has_written && !is_free;
        if is_broken
            && brakes.has(Brake::RepliesWait)
            && let Some(refusal) = self.storage_refusal(brakes)
        {
            // Its write has been applied, but must not be acknowledged, and no reply may go missing.
            replies.drop_withheld();
            replies.unmuted(|replies| replies.error(refusal.as_bytes()));
            client.ending.get_or_insert(Ending::Unsaved);
        }
        replies.release_all();
    }
}
