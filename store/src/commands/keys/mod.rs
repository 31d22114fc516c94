//! Commands on keys of any type, and on whole databases.

mod databases;
mod dump;
mod expiry;
mod listing;
mod object;
mod presence;
mod sort_pattern;
mod sorting;
mod transfer;

#[cfg(feature = "scripting")]
pub(super) use self::dump::{read_counted, unseal};
pub(super) use self::expiry::Conditions;
use super::presets::{
    ALL_MUST_SUCCEED, CREATES, GROW, INSPECTS, MERGE_SPECIALLY, ORDER_VARIES, READ, READ_FAST,
    READS, READS_AND_DELETES, READS_AND_UPDATES, REPLACES, REPLY_VARIES, SUM_REPLIES,
    TO_ALL_SHARDS, TO_OWNING_SHARDS, UPDATES, WRITE, WRITE_FAST,
};
use super::spec::{Begin, Category, Command, Extent, Flag, Handler, KeyFlag, KeySpec};

const DANGEROUS: &[Category] = &[Category::Keyspace, Category::Dangerous];
const SORTING: &[Category] = &[
    Category::Set,
    Category::SortedSet,
    Category::List,
    Category::Dangerous,
];
/// The keys that BY and GET name, which SORT holds against the user's rules itself.
const PATTERNS: KeySpec = KeySpec::new(Begin::Unknown(|_| 0..0), Extent::Unknown, READS);
const DELETES: &[KeyFlag] = &[KeyFlag::Remove, KeyFlag::Delete];

const fn command(name: &'static str, arity: i32, run: Handler, flags: &'static [Flag]) -> Command {
    Command::new(name, arity, run)
        .flags(flags)
        .categories(&[Category::Keyspace])
}

