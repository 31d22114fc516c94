//! FUNCTION DUMP and FUNCTION RESTORE.

use std::sync::Arc;
use std::{mem, vec};

use super::Access;
use super::job::{Job, Purpose};
use crate::commands::keys::{read_counted, unseal};
use crate::commands::options::choice;
use crate::commands::{Call, CommandError, Outcome};
use crate::rdb;
use crate::scripting::{Catalog, Library, Run};

const BAD_POLICY: CommandError = CommandError::new(
    "ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.",
);
const POLICIES: &[(&str, Policy)] = &[
    ("append", Policy::Append),
    ("replace", Policy::Replace),
    ("flush", Policy::Flush),
];

#[derive(Clone, Copy)]
enum Policy {
    Append,
    Replace,
    Flush,
}

/// The libraries of a payload, whose code runs one after the other. The gate stays shut meanwhile.
pub(super) struct Restoration {
    /// What the catalog will be if all goes well.
    staged: Catalog,
    running: Arc<Library>,
    waiting: vec::IntoIter<Arc<Library>>,
}

pub(super) fn dump(call: &mut Call<'_>) -> Outcome {
    let payload = rdb::dump_libraries(call.store.library_sources());
    call.reply.shared_bulk(&Arc::new(payload));
    Ok(())
}

pub(super) fn restore(call: &mut Call<'_>) -> Outcome {
    if call.arguments.len() > 4 {
        let subcommand = call.arguments.at(1);
        return Err(CommandError::misused_subcommand("FUNCTION", subcommand));
    }
    let policy = (call.arguments.get(3)).map(|word| choice(word, POLICIES).map_err(|_| BAD_POLICY));
    let policy = policy.unwrap_or(Ok(Policy::Append))?;
    let libraries = read_libraries(call)?;
    let mut staged = call.store.scripts.catalog.lock().clone();
    match policy {
        Policy::Flush => staged = Catalog::default(),
        Policy::Replace => libraries.iter().for_each(|it| _ = staged.delete(&it.name)),
        Policy::Append => libraries.iter().try_for_each(|it| {
            let taken = |_| CommandError::quoting("ERR Library ", &it.name, " already exists");
            staged.check_vacant(&it.name).map_err(taken)
        })?,
    }
    let mut waiting = libraries.into_iter();
    let Some(running) = waiting.next() else {
        install(call, staged);
        return Ok(());
    };
    let run = Run::of_library(call.interpreter()?, Arc::clone(&running))?;
    let restoration = Box::new(Restoration {
        staged,
        running,
        waiting,
    });
    Job::new(call, run, Access::ReadOnly, Purpose::Restore(restoration)).drive(call);
    Ok(())
}

impl Restoration {
    /// Takes what a run that has ended well has registered. Returns the next, or else has replied.
    pub(super) fn advance(&mut self, call: &mut Call<'_>, ended: Run) -> Outcome<Option<Run>> {
        let routines = ended.take_routines();
        // A thread has one run at a time.
        drop(ended);
        self.staged.check_vacant(&self.running.name)?;
        self.staged.put(Arc::clone(&self.running), routines)?;
        let held_bytes = call.store.scripts.catalog.lock().held_bytes();
        call.make_room_for_code(self.staged.held_bytes().saturating_sub(held_bytes))?;
        let Some(next) = self.waiting.next() else {
            install(call, mem::take(&mut self.staged));
            return Ok(None);
        };
        self.running = Arc::clone(&next);
        Ok(Some(Run::of_library(call.interpreter()?, next)?))
    }
}

fn read_libraries(call: &Call<'_>) -> Outcome<Vec<Arc<Library>>> {
    let (body, _) = unseal(call.arguments.at(2))?;
    let sources = read_counted(call, body, |input| input.libraries())?.map_err(|cause| {
        CommandError::new(match cause {
            rdb::Error::UnknownType(_) => "ERR given type is not a function",
            rdb::Error::Lacking(_) => "ERR Pre-GA function format not supported",
            _ => "ERR Failed loading library payload",
        })
    })?;
    (sources.into_iter().map(|it| Ok(Library::new(&it)?))).collect()
}

fn install(call: &mut Call<'_>, staged: Catalog) {
    let _freed_outside_the_lock = (call.store).change_catalog(|it| mem::replace(it, staged));
    call.store.scripts.retire_interpreters();
    call.reply.ok();
}
