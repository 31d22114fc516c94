//! Drives a script: answers its needs, and minds the time.
//!
//! One that outlasts its first slice shows itself to the killing commands, and is parked.

use std::ops::ControlFlow;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use send_wrapper::SendWrapper;

use super::transfer::Restoration;
use super::{Access, functions, killing};
use crate::commands::cluster::ScriptSlot;
use crate::commands::{Call, CommandError, Outcome, table};
use crate::scripting::{
    Doom, Failure, Interpreter, Library, Need, Routine, Run, Running, ScriptFlags, Shares,
};
use crate::stats::Counter;
use crate::store::Store;

const SLICE: Duration = Duration::from_millis(1);
/// A library's own code only has to register its functions, and nothing can kill it.
const LOAD_TIMEOUT: Duration = Duration::from_millis(500);
/// For all the libraries of one FUNCTION RESTORE.
const RESTORE_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) enum Purpose {
    Script,
    Function(Arc<Routine>),
    Load(Arc<Library>),
    Restore(Box<Restoration>),
}

pub(in crate::commands) struct Job {
    pub(super) run: Run,
    pub(super) access: Access,
    pub(super) slot: ScriptSlot,
    purpose: Purpose,
    /// The caller's, since a SELECT in a script ends with it.
    database: usize,
    started: Instant,
    /// The length of its finished slices, without the time between them.
    worked: Duration,
    pub(super) has_written: bool,
    /// It has a [`Running`].
    is_long: bool,
}

impl Job {
    pub(super) fn new(call: &Call<'_>, run: Run, access: Access, purpose: Purpose) -> Self {
        Self {
            run,
            access,
            slot: ScriptSlot::default(),
            purpose,
            database: call.client.database,
            started: Instant::now(),
            worked: Duration::ZERO,
            has_written: false,
            is_long: false,
        }
    }

    pub(super) fn within(self, slot: ScriptSlot) -> Self {
        Self { slot, ..self }
    }

    /// Runs the script to its end and replies, or else parks it.
    pub(in crate::commands) fn drive(mut self, call: &mut Call<'_>) {
        let mut slice_start = match self.worked.is_zero() {
            true => self.started,
            false => Instant::now(),
        };
        loop {
            match self.run.advance() {
                ControlFlow::Break(Ok(())) if let Purpose::Restore(rest) = &mut self.purpose => {
                    self.run = match rest.advance(call, self.run) {
                        Ok(Some(next)) => next,
                        Ok(None) => return,
                        Err(error) => {
                            call.fail(&error);
                            return count_failure(call);
                        }
                    };
                }
                ControlFlow::Break(outcome) => return self.finish(call, outcome),
                ControlFlow::Continue(Need::Checkpoint) => {}
                ControlFlow::Continue(Need::Reply) => self.run_command(call),
                ControlFlow::Continue(Need::Permission) => self.check_permission(call),
            }
            let now = Instant::now();
            if now >= slice_start + SLICE {
                self.worked += now - slice_start;
                self.end_slice(call, now - self.started);
                if call.client.pace.is_resident() {
                    call.park();
                }
                if let Some(parked) = call.parked() {
                    return parked.script = Some(SendWrapper::new(self));
                }
                slice_start = now;
            }
        }
    }

    /// Ends it where it is, and returns whether it has written.
    pub(in crate::commands) fn abandon(self, store: &Store) -> bool {
        store.scripts.running.lock().take();
        self.has_written
    }

    /// Says that it is about to write. Fails if it was killed first, which one lock decides.
    pub(super) fn start_writing(&mut self, call: &Call<'_>) -> bool {
        if self.is_long
            && !self.has_written
            && let Some(running) = &mut *call.store.scripts.running.lock()
        {
            if let Some(doom) = running.doom {
                self.run.condemn(doom);
                return false;
            }
            running.has_written = true;
        }
        self.has_written = true;
        true
    }

    #[cold]
    fn end_slice(&mut self, call: &mut Call<'_>, elapsed: Duration) {
        call.bar_gate();
        let function_name = match &self.purpose {
            Purpose::Script => None,
            Purpose::Function(routine) => Some(&routine.name),
            Purpose::Load(_) if self.worked > LOAD_TIMEOUT => {
                return self.run.condemn(Doom::SlowLoad);
            }
            Purpose::Restore(_) if self.worked > RESTORE_TIMEOUT => {
                return self.run.condemn(Doom::SlowLoad);
            }
            Purpose::Load(_) | Purpose::Restore(_) => return,
        };
        let is_first = !std::mem::replace(&mut self.is_long, true);
        let mut running = call.store.scripts.running.lock();
        // One that has just panicked may still be listed.
        running.take_if(|_| is_first);
        let running = running.get_or_insert_with(|| Running {
            function_name: function_name.cloned(),
            request: call.arguments.iter().collect(),
            started: self.started,
            has_written: self.has_written,
            doom: None,
        });
        if let Some(doom) = running.doom {
            self.run.condemn(doom);
        }
        if call.is_past_busy_threshold(elapsed) {
            (call.store.gate).declare_busy(killing::busy_error(function_name.is_some()));
        }
    }

    fn finish(self, call: &mut Call<'_>, outcome: Result<(), Failure>) {
        if self.is_long {
            call.store.scripts.running.lock().take();
        }
        call.client.database = self.database;
        call.client.record.database.store(self.database, Relaxed);
        if self.reply(call, outcome) {
            count_failure(call);
        }
    }

    /// Returns whether the reply is an error.
    fn reply(&self, call: &mut Call<'_>, outcome: Result<(), Failure>) -> bool {
        match (outcome, &self.purpose) {
            (Ok(()), Purpose::Load(library)) => {
                let installed = functions::install(call, library, self.run.take_routines());
                return installed.inspect_err(|error| call.fail(error)).is_err();
            }
            (Ok(()), _) => {
                self.run.deliver(call.reply);
                let error = self.run.returned_error();
                return error.inspect(|e| call.counters.count_error(e)).is_some();
            }
            (Err(failure), _) if failure.is_counted => call.reply.error(&failure.message),
            (Err(failure), _) => call.fail(&failure.into()),
        }
        true
    }
}

fn count_failure(call: &Call<'_>) {
    if let Ok((id, _)) = table::resolve(call.arguments) {
        call.counters.of(id).count_failure();
    }
}

impl Access {
    /// For a script that has declared its flags, where saying nothing means that it writes.
    pub(super) fn narrowed_by(self, flags: ScriptFlags) -> Outcome<Self> {
        const WRITES: &str = "ERR Can not execute a script with write flag using *_ro command.";
        match self {
            _ if flags.forbids_writes() => Ok(Self::ReadOnly),
            Self::ReadOnly => Err(CommandError::new(WRITES)),
            Self::Full | Self::Declared => Ok(Self::Declared),
        }
    }
}

impl Call<'_> {
    pub(super) fn interpreter(&self) -> Outcome<Rc<Interpreter>> {
        let (user, shares) = (&self.client.login.user, Shares::of(self.settings));
        Ok(self.store.scripts.interpreter(user.id, shares)?)
    }

    pub(super) fn make_room_for_code(&self, bytes: usize) -> Outcome {
        let evicted = (self.store.scripts).make_room(bytes, Shares::of(self.settings))?;
        self.counters.add(Counter::EvictedScripts, evicted);
        Ok(())
    }
}

impl From<Failure> for CommandError {
    fn from(failure: Failure) -> Self {
        failure.message.into()
    }
}
