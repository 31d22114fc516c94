//! EVAL, FCALL, and the commands that manage their code.

mod eval;
mod functions;
mod job;
mod killing;
mod nested;
mod transfer;

pub(super) use self::job::Job;
use super::options::is_keyword;
use super::presets::{
    ALL_MUST_SUCCEED, KEYLESS, MERGE_SPECIALLY, ORDER_VARIES, READS, READS_AND_UPDATES,
    REPLY_VARIES, TO_ALL_NODES, TO_ALL_SHARDS,
};
use super::spec::Flag::{
    AllowBusy, DenyOom, Exclusive, MayWrite, NoMandatoryKeys, NoScript, ReadOnly, SkipMonitor,
    Stale, Write,
};
use super::spec::{Category, Command, Handler, KeySpec};
use super::{Call, CommandError, Outcome, help};
use crate::resp::Arguments;
use crate::scripting::{Script, ScriptFlags, Sha};

const EVERYWHERE: &[&str] = &[TO_ALL_NODES, ALL_MUST_SUCCEED];
const ON_ALL_SHARDS: &[&str] = &[TO_ALL_SHARDS, ALL_MUST_SUCCEED];
const ON_ANY_SHARD: &[&str] = &[TO_ALL_SHARDS, "response_policy:one_succeeded"];

const BY_SOURCE: &str = "script numkeys [key [key ...]] [arg [arg ...]]";
const BY_SHA: &str = "sha1 numkeys [key [key ...]] [arg [arg ...]]";
const BY_NAME: &str = "function numkeys [key [key ...]] [arg [arg ...]]";

const fn command(name: &'static str, arity: i32, run: Handler) -> Command {
    Command::new(name, arity, run)
        .flags(&[NoScript])
        .categories(&[Category::Scripting])
}

const fn runner(name: &'static str, run: Handler) -> Command {
    command(name, -3, run).flags(&[Stale, SkipMonitor, NoMandatoryKeys, Exclusive])
}

const fn writing(name: &'static str, run: Handler) -> Command {
    const KEYS: &[KeySpec] = &[KeySpec::counted_at(2, READS_AND_UPDATES)];
    runner(name, run).flags(&[MayWrite]).keys(KEYS)
}

const fn reading(name: &'static str, run: Handler) -> Command {
    const KEYS: &[KeySpec] = &[KeySpec::counted_at(2, READS)];
    runner(name, run).flags(&[ReadOnly]).keys(KEYS)
}

const fn help(name: &'static str) -> Command {
    Command::new(name, 2, help::help)
        .doc("", help::SUMMARY)
        .flags(KEYLESS)
        .categories(&[Category::Scripting])
}

pub(super) const COMMANDS: &[Command] = &[
    writing("eval", |call| eval::by_source(call, Access::Full))
        .doc(BY_SOURCE, "Runs a Lua script at one instant."),
    reading("eval_ro", |call| eval::by_source(call, Access::ReadOnly))
        .doc(BY_SOURCE, "Runs a Lua script that may not write."),
    writing("evalsha", |call| eval::by_sha(call, Access::Full))
        .doc(BY_SHA, "Runs a cached script."),
    reading("evalsha_ro", |call| eval::by_sha(call, Access::ReadOnly))
        .doc(BY_SHA, "Runs a cached script that may not write."),
    writing("fcall", |call| functions::call(call, Access::Full))
        .doc(BY_NAME, "Runs a function of a library at one instant."),
    reading("fcall_ro", |call| functions::call(call, Access::ReadOnly))
        .doc(BY_NAME, "Runs a function that has the flag no-writes."),
    Command::container("function", -2)
        .doc("", "Manages libraries of functions.")
        .subcommands(FUNCTION),
    Command::container("script", -2)
        .doc("", "Manages the cache of scripts.")
        .subcommands(SCRIPT),
];

