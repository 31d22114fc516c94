//! PUBLISH, SPUBLISH and the subcommands of PUBSUB.

use crate::commands::{Call, CommandError, Outcome};
use crate::glob;
use crate::pubsub::Scope;

pub(super) fn publish(call: &mut Call<'_>, scope: Scope) -> Outcome {
    const NOT_RELAYED: &str = "a vsockv cluster carries no message between its nodes; use SPUBLISH";
    if scope == Scope::Channel && call.store.cluster.is_some() {
        return Err(CommandError::refused(call.arguments.at(0), NOT_RELAYED));
    }
    let (channel, payload) = (call.arguments.at(1), call.arguments.at(2));
    let count = call.store.hub().publish(scope, channel, payload);
    call.reply.integer(count);
    Ok(())
}

pub(super) fn list(call: &mut Call<'_>, scope: Scope) -> Outcome {
    if call.arguments.len() > 3 {
        let subcommand = call.arguments.at(1);
        return Err(CommandError::misused_subcommand("PUBSUB", subcommand));
    }
    let mut names = call.store.hub().names(scope);
    if let Some(pattern) = call.arguments.get(2) {
        names.retain(|name| glob::matches(pattern, name));
    }
    call.reply.array(names.len());
    names.iter().for_each(|name| call.reply.bulk(name));
    Ok(())
}

pub(super) fn count(call: &mut Call<'_>, scope: Scope) -> Outcome {
    let (hub, names) = (call.store.hub(), call.arguments.skip(2));
    call.reply.array(names.len() * 2);
    for name in names.iter() {
        call.reply.bulk(name);
        call.reply.integer(hub.subscriber_count(scope, name));
    }
    Ok(())
}

pub(super) fn count_patterns(call: &mut Call<'_>) -> Outcome {
    let count = call.store.hub().name_count(Scope::Pattern);
    call.reply.integer(count);
    Ok(())
}
