//! EVAL and its cache.

use std::mem;
use std::sync::Arc;

use super::job::{Job, Purpose};
use super::{Access, has_flush_options, split_words};
use crate::commands::cluster::ScriptSlot;
use crate::commands::options::is_keyword;
use crate::commands::{Call, CommandError, Outcome};
use crate::resp::Arguments;
use crate::scripting::{Run, Script, Sha};
use crate::stats::Counter;

const NO_SCRIPT: CommandError = CommandError::new("NOSCRIPT No matching script. Please use EVAL.");

pub(super) fn by_source(call: &mut Call<'_>, access: Access) -> Outcome {
    let words = split_words(call.arguments, call.integer(2)?)?;
    let (cache, source) = (&call.store.scripts.cache, call.arguments.at(1));
    let sha = Sha::of(source);
    let cached = cache.lock().fetch(&sha);
    let script = match cached {
        Some(script) => script,
        None => {
            let script = compile(call, sha, source)?;
            // One for which there is no room still runs.
            if call.make_room_for_code(script.held_bytes()).is_ok() {
                let evicted = cache.lock().remember(&script);
                call.counters.add(Counter::EvictedScripts, evicted);
            }
            script
        }
    };
    run(call, script, words, access)
}

pub(super) fn by_sha(call: &mut Call<'_>, access: Access) -> Outcome {
    let sha = Sha::read(call.arguments.at(1)).ok_or(NO_SCRIPT)?;
    let words = split_words(call.arguments, call.integer(2)?)?;
    let script = call.store.scripts.cache.lock().fetch(&sha);
    run(call, script.ok_or(NO_SCRIPT)?, words, access)
}

fn run(
    call: &mut Call<'_>,
    script: Arc<Script>,
    words: [Arguments<'_>; 2],
    access: Access,
) -> Outcome {
    let slot = ScriptSlot::new(call, script.flags, words[0])?;
    let access = (script.flags).map_or(Ok(access), |flags| access.narrowed_by(flags))?;
    let run = Run::of_script(call.interpreter()?, script, words, call.reply.protocol)?;
    Job::new(call, run, access, Purpose::Script)
        .within(slot)
        .drive(call);
    Ok(())
}

fn compile(call: &Call<'_>, sha: Sha, source: &[u8]) -> Outcome<Arc<Script>> {
    let script = Script::new(sha, source)?;
    call.interpreter()?.check(&script)?;
    Ok(script)
}

pub(super) fn load(call: &mut Call<'_>) -> Outcome {
    let source = call.arguments.at(2);
    let script = compile(call, Sha::of(source), source)?;
    let cache = &call.store.scripts.cache;
    let is_cached = cache.lock().contains(&script.sha);
    if !is_cached {
        call.make_room_for_code(script.held_bytes())?;
    }
    call.reply.bulk(script.sha.digits());
    cache.lock().load(script);
    Ok(())
}

pub(super) fn exists(call: &mut Call<'_>) -> Outcome {
    let (cache, words) = (call.store.scripts.cache.lock(), call.arguments.skip(2));
    call.reply.array(words.len());
    for word in words.iter() {
        let is_cached = Sha::read(word).is_some_and(|sha| cache.contains(&sha));
        call.reply.integer(u8::from(is_cached));
    }
    Ok(())
}

pub(super) fn flush(call: &mut Call<'_>) -> Outcome {
    const BAD_OPTION: &str = "ERR SCRIPT FLUSH only support SYNC|ASYNC option";
    if !has_flush_options(call) {
        return Err(CommandError::new(BAD_OPTION));
    }
    let _freed_outside_the_lock = mem::take(&mut *call.store.scripts.cache.lock());
    call.store.scripts.retire_interpreters();
    call.reply.ok();
    Ok(())
}

pub(super) fn debug(call: &mut Call<'_>) -> Outcome {
    const NO_DEBUGGER: &str = "ERR vsockv has no Lua debugger; debug the script against Redis";
    let is_mode = |mode| is_keyword(call.arguments.at(2), mode);
    if is_mode("yes") || is_mode("sync") {
        return Err(CommandError::new(NO_DEBUGGER));
    }
    if !is_mode("no") {
        return Err(CommandError::new("ERR Use SCRIPT DEBUG YES/SYNC/NO"));
    }
    call.reply.ok();
    Ok(())
}
