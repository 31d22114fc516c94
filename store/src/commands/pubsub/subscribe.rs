//! The commands that start and stop subscriptions, and what a subscriber may send.

use crate::commands::{Call, Command, CommandError, Context, Outcome};
use crate::pubsub::Scope;
use crate::resp::Protocol;

pub(super) fn start(call: &mut Call<'_>, scope: Scope) -> Outcome {
    if scope == Scope::Shard && call.context == Context::Transaction {
        return Err(CommandError::new(
            "ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client",
        ));
    }
    for name in call.arguments.skip(1).iter() {
        call.client.subscribe(call.store.hub(), scope, name);
        if !call.client.may_keep(call.settings) {
            break;
        }
        confirm(call, scope, scope.words().subscribe, Some(name));
    }
    Ok(())
}

pub(super) fn stop(call: &mut Call<'_>, scope: Scope) -> Outcome {
    let named = call.arguments.skip(1);
    if named.len() > 0 {
        named.iter().for_each(|name| stop_one(call, scope, name));
        return Ok(());
    }
    let all = call.client.subscribed_names(scope);
    all.iter().for_each(|name| stop_one(call, scope, name));
    if all.is_empty() {
        confirm(call, scope, scope.words().unsubscribe, None);
    }
    Ok(())
}

fn stop_one(call: &mut Call<'_>, scope: Scope, name: &[u8]) {
    call.client.unsubscribe(call.store.hub(), scope, name);
    call.deliver_mail();
    confirm(call, scope, scope.words().unsubscribe, Some(name));
}

fn confirm(call: &mut Call<'_>, scope: Scope, word: &str, name: Option<&[u8]>) {
    (call.reply).unmuted(|reply| call.client.confirm_subscription(scope, word, name, reply));
}

/// Whether the client is a subscriber in RESP2, where it could not tell most replies from messages.
#[inline]
pub(in crate::commands) fn is_confined(call: &Call<'_>) -> bool {
    call.client.is_subscriber()
        && call.reply.protocol == Protocol::Resp2
        && call.context != Context::Script
}

#[inline]
pub(in crate::commands) fn check_subscriber(call: &Call<'_>, command: &Command) -> Outcome {
    match is_confined(call) {
        true => check_confined(command.name),
        false => Ok(()),
    }
}

#[cold]
fn check_confined(name: &str) -> Outcome {
    if name.ends_with("subscribe") || ["ping", "quit", "reset"].contains(&name) {
        return Ok(());
    }
    Err(format!(
        "ERR Can't execute '{name}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET \
         are allowed in this context"
    )
    .into())
}
