//! What clients ask of the thread that keeps the data, and how it answers.

use std::sync::Arc;
use std::time::Duration;

use zeroize::Zeroizing;

use super::{Brake, Phase, Position, Snapshot};
use crate::blocking::{Fate, Waiter};
use crate::gate::Pass;
use crate::resp::Replies;
use crate::store::Store;

const ERRANDS_MAX: usize = 64;

/// A task for the thread that keeps the data.
pub enum Errand {
    /// Store this, which a client's command has begun.
    Save(Snapshot),
    /// The owner has delivered the key.
    Unlock {
        /// The key.
        key: Zeroizing<[u8; 32]>,
        /// What the data must include.
        minimum: Option<Position>,
        /// See [`Store::answer_owner`].
        answer: Answer,
    },
    /// The owner wants all the data under a new key.
    Rotate {
        /// The key, if it comes from the owner.
        key: Option<Zeroizing<[u8; 32]>>,
        /// See [`Store::answer_owner`].
        answer: Answer,
    },
    /// The server is to stop.
    Stop(Stop),
}

type Done = Box<dyn FnOnce(&Store, Result<(), String>) + Send>;

/// A request to store everything and then take no more writes.
pub struct Stop {
    /// Whether to save a snapshot. `None` leaves that to the settings.
    pub saves: Option<bool>,
    /// The stop goes ahead even if the data cannot be stored.
    pub is_forced: bool,
    /// Is told that the server may stop, or why it goes on.
    pub done: Done,
}

/// The reply that a client waits for.
pub struct Answer(pub(crate) Arc<Waiter>);

impl Answer {
    pub(crate) fn give(&self, write: impl FnOnce(&mut Replies)) {
        let mut reply = Replies::speaking(self.0.protocol);
        write(&mut reply);
        if self.0.decide(Fate::Answered(reply)) {
            self.0.client.wake();
        }
    }

    pub(crate) fn fail(&self, error: &str) {
        self.give(|reply| reply.error(error.as_bytes()));
    }
}

impl Store {
    /// The next errand, if one comes within `patience`. After any but a save, no client's
    /// command begins a snapshot until this is called again.
    pub fn next_errand(&self, patience: Duration) -> Option<Errand> {
        let mut desk = self.desk();
        desk.saves.is_reserved = false;
        if desk.errands.is_empty() && desk.phase != Phase::Ended {
            self.persistence.wait(&mut desk, patience);
        }
        let errand = desk.errands.pop_front();
        desk.saves.is_reserved = errand
            .as_ref()
            .is_some_and(|it| !matches!(it, Errand::Save(_)));
        errand
    }

    /// Whether a stop waits, for which a snapshot that is under way should be given up.
    pub fn is_stop_waiting(&self) -> bool {
        let desk = self.desk();
        desk.phase == Phase::Ended || desk.errands.iter().any(|it| matches!(it, Errand::Stop(_)))
    }

    /// Has the data stored for a stop. Without storage, or before the data is loaded, there is
    /// nothing to wait for.
    pub fn ask_to_stop(&self, stop: Stop) {
        let mut desk = self.desk();
        let outcome = match desk.phase {
            Phase::Open if desk.errands.len() < ERRANDS_MAX => {
                desk.errands.push_back(Errand::Stop(stop));
                self.persistence.bell.notify_all();
                return;
            }
            Phase::Open => Err("too many stops are waiting".into()),
            Phase::Loading => {
                desk.phase = Phase::Ended;
                Ok(())
            }
            Phase::Absent | Phase::Ended => Ok(()),
        };
        drop(desk);
        (stop.done)(self, outcome);
    }

    /// Makes new writes wait, or lets them go on. Those under way end before the next snapshot, or
    /// before [`Store::is_quiet`] holds.
    pub fn hold_writes(&self, is_held: bool) {
        let _desk = self.desk();
        self.keyspace.journal.brakes.set(Brake::Closing, is_held);
    }

    /// Whether every command that had begun has ended. It fails while a script is busy.
    pub fn is_quiet(&self) -> Result<bool, &'static str> {
        match Pass::outside(0).shut(&self.gate) {
            false if self.gate.busy_error().is_some() => Err("a script is busy; kill it first"),
            is_quiet => Ok(is_quiet),
        }
    }

    /// Whether a stop needs a snapshot, by the settings.
    pub fn saves_at_stop(&self) -> bool {
        let desk = self.desk();
        let lacks_log = !desk.has_whole_log() || desk.log_failure.is_some();
        !desk.options.save_rules().is_empty() || (desk.options.keeps_log && lacks_log)
    }

    /// Ends an unlock or a rotation, with the position or with an error that starts with its code.
    pub fn answer_owner(&self, answer: Answer, outcome: Result<(), String>) {
        let mut desk = self.desk();
        desk.is_owner_waiting = false;
        let position = desk.history.position(desk.durable_sequence());
        drop(desk);
        match outcome {
            Ok(()) => answer.give(|reply| reply.bulk(position.to_string())),
            Err(error) => answer.fail(&error),
        }
    }

    /// Queues what the owner has asked for, if storage is in the phase for it.
    pub(crate) fn serve_owner(
        &self,
        answer: Answer,
        phase: Phase,
        errand: impl FnOnce(Answer) -> Errand,
    ) {
        let mut desk = self.desk();
        match desk.phase {
            _ if desk.is_owner_waiting => {
                answer.fail("TRYAGAIN another unlock or rotation is under way")
            }
            found if found == phase => {
                desk.is_owner_waiting = true;
                desk.errands.push_back(errand(answer));
                self.persistence.bell.notify_all();
            }
            Phase::Open => answer.fail("ERR the server is already unlocked"),
            Phase::Loading => answer.fail(crate::commands::LOADING),
            Phase::Absent | Phase::Ended => answer.fail("ERR the server is stopping"),
        }
    }

    /// The last point that a restart would find. The error is a reply.
    pub(crate) fn position(&self, minimum: Option<Position>) -> Result<Position, String> {
        let desk = self.desk();
        let reached = desk.durable_sequence();
        minimum.map_or(Ok(()), |minimum| desk.history.check(minimum, reached))?;
        Ok(desk.history.position(reached))
    }
}
