//! The commands of cluster mode. See [`crate::cluster`].

mod inspect;
mod moving;
mod routing;

use std::sync::Arc;

#[cfg(feature = "scripting")]
pub(super) use self::routing::ScriptSlot;
pub(super) use self::routing::is_redirection;
use super::presets::{KEYLESS_FAST, REPLY_VARIES};
use super::spec::Flag::{
    Admin, Exclusive, Fast, Loading, MayWrite, NoAsyncLoading, NoAuth, NoMulti, NoScript,
    SkipSlowlog, Stale, Stored,
};
use super::spec::{Category, Command, Flag, Handler};
use super::{Call, CommandError, LOADING, Outcome, help};
use crate::cluster::{Cluster, Membership};

const VARIES: &[&str] = &[REPLY_VARIES];
const CONNECTION: &[Category] = &[Category::Connection];
const ASKS: &[Flag] = &[Stale];
const ASKS_ANY_TIME: &[Flag] = &[Loading, Stale];
const INSPECTS: &[Flag] = &[Admin, Stale];
const CHANGES: &[Flag] = &[Admin, Stale, NoAsyncLoading];
const OWNERS: &[Flag] = &[Admin, NoScript, NoMulti];

const BY_MAP: &str = "a vsockv cluster has no gossip, and its nodes and slots come from a map; \
    change that with `vsockv cluster apply`";
const NO_FAILOVER: &str = "a vsockv cluster has no replicas and no failover";

const fn command(name: &'static str, arity: i32, run: Handler, flags: &'static [Flag]) -> Command {
    Command::new(name, arity, run).flags(flags)
}

const fn confirming(name: &'static str, flags: &'static [Flag]) -> Command {
    command(name, 1, confirm, flags)
        .doc(
            "",
            "Changes nothing, since a cluster has no replicas and sends no ASK.",
        )
        .categories(CONNECTION)
}

const fn by_map(name: &'static str, arity: i32, flags: &'static [Flag]) -> Command {
    command(name, arity, |call| refuse(call, BY_MAP), flags)
        .doc("", "Is refused, since nodes and slots come from the map.")
}

const fn failover(name: &'static str, arity: i32) -> Command {
    command(name, arity, |call| refuse(call, NO_FAILOVER), CHANGES)
        .doc("", "Is refused, since there are no replicas.")
}

const fn replicas(name: &'static str) -> Command {
    command(name, 3, inspect::replicas, INSPECTS)
        .doc("node", "Gives an empty list, since there are no replicas.")
        .tips(VARIES)
}

pub(super) const COMMANDS: &[Command] = &[
    confirming("asking", &[Fast]),
    Command::container("cluster", -2)
        .doc("", "Shows and changes the slot map, in cluster mode.")
        .subcommands(SUBCOMMANDS),
    confirming("readonly", KEYLESS_FAST),
    confirming("readwrite", KEYLESS_FAST),
];