pub(super) const COMMANDS: &[Command] = &[
    command("copy", -3, transfer::copy, GROW)
        .doc(
            "source target [DB index] [REPLACE]",
            "Gives a second key the same value and expiry.",
        )
        .keys(&[KeySpec::at(1, READS), KeySpec::at(2, REPLACES)]),
    command("del", -2, presence::del, WRITE)
        .doc("key [key ...]", "Deletes keys, and counts those it found.")
        .keys(&[KeySpec::range(1, -1, 1, DELETES)])
        .tips(&[TO_OWNING_SHARDS, SUM_REPLIES]),
    command("dump", 2, dump::dump, READ)
        .doc("key", "Gives a value in the form that RESTORE takes.")
        .keys(&[KeySpec::at(1, READS)])
        .tips(&[REPLY_VARIES]),
    command("exists", -2, presence::exists, READ_FAST)
        .doc("key [key ...]", "Counts the named keys that exist.")
        .keys(&[KeySpec::range(1, -1, 1, INSPECTS)])
        .tips(&[TO_OWNING_SHARDS, SUM_REPLIES]),
    command("expire", -3, expiry::expire, WRITE_FAST)
        .doc(
            "key seconds [NX | XX | GT | LT]",
            "Makes a key expire after some seconds.",
        )
        .keys(&[KeySpec::at(1, UPDATES)]),
    command("expireat", -3, expiry::expireat, WRITE_FAST)
        .doc(
            "key unix-seconds [NX | XX | GT | LT]",
            "Makes a key expire at a given second.",
        )
        .keys(&[KeySpec::at(1, UPDATES)]),
    command("expiretime", 2, expiry::expiretime, READ_FAST)
        .doc("key", "Tells the second at which a key expires.")
        .keys(&[KeySpec::at(1, READS)]),
    command("keys", 2, listing::keys, READ)
        .doc("pattern", "Lists every key that matches a glob.")
        .categories(DANGEROUS)
        .tips(&[TO_ALL_SHARDS, ORDER_VARIES]),
    command("move", 3, transfer::move_key, WRITE_FAST)
        .doc("key index", "Takes a key to a database that lacks it.")
        .keys(&[KeySpec::at(1, READS_AND_UPDATES)]),
    object::COMMAND,
    command("persist", 2, expiry::persist, WRITE_FAST)
        .doc("key", "Stops a key from expiring.")
        .keys(&[KeySpec::at(1, UPDATES)]),
    command("pexpire", -3, expiry::pexpire, WRITE_FAST)
        .doc(
            "key millis [NX | XX | GT | LT]",
            "Makes a key expire after some milliseconds.",
        )
        .keys(&[KeySpec::at(1, UPDATES)]),
    command("pexpireat", -3, expiry::pexpireat, WRITE_FAST)
        .doc(
            "key unix-millis [NX | XX | GT | LT]",
            "Makes a key expire at a given millisecond.",
        )
        .keys(&[KeySpec::at(1, UPDATES)]),
    command("pexpiretime", 2, expiry::pexpiretime, READ_FAST)
        .doc("key", "Tells the millisecond at which a key expires.")
        .keys(&[KeySpec::at(1, READS)]),
    command("pttl", 2, expiry::pttl, READ_FAST)
        .doc("key", "Tells how many milliseconds a key has left.")
        .keys(&[KeySpec::at(1, READS)])
        .tips(&[REPLY_VARIES]),
    command("randomkey", 1, listing::randomkey, READ)
        .doc("", "Picks any one key.")
        .tips(&[TO_ALL_SHARDS, MERGE_SPECIALLY, REPLY_VARIES]),
    command("rename", 3, transfer::rename, WRITE)
        .doc("source target", "Gives a key another name, taken or not.")
        .keys(&[KeySpec::at(1, READS_AND_DELETES), KeySpec::at(2, REPLACES)]),
    command("renamenx", 3, transfer::renamenx, WRITE_FAST)
        .doc("source target", "Gives a key a name that is still free.")
        .keys(&[KeySpec::at(1, READS_AND_DELETES), KeySpec::at(2, CREATES)]),
    command("restore", -4, dump::restore, GROW)
        .doc(
            "key millis payload [REPLACE] [ABSTTL] [IDLETIME seconds | FREQ frequency]",
            "Makes a key of what DUMP gave, here or in Redis or Valkey.",
        )
        .categories(DANGEROUS)
        .keys(&[KeySpec::at(1, REPLACES)]),
    command("scan", -2, listing::scan, READ)
        .doc(
            "cursor [MATCH pattern] [COUNT count] [TYPE type]",
            "Lists the keys a few at a time.",
        )
        .tips(&[REPLY_VARIES, "request_policy:special", MERGE_SPECIALLY]),
    Command::new("sort", -2, |call| sorting::sort(call, true))
        .doc(
            "key [BY pattern] [LIMIT offset count] [GET pattern ...] [ASC | DESC] [ALPHA] [STORE target]",
            "Sorts a list or a set of either kind, by its elements or by other keys.",
        )
        .flags(GROW)
        .flags(&[Flag::Exclusive])
        .categories(SORTING)
        .keys(&[KeySpec::at(1, READS), PATTERNS, KeySpec::new(Begin::Unknown(sorting::locate_target), Extent::Unknown, REPLACES)]),
    Command::new("sort_ro", -2, |call| sorting::sort(call, false))
        .doc(
            "key [BY pattern] [LIMIT offset count] [GET pattern ...] [ASC | DESC] [ALPHA]",
            "Like SORT, but cannot store.",
        )
        .flags(READ)
        .flags(&[Flag::Exclusive])
        .categories(SORTING)
        .keys(&[KeySpec::at(1, READS), PATTERNS]),
    command("touch", -2, presence::touch, READ_FAST)
        .doc("key [key ...]", "Visits keys, and counts those it found.")
        .keys(&[KeySpec::range(1, -1, 1, INSPECTS)])
        .tips(&[TO_OWNING_SHARDS, SUM_REPLIES]),
    command("ttl", 2, expiry::ttl, READ_FAST)
        .doc("key", "Tells how many seconds a key has left.")
        .keys(&[KeySpec::at(1, READS)])
        .tips(&[REPLY_VARIES]),
    command("type", 2, presence::type_name, READ_FAST)
        .doc("key", "Names the kind of value that a key holds.")
        .keys(&[KeySpec::at(1, INSPECTS)]),
    command("unlink", -2, presence::del, WRITE_FAST)
        .doc("key [key ...]", "Deletes keys, as DEL does.")
        .keys(&[KeySpec::range(1, -1, 1, DELETES)])
        .tips(&[TO_OWNING_SHARDS, SUM_REPLIES]),
];

/// Redis files these under its server commands.
pub(super) const DATABASE_COMMANDS: &[Command] = &[
    command("dbsize", 1, databases::dbsize, READ_FAST)
        .doc("", "Counts the keys of the current database.")
        .tips(&[TO_ALL_SHARDS, SUM_REPLIES]),
    command("flushall", -1, databases::flushall, WRITE)
        .doc("[ASYNC | SYNC]", "Empties every database.")
        .categories(DANGEROUS)
        .tips(&[TO_ALL_SHARDS, ALL_MUST_SUCCEED]),
    command("flushdb", -1, databases::flushdb, WRITE)
        .doc("[ASYNC | SYNC]", "Empties the current database.")
        .categories(DANGEROUS)
        .tips(&[TO_ALL_SHARDS, ALL_MUST_SUCCEED]),
    command("swapdb", 3, databases::swapdb, WRITE_FAST)
        .doc("index index", "Exchanges the contents of two databases.")
        .categories(DANGEROUS),
];