const FUNCTION: &[Command] = &[
    command("function|delete", 3, functions::delete)
        .doc("library-name", "Deletes a library and its functions.")
        .flags(&[Write])
        .tips(ON_ALL_SHARDS),
    command("function|dump", 2, transfer::dump).doc(
        "",
        "Gives all libraries in the form that FUNCTION RESTORE takes.",
    ),
    command("function|flush", -2, functions::flush)
        .doc("[ASYNC | SYNC]", "Deletes all libraries.")
        .flags(&[Write])
        .tips(ON_ALL_SHARDS),
    help("function|help"),
    command("function|kill", 2, killing::kill_function)
        .doc("", "Ends a busy function that has not written.")
        .flags(&[AllowBusy])
        .tips(ON_ANY_SHARD),
    command("function|list", -2, functions::list)
        .doc(
            "[LIBRARYNAME pattern] [WITHCODE]",
            "Describes the libraries and their functions.",
        )
        .tips(&[ORDER_VARIES]),
    command("function|load", -3, functions::load)
        .doc("[REPLACE] code", "Adds a library, and gives its name.")
        .flags(&[Write, DenyOom, Exclusive])
        .tips(ON_ALL_SHARDS),
    command("function|restore", -3, transfer::restore)
        .doc(
            "payload [FLUSH | APPEND | REPLACE]",
            "Adds all the libraries that FUNCTION DUMP gave, or none.",
        )
        .flags(&[Write, DenyOom, Exclusive])
        .tips(ON_ALL_SHARDS),
    command("function|stats", 2, functions::stats)
        .doc("", "Shows the busy function, and counts the loaded ones.")
        .flags(&[AllowBusy])
        .tips(&[REPLY_VARIES, TO_ALL_SHARDS, MERGE_SPECIALLY]),
];

const SCRIPT: &[Command] = &[
    command("script|debug", 3, eval::debug).doc("NO", "Confirms that no debugger is attached."),
    command("script|exists", -3, eval::exists)
        .doc("sha1 [sha1 ...]", "Says which scripts are cached.")
        .tips(&[TO_ALL_SHARDS, "response_policy:agg_logical_and"]),
    command("script|flush", -2, eval::flush)
        .doc("[ASYNC | SYNC]", "Empties the cache of scripts.")
        .tips(EVERYWHERE),
    help("script|help"),
    command("script|kill", 2, killing::kill_script)
        .doc("", "Ends a busy script that has not written.")
        .flags(&[AllowBusy])
        .tips(ON_ANY_SHARD),
    command("script|load", 3, eval::load)
        .doc("script", "Caches a script for good, and gives its SHA-1.")
        .flags(&[Stale, Exclusive])
        .tips(EVERYWHERE),
];

/// What a script may do to the keys.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Full,
    /// Like `Full`, but its flags have had it judged against `maxmemory` before its start.
    Declared,
    ReadOnly,
}

/// The flags of the script or function that the request runs, if it declares any.
pub(super) fn declared_flags(
    call: &Call<'_>,
    command: &Command,
    request: Arguments<'_>,
) -> Option<ScriptFlags> {
    let (scripts, word) = (&call.store.scripts, request.get(1).unwrap_or_default());
    match command.name.trim_end_matches("_ro") {
        "eval" => (Script::new(Sha::of(word), word).ok()).and_then(|script| script.flags),
        "evalsha" => Sha::read(word).and_then(|sha| scripts.cache.lock().fetch(&sha)?.flags),
        "fcall" => scripts.catalog.lock().find(word).map(|found| found.flags),
        _ => None,
    }
}

/// The keys and the other arguments of a request that has `key_count` as its third word.
fn split_words(request: Arguments<'_>, key_count: i64) -> Outcome<[Arguments<'_>; 2]> {
    let words = request.skip(3);
    match usize::try_from(key_count) {
        Ok(count) if count <= words.len() => Ok([words.take(count), words.skip(count)]),
        Ok(_) => Err(CommandError::new(
            "ERR Number of keys can't be greater than number of args",
        )),
        Err(_) => Err(CommandError::new("ERR Number of keys can't be negative")),
    }
}

/// Whether a flush has no more than one of its two options. They make no difference here.
fn has_flush_options(call: &Call<'_>) -> bool {
    let is_option = |word| is_keyword(word, "sync") || is_keyword(word, "async");
    call.arguments.len() <= 3 && call.arguments.get(2).is_none_or(is_option)
}