const SUBCOMMANDS: &[Command] = &[
    by_map("cluster|addslots", -3, CHANGES),
    by_map("cluster|addslotsrange", -4, CHANGES),
    by_map("cluster|bumpepoch", 2, CHANGES).tips(VARIES),
    command("cluster|claim", 3, moving::claim, OWNERS)
        .doc(
            "credential",
            "Lets only this connection change the map, and replies as CLUSTER MAP.",
        )
        .flags(&[Exclusive, SkipSlowlog]),
    command(
        "cluster|count-failure-reports",
        3,
        inspect::failure_reports,
        INSPECTS,
    )
    .doc("node", "Gives 0, since nodes do not watch each other.")
    .tips(VARIES),
    command("cluster|countkeysinslot", 3, inspect::count_keys, ASKS)
        .doc("slot", "Counts this node's keys in a slot."),
    by_map("cluster|delslots", -3, CHANGES),
    by_map("cluster|delslotsrange", -4, CHANGES),
    failover("cluster|failover", -2),
    by_map("cluster|flushslots", 2, CHANGES),
    by_map("cluster|forget", 3, CHANGES),
    command("cluster|getkeysinslot", 4, inspect::list_keys, ASKS)
        .doc(
            "slot count",
            "Lists this node's keys in a slot, for which it may look at all.",
        )
        .tips(VARIES),
    command("cluster|help", 2, list_subcommands, ASKS_ANY_TIME).doc("", help::SUMMARY),
    command("cluster|info", 2, inspect::info, ASKS)
        .doc(
            "",
            "Gives the counts of slots and nodes, and the map's hash.",
        )
        .tips(VARIES),
    command("cluster|keyslot", 3, inspect::key_slot, ASKS).doc("key", "Gives the slot of a key."),
    command("cluster|links", 2, inspect::links, ASKS)
        .doc(
            "",
            "Gives an empty list, since nodes do not talk to each other.",
        )
        .tips(VARIES),
    command("cluster|map", 2, moving::show, &[NoScript, Stale, NoAuth]).doc(
        "",
        "Gives this node's name, its map, and any move that is under way.",
    ),
    by_map("cluster|meet", -4, CHANGES),
    command("cluster|myid", 2, inspect::own_id, ASKS).doc("", "Gives this node's id."),
    command("cluster|myshardid", 2, inspect::own_id, ASKS)
        .doc("", "Gives this node's id, since it is a shard by itself.")
        .tips(VARIES),
    command("cluster|nodes", 2, inspect::nodes, ASKS)
        .doc("", "Describes each node in a line.")
        .tips(VARIES),
    command("cluster|prepare", 5, moving::prepare, OWNERS)
        .doc("name from to", "Begins the move from one map to another.")
        .flags(&[Exclusive, Stored]),
    command("cluster|purge", 2, moving::purge, OWNERS)
        .doc(
            "",
            "Deletes some of the copies that a move has left, and counts the rest.",
        )
        .flags(&[MayWrite, Stored]),
    replicas("cluster|replicas"),
    failover("cluster|replicate", 3),
    by_map("cluster|reset", -2, &[Admin, NoScript, Stale]),
    by_map("cluster|saveconfig", 2, CHANGES),
    by_map("cluster|set-config-epoch", 3, CHANGES),
    by_map("cluster|setslot", -4, CHANGES),
    command("cluster|shards", 2, inspect::shards, ASKS_ANY_TIME)
        .doc("", "Gives each node with its slots.")
        .tips(VARIES),
    replicas("cluster|slaves"),
    command("cluster|slots", 2, inspect::slots, ASKS_ANY_TIME)
        .doc("", "Gives each range of slots with its node.")
        .tips(VARIES),
    command("cluster|step", 3, moving::step, OWNERS)
        .doc(
            "RELEASED | SWITCHED | SETTLED | CANCELLED",
            "Takes the move one stage on, or ends it.",
        )
        .flags(&[Exclusive, Stored]),
];

impl<'a> Call<'a> {
    fn cluster(&self) -> Outcome<&'a Cluster> {
        const OFF: &str = "ERR This instance has cluster support disabled";
        self.store.cluster.as_ref().ok_or(CommandError::new(OFF))
    }

    /// The stored one may differ from the configuration's.
    fn membership(&self) -> Outcome<Arc<Membership>> {
        let cluster = self.cluster()?;
        match self.store.is_loading() {
            true => Err(CommandError::new(LOADING)),
            false => Ok(cluster.membership()),
        }
    }

    /// For a command that only a server by itself can run.
    pub(super) fn check_standalone(&self, name: &str) -> Outcome {
        match self.store.cluster {
            Some(_) => Err(format!("ERR {name} is not allowed in cluster mode").into()),
            None => Ok(()),
        }
    }

    /// As HELLO and INFO name it.
    pub(super) fn mode(&self) -> &'static str {
        (self.store.cluster.as_ref()).map_or("standalone", |_| "cluster")
    }
}

fn confirm(call: &mut Call<'_>) -> Outcome {
    call.cluster()?;
    call.reply.ok();
    Ok(())
}

fn list_subcommands(call: &mut Call<'_>) -> Outcome {
    call.cluster()?;
    help::help(call)
}

fn refuse(call: &Call<'_>, reason: &str) -> Outcome {
    call.cluster()?;
    let name = [call.arguments.at(0), call.arguments.at(1)].join(&b' ');
    Err(CommandError::refused(&name, reason))
}
