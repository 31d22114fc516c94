//! The owner's subcommands of CLUSTER, which take a node from one map to the next.
//! docs/resharding.md has their order.

use std::sync::Arc;

use super::routing::redirection;
use crate::clients::Kill;
use crate::cluster::{Cluster, Membership, Placement, Route, SlotMap, Stage, Step, slot_of};
use crate::commands::options::choice;
use crate::commands::server::check_owner;
use crate::commands::{Call, CommandError, Outcome};
use crate::persistence::Answer;

const STEPS: &[(&str, Step)] = &[
    ("released", Step::Release),
    ("switched", Step::Switch),
    ("settled", Step::Settle),
    ("cancelled", Step::Cancel),
];

/// It needs no login, since the parent knows the addresses and a verifier has no password.
pub(super) fn show(call: &mut Call<'_>) -> Outcome {
    let text = call.membership()?.to_string();
    call.reply.bulk(text);
    Ok(())
}

pub(super) fn claim(call: &mut Call<'_>) -> Outcome {
    const NEEDS_TLS: &str =
        "ERR CLUSTER CLAIM needs TLS, since the parent could read the credential";
    let cluster = call.cluster()?;
    if !call.client.is_secured {
        return Err(CommandError::new(NEEDS_TLS));
    }
    check_owner(call)?;
    let id = call.client.record.id;
    // The parent may have held back a copy of its, which would overwrite later writes.
    if let Some(earlier) = call
        .store
        .clients
        .get(cluster.claim(id))
        .filter(|it| it.id != id)
    {
        earlier.kill(Kill::Ordered);
    }
    show(call)
}

pub(super) fn prepare(call: &mut Call<'_>) -> Outcome {
    let cluster = claimed(call)?;
    let text = |index| String::from_utf8_lossy(call.arguments.at(index));
    let map = |index| SlotMap::parse(&text(index)).map_err(|cause| format!("ERR bad map: {cause}"));
    let (name, maps) = (text(2), [map(3)?, map(4)?]);
    let configured = &call.settings.cluster.membership;
    if !configured.name.is_empty() && configured.name != name {
        let (name, slots) = (&configured.name, cluster.membership().own_slots().summary());
        return Err(
            format!("ERR this server is configured as node {name}, and has slots {slots}").into(),
        );
    }
    let occupied = call.store.keyspace.slot_counts.occupied();
    change(
        call,
        cluster,
        cluster.membership().prepare(&name, maps, &occupied),
    )
}

pub(super) fn step(call: &mut Call<'_>) -> Outcome {
    let cluster = claimed(call)?;
    let step = choice(call.arguments.at(2), STEPS)?;
    let occupied = call.store.keyspace.slot_counts.occupied();
    change(call, cluster, cluster.membership().take(step, &occupied))
}

pub(super) fn purge(call: &mut Call<'_>) -> Outcome {
    const NEEDED: &str = "ERR the copies of a released node are needed; prepare it again first";
    let cluster = claimed(call)?;
    let (node, counts) = (cluster.membership(), &call.store.keyspace.slot_counts);
    if matches!(node.change, Some((_, Stage::Released))) {
        return Err(CommandError::new(NEEDED));
    }
    let slots = node.copied_slots();
    if counts.within(&slots) > 0 {
        let mut position = cluster.purged_up_to.lock();
        *position = call.keyspace().touching(false).purge(&slots, *position);
    }
    call.reply.integer(counts.within(&slots));
    Ok(())
}

fn claimed<'a>(call: &Call<'a>) -> Outcome<&'a Cluster> {
    const UNCLAIMED: &str = "ERR this connection has not claimed the node; send CLUSTER CLAIM";
    let cluster = Some(call.cluster()?).filter(|it| it.is_claimed_by(call.client.record.id));
    cluster.ok_or(CommandError::new(UNCLAIMED))
}

/// The reply waits for the disk, since the owner's next step relies on this one.
fn change(call: &mut Call<'_>, cluster: &Cluster, next: Result<Membership, String>) -> Outcome {
    let membership = Arc::new(next.map_err(|cause| format!("ERR {cause}"))?);
    let placement = Placement {
        membership,
        is_from_owner: true,
    };
    // Whoever has sent a key's invalidations so far will send no more.
    if matches!(placement.membership.change, Some((_, Stage::Released))) {
        call.store.tracking().invalidate_all();
    }
    call.store.record_placement(&placement);
    cluster.adopt(placement);
    dismiss_listeners(call, cluster);
    // This makes the draft a record.
    call.pass.leave();
    match call.settings.storage.seal_key {
        None => call.reply.ok(),
        Some(_) => (call.await_answer().into_iter())
            .for_each(|it| call.store.confirm_once_stored(it, call.now)),
    }
    Ok(())
}

/// Sends on those who wait or listen in a slot that has left.
fn dismiss_listeners(call: &Call<'_>, cluster: &Cluster) {
    let has_left = |key: &[u8]| cluster.route(slot_of(key)) == Route::Elsewhere;
    call.store.hub().close_shard_channels(has_left);
    for waiter in call
        .store
        .clients
        .list()
        .iter()
        .filter_map(|client| client.waiter())
    {
        if let Some((_, key)) = waiter.keys.first().filter(|(_, key)| has_left(key)) {
            let error = redirection(cluster, slot_of(key));
            Answer(waiter).give(|reply| reply.error(error.message()));
        }
    }
}
