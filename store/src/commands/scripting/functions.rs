//! FCALL and its libraries.

use std::mem;
use std::sync::Arc;

use super::job::{Job, Purpose};
use super::{Access, has_flush_options, split_words};
use crate::commands::cluster::ScriptSlot;
use crate::commands::options::{Options, is_keyword};
use crate::commands::parking::BUSY_WITH_SCRIPT;
use crate::commands::{Call, CommandError, Outcome};
use crate::glob;
use crate::resp::{Replies, parse_integer};
use crate::scripting::{Library, Routine, Run};

const ENGINE: &str = "LUA";

pub(super) fn call(call: &mut Call<'_>, access: Access) -> Outcome {
    let routine = call.store.scripts.catalog.lock().find(call.arguments.at(1));
    let routine = routine.ok_or(CommandError::new("ERR Function not found"))?;
    let key_count = parse_integer(call.arguments.at(2));
    let key_count = key_count.ok_or(CommandError::new("ERR Bad number of keys provided"))?;
    let words = split_words(call.arguments, key_count)?;
    let slot = ScriptSlot::new(call, Some(routine.flags), words[0])?;
    let access = access.narrowed_by(routine.flags)?;
    let protocol = call.reply.protocol;
    let run = Run::of_function(call.interpreter()?, Arc::clone(&routine), words, protocol)?;
    Job::new(call, run, access, Purpose::Function(routine))
        .within(slot)
        .drive(call);
    Ok(())
}

pub(super) fn load(call: &mut Call<'_>) -> Outcome {
    let last = call.arguments.len() - 1;
    let options = call.arguments.take(last).skip(2);
    if let Some(unknown) = options.iter().find(|word| !is_keyword(word, "replace")) {
        return Err(CommandError::quoting(
            "ERR Unknown option given: ",
            unknown,
            "",
        ));
    }
    let library = Library::new(call.arguments.at(last))?;
    if options.len() == 0 {
        (call.store.scripts.catalog.lock()).check_vacant(&library.name)?;
    }
    let run = Run::of_library(call.interpreter()?, Arc::clone(&library))?;
    Job::new(call, run, Access::ReadOnly, Purpose::Load(library)).drive(call);
    Ok(())
}

/// Ends FUNCTION LOAD, once the library's own code has run.
pub(super) fn install(
    call: &mut Call<'_>,
    library: &Arc<Library>,
    routines: Vec<Arc<Routine>>,
) -> Outcome {
    let scripts = &call.store.scripts;
    let growth_bytes = scripts.catalog.lock().growth_bytes(library, &routines);
    call.make_room_for_code(growth_bytes)?;
    if (call.store).change_catalog(|catalog| catalog.put(Arc::clone(library), routines))? {
        scripts.retire_interpreters();
    }
    call.reply.bulk(&library.name);
    Ok(())
}

pub(super) fn delete(call: &mut Call<'_>) -> Outcome {
    let scripts = &call.store.scripts;
    if !(call.store).change_catalog(|catalog| catalog.delete(call.arguments.at(2))) {
        return Err(CommandError::new("ERR Library not found"));
    }
    scripts.retire_interpreters();
    call.reply.ok();
    Ok(())
}

pub(super) fn flush(call: &mut Call<'_>) -> Outcome {
    const BAD_OPTION: &str = "ERR FUNCTION FLUSH only supports SYNC|ASYNC option";
    if call.arguments.len() > 3 {
        return Err(CommandError::misused_subcommand(
            "FUNCTION",
            call.arguments.at(1),
        ));
    }
    if !has_flush_options(call) {
        return Err(CommandError::new(BAD_OPTION));
    }
    let _freed_outside_the_lock = call.store.change_catalog(mem::take);
    call.store.scripts.retire_interpreters();
    call.reply.ok();
    Ok(())
}

pub(super) fn list(call: &mut Call<'_>) -> Outcome {
    const NO_PATTERN: CommandError = CommandError::new("ERR library name argument was not given");
    let mut options = Options::starting_at(call.arguments, 2);
    let (mut pattern, mut with_code) = (None, false);
    while let Some(word) = options.peek() {
        if !with_code && options.take("withcode") {
            with_code = true;
        } else if pattern.is_none() && is_keyword(word, "libraryname") {
            let given = options.take_value("libraryname").ok_or(NO_PATTERN)?;
            pattern = Some(given.to_ascii_lowercase());
        } else {
            return Err(CommandError::quoting("ERR Unknown argument ", word, ""));
        }
    }
    let (catalog, reply) = (call.store.scripts.catalog.lock(), &mut *call.reply);
    let pattern = pattern.as_deref().unwrap_or(b"*");
    let is_wanted = |library: &Library| glob::matches(pattern, &library.name.to_ascii_lowercase());
    let wanted = Vec::from_iter(
        catalog
            .libraries()
            .filter(|(library, _)| is_wanted(library)),
    );
    reply.array(wanted.len());
    for (library, routines) in wanted {
        reply.map(3 + usize::from(with_code));
        reply.field("library_name").bulk(&library.name);
        reply.field("engine").bulk(ENGINE);
        reply.field("functions").array(routines.len());
        routines.iter().for_each(|routine| describe(routine, reply));
        if with_code {
            reply.field("library_code").bulk(&library.source);
        }
    }
    Ok(())
}

fn describe(routine: &Routine, reply: &mut Replies) {
    reply.map(3);
    reply.field("name").bulk(&routine.name);
    (reply.field("description")).optional_bulk(routine.description.as_ref());
    reply.field("flags").set(routine.flags.names().count());
    routine.flags.names().for_each(|name| reply.status(name));
}

pub(super) fn stats(call: &mut Call<'_>) -> Outcome {
    let (scripts, reply) = (&call.store.scripts, &mut *call.reply);
    let running = scripts.running.lock();
    match running.as_ref().map(|it| (it, it.function_name.as_ref())) {
        Some((_, None)) => return Err(CommandError::new(BUSY_WITH_SCRIPT)),
        Some((running, Some(name))) => {
            let words = running.request.arguments();
            reply.map(2);
            reply.field("running_script").map(3);
            reply.field("name").bulk(name);
            reply.field("command").array(words.len());
            words.iter().for_each(|word| reply.bulk(word));
            (reply.field("duration_ms")).integer(running.started.elapsed().as_millis());
        }
        None => {
            reply.map(2);
            reply.field("running_script").null();
        }
    }
    let catalog = scripts.catalog.lock();
    reply.field("engines").map(1);
    reply.field(ENGINE).map(2);
    (reply.field("libraries_count")).integer(catalog.libraries().len());
    (reply.field("functions_count")).integer(catalog.routine_count());
    Ok(())
}
