//! Holds a request against the client's user, and words and records the refusal.

use super::connection::describe_client;
use super::{Call, Command, CommandError, Found, Outcome};
use crate::access::{Denial, Reason, Refusal, User};
use crate::resp::Arguments;

pub(super) fn check(call: &Call<'_>, found: Found) -> Outcome {
    let (login, command) = (&call.client.login, found.1);
    if login.is_anonymous && !command.is_open_to_all() {
        return Err(CommandError::new("NOAUTH Authentication required."));
    }
    let Err(denial) = login.user.check(found, call.arguments) else {
        return Ok(());
    };
    let (reason, object) = subject(denial, command, call.arguments);
    record(call, Refusal::new(reason, object, &login.user.name));
    Err(match denial {
        Denial::Command => [
            b"NOPERM ",
            &explain(&login.user, denial, command, call.arguments)[..],
        ]
        .concat()
        .into(),
        _ => format!("NOPERM No permissions to access a {}", reason.name()).into(),
    })
}

/// The denial in full, as ACL DRYRUN gives it.
pub(super) fn explain(
    user: &User,
    denial: Denial,
    command: &Command,
    request: Arguments<'_>,
) -> Vec<u8> {
    let (reason, object) = subject(denial, command, request);
    let verb = if denial == Denial::Command {
        "run"
    } else {
        "access"
    };
    let (middle, end) = (
        format!(" has no permissions to {verb} the '"),
        format!("' {}", reason.name()),
    );
    [
        b"User ",
        &user.name[..],
        middle.as_bytes(),
        object,
        end.as_bytes(),
    ]
    .concat()
}

/// Notes a refusal for INFO and ACL LOG.
#[cold]
pub(super) fn record(call: &Call<'_>, refusal: Refusal) {
    call.counters.add(refusal.reason.counter(), 1);
    let mut client = describe_client(&call.client.record, call.now);
    client.pop();
    let entries_max = call.settings.access_log_entries_max;
    call.store
        .access_log
        .lock()
        .record(refusal, client, call.now.millis(), entries_max);
}

fn subject<'a>(denial: Denial, command: &Command, request: Arguments<'a>) -> (Reason, &'a [u8]) {
    match denial {
        Denial::Command => (Reason::Command, command.name.as_bytes()),
        Denial::Key(index) => (Reason::Key, request.at(index)),
        Denial::Channel(index) => (Reason::Channel, request.at(index)),
    }
}
