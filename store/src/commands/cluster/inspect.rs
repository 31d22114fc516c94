//! The subcommands of CLUSTER that only look. Every node counts as up, since none watches another.

use std::fmt::Write;

use crate::access::hex;
use crate::cluster::{Node, SLOT_COUNT, slot_of};
use crate::commands::{Call, CommandError, Outcome};

pub(super) fn slots(call: &mut Call<'_>) -> Outcome {
    let node = call.membership()?;
    let mut ranges = Vec::new();
    for node in node.map_in_force().nodes() {
        ranges.extend((node.slots.ranges().into_iter()).map(|range| (range.into_inner(), node)));
    }
    ranges.sort_by_key(|&(range, _)| range);
    let reply = &mut *call.reply;
    reply.array(ranges.len());
    for ((first, last), node) in ranges {
        reply.array(3);
        reply.integer(first);
        reply.integer(last);
        reply.array(4);
        reply.bulk(&node.host);
        reply.integer(node.port);
        reply.bulk(node.id());
        reply.map(0);
    }
    Ok(())
}

pub(super) fn shards(call: &mut Call<'_>) -> Outcome {
    let (node, reply) = (call.membership()?, &mut *call.reply);
    let nodes = node.map_in_force().nodes();
    reply.array(nodes.len());
    for node in nodes {
        let ranges = node.slots.ranges();
        reply.map(2);
        reply.field("slots").array(2 * ranges.len());
        for range in ranges {
            reply.integer(*range.start());
            reply.integer(*range.end());
        }
        reply.field("nodes").array(1);
        reply.map(8);
        reply.field("id").bulk(node.id());
        // One port serves both.
        reply.field("port").integer(node.port);
        reply.field("tls-port").integer(node.port);
        reply.field("ip").bulk(&node.host);
        reply.field("endpoint").bulk(&node.host);
        reply.field("role").bulk("master");
        reply.field("replication-offset").integer(0);
        reply.field("health").bulk("online");
    }
    Ok(())
}

/// A node's epoch is its place in the map, since tools expect no two to be alike.
pub(super) fn nodes(call: &mut Call<'_>) -> Outcome {
    let own = call.membership()?;
    let (map, mut text) = (own.map_in_force(), String::new());
    for (node, epoch) in map.nodes().iter().zip(1..) {
        let Node {
            host, port, slots, ..
        } = node;
        let (id, myself) = (
            node.id(),
            if node.name == own.name { "myself," } else { "" },
        );
        let _ = writeln!(
            text,
            "{id} {host}:{port}@0 {myself}master - 0 0 {epoch} connected {slots}"
        );
    }
    if map.node(&own.name).is_none() {
        let _ = writeln!(
            text,
            "{} :0@0 myself,master - 0 0 0 connected",
            Node::id_of(&own.name)
        );
    }
    call.reply.verbatim(text);
    Ok(())
}

pub(super) fn info(call: &mut Call<'_>) -> Outcome {
    let own = call.membership()?;
    let map = own.map_in_force();
    let (state, slots) = if map.is_empty() {
        ("fail", 0)
    } else {
        ("ok", SLOT_COUNT)
    };
    let size = map.nodes().len();
    let place = map.nodes().iter().position(|node| node.name == own.name);
    let (known, epoch) = place.map_or((size + 1, 0), |index| (size, index + 1));
    let stage = own
        .change
        .as_ref()
        .map_or("none", |(_, stage)| stage.name());
    call.reply.verbatim(format!(
        "cluster_state:{state}\r\ncluster_slots_assigned:{slots}\r\ncluster_slots_ok:{slots}\r\n\
         cluster_slots_pfail:0\r\ncluster_slots_fail:0\r\ncluster_known_nodes:{known}\r\n\
         cluster_size:{size}\r\ncluster_current_epoch:{size}\r\ncluster_my_epoch:{epoch}\r\n\
         cluster_stats_messages_sent:0\r\ncluster_stats_messages_received:0\r\n\
         total_cluster_links_buffer_limit_exceeded:0\r\n\
         cluster_my_name:{}\r\ncluster_map_sha256:{}\r\ncluster_move:{stage}\r\n",
        own.name,
        hex(&map.sha256())
    ));
    Ok(())
}

pub(super) fn own_id(call: &mut Call<'_>) -> Outcome {
    let id = Node::id_of(&call.membership()?.name);
    call.reply.bulk(id);
    Ok(())
}

pub(super) fn key_slot(call: &mut Call<'_>) -> Outcome {
    call.cluster()?;
    call.reply.integer(slot_of(call.arguments.at(2)));
    Ok(())
}

pub(super) fn count_keys(call: &mut Call<'_>) -> Outcome {
    call.cluster()?;
    let slot = as_slot(call.integer(2)?).ok_or(CommandError::new("ERR Invalid slot"))?;
    call.reply.integer(call.store.keyspace.slot_counts.of(slot));
    Ok(())
}

pub(super) fn list_keys(call: &mut Call<'_>) -> Outcome {
    const INVALID: CommandError = CommandError::new("ERR Invalid slot or number of keys");
    call.cluster()?;
    let (slot, count) = (as_slot(call.integer(2)?), call.integer(3)?.try_into().ok());
    let (slot, count) = slot.zip(count).ok_or(INVALID)?;
    let keys = call.keyspace().keys_in_slot(slot, count);
    call.reply.array(keys.arguments().len());
    keys.arguments().iter().for_each(|key| call.reply.bulk(key));
    Ok(())
}

pub(super) fn links(call: &mut Call<'_>) -> Outcome {
    call.cluster()?;
    call.reply.array(0);
    Ok(())
}

pub(super) fn replicas(call: &mut Call<'_>) -> Outcome {
    check_node(call)?;
    call.reply.array(0);
    Ok(())
}

pub(super) fn failure_reports(call: &mut Call<'_>) -> Outcome {
    check_node(call)?;
    call.reply.integer(0);
    Ok(())
}

fn check_node(call: &Call<'_>) -> Outcome {
    let (own, id) = (call.membership()?, call.arguments.at(2));
    let others = own.map_in_force().nodes().iter().map(|node| &node.name);
    match others
        .chain([&own.name])
        .any(|name| Node::id_of(name).as_bytes() == id)
    {
        true => Ok(()),
        false => Err(CommandError::quoting("ERR Unknown node ", id, "")),
    }
}

fn as_slot(number: i64) -> Option<u16> {
    u16::try_from(number).ok().filter(|&slot| slot < SLOT_COUNT)
}
