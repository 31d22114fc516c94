//! The commands of replication, migration and modules, in a server that has none of them.

use super::sync;
use crate::commands::options::is_keyword;
use crate::commands::presets::{ADMIN, KEYLESS_FAST, ORDER_VARIES, REPLY_VARIES, TO_ALL_SHARDS};
use crate::commands::spec::Flag::{
    Admin, AllowBusy, Blocking, Exclusive, MovableKeys, NoAsyncLoading, NoMulti, NoScript, Stale,
    Write,
};
use crate::commands::spec::{Category, Command, Handler};
use crate::commands::{Call, CommandError, Outcome, help};
use crate::resp::Replies;

const NO_REPLICATION: &str = "Is refused, since there is no replication.";
const NO_MODULES: &str = "Is refused, since there are no modules.";

const fn replication(name: &'static str, arity: i32) -> Command {
    Command::new(name, arity, |call| refuse(call, "replication"))
        .doc("", NO_REPLICATION)
        .flags(&[Admin, NoScript])
}

const fn following(name: &'static str) -> Command {
    Command::new(name, 3, follow)
        .doc("NO ONE", "Confirms that the server is no replica.")
        .flags(&[Admin, NoScript, Stale, NoAsyncLoading])
}

const fn module(name: &'static str, arity: i32) -> Command {
    Command::new(name, arity, |call| refuse(call, "modules"))
        .doc("", NO_MODULES)
        .flags(&[Admin, NoScript, NoAsyncLoading])
}

const fn waiting(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, handler)
        .flags(&[Blocking])
        .categories(&[Category::Connection])
        .tips(&[TO_ALL_SHARDS, "response_policy:agg_min"])
}

pub(in crate::commands) const COMMANDS: &[Command] = &[
    replication("failover", -1).flags(&[Stale]),
    Command::container("module", -2)
        .doc("", "Shows that there are no modules.")
        .subcommands(MODULE),
    replication("psync", -3).flags(&[NoAsyncLoading, NoMulti]),
    Command::new("replconf", -1, sync::replconf)
        .doc("[option value ...]", "Says what SYNC is to send.")
        .flags(ADMIN)
        .flags(&[AllowBusy]),
    following("replicaof"),
    Command::new("role", 1, role)
        .doc("", "Says that the server is a master without replicas.")
        .flags(KEYLESS_FAST)
        .flags(&[NoScript])
        .categories(&[Category::Admin, Category::Dangerous]),
    following("slaveof"),
    Command::new("sync", 1, sync::sync)
        .doc(
            "",
            "Sends all data as an RDB file, and ends the connection.",
        )
        .flags(&[Admin, NoScript, NoAsyncLoading, NoMulti, Exclusive]),
];

const MODULE: &[Command] = &[
    help::subcommand("module|help"),
    Command::new("module|list", 2, list_modules)
        .doc("", "Gives an empty list.")
        .flags(&[Admin, NoScript])
        .tips(&[ORDER_VARIES]),
    module("module|load", -3),
    module("module|loadex", -3),
    module("module|unload", 3),
];

/// Those that Redis files with the commands on keys.
pub(in crate::commands) const GENERIC_COMMANDS: &[Command] = &[
    Command::new("migrate", -6, |call| refuse(call, "dialling other servers"))
        .doc("", "Is refused, since the server dials no other.")
        .flags(&[Write, MovableKeys])
        .categories(&[Category::Keyspace, Category::Dangerous])
        .tips(&[REPLY_VARIES]),
    waiting("wait", 3, wait).doc(
        "numreplicas millis",
        "Gives 0, after the timeout if any replica is asked for.",
    ),
    waiting("waitaof", 4, super::saving::wait_for_log).doc(
        "numlocal numreplicas millis",
        "Waits until the log is on the disk, and for the timeout if any replica is asked for.",
    ),
];

pub(super) fn refuse(call: &Call<'_>, feature: &str) -> Outcome {
    let reason = format!("vsockv does not support {feature}");
    Err(CommandError::refused(call.arguments.at(0), &reason))
}

fn follow(call: &mut Call<'_>) -> Outcome {
    if call.store.cluster.is_some() {
        return Err(CommandError::new(
            "ERR REPLICAOF not allowed in cluster mode.",
        ));
    }
    if !is_keyword(call.arguments.at(1), "no") || !is_keyword(call.arguments.at(2), "one") {
        return refuse(call, "replication");
    }
    call.reply.ok();
    Ok(())
}

fn role(call: &mut Call<'_>) -> Outcome {
    call.reply.array(3);
    call.reply.bulk("master");
    call.reply.integer(0);
    call.reply.array(0);
    Ok(())
}

fn list_modules(call: &mut Call<'_>) -> Outcome {
    call.reply.array(0);
    Ok(())
}

fn wait(call: &mut Call<'_>) -> Outcome {
    let wants_replicas = call.integer(1)? > 0;
    let deadline = call.deadline_in_millis(call.arguments.at(2))?;
    let answer = |reply: &mut Replies| reply.integer(0);
    match wants_replicas {
        true => _ = call.wait_in_vain(deadline, answer),
        false => answer(call.reply),
    }
    Ok(())
}
